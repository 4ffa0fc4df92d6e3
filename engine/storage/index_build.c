/* index.h: building an index's buckets, by a stable counting sort of its rows.
 *
 * One thread sorts the rows straight into their buckets. Several sort in two levels, so that they
 * need no count for each thread and bucket, and seldom write to the same cache line. First each
 * takes a range of rows, and copies it to a staging array that is sorted by group: a group is a run
 * of consecutive buckets. Then each takes whole groups, and sorts them into their buckets. */
#include "storage/index_build.h"

#include "jobs/parallel_for.h"
#include "os/machine.h"
#include "storage/index_linked.h"

#include <math.h>

enum {
    BLOCK = 256,   /* rows whose fields are read together */
    PREFETCH = 16, /* how many rows ahead an entry is prefetched */

    BUILD_GRAIN = 4096,
    PARALLEL_ROWS = 1 << 15, /* with fewer, a second level costs more than threads save */
    GROUP_ROWS = 2048, /* about how many rows a group has, until there are GROUP_LIMIT groups */
    GROUP_LIMIT = 256,
    /* A dense index may have this many buckets for each entry, while it is small enough to stay in
     * the cache. */
    SMALL_DENSE_SPARSITY = 16
};

/* What one part of the rows has found. */
typedef struct build_part {
    double low[DENSE_PART_LIMIT], high[DENSE_PART_LIMIT]; /* the bounds of its keys */
    uint32_t groups[GROUP_LIMIT]; /* its rows in each group; then the earlier parts' rows there */
} build_part;

/* An item of the staging array. The row's entry follows it. */
typedef struct staged_row {
    uint32_t bucket;
    uint32_t row;
} staged_row;

/* One build in progress. */
typedef struct builder {
    const search_index *index;
    index_buckets *buckets;
    uint32_t part_count;
    build_part *parts;
    uint32_t used_buckets; /* no row is in a later bucket */

    uint32_t *rows, *by_slot; /* of the buckets; NULL if they have none */

    /* Only with several parts. */
    uint8_t *staged;
    uint32_t shift; /* from a bucket to its group */
    uint32_t *group_starts;
} builder;

static uint32_t fields_in(const search_index *index, const index_buckets *buckets) {
    return buckets == &index->ordered ? index->part_count : index->field_count;
}

/* Steps through a range of a query's rows, a block at a time. */
typedef struct block_cursor {
    const span *source;
    span block;
    uint32_t end;
} block_cursor;

static block_cursor blocks_of(const query *query, size_t begin, size_t end) {
    return (block_cursor){begin < end ? spans_seek(&query->spans, (uint32_t)begin) : NULL,
                          {.first = (uint32_t)begin},
                          (uint32_t)end};
}

static bool next_block(block_cursor *at) {
    const uint32_t row = at->block.first + at->block.count;
    if (row == at->end) return false;
    if (row == at->source->first + at->source->count) at->source++;
    const uint32_t begin = row - at->source->first;
    uint32_t count = at->source->count - begin;
    if (count > at->end - row) count = at->end - row;
    at->block =
        (span){at->source->chunk, at->source->begin + begin, count < BLOCK ? count : BLOCK, row};
    return true;
}

/* ---- Choosing the buckets ---- */

static double most_dense_buckets(uint32_t rows) {
    return fmax(rows * 2.0, fmin((double)rows * SMALL_DENSE_SPARSITY, SMALL_DENSE_INDEX));
}

/* It stops once the bounds are too wide for a dense index. */
static void bound_keys(void *user, uint32_t part, size_t begin, size_t end) {
    const builder *self = user;
    const search_index *index = self->index;
    const double most = most_dense_buckets(self->buckets->source->rows);
    double values[BLOCK] = {0}, volume = 0;
    double *low = self->parts[part].low, *high = self->parts[part].high;
    for (block_cursor at = blocks_of(self->buckets->source, begin, end);
         volume <= most && next_block(&at);) {
        volume = 1;
        for (uint32_t p = 0; p < index->part_count; p++) {
            index_read_field(index->fields[p], at.block, values, 1);
            double least = at.block.first > begin ? low[p] : values[0];
            double greatest = at.block.first > begin ? high[p] : values[0];
            for (uint32_t i = 0; i < at.block.count; i++) {
                least = values[i] < least ? values[i] : least;
                greatest = values[i] > greatest ? values[i] : greatest;
            }
            low[p] = least;
            high[p] = greatest;
            volume *= greatest - least + 1;
        }
    }
}

