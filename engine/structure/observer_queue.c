#include "structure/observer_queue.h"

#include "structure/flips.h"
#include "structure/structure.h"

#include <string.h>

enum {
    PRESENCE = 8
};

static bool matches(const observer_queue *observed, const table *table) {
    return table && query_matches(observed->query, table);
}

/* Whether a move between two tables that may both match can still change whether an entity does. */
static bool may_differ(const query *query, const table *from, const table *to) {
    return query->has_sparse && from && to &&
           query_has_any(query, from) != query_has_any(query, to);
}

static bool reserve(store *store, observer_queue *observed, size_t count, bool leaving) {
    memory *memory = &store->memory;
    return (VECTOR_RESERVE(memory, &observed->log, count) &&
            (leaving ? VECTOR_RESERVE(memory, &observed->kept, count * observed->kept_size + 1)
                     : bits_reserve(memory, &observed->entered, store->entities.slots.capacity))) ||
           FAIL_MEMORY(&store->error);
}

static void log_enter(observer_queue *observed, neap_entity entity) {
    observed->log.items[observed->log.count++] = (notification){entity, NOTIFY_ENTER, false};
}

static void log_exit(observer_queue *observed, neap_entity entity, place from) {
    if (!bits_has(&observed->entered, entity_slot(entity))) return;
    bits_put(&observed->entered, entity_slot(entity), false);
    observed->log.items[observed->log.count++] =
        (notification){entity, observed->kept.count, false};
    uint8_t *kept = memset(observed->kept.items + observed->kept.count, 0, observed->kept_size);
    observed->kept.count += observed->kept_size;
    VECTOR_EACH (schema, &observed->keeps) {
        const place held = place_for(from, *schema);
        *kept = held.chunk != NULL;
        if (*kept) store_read_record(held, *schema, kept + PRESENCE);
        kept += PRESENCE + (*schema)->size;
    }
}

static neap_entity first_leaf(const relation *tree, neap_entity entity) {
    for (uint32_t link; (link = relation_first(tree, TARGET, entity));)
        entity = relation_at(tree, link)->ends[SOURCE];
    return entity;
}

/* Each tree of ChildOf in post-order, so that children leave before their parents. */
static void log_trees(const structure *structure, observer_queue *observed) {
    const relation *tree = structure->child_of;
    VECTOR_EACH (root, &tree->rings) {
        if (root->first[SOURCE] || !root->first[TARGET]) continue;
        neap_entity at = first_leaf(tree, relation_at(tree, root->first[TARGET])->ends[SOURCE]);
        for (;;) {
            log_exit(observed, at, store_locate(&structure->store, at));
            const uint32_t link = relation_first(tree, SOURCE, at);
            if (!link) break;
            const uint32_t next = relation_next(tree, TARGET, link);
            at = next ? first_leaf(tree, relation_at(tree, next)->ends[SOURCE])
                      : relation_at(tree, link)->ends[TARGET];
        }
    }
}

static bool log_all(structure *structure, observer_queue *observed, bool leaving) {
    store *store = &structure->store;
    query *query = observed->query;
    if (!query_refresh(store, query) || !reserve(store, observed, query->rows, leaving))
        return false;
    if (leaving) log_trees(structure, observed);
    VECTOR_EACH (span, &query->spans)
        for (uint32_t row = span->begin; row < span->begin + span->count; row++) {
            const neap_entity entity = chunk_entities(span->chunk)[row];
            if (leaving)
                log_exit(observed, entity, (place){span->chunk, row});
            else
                log_enter(observed, entity);
        }
    return true;
}

void observer_queue_reset(observer_queue *observed) {
    observed->log.count = observed->kept.count = observed->kept_size = 0;
    VECTOR_EACH (schema, &observed->keeps) observed->kept_size += PRESENCE + (*schema)->size;
}

