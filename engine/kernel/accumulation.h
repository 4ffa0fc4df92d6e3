/* Accumulation: the rows of a run fold numbers into a field of other entities or of a grid, on all
 * threads. The result is that of applying each call by itself, in row and call order, as the run
 * ends.
 *
 * Each thread has a log for each field. A body only appends to the log's small staging array. When
 * that is full, one tight loop finds the targets' cells, and deals the contributions into a bucket
 * for each part of the field's memory. As the run ends, the parts are applied in parallel. Each
 * reads its buckets in row order, so every cell gets its numbers in the order of the calls. */
#pragma once

#include "storage/early_rows.h"
#include "storage/store.h"

enum {
    STAGED_CONTRIBUTIONS = 512,
    CONTRIBUTIONS_AHEAD = 24, /* how early a slot or a cell is prefetched */
    BUCKET_BYTES_AHEAD = 2048,
    ACCUMULATION_PART_LIMIT = 64
};

/* In a bucket, a contribution's key is its value's address, or its offset in a grid's array. For a
 * watched component it is a `watched_key`, and a spare entry follows, for the value that the cell
 * had. */
typedef VECTOR(contribution) contribution_bucket;

/* One thread's contributions to one field. */
typedef struct accumulation_log {
    accumulator staging;
    uint64_t run;      /* the accumulation's `runs` when it was last emptied */
    uint32_t last_row; /* of a kernel's latest call in the present batch */
    uint32_t end_row;  /* of its last stretch */
    uint32_t runs;
    size_t peak; /* the most that a bucket has held since they were last trimmed */
    /* A stretch is consecutive batches that this thread ran. For each: its first row, and then
     * where it starts in each bucket. */
    VECTOR(size_t) stretches;
    contribution staged[STAGED_CONTRIBUTIONS + CONTRIBUTIONS_AHEAD];
    contribution *next[ACCUMULATION_PART_LIMIT]; /* where each bucket ends, in place of its count */
    contribution_bucket buckets[ACCUMULATION_PART_LIMIT];
    contribution_bucket early; /* those to placeholders, as they were given */
} accumulation_log;

/* A stretch of a log. `ends` is NULL for the log's last. */
typedef struct log_stretch {
    size_t first_row;
    const accumulation_log *log;
    const size_t *starts, *ends;
} log_stretch;

/* One field that a system accumulates into. */
typedef struct accumulation {
    const field *field;
    neap_access how;
    uint64_t runs;
    bool has_early;                  /* the present run has called spawn_now */
    uint32_t parts;                  /* of the present run */
    uint32_t block_shift;            /* targets go to the parts in blocks of 2^block_shift */
    VECTOR(accumulation_log *) logs; /* by thread; NULL until that thread needs one */
    VECTOR(uint8_t *) columns;       /* by chunk id: the field's, or NULL */
    uint64_t columns_version;        /* the store's `rows_version` when those were listed */
    size_t targets;                  /* the rows in them, or the cells */
    VECTOR(log_stretch) order;       /* see accumulations_order */
} accumulation;

typedef VECTOR(accumulation) accumulations;

static inline uint64_t watched_key(uint32_t chunk, uint32_t row) {
    return ((uint64_t)chunk << ROW_BITS | row) * sizeof(uint32_t);
}

/* ---- On the stepping thread. Those that return false have set the store's error. ---- */

bool accumulations_add(store *store, accumulations *all, const field *field, neap_access how);

/* The place of a field among them, which is their count if it is not there. */
uint32_t accumulations_find(const accumulations *all, const field *field);

/* Starts a run, with one part. Call accumulations_share too if several threads will work on it. */
bool accumulations_begin(store *store, accumulations *all);
void accumulations_share(accumulations *all);

/* After the run's batches: lists the logs' stretches in row order. Then applying can't fail. */
bool accumulations_order(store *store, accumulations *all);
void accumulations_apply(store *store, const accumulations *all);

void accumulations_free(memory *memory, accumulations *all);

/* ---- On the thread that runs a batch. These return false if memory ran out. ---- */

/* Call before and after the rows from `first` up to `end`. */
bool accumulations_enter(store *store, const accumulations *all, uint32_t thread, uint32_t first,
                         uint32_t end);
bool accumulations_leave(store *store, const accumulations *all, uint32_t thread);

/* After the one batch of a run that has had early rows: applies the contributions to those. */
void accumulations_apply_early(accumulations *all, uint32_t thread, const early_rows *early);

/* Empties the staging array into the buckets. */
bool accumulation_flush(store *store, const accumulation *self, accumulation_log *log);

static inline bool accumulation_record(store *store, const accumulation *self, uint32_t thread,
                                       uint64_t target, double value) {
    accumulation_log *log = self->logs.items[thread];
    *log->staging.next++ = (contribution){target, value};
    return log->staging.next < log->staging.end || accumulation_flush(store, self, log);
}
