#include "exec/sync.h"

#include "base/platform.h"
#include "exec/beside/beside.h"
#include "exec/failure.h"
#include "exec/observers.h"
#include "exec/runs.h"
#include "structure/apply.h"

#include <stdlib.h>
#include <string.h>

void sync_queue(neap_world *world, struct system *system) {
    system->queued = world->pending.count;
    world->pending.items[world->pending.count++] = system;
}

/* Observers ran before the phase did, so theirs come first. */
static int compare_pending(const void *left, const void *right) {
    const struct system *a = *(struct system *const *)left;
    const struct system *b = *(struct system *const *)right;
    if (a->body.observes || b->body.observes) return a->queued < b->queued ? -1 : 1;
    return a->declaration.position < b->declaration.position ? -1 : 1;
}

static void sort_pending(neap_world *world) {
    qsort(world->pending.items, world->pending.count, sizeof(struct system *), compare_pending);
}

static void resolve_record(structure *structure, const outbox *outbox, const schema *schema,
                           uint8_t *record) {
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++)
        if (f->type == NEAP_ENTITY)
            claim_resolve(structure, outbox, (neap_entity *)(record + f->offset), f->count);
}

/* A watch may have seen the placeholder already, so the id is a change of its own. */
static void resolve_column(structure *structure, const outbox *outbox, const field *field,
                           chunk *chunk, uint32_t fields) {
    neap_entity *values = (neap_entity *)chunk->columns[fields + field->index];
    for (size_t i = 0; i < (size_t)chunk->count * field->count; i++) {
        if (values[i] >> PLACEHOLDER_BITS != outbox->stamp) continue;
        claim_resolve(structure, outbox, &values[i], 1);
        if (field->schema->watched)
            changes_stamp((span){chunk, (uint32_t)(i / field->count), 1, 0},
                          fields + CHANGED_COLUMN, field->schema->clock);
    }
}

static void resolve_table(structure *structure, const outbox *outbox, const schema *schema,
                          const table *table) {
    const uint32_t column = table_column(table, schema);
    for (const field *f = schema->fields; column && f < schema->fields + schema->field_count; f++)
        VECTOR_EACH (chunk, &table->chunks)
            if (f->type == NEAP_ENTITY) resolve_column(structure, outbox, f, *chunk, column);
}

/* Finds the placeholders that a system left in what it writes. They may be `anywhere` if rows have
 * moved since its run. */
static void resolve_written(structure *structure, const struct system *system, const term *term,
                            bool anywhere) {
    const outbox *outbox = &system->run.outbox;
    schema *schema = term->schema;
    if (schema->kind == KIND_RESOURCE) {
        resolve_record(structure, outbox, schema, schema->value);
    } else if (schema->kind == KIND_EVENT) {
        const event_queue *queue = schema->queue;
        if (!queue) return;
        const uint64_t first = queue->resolved > queue->first ? queue->resolved : queue->first;
        for (uint64_t number = first; number < queue->end; number++)
            resolve_record(structure, outbox, schema, events_record(queue, number));
    } else if (term->uses & USE_EDIT || system->body.observes || anywhere) {
        VECTOR_EACH (table, &structure->store.tables)
            resolve_table(structure, outbox, schema, *table);
    } else {
        VECTOR_EACH (table, &system->query->tables)
            resolve_table(structure, outbox, schema, *table);
    }
}

static bool has_spawns(const outbox *outbox) {
    VECTOR_EACH (parcel, &outbox->parcels)
        if (parcel->spawns) return true;
    return false;
}

static bool check_stale(structure *structure) {
    const bool met = structure->met_stale;
    structure->met_stale = false;
    return !met || placeholder_refuse(&structure->store.error);
}

