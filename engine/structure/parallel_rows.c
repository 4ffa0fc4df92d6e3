/* parallel.h: removals and spawns.
 *
 * Applied in turn, these treat the end of a table as a stack. A spawn pushes a row. A removal pops
 * the last row, and puts it in the hole that the removed entity leaves. The ranges' summaries give
 * the table's size as each range starts, so a range can tell by itself which row each of its
 * removals pops: that of a matching spawn, or one that the table had at the start.
 *
 * Rows below the table's least size are never popped, and the holes among them are the final ones.
 * An entity that lands in a higher hole is popped again; final_row follows it to the end. So each
 * entity that stays is copied once, straight to where it ends.
 *
 * Removals and spawns are numbered in the order of their commands. */
#include "structure/bulk.h"
#include "structure/copy_rows.h"
#include "structure/move.h"
#include "structure/parallel.h"
#include "structure/spawn.h"

#define NO_REMOVAL UINT32_MAX

enum {
    FILL_ROWS = 2048, /* popped rows that are moved at once */
    AHEAD = 32        /* how early an entity's slot is prefetched */
};

typedef struct row_job {
    const segment *segment;
    store *store;
    table *from, *to; /* of the removals; `to` is NULL for despawns */
    bundle *spawned;
    bool writes_adds;                         /* the rows that move have values to be written */
    bool has_links;                           /* the world does */
    bool interleaved;                         /* the spawns go to a table that is losing rows */
    uint32_t rows_before, fewest, rows_after; /* in `from` */
    uint32_t first_moved, first_spawned;      /* rows of the tables that gain them */
    uint32_t first_free;                      /* the top of the free list at the end */

    uint32_t *rows;      /* by removal: the row that its entity has at the start */
    uint32_t *popped_by; /* by row, less `fewest`: the removal that first pops it */

    /* If interleaved. The first two have a list for each range, from its first removal or spawn. */
    uint32_t *unmatched_removals, *unmatched_spawns;
    uint32_t *matches; /* by spawn: the removal that pops it, or NO_REMOVAL until that is known */

    /* Both relaxed: read after the fence, and of two that set a bit, one sees the other's. */
    atomic_bool *refused;
    atomic_uint *seen; /* a bit by row, if an entity might be removed twice */
} row_job;

/* Works out the size of `from` throughout the segment, and the free list. */
static void plan_rows(row_job *job) {
    const segment *segment = job->segment;
    uint32_t rows = job->from->rows, fewest = job->rows_before = rows;
    job->first_free = job->store->entities.first_free;
    for (range_plan *plan = segment->plans; plan < segment->plans + segment->count; plan++) {
        const command_summary *summary = &plan->range->summary;
        plan->rows_before = rows;
        plan->fewest_before = fewest;
        plan->fewest = rows -= job->interleaved ? summary->unmatched_removals : summary->removals;
        plan->first_free = job->first_free;
        if (rows < fewest) fewest = rows;
        if (job->interleaved) rows += summary->unmatched_spawns;
        if (summary->removals) job->first_free = summary->last_removed;
    }
    job->fewest = fewest;
    job->rows_after = rows;
    for (uint32_t i = segment->count; job->interleaved && i--;) {
        uint32_t next = i + 1;
        while (next < segment->count && segment->plans[next].fewest >= segment->plans[i].fewest)
            next = segment->plans[next].next_lower;
        segment->plans[i].next_lower = next;
    }
}

/* Whether it is usual to remove the entity that is at this row of `from`. */
static inline bool check_removal(const row_job *job, neap_entity entity, uint32_t row) {
    const uint32_t bit = 1U << row % 32;
    if (job->seen &&
        atomic_fetch_or_explicit(&job->seen[row / 32], bit, memory_order_relaxed) & bit)
        return false;
    return job->to || !(entity_is_last_generation(entity) ||
                        (job->has_links && relations_involve(job->segment->structure, entity)));
}

/* Finds the row of each removal and the row that it pops. It changes nothing in the world. It works
 * on copies, which the compiler can keep in registers. */
