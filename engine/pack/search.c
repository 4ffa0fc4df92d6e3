#include "pack/search.h"

#include "storage/index_idle.h"

static store *store_of(context *context) {
    return &context->structure->store;
}

bool search_touch(context *context, neap_entity entity) {
    if (context->touched.count && context->touched.items[context->touched.count - 1] == entity)
        return true;
    return VECTOR_PUSH(context->scratch.memory, &context->touched, entity) ||
           FAIL_MEMORY(&context->error);
}

bool search_follows(const context *context, const schema *written) {
    VECTOR_EACH (index, &context->run->live_indexes)
        for (uint32_t i = 0; i < (*index)->part_count; i++)
            if ((*index)->fields[i]->schema == written) return true;
    return false;
}

static bool follow_touched(context *context) {
    if (context->run->writes_untold && context->batch.count &&
        !search_touch(context, context->batch.entities[0]))
        return false;
    VECTOR_EACH (index, &context->run->live_indexes)
        VECTOR_EACH (entity, &context->touched)
            if (!(*index)->live.usable || !index_follow(store_of(context), *index, *entity))
                return FAIL_MEMORY(&context->error);
    context->touched.count = 0;
    return true;
}

static inline listing *listing_of(context *context, search_index *index) {
    if (!context->run) return index->following ? &index->live : &index->snapshot;
    listing *listing = &index->snapshot;
    VECTOR_EACH (live, &context->run->live_indexes)
        if (*live == index) listing = &index->live;
    if (listing == &index->live && !follow_touched(context)) return NULL;
    /* Building it ran out of memory. */
    if (!listing->usable) (void)FAIL_MEMORY(&context->error);
    return listing->usable ? listing : NULL;
}

listing *search_listing(context *context, search_index *index) {
    return listing_of(context, index);
}

static void drop_gone(context *context, uint32_t axes) {
    found *found = &context->found;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < found->count; i++) {
        found->entities[kept] = found->entities[i];
        found->entries[kept] = found->entries[i];
        for (uint32_t d = 0; d < axes; d++) found->offsets[d][kept] = found->offsets[d][i];
        kept += !bits_has(&context->gone, entity_slot(found->entities[i]));
    }
    found->count = kept;
}

static inline bool finish(context *context, uint32_t axes, bool searched) {
    if (!searched) return FAIL_MEMORY(&context->error);
    if (context->gone_slots.count && context->found.count) drop_gone(context, axes);
    return true;
}

static inline bool settle(context *context, search_index *index, bool only_first, bool searched) {
    return finish(context, index->spatial ? index->part_count : 0,
                  searched && (context->run || index_settle_found(store_of(context), index,
                                                                  only_first, &context->found)));
}

bool search_find(context *context, search_index *index, const double *key, uint32_t parts) {
    if (index->spatial)
        return FAIL(&context->error, "%s is a spatial index; search it with near",
                    index->schema->name);
    if (parts != index->part_count)
        return FAIL(&context->error, "the index %s has a key of %u parts, not %u",
                    index->schema->name, index->part_count, parts);
    listing *listing = listing_of(context, index);
    return listing && settle(context, index, false,
                             keys_find(store_of(context), index, listing, key, &context->found));
}

static bool find_first(context *context, search_index *index, listing *listing, const double *key) {
    const bytes *gone = context->gone_slots.count ? &context->gone : NULL;
    return settle(context, index, true,
                  !context->run && index->following
                      ? keys_find(store_of(context), index, listing, key, &context->found)
                      : keys_first(store_of(context), index, listing, key, gone,
                                   &context->bookmarks, &context->found));
}

bool search_first(context *context, search_index *index, const double *key, neap_entity *first) {
    if (index->spatial) return search_find(context, index, key, index->part_count);
    listing *listing = listing_of(context, index);
    if (!listing) return false;
    if (context->run && keys_peek(index, listing, key, first) &&
        !bits_has(&context->gone, entity_slot(*first)))
        return true;
    if (!find_first(context, index, listing, key)) return false;
    *first = context->found.count ? context->found.entities[0] : 0;
    return true;
}

bool search_range(context *context, search_index *index, key_bound low, key_bound high) {
    if (!index->sorted)
        return FAIL(&context->error, "the index %s has no ranges; declare it with sorted = true",
                    index->schema->name);
    if (low.parts > index->part_count || high.parts > index->part_count)
        return FAIL(&context->error, "a bound has more parts than the %u of the index %s",
                    index->part_count, index->schema->name);
    listing *listing = listing_of(context, index);
    return listing &&
           settle(context, index, false,
                  keys_range(store_of(context), index, listing, low, high, &context->found));
}

bool search_near(context *context, search_index *index, const double *point, double radius) {
    if (!index->spatial)
        return FAIL(&context->error, "%s is an index by key; search it with find",
                    index->schema->name);
    listing *listing = listing_of(context, index);
    return listing && settle(context, index, false,
                             space_near(context->scratch.memory, index, listing, point, radius,
                                        &context->found));
}

bool search_links(context *context, const relation *relation, end end, neap_entity entity) {
    found *found = &context->found;
    found->count = 0;
    uint32_t link =
        context_locate(context, entity).chunk ? relation_first(relation, end, entity) : 0;
    for (; link; link = relation_next(relation, end, link)) {
        if (!found_reserve(context->scratch.memory, found, 1)) return finish(context, 0, false);
        found->entries[found->count] = link;
        found->entities[found->count++] = relation_at(relation, link)->ends[!end];
    }
    return finish(context, 0, true);
}
