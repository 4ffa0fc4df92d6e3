/* The bounds check of `neap check`. Each call of a pack's kernel gets copies of its arrays, placed
 * against guard pages and read-only unless it may write them, so its first stray access faults.
 *
 * A system calls the check in place of its kernel, so a world without it does no extra work. It is
 * for one world, in a process that ends soon: its memory is never returned. */
#pragma once

#include "tick/world.h"

/* Applies to the systems and tasks that are declared from now on. The world must be guarded. Only
 * one end of an array can touch a guard page, so a whole check takes a run for each. */
void bounds_check_start(neap_world *world, bool at_end);

typedef struct stray_access {
    char system[NAME_LIMIT + 1], kernel[NAME_LIMIT + 2];
    char array[2 * NAME_LIMIT + 2]; /* a field, or a member of the batch */
    uint64_t tick;
    /* In values of the array's type. An index within the length is a write to what is read-only. */
    int64_t index, length;
    bool is_count; /* the array has one value for each row */
} stray_access;

/* The first that was found, or NULL. Its system has failed, as by a crash. */
const stray_access *bounds_check_stray(void);