static void locate_range(void *user, const range_plan *shared_plan) {
    const row_job job = *(const row_job *)user;
    const range_plan plan = *shared_plan;
    /* A row that removes itself is usually as far on in the table as it is in the run. Trying there
     * first spares a cache miss on its slot. */
    span near = {0};
    uint32_t shift = 0;
    uint32_t removal = plan.first_removal, spawn = plan.first_spawn;
    uint32_t waiting = spawn, unmatched = removal, size = plan.rows_before;
    for (const command *next = range_first(plan.range), *end = range_end(plan.range); next < end;
         next++) {
        if (next->kind == COMMAND_SPAWN && job.interleaved)
            for (const uint32_t last = spawn + (uint32_t)next->entity; spawn < last; spawn++) {
                job.matches[spawn] = NO_REMOVAL;
                job.unmatched_spawns[waiting++] = spawn;
            }
        __builtin_prefetch(next + 4L * AHEAD);
        if (next->kind == COMMAND_SPAWN || next->kind == COMMAND_SET) continue;
        uint32_t row = next->row + shift;
        if (row - near.first >= near.count ||
            chunk_entities(near.chunk)[row - near.first] != next->entity) {
            if (end - next > AHEAD) entities_prefetch(&job.store->entities, next[AHEAD].entity);
            const place found = store_locate(job.store, next->entity);
            if (!found.chunk || found.chunk->table != job.from) break;
            near = (span){found.chunk, 0, found.chunk->count, found.chunk->first_row};
            row = near.first + found.row;
            shift = row - next->row;
        }
        if (!check_removal(&job, next->entity, row)) break;
        job.rows[removal] = row;
        if (waiting > plan.first_spawn) {
            job.matches[job.unmatched_spawns[--waiting]] = removal;
        } else {
            if (job.interleaved) job.unmatched_removals[unmatched++] = removal;
            if (--size < plan.fewest_before) job.popped_by[size - job.fewest] = removal;
        }
        removal++;
    }
    if (removal - plan.first_removal < plan.range->summary.removals)
        atomic_store_explicit(job.refused, true, memory_order_relaxed);
}

/* Where the entity that a removal pops ends up, given that it is not itself removed. It takes the
 * row that the removed entity started in, unless that row is popped too, before or after: then the
 * same holds for the removal that pops it. No two calls visit the same removal. */
static inline uint32_t final_row(const row_job *job, uint32_t removal) {
    uint32_t row = job->rows[removal];
    while (row >= job->fewest) row = job->rows[job->popped_by[row - job->fewest]];
    return row;
}

/* How many of the first rows lie in one chunk. There is at least one. */
static inline uint32_t count_in_chunk(const table *table, const uint32_t *rows, uint32_t most) {
    uint32_t count = 1;
    while (count < most && !((rows[count] ^ rows[0]) >> table->chunk_shift)) count++;
    return count;
}

static inline bool are_consecutive(const uint32_t *rows, uint32_t count) {
    uint32_t gaps = 0;
    for (uint32_t i = 0; i < count; i++) gaps |= rows[i] - rows[0] - i;
    return !gaps;
}

/* A row that would be popped gets an id of 0 when its entity is removed. */
static inline void mark_removed(const row_job *job, uint32_t row, place place) {
    if (row >= job->fewest) chunk_entities(place.chunk)[place.row] = 0;
}

static void despawn_range(void *user, const range_plan *plan) {
    const row_job *job = user;
    const entities ids = job->store->entities;
    uint32_t below = plan->first_free;
    for (uint32_t i = plan->first_removal, end = i + plan->range->summary.removals; i < end; i++) {
        const place place = table_place(job->from, job->rows[i]);
        const neap_entity entity = place_entity(place);
        entities_release_at(&ids, entity, ids.free_count + i, below);
        below = entity_slot(entity);
        mark_removed(job, job->rows[i], place);
    }
}

/* Writes the values of a range's adds to the rows that they have moved to. */
static void write_adds(const row_job *job, const range_plan *plan) {
    command_cursor cursor = segment_cursor(job->segment, plan);
    for (uint32_t row = job->first_moved + plan->first_removal; cursor_refill(&cursor);) {
        uint32_t count = 0;
        while (count < BULK_ROWS && cursor.next + count < cursor.end &&
               cursor.next[count].kind == COMMAND_ADD)
            count++;
        if (!count) {
            cursor.next++;
            continue;
        }
        const span rows = table_span(job->to, row, count);
        bulk_write_moved(job->segment->structure, &cursor, rows);
        row += rows.count;
    }
}

static void move_range(void *user, const range_plan *plan) {
    const row_job *job = user;
    for (uint32_t at = plan->first_removal, end = at + plan->range->summary.removals; at < end;) {
        const uint32_t *rows = job->rows + at;
        span arrived = table_span(job->to, job->first_moved + at, end - at);
        arrived.count = count_in_chunk(job->from, rows, arrived.count);
        const place first = table_place(job->from, rows[0]);
        const row_list to = {arrived.chunk, NULL, arrived.begin};
        if (are_consecutive(rows, arrived.count))
            copy_rows(job->store, (row_list){first.chunk, NULL, first.row}, to, arrived.count);
        else
            copy_rows(job->store, (row_list){first.chunk, rows, 0}, to, arrived.count);
        move_finish(job->store, job->from, arrived);
        for (uint32_t i = 0; job->fewest && i < arrived.count; i++)
            mark_removed(job, rows[i], (place){first.chunk, rows[i] - first.chunk->first_row});
        at += arrived.count;
    }
    if (job->writes_adds) write_adds(job, plan);
}