/* Makes the index dense if its keys allow that, and returns the number of buckets. */
static uint32_t plan_keys(pool *pool, builder *self) {
    const search_index *index = self->index;
    dense_index *dense = &self->buckets->dense;
    const uint32_t rows = self->buckets->source->rows, hashed = rows * 2 + 1;
    dense->is_used = rows && index->part_count <= DENSE_PART_LIMIT && keys_are_whole(index);
    if (!dense->is_used) return self->used_buckets = hashed;
    parallel_for(pool, rows, self->part_count, bound_keys, self);
    double volume = 1;
    for (uint32_t p = 0; p < index->part_count; p++) {
        double low = self->parts->low[p], high = self->parts->high[p];
        for (const build_part *part = self->parts + 1; part < self->parts + self->part_count;
             part++) {
            low = fmin(low, part->low[p]);
            high = fmax(high, part->high[p]);
        }
        dense->low[p] = low;
        volume *= dense->sides[p] = high - low + 1;
    }
    dense->is_used = volume <= most_dense_buckets(rows);
    self->used_buckets = dense->is_used ? (uint32_t)volume : hashed;
    /* Keys that later leave the bounds need room to be hashed in. */
    return self->used_buckets > hashed ? self->used_buckets : hashed;
}

static bool make_room(store *store, const search_index *index, index_buckets *buckets,
                      size_t bucket_count) {
    memory *memory = &store->memory;
    const size_t rows = buckets->source->rows;
    const bool live = buckets == &index->live;
    const bool compares = index->sorted || (live && !index->spatial);
    if (!RESIZE(memory, &buckets->entries, rows * buckets->stride) ||
        !RESIZE(memory, &buckets->starts, bucket_count + 1) ||
        !RESIZE(memory, &buckets->numbers, rows) ||
        !RESIZE(memory, &buckets->unmixed, rows / CROWD) ||
        !RESIZE(memory, &buckets->rows, compares ? rows : 0) ||
        !RESIZE(memory, &buckets->sorted, index->sorted ? rows : 0) ||
        !RESIZE(memory, &buckets->heads, live ? bucket_count : 0) ||
        (live && !RESIZE(memory, &buckets->by_slot, store->entities.slots.count)))
        return false;
    memset(buckets->unmixed.items, 0, sizeof(atomic_bool) * buckets->unmixed.count);
    /* Builds and searches jump all over the entries, and with small pages each jump would also miss
     * the TLB. */
    machine_prefer_huge_pages(buckets->entries.items, buckets->entries.count);
    return true;
}

/* ---- Sorting ---- */

/* Fills one part's share of an array. */
static void fill_share(const builder *self, uint32_t part, uint32_t *items, size_t count,
                       uint32_t value) {
    const size_t begin = count * part / self->part_count;
    const size_t end = count * (part + 1) / self->part_count;
    for (size_t i = begin; i < end; i++) items[i] = value;
}

/* Inlined with the usual numbers of parts as constants. */
static inline __attribute__((always_inline)) void find_block_buckets(const search_index *index,
                                                                     const index_buckets *buckets,
                                                                     span block, uint32_t parts) {
    const uint32_t extra = (uint32_t)buckets->starts.count - 1;
    uint32_t *numbers = buckets->numbers.items + block.first;
    double values[BLOCK * KEY_PART_LIMIT];
    for (uint32_t p = 0; p < parts; p++)
        index_read_field(index->fields[p], block, values + p, parts);
    for (size_t i = 0; i < block.count; i++) {
        const uint32_t bucket = index_bucket(index, buckets, &values[i * parts], parts);
        numbers[i] = bucket == NOWHERE ? extra : bucket;
    }
}

