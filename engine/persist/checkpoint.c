#include "persist/checkpoint.h"

#include "persist/capture.h"
#include "persist/load.h"
#include "persist/reshape.h"

#include <string.h>

typedef struct noted_system {
    const char *name;
    bool is_declared_off;
    observer_queue observed; /* an observer's: only `log`, `kept`, its size and `entered` */
} noted_system;

struct checkpoint {
    memory memory;
    arena arena;
    bytes body;
    VECTOR(noted_system) systems; /* in the order declared */
    schema_list carried;
    size_t schemas, prefabs, rules;
    VECTOR(phase) phases;
    bool holds_strings; /* which only the values kept for an observer's exits refer to by handle */
    size_t collection_cost;
};

static bool copy_observer_queue(memory *memory, observer_queue *to, const observer_queue *from) {
    to->kept_size = from->kept_size;
    return VECTOR_COPY(memory, &to->log, &from->log) &&
           VECTOR_COPY(memory, &to->kept, &from->kept) &&
           VECTOR_COPY(memory, &to->entered, &from->entered);
}

static bool note_declarations(checkpoint *self, neap_world *world) {
    memory *memory = &self->memory;
    self->schemas = world_store(world)->schemas.count;
    self->prefabs = world->structure.prefabs.count;
    self->rules = world->structure.rules.rules.count;
    VECTOR_EACH (schema, &world_store(world)->schemas)
        if ((*schema)->carried && !VECTOR_PUSH(memory, &self->carried, *schema)) return false;
    VECTOR_EACH (system, &world->systems.all) {
        if (!VECTOR_PUSH(memory, &self->systems, (noted_system){0})) return false;
        noted_system *noted = &self->systems.items[self->systems.count - 1];
        if (!arena_text(&self->arena, (*system)->def.name, &noted->name) ||
            !copy_observer_queue(memory, &noted->observed, &(*system)->observed))
            return false;
        noted->is_declared_off = (*system)->state.is_declared_off;
        self->holds_strings |= noted->observed.kept.count > 0;
    }
    return VECTOR_COPY(memory, &self->phases, &world->systems.phases.list);
}

checkpoint *checkpoint_take(neap_world *world) {
    store *store = world_store(world);
    memory outer = store_memory_apart(store);
    checkpoint *self = memory_alloc(&outer, sizeof *self);
    if (!self) return FAIL_MEMORY_NULL(&store->error);
    self->memory = store_memory_apart(store);
    self->arena.memory = &self->memory;
    if (!capture_whole(world, &self->memory, &self->body) ||
        !(note_declarations(self, world) || FAIL_MEMORY(&store->error))) {
        checkpoint_free(self, NULL);
        return NULL;
    }
    self->collection_cost = world->collector.cost;
    if (self->holds_strings) world->collector.cost = SIZE_MAX;
    return self;
}

static void take_back_declarations(const checkpoint *self, neap_world *world) {
    structure *structure = &world->structure;
    store *store = &structure->store;
    rules_keep_first(structure, self->rules);
    for (size_t i = self->prefabs; i < structure->prefabs.count; i++)
        prefab_undeclare(structure, structure->prefabs.items[i]);
    for (size_t i = self->schemas; i < store->schemas.count; i++)
        schema_undeclare(store, store->schemas.items[i]);
    VECTOR_EACH (schema, &self->carried) (*schema)->carried = !(*schema)->undeclared;
    /* Phases are only ever added, so there is room. */
    memcpy(world->systems.phases.list.items, self->phases.items,
           sizeof(phase) * self->phases.count);
    world->systems.phases.list.count = self->phases.count;
}

static bool order_systems(const checkpoint *self, neap_world *world) {
    bool same = world->systems.all.count == self->systems.count;
    VECTOR_EACH (noted, &self->systems) same = same && systems_get(world, noted->name);
    if (!same) return FAIL(&world_store(world)->error, "its systems are not the ones that it had");
    world->systems.all.count = world->systems.observers.count = 0;
    VECTOR_EACH (noted, &self->systems) {
        struct system *system = systems_get(world, noted->name);
        world->systems.all.items[world->systems.all.count++] = system;
        if (system->body.observes)
            world->systems.observers.items[world->systems.observers.count++] = system;
    }
    world->systems.planned = false;
    return true;
}

static bool restore_queue(store *store, observer_queue *queue, const noted_system *noted) {
    return (copy_observer_queue(&store->memory, queue, &noted->observed) &&
            bits_reserve(&store->memory, &queue->entered, store->entities.slots.capacity)) ||
           FAIL_MEMORY(&store->error);
}

/* A load makes the new lists and strings before it frees the old, and the tables of their handles
 * never shrink. So in a crowded world the old ones go first. */
static bool load_state_back(const checkpoint *self, neap_world *world) {
    const bool was_overdrawn = world_overdraw(world, true);
    const bool loaded = (!world_is_crowded(world) || reshape_remove_entities(world)) &&
                        load_whole(world, &self->body, NULL);
    world_overdraw(world, was_overdrawn);
    return loaded;
}

bool checkpoint_restore(checkpoint *self, neap_world *world) {
    if (!order_systems(self, world)) return false;
    take_back_declarations(self, world);
    if (!load_state_back(self, world)) return false;
    VECTOR_EACH (noted, &self->systems) {
        struct system *system = systems_get(world, noted->name);
        system->state.is_declared_off = noted->is_declared_off;
        if (system->body.observes && !restore_queue(world_store(world), &system->observed, noted))
            return false;
    }
    return true;
}

bool checkpoint_restore_data(checkpoint *self, neap_world *world) {
    store *store = world_store(world);
    if (!load_state_back(self, world)) return false;
    VECTOR_EACH (each, &world->systems.observers) {
        observer_queue *queue = &(*each)->observed;
        const noted_system *found = NULL;
        VECTOR_EACH (noted, &self->systems)
            if (strcmp(noted->name, (*each)->def.name) == 0) found = noted;
        observer_queue_reset(queue);
        const bool is_restored = found && found->observed.kept_size == queue->kept_size
                                     ? restore_queue(store, queue, found)
                                     : observer_queue_enter_all(&world->structure, queue);
        if (!is_restored) return false;
    }
    return true;
}

void checkpoint_free(checkpoint *self, neap_world *world) {
    memory *memory = &self->memory;
    if (world && self->holds_strings) world->collector.cost = self->collection_cost;
    VECTOR_EACH (noted, &self->systems) {
        VECTOR_FREE(memory, &noted->observed.log);
        VECTOR_FREE(memory, &noted->observed.kept);
        VECTOR_FREE(memory, &noted->observed.entered);
    }
    VECTOR_FREE(memory, &self->systems);
    VECTOR_FREE(memory, &self->carried);
    VECTOR_FREE(memory, &self->phases);
    VECTOR_FREE(memory, &self->body);
    arena_free(&self->arena);
    struct memory outer = {.allocator = memory->allocator};
    memory_free(&outer, self);
}