/* Moves rows of one chunk to others of their table. */
static void move_within(const row_job *job, const uint32_t *from, const uint32_t *to,
                        uint32_t count) {
    chunk *source = table_place(job->from, from[0]).chunk;
    for (uint32_t at = 0, alike; at < count; at += alike) {
        chunk *target = table_place(job->from, to[at]).chunk;
        alike = count_in_chunk(job->from, to + at, count - at);
        copy_rows(job->store, (row_list){source, from + at, 0}, (row_list){target, to + at, 0},
                  alike);
        for (uint32_t i = at; job->store->watching && i < at + alike; i++)
            chunk_note_stamps(target, to[i] - target->first_row);
    }
}

/* Moves the entities that stay from the rows that this range is the first to pop. */
static void fill_holes(void *user, const range_plan *plan) {
    const row_job *job = user;
    uint32_t from[FILL_ROWS], to[FILL_ROWS];
    for (uint32_t row = plan->fewest; row < plan->fewest_before;) {
        const uint32_t left = plan->fewest_before - row;
        const span popped = table_span(job->from, row, left < FILL_ROWS ? left : FILL_ROWS);
        const neap_entity *ids = chunk_entities(popped.chunk) + popped.begin;
        uint32_t count = 0;
        for (uint32_t i = popped.count; i--;) {
            from[count] = row + i;
            count += ids[i] != 0;
        }
        for (uint32_t i = 0; i < count; i++)
            /* NOLINTNEXTLINE(clang-analyzer-core.*): `count` rises by one at most for each store */
            to[i] = final_row(job, job->popped_by[from[i] - job->fewest]);
        if (count) move_within(job, from, to, count);
        row += popped.count;
    }
}

/* Matches the spawns that a range leaves on the stack with the removals of later ranges. */
static void match_across_ranges(const row_job *job, const range_plan *plan) {
    const range_plan *const plans = job->segment->plans, *const end = plans + job->segment->count;
    const range_plan *later = plan + 1;
    for (uint32_t i = plan->range->summary.unmatched_spawns; i--;) {
        const uint32_t row = plan->fewest + i;
        while (later < end && later->fewest > row) later = plans + later->next_lower;
        if (later == end) return;
        job->matches[job->unmatched_spawns[plan->first_spawn + i]] =
            job->unmatched_removals[later->first_removal + later->rows_before - 1 - row];
    }
}

static void spawn_at(const row_job *job, spawn_values values, const neap_entity *ids,
                     const uint32_t *rows, uint32_t count) {
    if (are_consecutive(rows, count)) {
        spawn_write(job->store, job->spawned, values, ids, rows[0], count);
        return;
    }
    span spans[BULK_ROWS];
    for (uint32_t i = 0; i < count; i++) {
        const place at = table_place(job->from, rows[i]);
        spans[i] = (span){at.chunk, at.row, 1, i};
    }
    spawn_into(job->store, job->spawned, values, ids, spans, count);
}

static void spawn_range(void *user, const range_plan *plan) {
    const row_job *job = user;
    const command_range *range = plan->range;
    const segment *segment = job->segment;
    const uint32_t spawns = (uint32_t)range->spawns;
    if (!spawns) return;
    const command staged = {.kind = COMMAND_SPAWN,
                            .bundle = job->spawned->id,
                            .data = range->summary.staged_end - spawns};
    placeholders_resolve_command(segment->structure, segment->commands, range->buffer, &staged,
                                 spawns);
    const spawn_values values = {.columns = range->buffer->stagings.items[staged.bundle]->columns,
                                 .first = staged.data};
    const neap_entity *ids =
        segment->structure->new_ids.items + segment->commands->first_id + range->spawns_before;
    if (!job->interleaved) {
        spawn_write(job->store, job->spawned, values, ids, job->first_spawned + plan->first_spawn,
                    spawns);
        return;
    }
    match_across_ranges(job, plan);
    /* The spawns that are never popped are at the bottom of the range's stack, in order. */
    for (uint32_t done = 0, pushed = plan->fewest; done < spawns; done += BULK_ROWS) {
        const uint32_t count = spawns - done < BULK_ROWS ? spawns - done : BULK_ROWS;
        const uint32_t *matches = job->matches + plan->first_spawn + done;
        uint32_t rows[BULK_ROWS];
        uint32_t i = 0;
        do rows[i] = matches[i] == NO_REMOVAL ? pushed++ : final_row(job, matches[i]);
        while (++i < count);
        spawn_at(job, (spawn_values){.columns = values.columns, .first = values.first + done},
                 ids + done, rows, count);
    }
}

/* Finds the tables of the removals. False if they concern an observer, a rule or a sparse
 * component. */
