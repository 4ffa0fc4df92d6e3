/* parallel.h: the order of the work, and writing the values of sets and adds. */
#include "structure/parallel.h"

#include "structure/bulk.h"
#include "structure/move.h"

typedef struct write_job {
    const segment *segment;
    _Atomic uint64_t dropped; /* relaxed: read after the fence */
} write_job;

static inline void copy_member(uint8_t *to, const uint8_t *from, size_t step, size_t count,
                               size_t size) {
    for (size_t i = 0; i < count; i++) memcpy(to + i * size, from + i * step, size);
}

/* Copies a range's values straight to the rows that its summary names, if it names any. */
static bool write_known_rows(const segment *segment, const command_range *range) {
    const span rows = range->summary.set_rows;
    if (!rows.chunk || range->summary.rows_version != segment->structure->store.rows_version)
        return false;
    const bundle *bundle = segment_bundle(segment, range->summary.set_key);
    if (bundle->types >> NEAP_ENTITY & 1 || bundle_is_watched(bundle) ||
        move_missing(rows.chunk->table, bundle))
        return false;
    const command *sets = range_first(range);
    for (const member *m = bundle->members; m < bundle->members + bundle->member_count; m++) {
        const uint32_t column = table_column(rows.chunk->table, m->field->schema) + m->field->index;
        FOR_SIZE(m->size, copy_member, chunk_cell(rows.chunk, column, rows.begin),
                 range->buffer->changes.values.items + sets->data + m->offset,
                 sets[1].data - sets->data, rows.count);
    }
    return true;
}

/* No other range has a command for these entities. */
static void write_range(void *user, const range_plan *plan) {
    write_job *job = user;
    if (write_known_rows(job->segment, plan->range)) return;
    command_cursor cursor = segment_cursor(job->segment, plan);
    uint64_t dropped = 0;
    while (cursor_refill(&cursor)) {
        const bool has_values = cursor.next->kind == COMMAND_SET ||
                                (cursor.next->kind == COMMAND_ADD && job->segment->has_add_values);
        if (has_values && bulk_set(job->segment->structure, &cursor)) continue;
        dropped += has_values;
        cursor.next++;
    }
    if (dropped) atomic_fetch_add_explicit(&job->dropped, dropped, memory_order_relaxed);
}

/* Readies the bundle of some sets or adds, or returns false if it has a sparse component, or
 * its values choose the table. */
static bool prepare_bundle(const segment *segment, const bundle *bundle) {
    if (bundle->gives_shared || bundle->has_sparse) return false;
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
    if (summary->sets && summary->for_others) return parallel_set_others(segment);
    segment->has_add_values = adds && segment_bundle(segment, summary->removal_key)->member_count;
    if ((summary->removals || segment->spawns) && !parallel_move_rows(segment)) return false;
    write_job job = {.segment = segment};
    if (summary->sets || segment->has_add_values) segment_for(segment, write_range, &job);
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
