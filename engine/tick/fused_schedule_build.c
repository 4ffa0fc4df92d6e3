/* fused_schedule.h: building the schedule, and cutting it into batches. */
#include "os/machine.h"
#include "tick/fused_schedule.h"
#include "tick/timing.h"

enum {
    SHORTEST_TILE = 512,
    /* Threads that cut a column at a multiple of this many rows share no cache line. */
    LINE_ROWS = CACHE_LINE
};

/* A fusable system has batches only from its run's beginning until it joins the schedule or ends.
 */
static bool takes_part(const struct system *system) {
    return system->batches.count > 0;
}

/* The chunk's entry, which is added to the group's if it is not yet among them. */
static chunk_entry *find_entry(fused_schedule *fused, size_t groups_first, chunk *chunk) {
    uint32_t *at = &fused->entry_of.items[chunk->id];
    if (*at < groups_first || *at >= fused->entries.count ||
        fused->entries.items[*at].chunk != chunk) {
        *at = (uint32_t)fused->entries.count++;
        fused->entries.items[*at] = (chunk_entry){.chunk = chunk, .folded = NO_ROW};
    }
    return &fused->entries.items[*at];
}

/* Tiles fill half of a core's own cache. Those that fit its first level are slower: the processor
 * fetches ahead well only along longer runs of memory. */
static uint32_t tile_rows(const fused_schedule *fused, const chunk_entry *entry) {
    const table *table = entry->chunk->table;
    uint64_t counted = 0; /* by column, which only past 64 takes two for one */
    size_t bytes = 0;
    for (uint32_t i = 0; i < entry->member_count; i++) {
        const bound_list *columns =
            &fused->members.items[entry->first_member + i].system->run.binding.columns;
        for (const bound *b = columns->items; b < columns->items + columns->count; b++) {
            const uint32_t first = b->field ? table_column(table, b->schema) : 0;
            const uint64_t bit = first ? 1ULL << (first + b->field->index) % 64 : 0;
            if (bit & ~counted) bytes += b->field->size;
            counted |= bit;
        }
    }
    uint32_t rows = SHORTEST_TILE;
    while (rows < CHUNK_ROWS && bytes * rows * 2 <= fused->tile_bytes) rows *= 2;
    return rows;
}

/* The member that reduces has its chunks first and in its own order, as its blocks run over from
 * one into the next. */
static void add_group(fused_schedule *fused, const world_options *options,
                      const declaration *group) {
    const size_t first = fused->entries.count;
    if (group->reducer && takes_part(system_of(group->reducer)))
        VECTOR_EACH (span, system_of(group->reducer)->rows.spans)
            find_entry(fused, first, span->chunk)->folded = span->first;
    for (const declaration *member = group; member; member = member->next_in_group)
        if (takes_part(system_of(member)))
            VECTOR_EACH (span, system_of(member)->rows.spans)
                find_entry(fused, first, span->chunk)->member_count++;
    chunk_entry *const end = fused->entries.items + fused->entries.count;
    for (chunk_entry *next = fused->entries.items + first; next < end; next++) {
        next->first_member = (uint32_t)fused->members.count;
        fused->members.count += next->member_count;
        next->member_count = 0;
    }
    for (const declaration *member = group; member; member = member->next_in_group) {
        struct system *system = system_of(member);
        if (!takes_part(system)) continue;
        system->run.commands.ranges.count = system->batches.count = 0;
        system->stats.timed = timing_wants_tiles(options, system);
        VECTOR_EACH (span, system->rows.spans) {
            chunk_entry *found = find_entry(fused, first, span->chunk);
            fused->members.items[found->first_member + found->member_count++] =
                (fused_member){system, span};
        }
    }
    for (chunk_entry *next = fused->entries.items + first; next < end; next++) {
        const bool alike =
            next > fused->entries.items + first && next[-1].chunk->table == next->chunk->table;
        if (next->member_count == 1 || next->chunk->count < 2 * SHORTEST_TILE)
            next->tile = CHUNK_ROWS;
        else
            next->tile = alike ? next[-1].tile : tile_rows(fused, next);
    }
}