/* Notes each row's bucket in `numbers`. Rows that are NOWHERE go in an extra bucket at the end. It
 * also fills in what no row will write. */
static void find_buckets(void *user, uint32_t part, size_t begin, size_t end) {
    const builder *self = user;
    const search_index *index = self->index;
    const index_buckets *buckets = self->buckets;
    const uint32_t *numbers = buckets->numbers.items;
    for (block_cursor at = blocks_of(buckets->source, begin, end); next_block(&at);) {
        if (index_has_keyed_space(index))
            for (uint32_t row = at.block.first; row < at.block.first + at.block.count; row++)
                buckets->numbers.items[row] = row;
        else if (index->part_count == 1)
            find_block_buckets(index, buckets, at.block, 1);
        else if (index->part_count == 2)
            find_block_buckets(index, buckets, at.block, 2);
        else
            find_block_buckets(index, buckets, at.block, index->part_count);
    }
    fill_share(self, part, buckets->starts.items + self->used_buckets,
               buckets->starts.count - self->used_buckets, buckets->source->rows);
    fill_share(self, part, buckets->heads.items, buckets->heads.count, 0);
    /* A run reads only the slots of matching entities, so it needs no clearing. */
    if (index->following) fill_share(self, part, buckets->by_slot.items, buckets->by_slot.count, 0);
    if (!self->staged) return;
    uint32_t *counts = memset(self->parts[part].groups, 0, sizeof self->parts->groups);
    for (size_t row = begin, shift = self->shift; row < end; row++) counts[numbers[row] >> shift]++;
}

/* Turns the sizes of consecutive buckets, of which the first starts at `start`, into their ends. */
static void sizes_to_ends(uint32_t *sizes, size_t count, uint32_t start) {
    for (size_t i = 0; i < count; i++) sizes[i] = start += sizes[i];
}

/* A counting sort. `numbers`, from `begin` up to `end`, are among the `count` buckets from `first`.
 * Each is replaced by its entry's number, counting from `begin`, and those buckets get their
 * starts. */
static void number_rows(uint32_t *starts, size_t first, size_t count, uint32_t *numbers,
                        uint32_t begin, uint32_t end) {
    memset(starts + first, 0, sizeof *starts * count);
    for (uint32_t i = begin; i < end; i++) starts[numbers[i]]++;
    sizes_to_ends(starts + first, count, begin);
    for (uint32_t i = end; i-- > begin;) numbers[i] = --starts[numbers[i]];
}

/* Notes which row an entry has been copied from. */
static inline void note_entry(const builder *self, uint32_t number, uint32_t row,
                              neap_entity entity) {
    if (self->rows) self->rows[number] = row;
    if (self->by_slot && entity_is_id(entity)) self->by_slot[entity_slot(entity)] = number + 1;
}

/* Copies rows to the entries that `numbers` gives or, with `cursors`, to the staging array.
 *
 * Here and in sort_group, places are found in a loop of their own, and all else is in locals: a
 * store whose address is still being loaded can hold up every later load. */