bool observer_queue_start(structure *structure, observer_queue *observed) {
    store *store = &structure->store;
    observer_queue_reset(observed);
    return log_all(structure, observed, false) &&
           (VECTOR_PUSH(&store->memory, &structure->observed, observed) ||
            FAIL_MEMORY(&store->error));
}

void observer_queue_stop(structure *structure, observer_queue *observed) {
    memory *memory = &structure->store.memory;
    VECTOR_REMOVE(&structure->observed, observed);
    VECTOR_FREE(memory, &observed->keeps);
    VECTOR_FREE(memory, &observed->log);
    VECTOR_FREE(memory, &observed->kept);
    VECTOR_FREE(memory, &observed->entered);
}

void observer_queue_drop_entries(observer_queue *observed) {
    size_t exits = 0;
    VECTOR_EACH (notification, &observed->log)
        if (notification->kept != NOTIFY_ENTER || notification->is_change)
            observed->log.items[exits++] = *notification;
    observed->log.count = exits;
}

bool observer_queue_enter_all(structure *structure, observer_queue *observed) {
    return log_all(structure, observed, false);
}

bool observer_queue_leave_all(structure *structure, observer_queue *observed) {
    if (!log_all(structure, observed, true)) return false;
    observer_queue_drop_entries(observed);
    return true;
}

bool observer_queue_owes_exits(const observer_queue *observed) {
    VECTOR_EACH (byte, &observed->entered)
        if (*byte) return true;
    return observed->log.count > 0;
}

bool observer_queue_reserve(structure *structure, const table *from, const table *to,
                            size_t count) {
    VECTOR_EACH (each, &structure->observed) {
        const bool matched = matches(*each, from);
        const bool may_match = matches(*each, to);
        const bool may_flip = ((*each)->query->has_sparse && structure->flips.count) ||
                              may_differ((*each)->query, from, to);
        if ((matched && (!may_match || may_flip) &&
             !reserve(&structure->store, *each, count, true)) ||
            (may_match && (!matched || may_flip) &&
             !reserve(&structure->store, *each, count, false)))
            return false;
    }
    return true;
}

void observer_queue_note(structure *structure, neap_entity entity, place from, const table *to) {
    const schema_list *flips = from.chunk ? &structure->flips : &(schema_list){0};
    VECTOR_EACH (each, &structure->observed) {
        const bool matched = query_holds((*each)->query, from);
        if (matched == (to && flips_match(flips, entity, to, (*each)->query))) continue;
        if (matched)
            log_exit(*each, entity, from);
        else
            log_enter(*each, entity);
    }
}

bool observer_queue_admit(const store *store, observer_queue *observed, neap_entity entity) {
    const place place = store_locate(store, entity);
    if (!query_holds(observed->query, place) || bits_has(&observed->entered, entity_slot(entity)))
        return false;
    bits_put(&observed->entered, entity_slot(entity), true);
    return true;
}

static uint8_t *find_kept(const observer_queue *observed, const notification *exit,
                          const schema *schema) {
    uint8_t *kept = observed->kept.items + exit->kept;
    VECTOR_EACH (other, &observed->keeps) {
        if (*other == schema) return kept;
        kept += PRESENCE + (*other)->size;
    }
    return NULL;
}

uint8_t *notification_record(const observer_queue *observed, const notification *exit,
                             const schema *schema) {
    uint8_t *kept = find_kept(observed, exit, schema);
    return kept && *kept ? kept + PRESENCE : NULL;
}

uint8_t *notification_keep(observer_queue *observed, const notification *exit,
                           const schema *schema) {
    uint8_t *kept = find_kept(observed, exit, schema);
    if (kept) *kept = true;
    return kept ? kept + PRESENCE : NULL;
}

bool observer_queue_notices(const structure *structure, const table *from, const table *to) {
    VECTOR_EACH (each, &structure->observed)
        if (matches(*each, from) != matches(*each, to) || may_differ((*each)->query, from, to))
            return true;
    return false;
}
