/* The host table's calls for indexes and relations. */
#include "kernel/host.h"
#include "kernel/search.h"
#include "kernel/search_place.h"
#include "storage/raycast.h"

enum {
    CACHED_BYTES = 1 << 19
};

static inline const bound *find_lookup(context *context, uint32_t number, schema_kind kind) {
    const bound_list *lookups = &context->run->binding.lookups;
    if (number < lookups->count && lookups->items[number].schema->kind == kind)
        return &lookups->items[number];
    if (host_in_list(context, NO_ROW, "lookups", number, lookups->count))
        host_check(context, NO_ROW,
                   FAIL(&context->error, "lookups[%u] is no %s, which this call needs", number,
                        schema_kind_name(kind)));
    return NULL;
}

/* One pass takes a pair of fields, which may be the same: most are the two of a vector. */
static void copy_pair(const index_buckets *buckets, const found *found, const bound *first,
                      const bound *second, double *to_first, double *to_second) {
    const uint32_t first_at = first->carried_at, second_at = second->carried_at;
    for (uint32_t i = 0; i < found->count; i++) {
        const double *values = buckets_entry(buckets, found->entries[i])->values;
        to_first[i] = values[first_at];
        to_second[i] = values[second_at];
    }
}

/* Copies out the fields that the lookups after the index's own ask it to carry. */
static bool carry(context *context, const bound *lookup) {
    const bound_list *lookups = &context->run->binding.lookups;
    const found *found = &context->found;
    size_t count = 0;
    while (lookup + 1 + count < lookups->items + lookups->count &&
           lookup[1 + count].access == NEAP_CARRY)
        count++;
    const index_buckets *buckets = search_buckets(context, lookup->schema->index);
    if (!buckets) return false;
    if (!VECTOR_RESERVE(context->scratch.memory, &context->carried, count * found->count + 1))
        return FAIL_MEMORY(&context->error);
    for (size_t f = 0; f < count; f += 2) {
        const size_t next = f + 1 < count ? f + 1 : f;
        double *first = context->carried.items + f * found->count;
        double *second = context->carried.items + next * found->count;
        copy_pair(buckets, found, &lookup[1 + f], &lookup[1 + next], first, second);
        context->carried_columns[f] = first;
        context->carried_columns[next] = second;
    }
    return true;
}

static inline const neap_found *deliver(context *context, const bound *lookup, bool searched) {
    const bound_list *lookups = &context->run->binding.lookups;
    const bool carries =
        lookup && lookup + 1 < lookups->items + lookups->count && lookup[1].access == NEAP_CARRY;
    if (lookup && host_check(context, NO_ROW, searched && (!carries || carry(context, lookup))))
        search_result(context, lookup->schema, &context->result);
    else
        context->result = (neap_found){.count = context->found.next = 0};
    context->result.carried = context->carried_columns;
    return &context->result;
}

/* A kernel gets whole searches. A compiled body asks for pages, one search at a time. */
static inline page page_of(context *context) {
    const bool paged = context->wants_page;
    context->wants_page = false;
    return paged ? FIRST_PAGE : WHOLE_SEARCH;
}

const neap_found *host_more(const neap_batch *batch, uint32_t number, search_rest *rest) {
    context *context = host_context(batch);
    return deliver(context, &context->run->binding.lookups.items[number],
                   search_more(context, rest, false));
}

const neap_found *host_find(const neap_batch *batch, uint32_t number, const double *key,
                            uint32_t parts) {
    context *context = host_context(batch);
    const bound *lookup = find_lookup(context, number, KIND_INDEX);
    return deliver(context, lookup,
                   lookup &&
                       search_find(context, lookup->schema->index, key, parts, page_of(context)));
}

const neap_found *host_range(const neap_batch *batch, uint32_t number, const double *low,
                             const double *high, uint32_t parts) {
    context *context = host_context(batch);
    const bound *lookup = find_lookup(context, number, KIND_INDEX);
    return deliver(context, lookup,
                   lookup && search_range(context, lookup->schema->index,
                                          (key_bound){low, low ? parts : 0},
                                          (key_bound){high, high ? parts : 0}, page_of(context)));
}