static inline __attribute__((always_inline)) void copy_rows(builder self, size_t begin, size_t end,
                                                            uint32_t *cursors) {
    const search_index *index = self.index;
    const index_buckets *buckets = self.buckets;
    const uint32_t fields = fields_in(index, buckets);
    const bool wraps = index->wrap[0] != 0 || index->wrap[1] != 0 || index->wrap[2] != 0;
    uint8_t *const items = cursors ? self.staged + sizeof(staged_row) : buckets->entries.items;
    const size_t stride = buckets->stride + (cursors ? sizeof(staged_row) : 0);
    double columns[KEY_PART_LIMIT + CARRY_LIMIT][BLOCK];
    uint32_t staged_places[BLOCK];
    for (block_cursor at = blocks_of(buckets->source, begin, end); next_block(&at);) {
        const span block = at.block;
        const neap_entity *entities = chunk_entities(block.chunk) + block.begin;
        const uint32_t *numbers = buckets->numbers.items + block.first;
        for (uint32_t i = 0; cursors && i < block.count; i++) {
            staged_places[i] = cursors[numbers[i] >> self.shift]++;
            __builtin_prefetch(items + (staged_places[i] + 1) * stride, 1);
        }
        for (uint32_t f = 0; f < fields; f++)
            index_read_field(index->fields[f], block, columns[f], 1);
        for (uint32_t i = 0, row = block.first; i < block.count; i++, row++) {
            entry *to = (entry *)(items + (cursors ? staged_places[i] : numbers[i]) * stride);
            if (!cursors && row + PREFETCH < end) {
                const uint8_t *soon = items + numbers[i + PREFETCH] * stride;
                __builtin_prefetch(soon, 1);
                __builtin_prefetch(soon + stride - 1, 1);
            }
            if (cursors)
                ((staged_row *)to)[-1] = (staged_row){numbers[i], row};
            else
                note_entry(&self, numbers[i], row, entities[i]);
            to->entity = entities[i];
            for (uint32_t f = 0; f < fields; f++) to->values[f] = columns[f][i];
            if (wraps) space_wrap(index, to->values);
        }
    }
}

static void sort_in_one_level(builder *self, bool may_link) {
    index_buckets *buckets = self->buckets;
    const uint32_t rows = buckets->source->rows;
    find_buckets(self, 0, 0, rows);
    buckets->is_linked = may_link && linked_build(buckets, rows, self->used_buckets);
    if (buckets->is_linked)
        self->rows = NULL;
    else
        number_rows(buckets->starts.items, 0, self->used_buckets, buckets->numbers.items, 0, rows);
    copy_rows(*self, 0, rows, NULL);
}

static void copy_in_order(void *user, uint32_t part, size_t begin, size_t end) {
    (void)part;
    copy_rows(*(const builder *)user, begin, end, NULL);
}

/* A keyed space has one bucket, so its rows need no sorting. */
static void copy_unsorted(pool *pool, builder *self) {
    const uint32_t rows = self->buckets->source->rows;
    self->used_buckets = 1;
    self->buckets->starts.items[0] = 0;
    parallel_for(pool, rows, self->part_count, find_buckets, self);
    parallel_for(pool, rows, self->part_count, copy_in_order, self);
}

static void stage_rows(void *user, uint32_t part, size_t begin, size_t end) {
    const builder *self = user;
    uint32_t cursors[GROUP_LIMIT];
    for (uint32_t group = 0; group < GROUP_LIMIT; group++)
        cursors[group] = self->group_starts[group] + self->parts[part].groups[group];
    copy_rows(*self, begin, end, cursors);
}

/* An entry has two words or more. This is quicker than a memcpy of unknown size. */
static inline void copy_entry(uint8_t *to, const uint8_t *from, size_t size) {
    const size_t pair = 2 * sizeof(double), last = size - pair;
    for (size_t at = 0;; at += pair) {
        const size_t offset = at < last ? at : last;
        memcpy(to + offset, from + offset, pair);
        if (offset == last) return;
    }
}

static inline void sort_group(builder self, size_t group) {
    const index_buckets *buckets = self.buckets;
    const uint32_t begin = self.group_starts[group], end = self.group_starts[group + 1];
    const size_t first = group << self.shift, width = (size_t)1 << self.shift;
    const size_t count = self.used_buckets - first < width ? self.used_buckets - first : width;
    const size_t stride = buckets->stride, staged_stride = sizeof(staged_row) + stride;
    uint8_t *const entries = buckets->entries.items;
    /* The rows' buckets are in the staging array now, so `numbers` is free for the group's use. */
    uint32_t *starts = buckets->starts.items, *numbers = buckets->numbers.items;
    for (uint32_t i = begin; i < end; i++) {
        numbers[i] = ((const staged_row *)(self.staged + i * staged_stride))->bucket;
        __builtin_prefetch(entries + i * stride, 1);
    }
    number_rows(starts, first, count, numbers, begin, end);
    for (uint32_t i = begin; i < end; i++) {
        const staged_row *staged = (const staged_row *)(self.staged + i * staged_stride);
        const entry *from = (const entry *)(staged + 1);
        const uint32_t number = numbers[i];
        note_entry(&self, number, staged->row, from->entity);
        copy_entry(entries + number * stride, (const uint8_t *)from, stride);
    }
}

