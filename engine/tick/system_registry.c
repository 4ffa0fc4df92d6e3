#include "tick/system_registry.h"

#include "tick/observers.h"
#include "tick/system_make.h"

#include <string.h>

bool systems_check_name(neap_world *world, const char *name) {
    neap_error *error = &world_store(world)->error;
    if (!name || !*name) return FAIL(error, "a system needs a name");
    if (name[strlen(name) - 1] == '?')
        return FAIL(error, "a system's name can't end with ?, as \"%s\" does", name);
    const declaration *rival = names_get(&world->systems.names, name);
    return !rival ||
           FAIL(error, "there is already a system \"%s\"%s%s; rename this duplicate", name,
                rival->source ? ", declared at " : "", rival->source ? rival->source : "");
}

/* With room for every system in these lists, a tick can't fail for want of it. */
static bool make_room(neap_world *world) {
    memory *memory = &world_store(world)->memory;
    const size_t most = world->systems.all.count + 1;
    return (VECTOR_RESERVE(memory, &world->systems.all, 1) &&
            VECTOR_RESERVE(memory, &world->systems.observers, 1) &&
            VECTOR_RESERVE(memory, &world->stage.active, most) &&
            VECTOR_RESERVE(memory, &world->sync_queue.systems, most) &&
            VECTOR_RESERVE(memory, &world->sync_queue.retired, most)) ||
           FAIL_MEMORY(&world_store(world)->error);
}

/* Namesakes must not draw the same random numbers. Only the newest two can have had none before. */
static void part_streams(const system_names *names, const declaration *added) {
    const char *bare = names_bare(added);
    const namesake *newest = names_namesakes(names, bare);
    if (!newest || !(newest->next || names_get(names, bare))) return;
    system_set_stream(system_of(names_get(names, newest->name)), true);
    if (newest->next) system_set_stream(system_of(names_get(names, newest->next->name)), true);
}

struct system *systems_add(neap_world *world, const neap_system_def *def, system_body body) {
    store *store = world_store(world);
    if (!systems_check_name(world, def->name) || !make_room(world)) return NULL;
    struct system *made = system_make(world, def, body);
    if (!made) return NULL;
    if (!names_add(&store->memory, &world->systems.names, &made->declaration)) {
        system_free(&world->structure, made);
        return FAIL_MEMORY_NULL(&store->error);
    }
    part_streams(&world->systems.names, &made->declaration);
    world->systems.all.items[world->systems.all.count++] = made;
    if (body.observes) world->systems.observers.items[world->systems.observers.count++] = made;
    world->systems.planned = false;
    return made;
}

struct system *systems_get(const neap_world *world, const char *name) {
    return system_of(names_get(&world->systems.names, name));
}

struct system *systems_find(neap_world *world, const char *name) {
    struct system *found = systems_get(world, name);
    if (found) return found;
    nearest nearest = {.wanted = name};
    VECTOR_EACH (system, &world->systems.all) names_offer(&nearest, &(*system)->declaration);
    return FAIL_NULL(&world_store(world)->error, "unknown system \"%s\"%s", name,
                     nearest_hint(&nearest, "; declare it first"));
}

/* A system whose commands still wait is kept until they have been applied. */
static void retire(neap_world *world, struct system *system) {
    world->systems.planned = false;
    system_stop(&world->structure, system);
    VECTOR_EACH (pending, &world->sync_queue.systems) {
        if (*pending != system) continue;
        world->sync_queue.retired.items[world->sync_queue.retired.count++] = system;
        return;
    }
    system_free(&world->structure, system);
}

bool systems_remove(neap_world *world, struct system *system) {
    const bool finished = !system->body.observes || observers_finish(world, system);
    if (!finished && observer_queue_owes_exits(&system->observed)) return false;
    names_remove(&world_store(world)->memory, &world->systems.names, &system->declaration);
    VECTOR_REMOVE(&world->systems.all, system);
    VECTOR_REMOVE(&world->systems.observers, system);
    retire(world, system);
    return finished;
}

struct system *systems_remake(neap_world *world, const struct system *old,
                              const neap_system_def *def, system_body body) {
    struct system *made = make_room(world) ? system_make(world, def, body) : NULL;
    if (!made || system_can_inherit(world_store(world), made, old)) return made;
    system_free(&world->structure, made);
    return NULL;
}

static void replace(system_list *list, const struct system *old, struct system *replacement) {
    VECTOR_EACH (system, list)
        if (*system == old) *system = replacement;
}

void systems_swap(neap_world *world, struct system *old, struct system *replacement) {
    system_inherit(replacement, old);
    map_replace(&world->systems.names.full, replacement->def.name, strlen(replacement->def.name),
                replacement);
    replace(&world->systems.all, old, replacement);
    replace(&world->systems.observers, old, replacement);
    retire(world, old);
}

bool systems_patch(neap_world *world, const neap_system_def *def, system_body body) {
    struct system *old = systems_find(world, def->name ? def->name : "");
    if (!old) return false;
    if (old->hooks && old->hooks->unpatchable)
        return FAIL(&world_store(world)->error, "\"%s\" %s", def->name, old->hooks->unpatchable);
    if (old->body.observes != body.observes)
        return FAIL(&world_store(world)->error, "\"%s\" is an observer, not a system", def->name);
    struct system *replacement = systems_remake(world, old, def, body);
    if (replacement) systems_swap(world, old, replacement);
    return replacement != NULL;
}

bool systems_plan(neap_world *world) {
    if (world->systems.planned) return true;
    store *store = world_store(world);
    declaration_list listed = {0};
    if (!VECTOR_RESERVE(&store->memory, &listed, world->systems.all.count))
        return FAIL_MEMORY(&store->error);
    uint32_t position = (uint32_t)world->systems.all.count;
    VECTOR_EACH (system, &world->systems.all) {
        if ((*system)->traits.manual || (*system)->body.observes)
            (*system)->declaration.position = --position;
        else
            listed.items[listed.count++] = &(*system)->declaration;
    }
    world->systems.planned = plan_make(store, &world->systems.plan, &world->systems.phases, &listed,
                                       &world->systems.names);
    world->systems.plans_made++;
    VECTOR_FREE(&store->memory, &listed);
    return world->systems.planned;
}
