#include "structure/summary.h"

/* Both are 0 for none, KEY_MIXED, or the one value that has been seen. */
static inline uintptr_t common(uintptr_t a, uintptr_t b) {
    return !a || a == b ? b : b ? KEY_MIXED : a;
}

/* The keys of some commands, which are all the same if `any` equals `all`. */
typedef struct key_bits {
    uint32_t any, all;
} key_bits;

static inline void add_key(key_bits *bits, const command *command) {
    bits->any |= command_key(command);
    bits->all &= command_key(command);
}

static uint32_t common_key(uint32_t key, key_bits bits) {
    return (uint32_t)common(key, !bits.any || bits.any == bits.all ? bits.any : KEY_MIXED);
}

/* Works on local variables, which the compiler can keep in registers. */
static void add_changes(command_summary *summary, const command *next, const command *end,
                        span rows) {
    const neap_entity *ids = rows.chunk ? chunk_entities(rows.chunk) + rows.begin : NULL;
    key_bits set_keys = {0, UINT32_MAX}, removal_keys = set_keys, spawn_keys = set_keys;
    uint64_t set_bundles = 0, others = 0, gaps = 0, staged = summary->staged_end;
    uint32_t sets = 0, removals = 0, repeats = 0, last_row = UINT32_MAX;
    uint32_t waiting = summary->unmatched_spawns, unmatched = 0;
    const command *last_removal = NULL;
    for (; next < end; next++) {
        if (next->kind == COMMAND_SPAWN) {
            if (summary->spawn_key | spawn_keys.any) gaps |= next->data ^ staged;
            add_key(&spawn_keys, next);
            staged = next->data + next->entity;
            waiting += (uint32_t)next->entity;
            continue;
        }
        others |= ids ? next->entity ^ ids[next->row - rows.first] : next->entity | 1;
        repeats |= next->row == last_row;
        last_row = next->row;
        if (next->kind == COMMAND_SET) {
            add_key(&set_keys, next);
            set_bundles |= 1ULL << next->bundle % 64;
            sets++;
        } else {
            add_key(&removal_keys, next);
            unmatched += !waiting;
            waiting -= waiting > 0;
            last_removal = next;
            removals++;
        }
    }
    summary->set_key = common_key(summary->set_key, set_keys);
    summary->removal_key = common_key(summary->removal_key, removal_keys);
    summary->spawn_key = common_key(summary->spawn_key, spawn_keys);
    summary->sets += sets;
    summary->removals += removals;
    summary->set_bundles |= set_bundles;
    summary->for_others |= others != 0;
    summary->repeats |= repeats;
    summary->irregular |=
        gaps || is_placeholder(others) || (last_removal && command_has_target(last_removal));
    summary->unmatched_removals += unmatched;
    summary->unmatched_spawns = waiting;
    summary->staged_end = staged;
    if (last_removal) summary->last_removed = entity_slot(last_removal->entity);
    if (last_removal && ids && !others)
        summary->table = common(summary->table, (uintptr_t)rows.chunk->table);
}

/* A quicker way for the usual case of one like set for each row. False if they are anything else.
 */
static bool add_row_sets(command_summary *summary, const command *sets, size_t count, span rows,
                         bool is_first) {
    if (!rows.chunk || count != rows.count || count < 2 || sets->kind != COMMAND_SET) return false;
    const neap_entity *ids = chunk_entities(rows.chunk) + rows.begin;
    const uint64_t step = sets[1].data - sets->data;
    uint64_t others = 0, data = sets->data;
    for (uint32_t i = 0; i < count; i++, data += step) {
        if (sets[i].row != rows.first + i || command_key(&sets[i]) != command_key(sets) ||
            sets[i].data != data)
            return false;
        others |= sets[i].entity ^ ids[i];
    }
    summary->set_key = (uint32_t)common(summary->set_key, command_key(sets));
    summary->sets += rows.count;
    summary->set_bundles |= 1ULL << sets->bundle % 64;
    summary->for_others |= others != 0;
    summary->irregular |= is_placeholder(others);
    summary->set_rows = is_first && !others && sets[1].data > sets->data ? rows : (span){0};
    return true;
}

void summary_add_slice(command_range *range, span rows, uint64_t rows_version) {
    const stream *changes = &range->buffer->changes, *events = &range->buffer->events;
    command_summary *summary = &range->summary;
    if (!range->has_summary) *summary = (command_summary){0};
    range->has_summary = true;
    const size_t count = changes->commands.count - range->changes.end;
    const command *first = count ? changes->commands.items + range->changes.end : NULL;
    summary->rows_version = rows_version;
    if (count &&
        !add_row_sets(summary, first, count, rows, range->changes.begin == range->changes.end)) {
        add_changes(summary, first, first + count, rows);
        summary->set_rows = (span){0};
    }
    key_bits keys = {0, UINT32_MAX};
    for (size_t i = range->events.end; i < events->commands.count; i++)
        add_key(&keys, &events->commands.items[i]);
    summary->event_key = common_key(summary->event_key, keys);
}

void summary_redo(command_range *range) {
    range->summary = (command_summary){.event_key = range->summary.event_key};
    if (range->changes.begin == range->changes.end) return;
    const command *all = range->buffer->changes.commands.items;
    add_changes(&range->summary, all + range->changes.begin, all + range->changes.end, (span){0});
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
