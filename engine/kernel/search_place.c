#include "kernel/search_place.h"

#include "base/critical_section.h"
#include "kernel/search.h"

const char *place_problem_text(place_problem problem) {
    _Static_assert(LAP_LIMIT == 16, "a message names it");
    static const char *const texts[] = {
        [PLACE_BAD_POINT] = "nearest was given a coordinate that is NaN or infinite; look for a "
                            "division by zero",
        [PLACE_BAD_CORNER] =
            "in_box was given a coordinate that is NaN; look for a division by zero",
        [PLACE_BAD_SEGMENT] = "along was given a coordinate that is NaN or infinite; look for a "
                              "division by zero, and give a ray a finite length",
        [PLACE_BAD_RADIUS] = "the radius of this search is negative or NaN; give 0 or more, or "
                             "math.huge for no limit",
        [PLACE_TOO_MANY_LAPS] = "along can go round a wrapped axis at most 16 times; shorten the "
                                "segment"};
    return texts[problem];
}

static bool refuse(context *context, place_problem problem) {
    return FAIL(&context->error, "%s", place_problem_text(problem));
}

static bool check_index(context *context, const search_index *index, const neap_search *search) {
    const uint32_t parts = index->part_count - index->axis_count;
    if (!index->spatial)
        return FAIL(&context->error, "%s is an index by key; search it with find",
                    index->schema->name);
    if (search->kind < NEAP_NEAR || search->kind > NEAP_ALONG)
        return FAIL(&context->error, "%d is no kind of search", (int)search->kind);
    return (search->key ? search->parts : 0) == parts ||
           FAIL(&context->error, "the index %s has a key of %u parts, not %u", index->schema->name,
                parts, search->key ? search->parts : 0);
}

/* In the order of the checks in lua/neap/compile/places.lua. */
static bool check_numbers(context *context, const search_index *index, const neap_search *search) {
    bool goes_round = false;
    for (uint32_t d = 0; d < index->axis_count; d++) {
        const double from = search->from[d], to = search->to[d];
        if (search->kind == NEAP_NEAREST && !isfinite(from))
            return refuse(context, PLACE_BAD_POINT);
        if (search->kind == NEAP_IN_BOX && isunordered(from, to))
            return refuse(context, PLACE_BAD_CORNER);
        if (search->kind != NEAP_ALONG) continue;
        if (!isfinite(to - from)) return refuse(context, PLACE_BAD_SEGMENT);
        goes_round |= index->wrap[d] > 0 && fabs(to - from) > index->wrap[d] * LAP_LIMIT;
    }
    if (search->kind != NEAP_IN_BOX && !(search->radius >= 0))
        return refuse(context, PLACE_BAD_RADIUS);
    return !goes_round || refuse(context, PLACE_TOO_MANY_LAPS);
}

/* `near` takes any numbers, and finds nothing for those that the others refuse. */
static bool reaches_anything(const search_index *index, const neap_search *search) {
    for (uint32_t d = 0; d < index->axis_count; d++)
        if (!isfinite(search->from[d])) return false;
    return search->radius >= 0;
}

/* The first of the threads that need the tree builds it, and the others wait. */
static bool make_tree(memory *memory, search_index *index, index_buckets *buckets) {
    /* Relaxed: it is read after the fence. It is tested first, to keep its cache line shared. */
    if (!atomic_load_explicit(&buckets->needs_kd, memory_order_relaxed))
        atomic_store_explicit(&buckets->needs_kd, true, memory_order_relaxed);
    if (buckets_have_kd(buckets)) return true;
    critical_section_enter();
    os_mutex_lock(&index->kd_lock);
    const bool built =
        buckets_have_kd(buckets) || kd_build(memory, NULL, &buckets->kd, index, buckets);
    /* Release: pairs with the acquire in buckets_have_kd. */
    atomic_store_explicit(&buckets->has_kd, built, memory_order_release);
    os_mutex_unlock(&index->kd_lock);
    critical_section_leave();
    return built;
}

/* A run that keeps despawning the nearest would pass over more and more of them, so they are taken
 * out of the tree. Frozen buckets are shared: the run takes a copy of their tree, once passing over
 * has cost as much as that will. */
static bool find_nearest(context *context, search_index *index, index_buckets *buckets,
                         uint32_t root, const neap_search *search) {
    memory *memory = context->scratch.memory;
    pruned_tree *own = &context->pruned;
    const bool is_live = buckets == &index->live;
    const bool is_copied = own->of == buckets && own->gone_batch == context->gone_batch;
    kd_tree *tree = is_copied ? &own->tree : &buckets->kd;
    context->hits.count = 0;
    if (!kd_nearest(memory, index, tree, root, search,
                    context->gone_slots.count ? &context->gone : NULL, &context->hits,
                    &context->found))
        return false;
    if (!context->hits.count) return true;
    if (is_live) buckets->fingerprint = 0;
    if (is_live || is_copied) {
        VECTOR_EACH (hit, &context->hits) kd_remove(tree, hit->entry);
    } else if ((own->passed += context->hits.count) > buckets->count) {
        own->of = kd_copy(memory, &own->tree, tree) ? buckets : NULL;
        own->gone_batch = context->gone_batch;
        own->passed = 0;
    }
    return true;
}

/* Between ticks, live buckets may still have entities that a cascade has despawned. Takes those out
 * of the results and of the index, and returns whether there were any. */
static bool drop_departed(context *context, search_index *index) {
    store *store = &context->structure->store;
    found *found = &context->found;
    const uint32_t count = found->count;
    found->count = 0;
    for (uint32_t i = 0; i < count; i++) {
        const place place = store_locate(store, found->entities[i]);
        if (query_holds(index->query, place))
            found_move(found, i, found->count++, 3);
        else
            index_drop(&index->live, (uint32_t)found->entries[i]);
    }
    return found->count < count;
}

bool search_place(context *context, search_index *index, const neap_search *search) {
    const bool is_near = search->kind == NEAP_NEAR, is_nearest = search->kind == NEAP_NEAREST;
    if (!check_index(context, index, search)) return false;
    if (is_near && !index_has_keyed_space(index))
        return search_near(context, index, search->from, search->radius, WHOLE_SEARCH);
    if (!is_near && !check_numbers(context, index, search)) return false;
    index_buckets *buckets = search_buckets(context, index);
    if (!buckets) return false;
    memory *memory = context->scratch.memory;
    if (!make_tree(memory, index, buckets)) return FAIL_MEMORY(&context->error);

    double key[KEY_PART_LIMIT];
    keys_round(index->fields + index->axis_count, search->key, buckets->kd.key_parts, key);
    const uint32_t root = kd_find_root(&buckets->kd, key);
    context->found.count = context->found.next = 0;
    if (root == KD_NONE || (is_near && !reaches_anything(index, search))) return true;
    const bool is_live = buckets == &index->live;
    const bool by_id = !is_near || is_live || !context->run;
    do {
        if (is_nearest ? !find_nearest(context, index, buckets, root, search)
                       : !kd_gather(memory, index, &buckets->kd, root, search, by_id,
                                    &context->hits, &context->found))
            return FAIL_MEMORY(&context->error);
    } while (!context->run && is_live && drop_departed(context, index) && is_nearest);
    if (context->gone_slots.count) search_drop_gone(context, 3);
    return true;
}
