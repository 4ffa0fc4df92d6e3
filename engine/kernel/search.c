#include "kernel/search.h"

#include "storage/index_idle.h"

#include <string.h>

enum {
    PAGE_GROWTH = 4
};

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
    if (context->run->writes_untracked && context->batch.count &&
        !search_touch(context, context->batch.entities[0]))
        return false;
    VECTOR_EACH (index, &context->run->live_indexes)
        VECTOR_EACH (entity, &context->touched)
            if (!(*index)->live.usable ||
                !index_follow(store_of(context), *index, &context->run->early, *entity))
                return FAIL_MEMORY(&context->error);
    context->touched.count = 0;
    return true;
}

inline index_buckets *search_buckets(context *context, search_index *index) {
    if (!context->run) return index->following ? &index->live : &index->frozen;
    index_buckets *buckets = &index->frozen;
    VECTOR_EACH (live, &context->run->live_indexes)
        if (*live == index) buckets = &index->live;
    if (buckets == &index->live && !follow_touched(context)) return NULL;
    /* Building it ran out of memory. */
    if (!buckets->usable) (void)FAIL_MEMORY(&context->error);
    return buckets->usable ? buckets : NULL;
}

void search_drop_gone(context *context, uint32_t axes) {
    found *found = &context->found;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < found->count; i++) {
        found_move(found, i, kept, axes);
        kept += !gone_has(&context->gone, found->entities[i]);
    }
    found->count = kept;
}

static inline bool finish(context *context, uint32_t axes, bool searched) {
    if (!searched) return FAIL_MEMORY(&context->error);
    if (context->gone_slots.count && context->found.count) search_drop_gone(context, axes);
    return true;
}

static inline bool settle(context *context, search_index *index, bool only_first, bool searched) {
    return finish(context, index->axis_count,
                  searched && (context->run || index_settle_found(store_of(context), index,
                                                                  only_first, &context->found)));
}

static inline skip_set skip_set_of(context *context) {
    return (skip_set){context->gone_slots.count ? &context->gone : NULL, &context->skip_hints};
}

static inline page page_for(const context *context, page asked) {
    return context->run ? asked : WHOLE_SEARCH;
}

static __attribute__((noinline)) search_rest *note_rest(context *context, const schema *searched,
                                                        index_buckets *buckets, page page) {
    context->rest = (search_rest){.searched = searched,
                                  .buckets = buckets,
                                  .builds = buckets ? buckets->builds : 0,
                                  .entries = buckets ? buckets->count : 0,
                                  .page = {context->found.next, page.size}};
    return &context->rest;
}

bool search_find(context *context, search_index *index, const double *key, uint32_t parts,
                 page page) {
    if (index->spatial)
        return FAIL(&context->error, "%s is a spatial index; search it with near",
                    index->schema->name);
    if (parts != index->part_count)
        return FAIL(&context->error, "the index %s has a key of %u parts, not %u",
                    index->schema->name, index->part_count, parts);
    index_buckets *buckets = search_buckets(context, index);
    if (!buckets) return false;
    const bool searched = keys_find(store_of(context), index, buckets, key, page_for(context, page),
                                    skip_set_of(context), &context->found);
    if (context->found.next)
        memcpy(note_rest(context, index->schema, buckets, page)->keys[0], key, sizeof *key * parts);
    return settle(context, index, false, searched);
}

static bool find_first(context *context, search_index *index, index_buckets *buckets,
                       const double *key) {
    found *found = &context->found;
    page page =
        !context->run && index->following && !index->exact ? WHOLE_SEARCH : (struct page){0, 1};
    /* A page of a tree may hold only entries that are dead or gone. */
    do {
        if (!settle(context, index, true,
                    keys_find(store_of(context), index, buckets, key, page, skip_set_of(context),
                              found)))
            return false;
        page.from = found->next;
    } while (page.from && !found->count);
    return true;
}

