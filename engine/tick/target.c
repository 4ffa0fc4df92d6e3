#include "tick/target.h"

bool target_matches(const store *store, const selection *self, neap_entity entity) {
    const place at = store_locate(store, entity);
    return query_holds(self->query, at) &&
           (!self->ordering.index || query_holds(self->ordering.index->query, at));
}

bool target_list(structure *structure, selection *self) {
    store *store = &structure->store;
    const place at = store_locate(store, self->target);
    self->count = 1;
    self->spans = &self->ordered;
    self->columns.version = self->ordered.count = 0;
    return (VECTOR_PUSH(&store->memory, &self->ordered, (span){at.chunk, at.row, 1, 0}) &&
            hierarchy_list_one(structure, &self->hierarchy, self->target) &&
            removed_list_one(store, self->removed, self->removed_count, self->target,
                             &self->removed_rows)) ||
           FAIL_MEMORY(&store->error);
}
