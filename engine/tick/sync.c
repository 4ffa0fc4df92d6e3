#include "tick/sync.h"

#include "os/machine.h"
#include "structure/apply.h"
#include "tick/failure.h"
#include "tick/runs.h"

#include <string.h>

/* Resolves the placeholders that a system stored in something that it writes. With `anywhere`, rows
 * may have moved since its run, so every table is searched. */
static void resolve_written(structure *structure, const struct system *system, const term *term,
                            bool anywhere) {
    const command_queue *commands = &system->run.commands;
    schema *schema = term->schema;
    if (schema->kind == KIND_RESOURCE) {
        placeholders_resolve_records(structure, commands, schema, schema->value, 1);
    } else if (schema->grid) {
        placeholders_resolve_grid(structure, commands, schema);
    } else if (schema->kind == KIND_EVENT) {
        const event_queue *queue = schema->queue;
        if (!queue) return;
        timers_resolve(structure, commands, queue);
        const uint64_t first = queue->resolved > queue->first ? queue->resolved : queue->first;
        if (first < queue->end)
            placeholders_resolve_records(structure, commands, schema, events_record(queue, first),
                                         queue->end - first);
    } else if (system->rows.target && !(term->uses & USE_EDIT)) {
        placeholders_resolve_row(
            structure, commands, schema,
            place_for(store_locate(&structure->store, system->rows.target), schema));
    } else if (term->uses & USE_EDIT || system->body.observes || anywhere || schema->sparse) {
        VECTOR_EACH (table, &schema->tables)
            placeholders_resolve_table(structure, commands, schema, *table);
    } else if (term->uses & USE_WRITE) {
        VECTOR_EACH (table, &system->rows.query->tables)
            placeholders_resolve_table(structure, commands, schema, *table);
    }
}

static bool has_spawns(const command_queue *commands) {
    VECTOR_EACH (range, &commands->ranges)
        if (range->spawns) return true;
    return false;
}

/* Whether a failed run had spawned by the row that failed. Which later rows ran is a matter of
 * timing. */
static bool spawned_before_failure(const run *run) {
    VECTOR_EACH (range, &run->commands.ranges)
        for (size_t i = range->changes.begin; i < range->changes.end; i++) {
            const command *command = &range->buffer->changes.commands.items[i];
            if (command->kind == COMMAND_SPAWN) return command->row <= run->reported_row;
        }
    return true; /* its only spawns are in a slice that the failure left open */
}

static bool check_stale(structure *structure) {
    if (!atomic_load_explicit(&structure->met_stale, memory_order_relaxed)) return true;
    atomic_store_explicit(&structure->met_stale, false, memory_order_relaxed);
    return placeholder_refuse(&structure->store.error);
}

/* Gives ids to the spawns of a run, and returns whether it has used its placeholders' tag. */
static bool take_ids(neap_world *world, struct system *system) {
    command_queue *commands = &system->run.commands;
    commands->spawns = 0;
    const bool failed = run_failed_row(&system->run) != NO_FAILURE;
    commands->dropped |= failed;
    if (!has_spawns(commands)) return false;
    const bool used_tag =
        !failed || system->declaration.main_thread || spawned_before_failure(&system->run);
    if (!commands->dropped && !placeholders_take_ids(&world->structure, commands)) {
        commands->dropped = true;
        runs_fail_late(world, system);
    }
    /* Its result may hold placeholders: see placeholder_landed. */
    if (system->traits.manual && system->body.scripted)
        placeholders_prepare(&world->structure, commands);
    VECTOR_EACH (term, &system->declaration.terms)
        if (term->uses & USES_WRITING && schema_has_type(term->schema, NEAP_ENTITY)) {
            resolve_written(&world->structure, system, term, world->time.unfinished.phase != NULL);
            term->schema->writes++;
        }
    if (!check_stale(&world->structure)) runs_fail_late(world, system);
    return used_tag;
}

void sync_discard(neap_world *world) {
    if (world->addon) world->addon_hooks->commands_applied(world);
    for (uint32_t i = 0; i < world->options.threads; i++)
        command_buffer_clear(&world->contexts[i].buffer);
    VECTOR_EACH (system, &world->sync_queue.retired) system_free(&world->structure, *system);
    world->sync_queue.systems.count = world->sync_queue.retired.count = 0;
}