bool search_first(context *context, search_index *index, const double *key, neap_entity *first) {
    if (index->spatial) return search_find(context, index, key, index->part_count, WHOLE_SEARCH);
    index_buckets *buckets = search_buckets(context, index);
    if (!buckets) return false;
    if (context->run && keys_peek(index, buckets, key, first) &&
        !bits_has(&context->gone, entity_slot(*first)))
        return true;
    if (!find_first(context, index, buckets, key)) return false;
    *first = context->found.count ? context->found.entities[0] : 0;
    return true;
}

/* The ids lie `stride` bytes apart. If the draw falls on `except`, what is left of it chooses among
 * the others, so that nothing has to look for that entity. */
static inline neap_entity pick_among(const void *ids, size_t stride, uint32_t count,
                                     neap_entity except, double unit) {
    if (!count) return 0;
    const double scaled = unit * count;
    const uint32_t at = (uint32_t)scaled, later = at + 1 + (uint32_t)((scaled - at) * (count - 1));
    const uint32_t other = later < count ? later : later - count;
    const neap_entity first = *(const neap_entity *)((const uint8_t *)ids + at * stride);
    const neap_entity second = *(const neap_entity *)((const uint8_t *)ids + other * stride);
    const neap_entity picked = first == except ? second : first;
    return picked == except ? 0 : picked;
}

bool search_pick(context *context, search_index *index, const double *key, neap_entity except,
                 double unit, neap_entity *picked) {
    if (index->spatial) return search_find(context, index, key, index->part_count, WHOLE_SEARCH);
    index_buckets *buckets = search_buckets(context, index);
    if (!buckets) return false;
    atomic_bool *unmixed = NULL;
    uint32_t length = 0;
    if (buckets == &index->frozen && !context->gone_slots.count) {
        const uint32_t parts = index->part_count;
        double rounded[KEY_PART_LIMIT];
        if (!buckets->dense.is_used) keys_round(index->fields, key, parts, rounded);
        const double *stored = buckets->dense.is_used ? key : rounded;
        const uint32_t *starts = buckets->starts.items + keys_bucket(buckets, stored, parts);
        length = starts[1] - starts[0];
        if (length >= CROWD) unmixed = &buckets->unmixed.items[starts[0] / CROWD];
        /* A bucket that holds one key and nothing else needn't be listed. Relaxed: any thread
         * would find the same. */
        if (buckets->dense.is_used ||
            (unmixed && atomic_load_explicit(unmixed, memory_order_relaxed))) {
            const entry *first = buckets_entry(buckets, starts[0]);
            const bool has_any = length && keys_match(first, stored, parts);
            *picked = pick_among(first, buckets->stride, has_any ? length : 0, except, unit);
            return true;
        }
    }
    found *found = &context->found;
    if (!settle(context, index, false,
                keys_find(store_of(context), index, buckets, key, WHOLE_SEARCH,
                          skip_set_of(context), found)))
        return false;
    if (unmixed && found->count == length)
        atomic_store_explicit(unmixed, true, memory_order_relaxed);
    *picked = pick_among(found->entities, sizeof *found->entities, found->count, except, unit);
    return true;
}

bool search_range(context *context, search_index *index, key_bound low, key_bound high, page page) {
    if (!index->sorted)
        return FAIL(&context->error, "the index %s has no ranges; declare it with sorted = true",
                    index->schema->name);
    if (low.parts > index->part_count || high.parts > index->part_count)
        return FAIL(&context->error, "a bound has more parts than the %u of the index %s",
                    index->part_count, index->schema->name);
    index_buckets *buckets = search_buckets(context, index);
    if (!buckets) return false;
    const bool searched =
        keys_range(store_of(context), index, buckets, low, high, page_for(context, page),
                   skip_set_of(context), &context->found);
    if (context->found.next) {
        search_rest *rest = note_rest(context, index->schema, buckets, page);
        const key_bound bounds[] = {low, high};
        rest->is_range = true;
        for (int b = 0; b < 2; b++)
            for (; rest->parts[b] < bounds[b].parts; rest->parts[b]++)
                rest->keys[b][rest->parts[b]] = bounds[b].key[rest->parts[b]];
    }
    return settle(context, index, false, searched);
}

