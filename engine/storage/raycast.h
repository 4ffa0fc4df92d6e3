/* Finding the first cell of a grid that is in the way of a segment. A point is in the cell that
 * flooring gives, so a segment through a corner meets only the cells that hold its points. */
#pragma once

#include "storage/grid.h"

enum {
    /* The most cells that a segment may span along an axis of a grid that wraps. */
    RAY_LIMIT = 1 << 24
};

/* `from` and `to` have a number for each axis. False, with the error set, if they are out of range
 * or the field is an array. Any thread. */
bool raycast(const field *field, const double *from, const double *to, neap_hit *hit,
             neap_error *error);
