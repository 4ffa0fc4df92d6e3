/* parallel.h: the order of the work, and writing the values of sets and adds. */
#include "structure/parallel.h"

#include "structure/bulk.h"
#include "structure/move.h"

enum {
    BUCKET_LIMIT = 256,
    STRIPE_BITS = 10, /* a chunk's rows are dealt to the buckets 2^10 at a time */
    AHEAD = 32        /* commands, whose slots are prefetched */
};

/* A set for another entity, sorted into the bucket of that entity's row. Its values follow it. */
typedef struct sorted_set {
    uint32_t chunk, row;
} sorted_set;

typedef struct set_job {
    const segment *segment;
    _Atomic uint64_t dropped; /* relaxed: read after the fence */

    /* For sets of other entities. */
    const bundle *bundle;
    uint8_t *sorted;
    size_t stride;
    uint32_t buckets; /* a power of two */
    uint32_t *starts; /* for each range: where each of its buckets starts, and the last ends */
} set_job;

/* No other range has a command for these entities. */
static void write_range(void *user, const range_plan *plan) {
    set_job *job = user;
    command_cursor cursor = {.commands = job->segment->commands,
                             .next_range = plan->range,
                             .ranges_end = plan->range + 1};
    uint64_t dropped = 0;
    while (cursor_refill(&cursor)) {
        const bool has_values =
            cursor.next->kind == COMMAND_SET || cursor.next->kind == COMMAND_ADD;
        if (has_values && bulk_set(job->segment->structure, &cursor)) continue;
        dropped += has_values;
        cursor.next++;
    }
    if (dropped) atomic_fetch_add_explicit(&job->dropped, dropped, memory_order_relaxed);
}

static uint32_t bucket_of(const slot *slot, uint32_t buckets) {
    return (slot->chunk + (slot_row(slot) >> STRIPE_BITS)) & (buckets - 1);
}

/* A counting sort, which keeps the sets of one entity in order. A set that has to be dropped leaves
 * a gap, which is marked by SLOT_VACANT. */
static void sort_range(void *user, const range_plan *plan) {
    set_job *job = user;
    structure *structure = job->segment->structure;
    const entities ids = structure->store.entities;
    const command *const first = range_first(plan->range), *const end = range_end(plan->range);
    const command_buffer *buffer = plan->range->buffer;
    const bundle *bundle = job->bundle;
    const uint32_t buckets = job->buckets;
    const size_t stride = job->stride;
    uint32_t next[BUCKET_LIMIT + 1];
    memset(next, 0, sizeof *next * (buckets + 1));
    for (const command *set = first; set < end; set++) {
        if (end - set > AHEAD) entities_prefetch(&ids, set[AHEAD].entity);
        const slot *slot = entities_find(&ids, set->entity);
        if (slot) next[bucket_of(slot, buckets) + 1]++;
    }
    next[0] = plan->first_set;
    for (uint32_t i = 0; i < buckets; i++) next[i + 1] += next[i];
    memcpy(job->starts + (plan - job->segment->plans) * (buckets + 1), next,
           sizeof *next * (buckets + 1));

    uint64_t dropped = 0;
    const table *checked = NULL;
    for (const command *set = first; set < end; set++) {
        const slot *slot = entities_find(&ids, set->entity);
        dropped += !slot;
        if (!slot) continue;
        sorted_set *to = (sorted_set *)(job->sorted + next[bucket_of(slot, buckets)]++ * stride);
        const table *table = structure->store.chunks.items[slot->chunk]->table;
        if (table != checked && move_missing(table, bundle)) {
            to->chunk = SLOT_VACANT;
            dropped++;
            continue;
        }
        checked = table;
        if (bundle->types >> NEAP_ENTITY & 1)
            placeholders_resolve_command(structure, job->segment->commands, buffer, set, 1);
        *to = (sorted_set){slot->chunk, slot_row(slot)};
        if (bundle->size)
            value_copy(to + 1, buffer->changes.values.items + set->data, bundle->size);
    }
    if (dropped) atomic_fetch_add_explicit(&job->dropped, dropped, memory_order_relaxed);
}

