#include "tick/indexes.h"

void indexes_snapshot(store *store, const struct system *system) {
    VECTOR_EACH (term, &system->declaration.terms) {
        search_index *index = term->schema->index;
        if (index && term->uses & USE_LOOKUP && !(term->uses & USE_EDIT))
            (void)index_refresh(store, index, &index->frozen);
    }
}

bool indexes_begin_run(store *store, const struct system *system) {
    VECTOR_EACH (index, &system->run.live_indexes)
        if (!index_refresh(store, *index, &(*index)->live)) return false;
    return true;
}

void indexes_end_run(const struct system *system) {
    VECTOR_EACH (term, &system->declaration.terms)
        if (term->schema->indexed && term->uses & USES_WRITING) term->schema->writes++;
}