static bool has_company(const struct system *system) {
    for (const declaration *later = system->declaration.next_in_group; later;
         later = later->next_in_group)
        if (takes_part(system_of(later))) return true;
    return false;
}

bool fused_schedule_build(fused_schedule *fused, store *store, const system_list *systems,
                          const world_options *options) {
    size_t spans = 0;
    if (!fused->tile_bytes) fused->tile_bytes = cpu_cache_bytes() / 2;
    VECTOR_EACH (system, systems)
        if ((*system)->declaration.group && (*system)->batches.count)
            spans += (*system)->rows.spans->count;
    fused->entries.count = fused->members.count = fused->cuts.count = 0;
    if (!VECTOR_RESERVE(&store->memory, &fused->entries, spans) ||
        !VECTOR_RESERVE(&store->memory, &fused->members, spans) ||
        !VECTOR_RESERVE(&store->memory, &fused->cuts, 2))
        return false;
    if (!VECTOR_EXTEND(&store->memory, &fused->entry_of, store->chunks.count)) return false;
    while (fused->cursors.count < options->threads)
        if (!VECTOR_PUSH(&store->memory, &fused->cursors, (fused_cursor){.schedule = fused}))
            return false;
    VECTOR_EACH (system, systems)
        if ((*system)->declaration.group && takes_part(*system) && has_company(*system))
            add_group(fused, options, (*system)->declaration.group);
    fused->cuts.items[0] = (fused_position){0, 0};
    fused->cuts.items[1] = (fused_position){(uint32_t)fused->entries.count, 0};
    fused->cuts.count = fused->entries.count ? 2 : 0;
    return true;
}

static double row_cost(const fused_schedule *fused, const chunk_entry *entry) {
    double cost = 0.01;
    for (uint32_t i = 0; i < entry->member_count; i++)
        cost += timing_row_cost(fused->members.items[entry->first_member + i].system);
    return cost;
}

/* The first row where the entry may be cut, once `wanted` rows from `row` are done. */
static uint32_t next_cut(const chunk_entry *entry, uint32_t row, double wanted) {
    if (wanted >= entry->chunk->count - row) return entry->chunk->count;
    if (wanted > 0) row += (uint32_t)wanted + 1;
    if (entry->folded != NO_ROW)
        return (uint32_t)round_up(entry->folded + row, BLOCK_ROWS) - entry->folded;
    return wanted < LINE_ROWS ? row : (uint32_t)round_up(row, LINE_ROWS);
}

/* Short of memory the last batch takes the rest, with the same result. */
void fused_schedule_split(fused_schedule *fused, memory *memory, double nanoseconds) {
    if (!fused->cuts.count) return;
    fused->cuts.count = 1;
    double left = nanoseconds;
    for (uint32_t i = 0; i < fused->entries.count; i++) {
        const chunk_entry *entry = &fused->entries.items[i];
        const double cost = row_cost(fused, entry);
        uint32_t row = 0;
        for (uint32_t next; (next = next_cut(entry, row, left / cost)) < entry->chunk->count &&
                            VECTOR_RESERVE(memory, &fused->cuts, 2);
             left = nanoseconds)
            fused->cuts.items[fused->cuts.count++] = (fused_position){i, row = next};
        left -= cost * (entry->chunk->count - row);
    }
    fused->cuts.items[fused->cuts.count++] = (fused_position){(uint32_t)fused->entries.count, 0};
}

void fused_schedule_free(memory *memory, fused_schedule *fused) {
    VECTOR_EACH (cursor, &fused->cursors) VECTOR_FREE(memory, &cursor->recorded);
    VECTOR_FREE(memory, &fused->cursors);
    VECTOR_FREE(memory, &fused->entries);
    VECTOR_FREE(memory, &fused->members);
    VECTOR_FREE(memory, &fused->cuts);
    VECTOR_FREE(memory, &fused->entry_of);
}