static inline void write_member(const set_job *job, const member *member, const uint8_t *next,
                                const uint8_t *end, size_t size) {
    chunk *const *chunks = job->segment->structure->store.chunks.items;
    const size_t stride = job->stride, offset = sizeof(sorted_set) + member->offset;
    const table *table = NULL;
    for (uint32_t column = 0; next < end; next += stride) {
        const sorted_set set = *(const sorted_set *)next;
        if (set.chunk == SLOT_VACANT) continue;
        const chunk *chunk = chunks[set.chunk];
        if (!table || chunk->table != table) {
            table = chunk->table;
            column = table_column(table, member->field->schema) + member->field->index;
        }
        memcpy(chunk->columns[column] + set.row * size, next + offset, size);
    }
}

static void write_sorted(const set_job *job, const uint8_t *next, const uint8_t *end) {
    const bundle *bundle = job->bundle;
    if (!bundle_is_watched(bundle)) {
        for (const member *m = bundle->members; m < bundle->members + bundle->member_count; m++)
            FOR_SIZE(m->size, write_member, job, m, next, end);
        return;
    }
    for (chunk *const *chunks = job->segment->structure->store.chunks.items; next < end;
         next += job->stride) {
        const sorted_set *set = (const sorted_set *)next;
        if (set->chunk != SLOT_VACANT)
            move_write((place){chunks[set->chunk], set->row}, bundle, next + sizeof *set);
    }
}

/* A bucket's sets are written range by range, so the last for each entity wins. */
static void write_buckets(void *user, uint32_t part, size_t begin, size_t end) {
    const set_job *job = user;
    (void)part;
    for (size_t bucket = begin; bucket < end; bucket++)
        for (size_t i = 0; i < job->segment->count; i++) {
            const uint32_t *start = job->starts + i * (job->buckets + 1) + bucket;
            write_sorted(job, job->sorted + start[0] * job->stride,
                         job->sorted + start[1] * job->stride);
        }
}

static bool write_for_others(const segment *segment, set_job *job) {
    job->bundle = segment_bundle(segment, segment->summary.set_key);
    job->stride = sizeof(sorted_set) + round_up(job->bundle->size, sizeof(uint64_t));
    for (job->buckets = 2; job->buckets < segment->parts && job->buckets < BUCKET_LIMIT;)
        job->buckets *= 2;
    job->starts = segment_scratch(segment, segment->count, sizeof(uint32_t) * (job->buckets + 1));
    job->sorted = segment_scratch(segment, segment->summary.sets, job->stride);
    if (!job->starts || !job->sorted) return false;
    segment_for(segment, sort_range, job);
    parallel_for(&segment->structure->store.pool, job->buckets, job->buckets, write_buckets, job);
    return true;
}

/* Readies the bundle of some sets or adds, or returns false if its values choose the table. */
static bool prepare_bundle(const segment *segment, const bundle *bundle) {
    if (bundle->gives_shared) return false;
    if (bundle->types >> NEAP_ENTITY & 1)
        placeholders_prepare(segment->structure, segment->commands);
    move_count_writes(bundle);
    return true;
}

/* Of mixed sets, the summary knows only which bundles may be among them. */
static bool prepare_sets(const segment *segment) {
    const command_summary *summary = &segment->summary;
    if (summary->set_key != KEY_MIXED)
        return prepare_bundle(segment, segment_bundle(segment, summary->set_key));
    VECTOR_EACH (bundle, &segment->structure->bundles)
        if (summary->set_bundles >> (*bundle)->id % 64 & 1 && (*bundle)->kind == KIND_COMPONENT &&
            !prepare_bundle(segment, *bundle))
            return false;
    return true;
}

static bool apply(segment *segment) {
    const command_summary *summary = &segment->summary;
    const bool adds = summary->removals && key_kind(summary->removal_key) == COMMAND_ADD;
    if ((summary->sets && !prepare_sets(segment)) ||
        (adds && !prepare_bundle(segment, segment_bundle(segment, summary->removal_key))) ||
        !segment_plan(segment))
        return false;
    set_job job = {.segment = segment};
    if (summary->sets && summary->for_others) {
        if (!write_for_others(segment, &job)) return false;
    } else {
        if ((summary->removals || segment->spawns) && !parallel_move_rows(segment)) return false;
        if (summary->sets || (adds && segment_bundle(segment, summary->removal_key)->member_count))
            segment_for(segment, write_range, &job);
    }
    segment->structure->dropped += atomic_load_explicit(&job.dropped, memory_order_relaxed);
    return true;
}

bool parallel_apply(segment *segment) {
    structure *structure = segment->structure;
    const neap_error earlier = structure->store.error;
    const bool applied = apply(segment);
    structure->store.error = earlier;
    structure_end_scratch(structure, applied);
    return applied;
}
