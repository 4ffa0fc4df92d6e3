/* world.h: the world's list of systems. */
#include "exec/observers.h"
#include "exec/world.h"

#include <string.h>

bool world_check_name(neap_world *world, const char *name) {
    neap_error *error = &world_store(world)->error;
    if (!name || !*name) return FAIL(error, "a system needs a name");
    if (name[strlen(name) - 1] == '?')
        return FAIL(error, "a system's name can't end with ?, as \"%s\" does", name);
    const declaration *rival = map_get(&world->system_names, name, strlen(name));
    return !rival ||
           FAIL(error, "there is already a system \"%s\"%s%s; rename this duplicate", name,
                rival->source ? ", declared at " : "", rival->source ? rival->source : "");
}

/* With room for every system in these lists, a tick can't fail for want of it. */
static bool make_room(neap_world *world) {
    memory *memory = &world_store(world)->memory;
    const size_t most = world->systems.count + 1;
    return (VECTOR_RESERVE(memory, &world->systems, 1) &&
            VECTOR_RESERVE(memory, &world->observers, 1) &&
            VECTOR_RESERVE(memory, &world->active, most) &&
            VECTOR_RESERVE(memory, &world->pending, most) &&
            VECTOR_RESERVE(memory, &world->retired, most)) ||
           FAIL_MEMORY(&world_store(world)->error);
}

struct system *world_add_system(neap_world *world, const neap_system_def *def, system_body body) {
    store *store = world_store(world);
    if (!world_check_name(world, def->name) || !make_room(world)) return NULL;
    struct system *made = system_make(world, def, body);
    if (!made) return NULL;
    if (!map_put(&store->memory, &world->system_names, made->def.name, strlen(def->name), made)) {
        system_free(world, made);
        (void)FAIL_MEMORY(&store->error);
        return NULL;
    }
    world->systems.items[world->systems.count++] = made;
    if (body.observes) world->observers.items[world->observers.count++] = made;
    world->planned = false;
    return made;
}

struct system *world_find_system(neap_world *world, const char *name) {
    struct system *found = map_get(&world->system_names, name, strlen(name));
    if (found) return found;
    nearest nearest = {.wanted = name};
    VECTOR_EACH (system, &world->systems) nearest_offer(&nearest, (*system)->declaration.name);
    (void)FAIL(&world_store(world)->error, "unknown system \"%s\"%s", name,
               nearest_hint(&nearest, "; declare it first"));
    return NULL;
}

/* A system whose commands still wait is kept until they have landed. */
static void retire(neap_world *world, struct system *system) {
    world->planned = false;
    system_stop(world, system);
    VECTOR_EACH (pending, &world->pending) {
        if (*pending != system) continue;
        world->retired.items[world->retired.count++] = system;
        return;
    }
    system_free(world, system);
}

bool world_remove_system(neap_world *world, struct system *system) {
    const bool finished = !system->body.observes || observers_finish(world, system);
    if (!finished && sightings_owes_exits(&system->sightings)) return false;
    map_remove(&world->system_names, system->def.name, strlen(system->def.name));
    VECTOR_REMOVE(&world->systems, system);
    VECTOR_REMOVE(&world->observers, system);
    retire(world, system);
    return finished;
}

struct system *world_remake_system(neap_world *world, const struct system *old,
                                   const neap_system_def *def, system_body body) {
    struct system *made = make_room(world) ? system_make(world, def, body) : NULL;
    if (!made || system_can_inherit(world_store(world), made, old)) return made;
    system_free(world, made);
    return NULL;
}

static void replace(system_list *list, const struct system *old, struct system *heir) {
    VECTOR_EACH (system, list)
        if (*system == old) *system = heir;
}

void world_swap_system(neap_world *world, struct system *old, struct system *heir) {
    system_inherit(heir, old);
    map_replace(&world->system_names, heir->def.name, strlen(heir->def.name), heir);
    replace(&world->systems, old, heir);
    replace(&world->observers, old, heir);
    retire(world, old);
}

bool world_patch_system(neap_world *world, const neap_system_def *def, system_body body) {
    struct system *old = world_find_system(world, def->name ? def->name : "");
    if (!old) return false;
    if (old->background)
        return FAIL(&world_store(world)->error,
                    "\"%s\" is a background system; use neap_world_patch_background", def->name);
    if (old->body.observes != body.observes)
        return FAIL(&world_store(world)->error, "\"%s\" is an observer, not a system", def->name);
    struct system *heir = world_remake_system(world, old, def, body);
    if (heir) world_swap_system(world, old, heir);
    return heir != NULL;
}

bool world_plan(neap_world *world) {
    if (world->planned) return true;
    store *store = world_store(world);
    declaration_list listed = {0};
    if (!VECTOR_RESERVE(&store->memory, &listed, world->systems.count))
        return FAIL_MEMORY(&store->error);
    uint32_t position = (uint32_t)world->systems.count;
    VECTOR_EACH (system, &world->systems) {
        if ((*system)->manual || (*system)->body.observes)
            (*system)->declaration.position = --position;
        else
            listed.items[listed.count++] = &(*system)->declaration;
    }
    world->planned = plan_make(store, &world->plan, &world->phases, &listed, &world->system_names);
    VECTOR_FREE(&store->memory, &listed);
    return world->planned;
}
