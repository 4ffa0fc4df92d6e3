/* neap.h: indexes and relations, between ticks. */
#include "api/api.h"

#include "kernel/search.h"
#include "kernel/search_place.h"
#include "storage/index_idle.h"
#include "structure/direct.h"

neap_status neap_world_index(neap_world *world, const neap_index_def *def) {
    return api_status(world, api_is_idle(world) && api_given(world, def, "def") &&
                                 index_declare(world_store(world), def));
}

neap_status neap_world_relation(neap_world *world, const neap_relation_def *def) {
    return api_status(world, api_is_idle(world) && api_given(world, def, "def") &&
                                 relation_declare(&world->structure, def));
}

neap_status neap_world_relate(neap_world *world, neap_entity source, uint32_t number,
                              neap_entity target, const void *values) {
    const bundle *bundle = api_values(world, number, KIND_RELATION, &values);
    return api_status(world,
                      bundle && direct_relate(&world->structure, source, bundle, target, values));
}

neap_status neap_world_unrelate(neap_world *world, neap_entity source, uint32_t number,
                                neap_entity target) {
    const bundle *bundle = api_bundle(world, number, KIND_RELATION);
    return api_status(world, bundle && direct_unrelate(&world->structure, source, bundle, target));
}

neap_status neap_world_related(neap_world *world, neap_entity source, uint32_t number,
                               neap_entity target, void *values) {
    const bundle *bundle = api_bundle(world, number, KIND_RELATION);
    if (!bundle) return NEAP_INVALID;
    const relation *relation = bundle->schemas[0]->relation;
    const uint32_t link = relation_find(relation, source, target);
    if (link && values) bundle_from_record(bundle, values, relation_payload(relation, link));
    return api_status(world,
                      link || FAIL(&world_store(world)->error, "entity %llu has no %s link to %llu",
                                   (unsigned long long)source, relation->schema->name,
                                   (unsigned long long)target));
}

static schema *begin(neap_world *world, const char *name, schema_kind kind, bool for_range,
                     neap_found *result) {
    if (!api_is_idle(world) || !api_given(world, name, "name") ||
        !api_given(world, result, "found"))
        return NULL;
    *result = (neap_found){0};
    schema *named = schema_find(world_store(world), name, kind);
    if (!named || !named->index) return named;
    return index_ready(world_store(world), named->index, for_range) ? named : NULL;
}

neap_status neap_world_degree(neap_world *world, neap_entity entity, const char *relation,
                              uint32_t *degree) {
    const schema *named = begin(world, relation, KIND_RELATION, false, &(neap_found){0});
    const bool is_sound = named && api_given(world, degree, "degree");
    if (is_sound) *degree = search_degree(world->contexts, named->relation, entity);
    return api_status(world, is_sound);
}

static neap_status deliver(neap_world *world, const schema *named, bool searched,
                           neap_found *result) {
    if (searched)
        search_result(world->contexts, named, result);
    else if (named)
        world_store(world)->error = world->contexts->error;
    return api_status(world, searched);
}

neap_status neap_world_find(neap_world *world, const char *index, const double *key, uint32_t parts,
                            neap_found *result) {
    const schema *named =
        api_given(world, key, "key") ? begin(world, index, KIND_INDEX, false, result) : NULL;
    return deliver(world, named,
                   named && search_find(world->contexts, named->index, key, parts, WHOLE_SEARCH),
                   result);
}

neap_status neap_world_range(neap_world *world, const char *index, const double *low,
                             const double *high, uint32_t parts, neap_found *result) {
    const schema *named = begin(world, index, KIND_INDEX, true, result);
    return deliver(world, named,
                   named && search_range(world->contexts, named->index,
                                         (key_bound){low, low ? parts : 0},
                                         (key_bound){high, high ? parts : 0}, WHOLE_SEARCH),
                   result);
}

neap_status neap_world_near(neap_world *world, const char *index, double x, double y, double z,
                            double radius, neap_found *result) {
    const schema *named = begin(world, index, KIND_INDEX, false, result);
    return deliver(world, named,
                   named && search_near(world->contexts, named->index, (const double[]){x, y, z},
                                        radius, WHOLE_SEARCH),
                   result);
}

static neap_status by_place(neap_world *world, const char *index, neap_search search,
                            neap_found *result) {
    const schema *named = begin(world, index, KIND_INDEX, false, result);
    const neap_status status = deliver(
        world, named, named && search_place(world->contexts, named->index, &search), result);
    if (named && search.kind == NEAP_IN_BOX) result->dx = result->dy = result->dz = NULL;
    return status;
}

neap_status neap_world_near_key(neap_world *world, const char *index, double x, double y, double z,
                                double radius, const double *key, uint32_t parts,
                                neap_found *result) {
    const neap_search search = {NEAP_NEAR, parts, key, {x, y, z}, {0}, radius, 0};
    return by_place(world, index, search, result);
}

neap_status neap_world_nearest(neap_world *world, const char *index, neap_entity except, double x,
                               double y, double z, double radius, const double *key, uint32_t parts,
                               neap_found *result) {
    const neap_search search = {NEAP_NEAREST, parts, key, {x, y, z}, {0}, radius, except};
    return by_place(world, index, search, result);
}

neap_status neap_world_in_box(neap_world *world, const char *index, double x0, double y0, double z0,
                              double x1, double y1, double z1, const double *key, uint32_t parts,
                              neap_found *result) {
    const neap_search search = {NEAP_IN_BOX, parts, key, {x0, y0, z0}, {x1, y1, z1}, 0, 0};
    return by_place(world, index, search, result);
}

neap_status neap_world_along(neap_world *world, const char *index, double x0, double y0, double z0,
                             double x1, double y1, double z1, double radius, const double *key,
                             uint32_t parts, neap_found *result) {
    const neap_search search = {NEAP_ALONG, parts, key, {x0, y0, z0}, {x1, y1, z1}, radius, 0};
    return by_place(world, index, search, result);
}

static neap_status links(neap_world *world, const char *name, end end, neap_entity entity,
                         neap_found *result) {
    const schema *named = begin(world, name, KIND_RELATION, false, result);
    return deliver(
        world, named,
        named && search_links(world->contexts, named->relation, end, entity, WHOLE_SEARCH), result);
}

neap_status neap_world_targets(neap_world *world, neap_entity source, const char *relation,
                               neap_found *result) {
    return links(world, relation, SOURCE, source, result);
}

neap_status neap_world_sources(neap_world *world, neap_entity target, const char *relation,
                               neap_found *result) {
    return links(world, relation, TARGET, target, result);
}
