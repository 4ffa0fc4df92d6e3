/* What the files of the `grid` pack share. Each kernel's lookups are in the order of an enum. */
#pragma once

#include <neap/kernel.h>

#include <string.h>

enum {
    DIFFUSE_VALUE,
    DIFFUSE_WALL,
    DIFFUSE_LOOKUPS
};

enum {
    PATH_DISTANCE,
    PATH_GOAL,
    PATH_WALL,
    PATH_COST,
    PATH_STEP, /* one for each axis */
    PATH_LOOKUPS = PATH_STEP + 3
};

/* Whether the first `count` lookups are of grids of one size. If not, the system fails. */
static inline bool grids_agree(const neap_batch *batch, int count) {
    for (int i = 0; i < count; i++) {
        if (batch->grids &&
            memcmp(batch->grids[i].size, batch->grids->size, sizeof batch->grids->size) == 0)
            continue;
        neap_fail(batch, 0, "its fields must be those of grids of one size; check its bind");
        return false;
    }
    return true;
}