static void sort_groups(void *user, uint32_t part, size_t begin, size_t end) {
    (void)part;
    for (size_t group = begin; group < end; group++) sort_group(*(builder *)user, group);
}

static void sort_in_two_levels(pool *pool, builder *self) {
    const uint32_t rows = self->buckets->source->rows, last = self->used_buckets - 1;
    const uint32_t most = rows / GROUP_ROWS < GROUP_LIMIT ? rows / GROUP_ROWS : GROUP_LIMIT;
    while (last >> self->shift >= most) self->shift++;
    parallel_for(pool, rows, self->part_count, find_buckets, self);

    uint32_t starts[GROUP_LIMIT + 1] = {0}, *sizes = starts + 1;
    for (build_part *part = self->parts; part < self->parts + self->part_count; part++)
        for (uint32_t group = 0; group < GROUP_LIMIT; group++) {
            const uint32_t count = part->groups[group];
            part->groups[group] = sizes[group];
            sizes[group] += count;
        }
    sizes_to_ends(sizes, GROUP_LIMIT, 0);
    self->group_starts = starts;
    parallel_for(pool, rows, self->part_count, stage_rows, self);

    /* Groups differ in size, so each is a part. */
    const uint32_t groups = (last >> self->shift) + 1;
    parallel_for(pool, groups, groups, sort_groups, self);
    self->group_starts = NULL;
}

bool index_build(store *store, search_index *index, index_buckets *buckets, const query *source,
                 bool may_link) {
    buckets->source = source;
    pool *pool = &store->pool;
    const uint32_t rows = buckets->source->rows;
    buckets->stride = sizeof(entry) + sizeof(double) * fields_in(index, buckets);
    buckets->usable = buckets->placed = buckets->is_linked = false;
    buckets->firsts.count = buckets->nodes.count = buckets->links.count = 0;
    buckets_forget_kd(buckets);
    buckets->builds++;
    buckets->fingerprint = buckets->wasted = buckets->built = buckets->count = 0;

    build_part only;
    const uint32_t parts = rows < PARALLEL_ROWS ? 1 : parallel_parts(pool, rows, BUILD_GRAIN);
    builder self = {index, buckets, parts, .parts = &only};
    if (self.part_count > 1 && !index_has_keyed_space(index)) {
        self.parts = store_scratch(store, sizeof only * self.part_count +
                                              (sizeof(staged_row) + buckets->stride) * rows);
        if (!self.parts) return false;
        self.staged = (uint8_t *)(self.parts + self.part_count);
    }
    const uint32_t count = index->spatial ? space_plan(index, buckets) : plan_keys(pool, &self);
    if (index->spatial) self.used_buckets = count + 1;
    if (!make_room(store, index, buckets, count) ||
        (may_link && !VECTOR_RESERVE(&store->memory, &buckets->heads, rows)))
        return false;
    self.rows = buckets->rows.count ? buckets->rows.items : NULL;
    self.by_slot = buckets->by_slot.items;
    if (index_has_keyed_space(index))
        copy_unsorted(pool, &self);
    else if (self.staged)
        sort_in_two_levels(pool, &self);
    else
        sort_in_one_level(&self, may_link);
    buckets->built = buckets->count = rows;
    buckets->usable = true;
    if (index->sorted)
        parallel_sort(pool, buckets->sorted.items, buckets->numbers.items, rows,
                      keys_compare_numbers, &(key_order){store, index, buckets});
    /* A search would build the tree on one thread, while the others waited. Relaxed: no other
     * thread searches buckets that are changing. */
    if (atomic_exchange_explicit(&buckets->needs_kd, false, memory_order_relaxed) && parts > 1 &&
        buckets == &index->frozen && kd_build(&store->memory, pool, &buckets->kd, index, buckets))
        atomic_store_explicit(&buckets->has_kd, true, memory_order_relaxed);
    return true;
}
