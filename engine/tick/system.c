#include "tick/system.h"

#include "base/hash.h"
#include "schedule/names.h"

#include <string.h>

static void describe_cell(const grid *grid, uint32_t cell, neap_error *text) {
    uint32_t at[3];
    grid_coordinates(grid, cell, at);
    error_append(text, ", cell %u, %u", at[0], at[1]);
    if (grid->shape.axes == 3) error_append(text, ", %u", at[2]);
}

void system_describe(const struct system *system, neap_entity entity, neap_error *text) {
    error_append(text, " (%s \"%s\"", system->body.observes ? "observer" : "system",
                 system->declaration.name);
    if (system->def.kernel) error_append(text, ", kernel \"%s\"", system->def.kernel);
    if (system->traits.pack_name) error_append(text, ", pack \"%s\"", system->traits.pack_name);
    error_append(text, ", tick %llu", (unsigned long long)system->run.tick);
    if (entity && system->rows.cells.grid)
        describe_cell(system->rows.cells.grid, (uint32_t)(entity - 1), text);
    else if (entity)
        error_append(text, ", entity %llu", (unsigned long long)entity);
    error_append(text, ")");
}

bool system_changed_only_transient(const structure *structure, const struct system *system) {
    VECTOR_EACH (term, &system->declaration.terms)
        if (term->uses & USES_WRITING && !(term->schema->sparse && term->schema->transient))
            return false;
    VECTOR_EACH (range, &system->run.commands.ranges) {
        if (range->has_requests || range->events.end > range->events.begin) return false;
        for (size_t at = range->changes.begin; at < range->changes.end; at++) {
            const command *command = &range->buffer->changes.commands.items[at];
            if (command->kind == COMMAND_DESPAWN ||
                !command_is_transient(command, structure->bundles.items[command->bundle]))
                return false;
        }
    }
    return true;
}

void system_set_stream(struct system *system, bool is_full) {
    const declaration *declaration = &system->declaration;
    system->state.has_full_stream = is_full;
    system->state.stream = hash_text(is_full ? declaration->name : names_bare(declaration));
}

void system_mark_enabled(struct system *system, bool on) {
    system->state.enabled = on;
    for (uint32_t i = 0; i < system->run.reader_count; i++) system->run.readers[i].enabled = on;
}

void system_mark_commanded(struct system *system, bool commanded) {
    system->state.commanded = commanded;
    for (uint32_t i = 0; i < system->run.reader_count; i++)
        system->run.readers[i].passive = system_only_listens(system);
}

bool system_enable(structure *structure, struct system *system, bool on, switcher by) {
    if (on && !system->state.enabled && system->body.observes &&
        !observer_queue_enter_all(structure, &system->observed))
        return false;
    if (on && system->hooks && system->hooks->enable) system->hooks->enable(system);
    system_mark_enabled(system, on);
    system->state.switched_by = by;
    if (by == SWITCHED_BY_CODE) system->state.is_declared_off = !on;
    return true;
}

static bool sees_alike(const observer_queue *a, const observer_queue *b) {
    return a->query == b->query && a->keeps.count == b->keeps.count &&
           (!a->keeps.count ||
            memcmp(a->keeps.items, b->keeps.items, sizeof(schema *) * a->keeps.count) == 0);
}

bool system_can_inherit(store *store, const struct system *replacement, const struct system *old) {
    return !old->body.observes || sees_alike(&replacement->observed, &old->observed) ||
           FAIL(&store->error,
                "observer \"%s\" would match or read other components; remove it and declare it "
                "again, so that its exits run",
                old->def.name);
}

void system_inherit(struct system *replacement, struct system *old) {
    for (watch *next = replacement->rows.watches;
         next && next < replacement->rows.watches + replacement->rows.watch_count; next++)
        for (uint32_t i = 0; i < old->rows.watch_count; i++)
            if (old->rows.watches[i].schema == next->schema) next->seen = old->rows.watches[i].seen;
    for (uint32_t i = 0; i < old->rows.removed_count; i++) {
        removed_set *next = selection_removed(&replacement->rows, old->rows.removed[i].schema);
        if (next) SWAP(*next, old->rows.removed[i]);
    }
    replacement->rows.lookups.seen = old->rows.lookups.seen;
    if (old->rows.where.owed)
        selection_inherit_owed(old->rows.where.tests.items->field->schema->store,
                               &replacement->rows, &old->rows);
    for (uint32_t i = 0; i < replacement->run.reader_count; i++) {
        reader *next = &replacement->run.readers[i];
        const reader *was = run_reader(&old->run, next->queue->schema);
        if (was) next->next = was->next;
        if (was) next->missed = was->missed;
        if (was) inbox_swap(&next->inbox, (inbox *)&was->inbox);
        next->enabled = old->state.enabled;
    }
    if (replacement->inbox.due.schema == old->inbox.due.schema)
        inbox_swap(&replacement->inbox, &old->inbox);
    const observer_queue fresh = replacement->observed;
    replacement->observed = old->observed;
    old->observed = fresh;
    replacement->state = old->state;
    replacement->run.tick = old->run.tick;
    system_mark_commanded(replacement, old->state.commanded);
    replacement->stats.runs = old->stats.runs;
    replacement->stats.total_rows = old->stats.total_rows;
    replacement->stats.total_nanoseconds = old->stats.total_nanoseconds;
}

void system_stop(structure *structure, struct system *system) {
    while (system->rows.watch_count) watch_stop(&system->rows.watches[--system->rows.watch_count]);
    while (system->rows.removed_count)
        removed_stop(&structure->store, &system->rows.removed[--system->rows.removed_count]);
    while (system->run.reader_count)
        reader_stop(&structure->store.memory, &system->run.readers[--system->run.reader_count]);
    if (system->body.observes) observer_queue_stop(structure, &system->observed);
    inbox_stop(structure, &system->inbox);
    if (system->hooks && system->hooks->stop) system->hooks->stop(system);
    system->hooks = NULL;
}

void system_free(structure *structure, struct system *system) {
    memory *memory = &structure->store.memory;
    system_stop(structure, system);
    VECTOR_FREE(memory, &system->declaration.terms);
    selection_free(memory, &system->rows);
    sequences_free(memory, &system->sequences);
    VECTOR_FREE(memory, &system->run.live_indexes);
    VECTOR_FREE(memory, &system->run.commands.ranges);
    VECTOR_FREE(memory, &system->run.reductions);
    VECTOR_FREE(memory, &system->run.partials);
    accumulations_free(memory, &system->run.accumulations);
    VECTOR_FREE(memory, &system->run.looked_up);
    VECTOR_FREE(memory, &system->run.sparse);
    VECTOR_FREE(memory, &system->result);
    arena_free(&system->arena);
    memory_free(memory, system);
}
