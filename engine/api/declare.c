/* neap.h: declaring data, phases and systems. */
#include "api/api.h"

static neap_status declare(neap_world *world, schema_kind kind, const neap_data_def *def) {
    structure *structure = &world->structure;
    if (!api_is_idle(world) || !api_given(world, def, "def") || !rules_reserve(structure))
        return api_status(world, false);
    const schema *within = def->within && def->name
                               ? schema_find(&structure->store, def->within, KIND_COMPONENT)
                               : NULL;
    if (!rules_check_transient(&structure->store, def->name, def->transient, within))
        return api_status(world, false);
    const size_t known = structure->store.schemas.count;
    schema *declared = schema_declare(&structure->store, kind, def);
    if (declared && declared->id == known) rules_note_within(structure, declared);
    return api_status(world, declared != NULL);
}

neap_status neap_world_component(neap_world *world, const neap_data_def *def) {
    return declare(world, KIND_COMPONENT, def);
}

neap_status neap_world_resource(neap_world *world, const neap_data_def *def) {
    return declare(world, KIND_RESOURCE, def);
}

neap_status neap_world_event(neap_world *world, const neap_data_def *def) {
    return declare(world, KIND_EVENT, def);
}

neap_status neap_world_rule(neap_world *world, const neap_rule_def *def) {
    return api_status(world, api_is_idle(world) && api_given(world, def, "def") &&
                                 rules_declare(&world->structure, def));
}

neap_status neap_world_prefab(neap_world *world, const char *name, uint32_t number,
                              const void *values) {
    const bundle *bundle = api_values(world, number, KIND_COMPONENT, &values);
    return api_status(world, bundle && prefab_declare(&world->structure, name, bundle, values));
}

neap_status neap_world_patch_prefab(neap_world *world, const char *name, uint32_t number,
                                    const void *values) {
    const bundle *bundle = api_values(world, number, KIND_COMPONENT, &values);
    return api_status(world, bundle && api_given(world, name, "name") &&
                                 prefab_replace(&world->structure, name, bundle, values));
}

neap_status neap_world_phase(neap_world *world, const char *name, const char *after,
                             const char *before) {
    if (!api_is_idle(world)) return NEAP_INVALID;
    world->systems.planned = false;
    return api_status(
        world, phases_declare(world_store(world), &world->systems.phases, name, after, before));
}

static neap_status add_system(neap_world *world, const neap_system_def *def, system_body body) {
    return api_status(world, api_is_idle(world) && api_given(world, def, "def") &&
                                 systems_add(world, def, body));
}

neap_status neap_world_system(neap_world *world, const neap_system_def *def) {
    return add_system(world, def, (system_body){0});
}

neap_status neap_world_patch_system(neap_world *world, const neap_system_def *def) {
    return api_status(world, api_is_idle(world) && api_given(world, def, "def") &&
                                 systems_patch(world, def, (system_body){0}));
}

neap_status neap_world_observe(neap_world *world, const neap_system_def *def, neap_observer *enter,
                               neap_observer *exit) {
    return add_system(world, def, (system_body){.observes = true, .enter = enter, .exit = exit});
}

static struct system *find_system(neap_world *world, const char *name) {
    return api_is_idle(world) && api_given(world, name, "system") ? systems_find(world, name)
                                                                  : NULL;
}

neap_status neap_world_enable(neap_world *world, const char *name, bool on) {
    struct system *system = find_system(world, name);
    return api_status(world,
                      system && system_enable(&world->structure, system, on, SWITCHED_BY_RUN));
}

neap_status neap_world_was(neap_world *world, const char *name, const char *old_name) {
    return api_status(world, api_is_idle(world) && api_given(world, name, "name") &&
                                 schema_add_old_name(world_store(world), name, old_name));
}

neap_status neap_world_remove_system(neap_world *world, const char *name) {
    struct system *system = find_system(world, name);
    return api_status(world, system && systems_remove(world, system));
}