/* Returns whether it had asked for any ids. */
static bool claim_ids(neap_world *world, struct system *system) {
    outbox *outbox = &system->run.outbox;
    outbox->spawns = 0;
    outbox->dropped |= run_failed_row(&system->run) != NO_FAILURE;
    if (!has_spawns(outbox)) return false;
    if (!outbox->dropped && !claim_outbox(&world->structure, outbox)) {
        outbox->dropped = true;
        runs_fail(world, system);
        failure_report(world, system);
    }
    VECTOR_EACH (term, &system->declaration.terms)
        if (term->uses & USES_WRITING && schema_has_type(term->schema, NEAP_ENTITY)) {
            resolve_written(&world->structure, system, term, world->unfinished.phase != NULL);
            term->schema->writes++;
        }
    if (!check_stale(&world->structure)) {
        runs_fail(world, system);
        failure_report(world, system);
    }
    return true;
}

void sync_discard(neap_world *world) {
    if (world->beside) beside_land(world);
    for (uint32_t i = 0; i < world->threads; i++) lane_clear(&world->contexts[i].lane);
    VECTOR_EACH (system, &world->retired) system_free(world, *system);
    world->pending.count = world->retired.count = 0;
}

static void land_commands(neap_world *world) {
    structure *structure = &world->structure;
    sort_pending(world);
    structure->met_stale = false;
    bool spawned = false;
    VECTOR_EACH (system, &world->pending) spawned |= claim_ids(world, *system);
    VECTOR_EACH (system, &world->pending) {
        run *run = &(*system)->run;
        if (run->outbox.dropped) continue;
        const bool applied = apply_commands(structure, &run->outbox);
        if (!check_stale(structure) || !applied) {
            runs_fail(world, *system);
            failure_report(world, *system);
        }
        world_show(world, MOMENT_COMMANDS, *system);
    }
    if (spawned) {
        world->stamps += world->systems.count + (world->systems.count % STAMP_COUNT == 0);
        VECTOR_EACH (queue, &structure->queues) (*queue)->resolved = (*queue)->end;
    }
    sync_discard(world);
    if (spawned) world->placeholder_offset = neap_mix(world->stamps) >> (64 - ROW_AND_CALL_BITS);
    structure->new_ids.count = structure->new_rows.count = 0;
}

void sync_land(neap_world *world) {
    structure *structure = &world->structure;
    if (!world->pending.count && !structure->rules.unsettled.count) {
        /* A task's result may have added a component. */
        if (world->script.has_templates) world->script.hooks->settle(world);
        return;
    }
    const uint64_t start = world->profile ? clock_now() : 0;
    if (world->pending.count) land_commands(world);
    if (!rules_settle(structure)) failure_halt(world, &structure->store.error);
    if (world->script.has_templates) world->script.hooks->settle(world);
    if (world->profile) world->sync_nanoseconds += clock_now() - start;
    world_show(world, MOMENT_SETTLED, NULL);
}

static bool has_requests(const neap_world *world) {
    VECTOR_EACH (system, &world->pending)
        VECTOR_EACH (parcel, &(*system)->run.outbox.parcels)
            if (parcel->has_requests) return true;
    return false;
}

void sync_suspend(neap_world *world) {
    /* No request for a task may wait between steps. */
    if (has_requests(world)) sync_land(world);
    if (!world->pending.count) return;
    sort_pending(world);
    const size_t count = world->pending.count;
    world->pending.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct system *system = world->pending.items[i];
        if (system->run.outbox.dropped && !system->body.observes)
            (void)claim_ids(world, system);
        else
            sync_queue(world, system);
    }
}

/* Whether no system that is yet to run can be given the stamp that this one's commands have. */
static bool keeps_stamp(const neap_world *world, const struct system *sender) {
    const char *name = sender->declaration.name;
    const struct system *now = map_get(&world->system_names, name, strlen(name));
    return now && (now->body.observes || now->finished == world->ticks_begun) &&
           sender->run.outbox.stamp == runs_stamp(world, now);
}

void sync_resume(neap_world *world) {
    bool kept = true;
    VECTOR_EACH (system, &world->pending) kept &= keeps_stamp(world, *system);
    if (!kept) sync_land(world);
}

void sync_point(neap_world *world, uint64_t tick) {
    sync_land(world);
    if (world->observers.count) observers_run(world, tick);
}
