/* observers.h: finding the entities that an observer's `change` is called for. */
#include "tick/observers.h"

bool observers_have_changes(const struct system *observer) {
    const selection *rows = &observer->rows;
    for (uint32_t i = 0; i < rows->watch_count; i++)
        if (watch_has_news(&rows->watches[i])) return true;
    for (uint32_t i = 0; i < rows->removed_count; i++)
        if (removed_next(&rows->removed[i], 0)) return true;
    return false;
}

/* A failure can have left changes in the log. Their entities count as not entered while more are
 * logged, so that none is there twice. */
static void hide_logged(observer_queue *observed) {
    size_t kept = 0;
    VECTOR_EACH (next, &observed->log) {
        if (next->is_change && !bits_has(&observed->entered, entity_slot(next->entity))) continue;
        if (next->is_change) bits_put(&observed->entered, entity_slot(next->entity), false);
        observed->log.items[kept++] = *next;
    }
    observed->log.count = kept;
}

static bool log_rows(memory *memory, observer_queue *observed, walk walk) {
    for (span rows; walk_next(&walk, &rows);) {
        if (!VECTOR_RESERVE(memory, &observed->log, rows.count)) return false;
        for (uint32_t i = 0; i < rows.count; i++) {
            const neap_entity entity = chunk_entities(rows.chunk)[rows.begin + i];
            if (bits_has(&observed->entered, entity_slot(entity)))
                observed->log.items[observed->log.count++] =
                    (notification){entity, NOTIFY_ENTER, .is_change = true};
        }
    }
    return true;
}

bool observers_log_changes(store *store, struct system *observer) {
    observer_queue *observed = &observer->observed;
    selection *rows = &observer->rows;
    if (!observers_have_changes(observer)) return true;
    if (!query_refresh(store, rows->query) ||
        !removed_list_rows(store, rows->removed, rows->removed_count, &rows->removed_rows))
        return false;
    hide_logged(observed);
    const size_t before = observed->log.count;
    const bool logged =
        log_rows(&store->memory, observed,
                 selection_walk(rows, rows->query->spans.items, 0, rows->query->rows));
    for (size_t i = 0; i < before; i++)
        if (observed->log.items[i].is_change)
            bits_put(&observed->entered, entity_slot(observed->log.items[i].entity), true);
    if (logged)
        selection_catch_up(store, rows);
    else
        observed->log.count = before;
    return logged || FAIL_MEMORY(&store->error);
}