const neap_found *host_nearby(const neap_batch *batch, uint32_t number, double x, double y,
                              double z, double radius) {
    context *context = host_context(batch);
    const bound *lookup = find_lookup(context, number, KIND_INDEX);
    return deliver(context, lookup,
                   lookup && search_near(context, lookup->schema->index, (const double[]){x, y, z},
                                         radius, page_of(context)));
}

const neap_found *host_search(const neap_batch *batch, uint32_t number, const neap_search *search) {
    context *context = host_context(batch);
    const bound *lookup = find_lookup(context, number, KIND_INDEX);
    context->wants_page = false;
    deliver(context, lookup, lookup && search_place(context, lookup->schema->index, search));
    if (search->kind == NEAP_IN_BOX)
        context->result.dx = context->result.dy = context->result.dz = NULL;
    return &context->result;
}

void host_expect_near(const neap_batch *batch, uint32_t number, double x, double y, double z,
                      double radius) {
    context *context = host_context(batch);
    const bound *lookup = find_lookup(context, number, KIND_INDEX);
    const search_index *index = lookup ? lookup->schema->index : NULL;
    /* A small index is in the cache anyway. */
    if (index && index->spatial && index->frozen.usable &&
        index->frozen.entries.count > CACHED_BYTES)
        space_prefetch(index, &index->frozen, (const double[]){x, y, z}, radius,
                       &context->lookahead);
}

static const neap_found *links(const neap_batch *batch, uint32_t number, end end,
                               neap_entity entity) {
    context *context = host_context(batch);
    const bound *lookup = find_lookup(context, number, KIND_RELATION);
    return deliver(
        context, lookup,
        lookup && context_check_lookup(context, entity) &&
            search_links(context, lookup->schema->relation, end, entity, page_of(context)));
}

const neap_found *host_targets(const neap_batch *batch, uint32_t number, neap_entity source) {
    return links(batch, number, SOURCE, source);
}

const neap_found *host_sources(const neap_batch *batch, uint32_t number, neap_entity target) {
    return links(batch, number, TARGET, target);
}

uint32_t host_degree(const neap_batch *batch, uint32_t number, neap_entity entity) {
    context *context = host_context(batch);
    const bound *lookup = find_lookup(context, number, KIND_RELATION);
    if (!lookup) return 0;
    host_check(context, NO_ROW, context_check_lookup(context, entity));
    return search_degree(context, lookup->schema->relation, entity);
}

const void *host_related(const neap_batch *batch, uint32_t number, neap_entity source,
                         neap_entity target) {
    const bound *lookup = find_lookup(host_context(batch), number, KIND_RELATION);
    const uint32_t link = lookup ? relation_find(lookup->schema->relation, source, target) : 0;
    if (!link) return NULL;
    return relation_payload(lookup->schema->relation, link) +
           (lookup->field ? lookup->field->offset : 0);
}

neap_hit host_raycast(const neap_batch *batch, uint32_t number, const double *from,
                      const double *to) {
    context *context = host_context(batch);
    const bound *lookup = find_lookup(context, number, KIND_GRID);
    neap_hit hit = {0};
    if (lookup)
        host_check(context, NO_ROW,
                   lookup->field ? raycast(lookup->field, from, to, &hit, &context->error)
                                 : FAIL(&context->error,
                                        "lookups[%u] is no field, which a ray needs", number));
    return hit;
}

static void command_link(const neap_batch *batch, uint32_t row, command_kind kind,
                         neap_entity source, uint32_t number, neap_entity target,
                         const void *values) {
    context *context = host_context(batch);
    const bundle *bundle = host_bundle(context, row, number, KIND_RELATION);
    if (bundle)
        host_check(context, row,
                   context_link(context, row, kind, source, bundle, target,
                                values ? values : bundle->defaults));
}

void host_relate(const neap_batch *batch, uint32_t row, neap_entity source, uint32_t number,
                 neap_entity target, const void *values) {
    command_link(batch, row, COMMAND_RELATE, source, number, target, values);
}

void host_unrelate(const neap_batch *batch, uint32_t row, neap_entity source, uint32_t number,
                   neap_entity target) {
    command_link(batch, row, COMMAND_UNRELATE, source, number, target, NULL);
}
