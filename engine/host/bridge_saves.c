#include "host/bridge_saves.h"

#include "host/link.h"
#include "persist/file.h"
#include "persist/survey.h"

static survey begin_survey(lua_link *link) {
    link->values.count = 0;
    return (survey){.store = link_store(link), .facts = &link->values};
}

static const char *end_survey(const survey *survey, size_t *size) {
    *size = survey->facts->count;
    if (!survey->failed) return *size ? (const char *)survey->facts->items : "";
    (void)FAIL_MEMORY(&survey->store->error);
    return NULL;
}

const char *neap_bridge_survey_save(neap_bridge *bridge, const char *path, bool in_full,
                                    size_t *size) {
    survey survey = begin_survey(link_of(bridge));
    /* The world has no script, so it carries the script's data as it is. */
    bridge->world->script.hooks = NULL;
    if (!file_load(bridge->world, path, survey.facts)) return NULL;
    survey_world(&survey, bridge->world, in_full);
    return end_survey(&survey, size);
}

const uint8_t *neap_bridge_survey_script(neap_bridge *bridge, size_t *size) {
    *size = bridge->world->script.carried.count;
    return bridge->world->script.carried.items;
}

bool neap_bridge_save_seed(const char *path, int64_t *seed) {
    return file_peek_seed(path, (uint64_t *)seed);
}

const char *neap_bridge_survey_entity(neap_bridge *bridge, double entity, size_t *size) {
    survey survey = begin_survey(link_of(bridge));
    survey_entity(&survey, link_entity(entity));
    return end_survey(&survey, size);
}

double neap_bridge_differing(neap_bridge *a, neap_bridge *b, neap_entity *listed, size_t most) {
    return (double)survey_differing(world_store(a->world), world_store(b->world), listed, most);
}
