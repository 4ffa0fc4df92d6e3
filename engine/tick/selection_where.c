/* selection.h: a system's `where`, and the news that it owes to the rows that it has skipped. */
#include "tick/selection.h"

#include "tick/where.h"

bool selection_start_where(store *store, arena *arena, selection *self, bool is_manual) {
    row_filter *where = &self->where;
    if (!where->tests.count) return true;
    bool has_shared = false;
    for (uint32_t i = 0; i < where->tests.count; i++) {
        has_shared |= where->tests.items[i].field->schema->shared;
        where->has_mask |= !where->tests.items[i].field->schema->shared;
    }
    const bool owes = self->query && (selection_is_filtered(self) || self->lookups.count);
    /* An index and a target find their rows without going by tables. */
    where->has_mask |= owes || is_manual || self->ordering.index;
    if (has_shared && !self->ordering.index) {
        where->narrowed = arena_alloc(arena, sizeof(query));
        if (!where->narrowed) return FAIL_MEMORY(&store->error);
    }
    if (!owes) return true;
    where->owed = arena_alloc(arena, sizeof(removed_set) * (self->removed_count + 1));
    if (!where->owed) return FAIL_MEMORY(&store->error);
    where->owed_count = self->removed_count + 1;
    for (uint32_t i = 0; i < self->removed_count; i++)
        where->owed[i + 1].schema = self->removed[i].schema;
    return true;
}

query *selection_narrow(store *store, selection *self) {
    query *narrowed = self->where.narrowed;
    if (!narrowed || narrowed->rows_version == self->query->rows_version)
        return narrowed ? narrowed : self->query;
    narrowed->rows_version = 0;
    if (!where_skip_tables(&store->memory, &self->where.tests, &self->query->spans,
                           &narrowed->spans, &narrowed->rows))
        return FAIL_MEMORY_NULL(&store->error);
    narrowed->rows_version = self->query->rows_version;
    return narrowed;
}

/* It is harmless if the run then fails, as these rows would still be news. */
static bool owe_changes(store *store, selection *self) {
    removed_set *owed = self->where.owed;
    const span_list *spans = self->target ? self->spans : &self->query->spans;
    if (!self->lookups.has_news && !self->row_watch_count) return true;
    walk walk = selection_walk(self, spans->items, 0, self->target ? 1 : self->query->rows);
    walk.watch_count = self->lookups.has_news ? 0 : self->row_watch_count;
    for (span rows; walk_next(&walk, &rows);) {
        if (!removed_reserve_slots(store, owed, store->entities.slots.count)) return false;
        for (uint32_t i = 0; i < rows.count; i++)
            removed_put(owed, chunk_entities(rows.chunk)[rows.begin + i]);
    }
    return true;
}

/* An earlier loss is forgotten with this one, as a save leaves it out once it has been made good.
 */
static bool owe_loss(store *store, const selection *self, removed_set *owed, neap_entity entity) {
    removed_drop(owed, entity);
    if (!query_holds(self->query, removed_locate(store, owed, entity))) return true;
    if (!removed_reserve_slots(store, owed, store->entities.slots.count)) return false;
    removed_put(owed, entity);
    return true;
}

static bool owe_losses(store *store, selection *self) {
    for (uint32_t i = 0; i < self->removed_count; i++) {
        const removed_set *lost = &self->removed[i];
        removed_set *owed = &self->where.owed[i + 1];
        if (self->target && removed_has(lost, self->target) &&
            !owe_loss(store, self, owed, self->target))
            return false;
        for (neap_entity entity = 0; !self->target && (entity = removed_next(lost, entity));)
            if (!owe_loss(store, self, owed, entity)) return false;
    }
    return true;
}

static bool is_owed(const row_filter *where, place row) {
    for (const removed_set *set = where->owed; set < where->owed + where->owed_count; set++)
        if (removed_has(set, place_entity(row)) &&
            !(set->schema && place_for(row, set->schema).chunk))
            return true;
    return false;
}

/* Clears the rows that are owed nothing, and returns whether any is left. */
static bool keep_owed(selection *self) {
    uint8_t any = false;
    VECTOR_EACH (rows, self->spans) {
        uint8_t *mask = self->where.mask.items + rows->first;
        for (uint32_t i = 0; i < rows->count; i++) {
            if (!mask[i] && (i = mask_find(mask, i, rows->count, true)) == rows->count) break;
            any |= mask[i] = is_owed(&self->where, (place){rows->chunk, rows->begin + i});
        }
    }
    return any;
}

bool selection_mark(store *store, selection *self) {
    row_filter *where = &self->where;
    if (self->cells.grid)
        return where_mark_cells(store, &where->tests, self->cells.grid, &self->cells.order,
                                &where->mask);
    if (!where_mark(store, &where->tests, self->spans, self->count, &where->mask)) return false;
    if (!where->owed) return true;
    if (!owe_changes(store, self) || !owe_losses(store, self)) return false;
    if (!keep_owed(self)) self->count = 0;
    return true;
}

void selection_pay(selection *self) {
    for (size_t at = 0; self->count && at < self->spans->count; at++) {
        const span rows = self->spans->items[at];
        const uint8_t *mask = self->where.mask.items + rows.first;
        for (uint32_t i = 0; (i = mask_find(mask, i, rows.count, true)) < rows.count; i++)
            for (uint32_t set = 0; set < self->where.owed_count; set++)
                removed_drop(&self->where.owed[set], chunk_entities(rows.chunk)[rows.begin + i]);
    }
}

removed_set *selection_owed(const selection *self, const schema *lost) {
    for (uint32_t i = 0; i < self->where.owed_count; i++)
        if (self->where.owed[i].schema == lost) return &self->where.owed[i];
    return lost ? selection_removed(self, lost) : NULL;
}

void selection_inherit_owed(const store *store, selection *self, selection *old) {
    for (uint32_t i = 0; i < old->where.owed_count; i++) {
        removed_set *was = &old->where.owed[i], *now = selection_owed(self, was->schema);
        if (!removed_next(was, 0) || (was->schema && !now)) continue;
        if (!now) {
            for (uint32_t w = 0; w < self->row_watch_count; w++) self->watches[w].seen = 0;
            self->lookups.seen = 0;
            continue;
        }
        /* The larger set has room for both. */
        if (now->entries.count < was->entries.count) SWAP(*now, *was);
        for (neap_entity entity = 0; (entity = removed_next(was, entity));)
            if (store_locate(store, entity).chunk) removed_put(now, entity);
    }
}