bool search_near(context *context, search_index *index, const double *point, double radius,
                 page page) {
    if (!index->spatial)
        return FAIL(&context->error, "%s is an index by key; search it with find",
                    index->schema->name);
    if (index_has_keyed_space(index))
        return FAIL(&context->error, "the index %s has a key too; search it with near_key",
                    index->schema->name);
    index_buckets *buckets = search_buckets(context, index);
    if (!buckets) return false;
    const bool searched = space_near(context->scratch.memory, index, buckets, point, radius,
                                     page_for(context, page), &context->found);
    if (context->found.next) {
        search_rest *rest = note_rest(context, index->schema, buckets, page);
        memcpy(rest->keys[0], point, sizeof *point * index->part_count);
        rest->keys[1][0] = radius;
    }
    return settle(context, index, false, searched);
}

static bool may_have_links(const context *context, neap_entity entity) {
    return entity_is_id(entity) && context_locate(context, entity).chunk;
}

static bool list_links(context *context, const relation *relation, end end, page page) {
    found *found = &context->found;
    found->count = 0;
    uint32_t link = page.from;
    for (; link && found->count < page.size; link = relation_next(relation, end, link)) {
        if (!found_reserve(context->scratch.memory, found, 1)) return false;
        found->entries[found->count] = link;
        found->entities[found->count++] = relation_at(relation, link)->ends[!end];
    }
    found->next = link;
    return true;
}

bool search_links(context *context, const relation *relation, end end, neap_entity entity,
                  page page) {
    page = page_for(context, page);
    page.from = may_have_links(context, entity) ? relation_first(relation, end, entity) : 0;
    if (!finish(context, 0, list_links(context, relation, end, page))) return false;
    if (context->found.next) note_rest(context, relation->schema, NULL, page)->parts[0] = end;
    return true;
}

uint32_t search_degree(const context *context, const relation *relation, neap_entity entity) {
    if (!may_have_links(context, entity)) return 0;
    uint32_t degree = relation_degree(relation, entity);
    const end last = relation->symmetric ? SOURCE : TARGET;
    for (end end = SOURCE; context->gone_slots.count && end <= last; end++)
        for (uint32_t link = relation_first(relation, end, entity); link;
             link = relation_next(relation, end, link))
            degree -=
                bits_has(&context->gone, entity_slot(relation_at(relation, link)->ends[!end]));
    return degree;
}

static bool search_page(context *context, const search_rest *rest) {
    search_index *index = rest->searched->index;
    if (!index) return list_links(context, rest->searched->relation, rest->parts[0], rest->page);
    if (index->spatial)
        return space_near(context->scratch.memory, index, rest->buckets, rest->keys[0],
                          rest->keys[1][0], rest->page, &context->found);
    if (!rest->is_range)
        return keys_find(store_of(context), index, rest->buckets, rest->keys[0], rest->page,
                         skip_set_of(context), &context->found);
    return keys_range(store_of(context), index, rest->buckets,
                      (key_bound){rest->keys[0], rest->parts[0]},
                      (key_bound){rest->keys[1], rest->parts[1]}, rest->page, skip_set_of(context),
                      &context->found);
}

bool search_more(context *context, search_rest *rest, bool whole) {
    const search_index *index = rest->searched->index;
    const index_buckets *buckets = rest->buckets;
    if (buckets && (buckets->builds != rest->builds || buckets->count != rest->entries))
        return FAIL(&context->error,
                    "%s has changed since this search began; collect the ids before going on",
                    rest->searched->name);
    const uint64_t size = (uint64_t)rest->page.size * PAGE_GROWTH;
    rest->page.size = whole || size > UINT32_MAX ? UINT32_MAX : (uint32_t)size;
    const bool searched = search_page(context, rest);
    rest->page.from = context->found.next;
    return finish(context, index ? index->axis_count : 0, searched);
}
