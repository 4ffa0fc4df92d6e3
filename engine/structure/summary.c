#include "structure/summary.h"

/* Both are 0 for none, KEY_MIXED, or the one value that has been seen. */
static inline uintptr_t common(uintptr_t a, uintptr_t b) {
    return !a || a == b ? b : b ? KEY_MIXED : a;
}

static inline void add_spawn(command_summary *summary, const command *spawn) {
    summary->irregular |= summary->spawn_key && spawn->data != summary->staged_end;
    summary->spawn_key = (uint32_t)common(summary->spawn_key, command_key(spawn));
    summary->staged_end = spawn->data + spawn->entity;
    summary->unmatched_spawns += (uint32_t)spawn->entity;
}

/* `last` is the last of `count` sets or removals that are alike. */
static inline void add_alike(command_summary *summary, const command *last, uint32_t count) {
    if (last->kind == COMMAND_SET) {
        summary->set_key = (uint32_t)common(summary->set_key, command_key(last));
        summary->set_bundles |= 1ULL << last->bundle % 64;
        summary->sets += count;
        return;
    }
    const uint32_t matched = count < summary->unmatched_spawns ? count : summary->unmatched_spawns;
    summary->removal_key = (uint32_t)common(summary->removal_key, command_key(last));
    summary->removals += count;
    summary->unmatched_spawns -= matched;
    summary->unmatched_removals += count - matched;
    summary->last_removed = entity_slot(last->entity);
    summary->irregular |= command_has_target(last);
}

static void add_changes(command_summary *to, const command *next, const command *end, span rows) {
    static const neap_entity no_row = NO_SUCH_ENTITY;
    const neap_entity *ids = rows.chunk ? chunk_entities(rows.chunk) + rows.begin : &no_row;
    command_summary summary = *to;
    neap_entity others = 0, all_bits = 0;
    uint32_t last_row = UINT32_MAX;
    while (next < end) {
        const command *first = next;
        if (first->kind == COMMAND_SPAWN) {
            add_spawn(&summary, next++);
            continue;
        }
        do {
            others |= next->entity ^ ids[rows.chunk ? next->row - rows.first : 0];
            all_bits |= next->entity;
            summary.repeats |= next->row == last_row;
            last_row = next->row;
        } while (++next < end && command_is_like(next, first));
        add_alike(&summary, next - 1, (uint32_t)(next - first));
    }
    summary.for_others |= others != 0;
    summary.irregular |= is_placeholder(all_bits);
    if (summary.removals > to->removals && rows.chunk && !others)
        summary.table = common(summary.table, (uintptr_t)rows.chunk->table);
    *to = summary;
}

void summary_add_slice(command_range *range, span rows) {
    const stream *changes = &range->buffer->changes, *events = &range->buffer->events;
    command_summary *summary = &range->summary;
    if (!range->has_summary) *summary = (command_summary){0};
    range->has_summary = true;
    if (changes->commands.count > range->changes.end)
        add_changes(summary, changes->commands.items + range->changes.end,
                    changes->commands.items + changes->commands.count, rows);
    uint32_t key = summary->event_key;
    for (size_t i = range->events.end; i < events->commands.count; i++)
        if (command_key(&events->commands.items[i]) != key)
            key = key ? KEY_MIXED : command_key(&events->commands.items[i]);
    summary->event_key = key;
}

void summary_merge(command_summary *summary, const command_summary *more) {
    summary->set_key = (uint32_t)common(summary->set_key, more->set_key);
    summary->removal_key = (uint32_t)common(summary->removal_key, more->removal_key);
    summary->spawn_key = (uint32_t)common(summary->spawn_key, more->spawn_key);
    summary->sets += more->sets;
    summary->removals += more->removals;
    summary->set_bundles |= more->set_bundles;
    summary->table = common(summary->table, more->table);
    summary->for_others |= more->for_others;
    summary->repeats |= more->repeats;
    summary->irregular |= more->irregular;
}
