/* A merge sort. Each part is sorted by itself, and then each round merges the sorted runs in pairs.
 * A round is cut by its output, so that even the last one, with a single pair, uses every thread.
 */
#include "jobs/parallel_for.h"

#include <stdlib.h>

enum {
    SORT_GRAIN = 1024
};

typedef struct sorter {
    number_order *compare;
    void *user;
    size_t count;
    uint32_t parts;
    uint32_t width; /* the parts in each run of `from` */
    uint32_t *from, *to;
} sorter;

static void sort_part(void *user, uint32_t part, size_t begin, size_t end) {
    const sorter *self = user;
    (void)part;
    for (size_t i = begin; i < end; i++) self->to[i] = (uint32_t)i;
    qsort_r(self->to + begin, end - begin, sizeof *self->to, self->compare, self->user);
}

/* Where parallel_for starts a part, or the end if there is no such part. */
static size_t part_start(const sorter *self, uint32_t part) {
    return part < self->parts ? self->count * part / self->parts : self->count;
}

static bool is_before(const sorter *self, size_t a, size_t b) {
    return self->compare(self->from + a, self->from + b, self->user) < 0;
}

static void merge_part(void *user, uint32_t part, size_t begin, size_t end) {
    const sorter *self = user;
    const uint32_t first = part - part % (2 * self->width);
    const size_t middle = part_start(self, first + self->width);
    const size_t last = part_start(self, first + 2 * self->width);
    /* Finds where the merge has got to in each run when its output reaches `begin`. */
    size_t left = part_start(self, first);
    if (begin - left > last - middle) left = begin - (last - middle);
    for (size_t most = begin < middle ? begin : middle; left < most;) {
        const size_t guess = left + (most - left) / 2;
        if (is_before(self, guess, middle + (begin - guess) - 1))
            left = guess + 1;
        else
            most = guess;
    }
    for (size_t right = middle + (begin - left), at = begin; at < end; at++) {
        const bool from_left = right == last || (left < middle && is_before(self, left, right));
        self->to[at] = self->from[from_left ? left++ : right++];
    }
}

static void swap_arrays(sorter *self) {
    uint32_t *written = self->to;
    self->to = self->from;
    self->from = written;
}

void parallel_sort(pool *pool, uint32_t *sorted, uint32_t *spare, uint32_t count,
                   number_order *compare, void *user) {
    sorter self = {compare, user, count, parallel_parts(pool, count, SORT_GRAIN), 1, spare, sorted};
    /* Each round swaps the arrays, and the last must write to `sorted`. */
    for (uint32_t width = 1; width < self.parts; width *= 2) swap_arrays(&self);
    parallel_for(pool, count, self.parts, sort_part, &self);
    for (; self.width < self.parts; self.width *= 2) {
        swap_arrays(&self);
        parallel_for(pool, count, self.parts, merge_part, &self);
    }
}
