#include "host/bridge_search.h"

#include "host/link.h"
#include "kernel/search.h"
#include "storage/index_idle.h"
#include "structure/direct.h"

#include <string.h>

static void note_row(lua_link *link, const neap_cursor *cursor, neap_entity entity) {
    const index_change before = indexes_before_change(link_store(link), (place){0});
    for (uint32_t i = 0; i < cursor->term_count; i++)
        link_schema(link, cursor->terms[i].schema)->writes += cursor->terms[i].writes;
    indexes_after_change(link_store(link), before, entity);
}

/* A loop writes in place without telling anyone, so a search inside it first goes over the rows
 * that it has passed, and the one that it is on. */
static void note_rows(lua_link *link, loop *loop) {
    const uint32_t present = (uint32_t)(loop->cursor->row + loop->cursor->offset - 1);
    const span *rows = loop->walk.span;
    for (uint32_t row = present + 1; row-- > loop->indexed_rows;) {
        if (row < rows->first) rows--;
        note_row(link, loop->cursor, chunk_entities(rows->chunk)[rows->begin + row - rows->first]);
    }
    loop->indexed_rows = present;
}

/* NULL with the context's error set. */
static search_index *ready(lua_link *link, int32_t id, bool for_range) {
    search_index *index = link_schema(link, id)->index;
    if (link->running) return index;
    for (uint32_t i = 0; i < link->depth; i++)
        if (link->loops[i].cursor->live) note_rows(link, &link->loops[i]);
    if (index_ready(link_store(link), index, for_range)) return index;
    link_context(link)->error = link_store(link)->error;
    return NULL;
}

static int32_t count_found(lua_link *link, bool searched) {
    return link_check(link, searched) ? (int32_t)link_context(link)->found.count : -1;
}

int32_t neap_bridge_find(neap_bridge *bridge, int32_t id, const double *key) {
    lua_link *link = link_of(bridge);
    search_index *index = ready(link, id, false);
    return count_found(
        link, index && search_find(link_context(link), index, key, index->part_count, FIRST_PAGE));
}

double neap_bridge_first(neap_bridge *bridge, int32_t id, const double *key) {
    lua_link *link = link_of(bridge);
    search_index *index = ready(link, id, false);
    neap_entity first = 0;
    const bool searched = index && search_first(link_context(link), index, key, &first);
    return link_check(link, searched) ? (double)first : -1;
}

int32_t neap_bridge_range(neap_bridge *bridge, int32_t id, const double *low, uint32_t low_parts,
                          const double *high, uint32_t high_parts) {
    lua_link *link = link_of(bridge);
    search_index *index = ready(link, id, true);
    return count_found(link,
                       index && search_range(link_context(link), index, (key_bound){low, low_parts},
                                             (key_bound){high, high_parts}, FIRST_PAGE));
}

int32_t neap_bridge_near(neap_bridge *bridge, int32_t id, double x, double y, double z,
                         double radius) {
    lua_link *link = link_of(bridge);
    search_index *index = ready(link, id, false);
    return count_found(link, index && search_near(link_context(link), index,
                                                  (const double[]){x, y, z}, radius, FIRST_PAGE));
}

int32_t neap_bridge_links(neap_bridge *bridge, int32_t id, double entity, bool from_source) {
    lua_link *link = link_of(bridge);
    return count_found(link, search_links(link_context(link), link_schema(link, id)->relation,
                                          from_source ? SOURCE : TARGET, link_entity(entity),
                                          FIRST_PAGE));
}

static inline void interleave(const found *found, double *restrict numbers, uint32_t offsets) {
    for (uint32_t i = 0; i < found->count; i++) {
        *numbers++ = (double)(int64_t)found->entities[i];
        for (uint32_t d = 0; d < offsets; d++) *numbers++ = found->offsets[d][i];
    }
}

static int32_t run_row(lua_link *link) {
    return (int32_t)(link_context(link)->slice.first + link_row(link));
}

