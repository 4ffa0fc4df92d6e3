/* parallel.h: sets for any entities, of which several may be for the same one.
 *
 * First each part of the segment deals its sets into buckets, by the row that they write. Then each
 * bucket is written by one thread, part after part, so the last set for an entity wins. A bucket's
 * rows are few enough to stay in the cache meanwhile. */
#include "structure/move.h"
#include "structure/parallel.h"
#include "structure/placeholders.h"

enum {
    BUCKET_LIMIT = 256,
    SETS_A_BUCKET = 16384,
    STRIPE_BITS = 10, /* 2^10 consecutive rows go to the same bucket */
    BLOCK_SETS = 64,
    AHEAD = 32 /* commands, whose slots are prefetched */
};

/* The values of the set follow this. */
typedef struct dealt_set {
    uint32_t chunk, row;
} dealt_set;

/* One part's sets for one bucket lie in a linked list of blocks. Block 0 is never used. */
typedef struct set_list {
    uint32_t first_block;
    uint32_t end; /* the number of the set after its last; 0 if it is empty */
} set_list;

typedef struct set_part {
    uint32_t next_block; /* of those set aside for the part */
    uint32_t dropped;
    set_list lists[BUCKET_LIMIT];
} set_part;

typedef struct set_job {
    const segment *segment;
    const bundle *bundle;
    uint32_t buckets; /* a power of two */
    set_part *parts;
    uint32_t *links; /* by block: the next of its list */
    uint8_t *sets;
    size_t stride;
} set_job;

static inline dealt_set *append(const set_job *job, set_part *part, const slot *slot) {
    set_list *list =
        &part->lists[(slot->chunk + (slot_row(slot) >> STRIPE_BITS)) & (job->buckets - 1)];
    if (list->end % BLOCK_SETS == 0) {
        *(list->end ? &job->links[list->end / BLOCK_SETS - 1] : &list->first_block) =
            part->next_block;
        list->end = part->next_block++ * BLOCK_SETS;
    }
    return (dealt_set *)(job->sets + list->end++ * job->stride);
}

static void deal_range(void *user, const range_plan *plan) {
    const set_job job = *(const set_job *)user;
    structure *structure = job.segment->structure;
    const entities ids = structure->store.entities;
    chunk *const *const chunks = structure->store.chunks.items;
    const command_buffer *buffer = plan->range->buffer;
    const uint8_t *values = buffer->changes.values.items;
    const bool has_entities = job.bundle->types >> NEAP_ENTITY & 1;
    set_part *part = &job.parts[plan->part];
    if (!part->next_block)
        part->next_block = 1 + plan->first_set / BLOCK_SETS + plan->part * job.buckets;
    const table *checked = NULL;
    for (const command *set = range_first(plan->range), *end = range_end(plan->range); set < end;
         set++) {
        if (end - set > AHEAD) entities_prefetch(&ids, set[AHEAD].entity);
        const slot *found = entities_find(&ids, set->entity);
        const table *table = found ? chunks[found->chunk]->table : NULL;
        if (table && has_entities)
            placeholders_resolve_command(structure, job.segment->commands, buffer, set, 1);
        if (!table || (table != checked && move_missing(table, job.bundle))) {
            part->dropped++;
            continue;
        }
        checked = table;
        const slot slot = *found;
        dealt_set *to = append(&job, part, &slot);
        *to = (dealt_set){slot.chunk, slot_row(&slot)};
        value_copy(to + 1, values + set->data, (uint32_t)(job.stride - sizeof *to));
    }
}

static inline void write_member(const set_job *job, const member *member, const uint8_t *next,
                                const uint8_t *end, size_t size) {
    chunk *const *chunks = job->segment->structure->store.chunks.items;
    const size_t stride = job->stride, offset = sizeof(dealt_set) + member->offset;
    const uint32_t id = member->field->schema->id, index = member->field->index;
    const table *table = chunks[((const dealt_set *)next)->chunk]->table;
    for (uint32_t column = table_column_by_id(table, id) + index; next < end; next += stride) {
        const dealt_set set = *(const dealt_set *)next;
        const chunk *chunk = chunks[set.chunk];
        if (chunk->table != table) column = table_column_by_id(table = chunk->table, id) + index;
        memcpy(chunk->columns[column] + set.row * size, next + offset, size);
    }
}

static void write_block(const set_job *job, const uint8_t *next, const uint8_t *end) {
    const bundle *bundle = job->bundle;
    if (!bundle_is_watched(bundle)) {
        for (const member *m = bundle->members; m < bundle->members + bundle->member_count; m++)
            FOR_SIZE(m->size, write_member, job, m, next, end);
        return;
    }
    for (chunk *const *chunks = job->segment->structure->store.chunks.items; next < end;
         next += job->stride) {
        const dealt_set *set = (const dealt_set *)next;
        move_write((place){chunks[set->chunk], set->row}, bundle, next + sizeof *set);
    }
}

static void write_list(const set_job *job, set_list list) {
    const size_t block_size = job->stride * BLOCK_SETS;
    uint32_t block = list.first_block;
    for (; block != (list.end - 1) / BLOCK_SETS; block = job->links[block]) {
        for (size_t at = 0; at < block_size; at += CACHE_LINE)
            __builtin_prefetch(job->sets + job->links[block] * block_size + at);
        write_block(job, job->sets + block * block_size, job->sets + (block + 1) * block_size);
    }
    write_block(job, job->sets + block * block_size, job->sets + list.end * job->stride);
}

static void write_buckets(void *user, uint32_t unused, size_t begin, size_t end) {
    const set_job *job = user;
    (void)unused;
    for (size_t bucket = begin; bucket < end; bucket++)
        for (const set_part *part = job->parts; part < job->parts + job->segment->parts; part++)
            if (part->lists[bucket].end) write_list(job, part->lists[bucket]);
}

bool parallel_set_others(segment *segment) {
    structure *structure = segment->structure;
    const size_t sets = segment->summary.sets;
    set_job job = {.segment = segment,
                   .bundle = segment_bundle(segment, segment->summary.set_key),
                   .buckets = 2};
    while (job.buckets < BUCKET_LIMIT &&
           (job.buckets * 2 < segment->parts || job.buckets < sets / SETS_A_BUCKET))
        job.buckets *= 2;
    /* Each list may end in a block that is not full. */
    const size_t blocks = 1 + sets / BLOCK_SETS + (size_t)segment->parts * job.buckets;
    job.stride = sizeof(dealt_set) + round_up(job.bundle->size, sizeof(uint64_t));
    job.parts = arena_alloc(&structure->scratch, sizeof *job.parts * segment->parts);
    job.links = segment_scratch(segment, blocks, sizeof *job.links);
    job.sets = segment_scratch(segment, blocks * BLOCK_SETS, job.stride);
    if (!job.parts || !job.links || !job.sets) return false;
    segment_for(segment, deal_range, &job);
    parallel_for(&structure->store.pool, job.buckets, segment->parts, write_buckets, &job);
    for (uint32_t i = 0; i < segment->parts; i++) structure->dropped += job.parts[i].dropped;
    return true;
}