static bool find_tables(row_job *job) {
    structure *structure = job->segment->structure;
    const range_plan *plan = job->segment->plans;
    while (!plan->range->summary.removals) plan++;
    const command *first = range_first(plan->range);
    while (first->kind == COMMAND_SPAWN || first->kind == COMMAND_SET) first++;
    const chunk *chunk = store_locate(job->store, first->entity).chunk;
    if (!chunk || chunk->table->rows < job->segment->summary.removals) return false;
    job->from = chunk->table;
    if (first->kind != COMMAND_DESPAWN) {
        const bundle *bundle = structure->bundles.items[first->bundle];
        if (bundle->has_sparse || rules_go_by_entity(structure, bundle)) return false;
        job->to =
            shape_change(structure, job->from,
                         first->kind == COMMAND_ADD ? CHANGE_ADD : CHANGE_REMOVE, bundle, NULL);
        if (!job->to || (job->to != job->from && rules_final_table(structure, job->to) != job->to))
            return false;
    }
    return !observer_queue_notices(structure, job->from, job->to) &&
           (!job->to || removed_reserve_move(&structure->store, job->from, job->to));
}

static bool find_spawn_table(row_job *job) {
    const segment *segment = job->segment;
    job->spawned = segment_bundle(segment, segment->summary.spawn_key);
    const table *table =
        job->spawned->gives_shared ? NULL : spawn_table(segment->structure, job->spawned, NULL);
    if (!table || job->spawned->sparse.count ||
        observer_queue_notices(segment->structure, NULL, table))
        return false;
    if (job->spawned->types >> NEAP_ENTITY & 1)
        placeholders_prepare(segment->structure, segment->commands);
    job->interleaved = table == job->from && job->to != job->from;
    return table != job->to || job->to == job->from;
}

static bool locate_removals(row_job *job) {
    const segment *segment = job->segment;
    const size_t removals = segment->summary.removals,
                 spawns = job->interleaved ? segment->spawns : 0;
    plan_rows(job);
    job->rows = segment_scratch(segment, removals * 3 + spawns * 2, sizeof(uint32_t));
    if (!job->rows) return false;
    job->popped_by = job->rows + removals;
    job->unmatched_removals = job->popped_by + removals;
    job->unmatched_spawns = job->unmatched_removals + removals;
    job->matches = job->unmatched_spawns + spawns;
    if (segment->summary.for_others || segment->summary.repeats) {
        job->seen = arena_alloc(&segment->structure->scratch,
                                sizeof *job->seen * (job->rows_before / 32 + 1));
        if (!job->seen) return false;
    }
    segment_for(segment, locate_range, job);
    return !atomic_load_explicit(job->refused, memory_order_relaxed);
}

static bool reserve(const row_job *job) {
    if (job->to && job->to != job->from &&
        !table_reserve(job->store, job->to, job->segment->summary.removals))
        return false;
    if (job->interleaved)
        return job->rows_after <= job->rows_before ||
               table_reserve(job->store, job->from, job->rows_after - job->rows_before);
    return !job->spawned || table_reserve(job->store, job->spawned->table, job->segment->spawns);
}

static void remove_rows(row_job *job) {
    const segment *segment = job->segment;
    if (job->to) {
        job->first_moved = job->to->rows;
        table_resize(job->store, job->to, job->first_moved + segment->summary.removals);
        segment_for(segment, move_range, job);
    } else {
        segment_for(segment, despawn_range, job);
        job->store->entities.first_free = job->first_free;
        job->store->entities.free_count += segment->summary.removals;
        for (const range_plan *plan = segment->plans; plan < segment->plans + segment->count;
             plan++)
            bulk_forget(job->store, range_first(plan->range), range_end(plan->range));
    }
    if (job->fewest && job->fewest < job->rows_before) segment_for(segment, fill_holes, job);
    table_resize(job->store, job->from, job->rows_after);
}

bool parallel_move_rows(segment *segment) {
    atomic_bool refused = false;
    row_job job = {.segment = segment,
                   .store = &segment->structure->store,
                   .has_links = segment->structure->link_count > 0,
                   .refused = &refused};
    if ((segment->summary.removals && !find_tables(&job)) ||
        (segment->spawns && !find_spawn_table(&job)) || (job.from && !locate_removals(&job)) ||
        !reserve(&job))
        return false;
    if (job.from != job.to) {
        job.writes_adds = segment->has_add_values;
        segment->has_add_values = false;
        remove_rows(&job);
    }
    if (job.spawned && !job.interleaved) {
        job.first_spawned = job.spawned->table->rows;
        table_resize(job.store, job.spawned->table, job.first_spawned + segment->spawns);
    }
    if (job.spawned) segment_for(segment, spawn_range, &job);
    if (job.from && job.from->rows < job.rows_before) table_shed(job.store, job.from);
    return true;
}