static void keep_rest(neap_results *results, const search_rest *rest) {
    _Static_assert(sizeof results->rest >= sizeof *rest, "it must fit");
    memcpy(results->rest, rest, sizeof *rest);
    results->is_live = rest->buckets && rest->buckets == &rest->searched->index->live;
}

void neap_bridge_take_found(neap_bridge *bridge, neap_results *results, uint32_t offsets,
                            double serial) {
    const context *context = link_context(link_of(bridge));
    const found *found = &context->found;
    results->has_rest = found->next != 0;
    if (found->next) keep_rest(results, &context->rest);
    if (offsets == 2)
        interleave(found, results->numbers, 2);
    else
        interleave(found, results->numbers, offsets);
    results->at = results->driven = results->spent = 0;
    results->width = (int32_t)offsets + 1;
    results->stop = (int32_t)found->count * results->width;
    results->row = run_row(link_of(bridge));
    results->serial = serial;
    results->loan++;
}

int32_t neap_bridge_more(neap_bridge *bridge, neap_results *results, bool whole) {
    lua_link *link = link_of(bridge);
    search_rest *rest = memcpy(&link_context(link)->rest, results->rest, sizeof *rest);
    return count_found(link, search_more(link_context(link), rest, whole));
}

void neap_bridge_take_more(neap_bridge *bridge, neap_results *results) {
    const context *context = link_context(link_of(bridge));
    interleave(&context->found, results->numbers + results->stop, (uint32_t)results->width - 1);
    results->stop += (int32_t)context->found.count * results->width;
    results->has_rest = context->found.next != 0;
    keep_rest(results, &context->rest);
}

bool neap_bridge_is_touched(neap_bridge *bridge) {
    return link_context(link_of(bridge))->touched.count != 0;
}

int32_t neap_bridge_row(neap_bridge *bridge) {
    return run_row(link_of(bridge));
}

void neap_bridge_touch(neap_bridge *bridge, int32_t id, double entity) {
    lua_link *link = link_of(bridge);
    if (search_follows(link_context(link), link_schema(link, id)) &&
        !search_touch(link_context(link), link_entity(entity)))
        context_fail(link_context(link), link_row(link));
}

bool neap_bridge_relate(neap_bridge *bridge, double from, int32_t id, double to,
                        const double *numbers) {
    lua_link *link = link_of(bridge);
    structure *structure = &bridge->world->structure;
    const bundle *bundle = link->bundles.items[id];
    const neap_entity source = link_entity(from);
    /* A target of 0 means all of them, so a number that is no id must not become that. */
    const neap_entity target = to != 0 && !link_entity(to) ? NO_SUCH_ENTITY : link_entity(to);
    const uint8_t *values = numbers ? link_values(link, bundle, numbers) : bundle->defaults;
    if (!values) return false;
    if (link->running)
        return link_check(link, context_link(link_context(link), link_row(link),
                                             numbers ? COMMAND_RELATE : COMMAND_UNRELATE, source,
                                             bundle, target, values));
    return numbers ? direct_relate(structure, source, bundle, target, values)
                   : direct_unrelate(structure, source, bundle, target);
}

bool neap_bridge_related(neap_bridge *bridge, double source, int32_t id, double target,
                         double *numbers) {
    const schema *schema = link_schema(link_of(bridge), id);
    const uint32_t link = relation_find(schema->relation, link_entity(source), link_entity(target));
    if (link) link_record_numbers(schema, relation_payload(schema->relation, link), numbers);
    return link != 0;
}

void **neap_bridge_up(neap_bridge *bridge, int32_t id) {
    lua_link *link = link_of(bridge);
    const schema *schema = link_schema(link, id);
    const place place = hierarchy_ancestor(&link->running->rows.hierarchy,
                                           (uint32_t)neap_bridge_row(bridge), schema);
    bridge->found_row = (int32_t)place.row;
    return place.chunk ? (void **)place.chunk->columns + table_column(place.chunk->table, schema)
                       : NULL;
}
