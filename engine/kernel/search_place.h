/* The searches by place that use an index's k-d tree: nearest, in_box, along, and near with a key.
 * They leave their results as those of search.h do, but always whole. */
#pragma once

#include "kernel/context.h"

typedef enum place_problem {
    PLACE_BAD_POINT,
    PLACE_BAD_CORNER,
    PLACE_BAD_SEGMENT,
    PLACE_BAD_RADIUS,
    PLACE_TOO_MANY_LAPS
} place_problem;

/* The error for each, which compiled bodies raise by themselves. */
const char *place_problem_text(place_problem problem);

/* It takes any search by place, and passes a plain NEAP_NEAR on to search_near. */
bool search_place(context *context, search_index *index, const neap_search *search);