static void apply_queued(neap_world *world) {
    structure *structure = &world->structure;
    world->time.upheavals++;
    sync_queue_sort(&world->sync_queue);
    atomic_store_explicit(&structure->met_stale, false, memory_order_relaxed);
    bool spawned = false;
    VECTOR_EACH (system, &world->sync_queue.systems) spawned |= take_ids(world, *system);
    VECTOR_EACH (system, &world->sync_queue.systems) {
        run *run = &(*system)->run;
        if (run->commands.dropped) continue;
        const bool applied = apply_commands(structure, &run->commands);
        if (!applied) error_prefix(&structure->store.error, "some of its commands were lost: ");
        if (!check_stale(structure) || !applied) runs_fail_late(world, *system);
        world_notify_debugger(world, DEBUG_COMMANDS, *system);
    }
    if (spawned) {
        world->time.tags += world->systems.all.count + (world->systems.all.count % TAG_COUNT == 0);
        VECTOR_EACH (queue, &structure->queues) (*queue)->resolved = (*queue)->end;
        VECTOR_EACH (queue, &structure->queues) timers_end_resolving(*queue);
    }
    sync_discard(world);
    if (spawned)
        world->time.placeholder_offset = neap_mix(world->time.tags) >> (64 - ROW_AND_CALL_BITS);
    structure->new_ids.count = structure->new_rows.count = 0;
}

void sync_land(neap_world *world) {
    structure *structure = &world->structure;
    if (!world->sync_queue.systems.count && !structure->rules.unsettled.count) {
        /* A task's result may have added a component. */
        if (world->script.has_templates) world->script.hooks->settle(world);
        return;
    }
    const uint64_t start = world->options.profile ? clock_now() : 0;
    if (world->sync_queue.systems.count) apply_queued(world);
    if (!rules_settle(structure)) failure_halt(&world->failures, &structure->store.error);
    if (world->script.has_templates) world->script.hooks->settle(world);
    if (world->options.profile) world->stats.sync_nanoseconds += clock_now() - start;
    world_notify_debugger(world, DEBUG_SETTLED, NULL);
}

void sync_land_transient(neap_world *world, size_t first) {
    structure *structure = &world->structure;
    system_list *queued = &world->sync_queue.systems;
    if (first < queued->count) {
        sync_queue own = {.systems = {queued->items + first, queued->count - first, 0}};
        sync_queue_sort(&own);
        queued->count = first;
        VECTOR_EACH (system, &own.systems) {
            command_queue *commands = &(*system)->run.commands;
            if (!commands->dropped && !apply_commands(structure, commands))
                runs_fail_late(world, *system);
        }
        if (!first) sync_discard(world);
    }
    if (!rules_settle(structure)) failure_halt(&world->failures, &structure->store.error);
    if (world->script.has_templates) world->script.hooks->settle(world);
}

static bool has_requests(const neap_world *world) {
    VECTOR_EACH (system, &world->sync_queue.systems)
        VECTOR_EACH (range, &(*system)->run.commands.ranges)
            if (range->has_requests) return true;
    return false;
}

void sync_suspend(neap_world *world) {
    /* No request for a task may wait between steps. */
    if (has_requests(world)) sync_land(world);
    if (!world->sync_queue.systems.count) return;
    sync_queue_sort(&world->sync_queue);
    const size_t count = world->sync_queue.systems.count;
    world->sync_queue.systems.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct system *system = world->sync_queue.systems.items[i];
        if (system->run.commands.dropped && !system->body.observes)
            (void)take_ids(world, system);
        else
            sync_queue_push(&world->sync_queue, system);
    }
}

/* Whether no system that is yet to run can be given the tag that this one's commands have. */
static bool keeps_tag(const neap_world *world, const struct system *sender) {
    const char *name = sender->declaration.name;
    const struct system *now = system_of(names_get(&world->systems.names, name));
    return now && (now->body.observes || now->state.finished == world->time.ticks_begun) &&
           sender->run.commands.tag == runs_tag(world, now);
}

void sync_resume(neap_world *world) {
    bool kept = true;
    VECTOR_EACH (system, &world->sync_queue.systems) kept &= keeps_tag(world, *system);
    if (!kept) sync_land(world);
}
