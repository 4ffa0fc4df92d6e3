#include "scenario.h"

#include <stdio.h>

#define F32(name, access)                                                                          \
    { name, NEAP_F32, NEAP_##access }
#define I32(name, access)                                                                          \
    { name, NEAP_I32, NEAP_##access }
#define TAG(name, access)                                                                          \
    { name, NEAP_TAG, NEAP_##access }

/* ---- Kernels ---- */

/* Rows go backwards, so that the commands have to be sorted. */
static void breed(const neap_batch *batch) {
    int32_t *age = batch->columns[0];
    if (!neap_scratch(batch, 3000)) return;
    for (uint32_t row = batch->count; row--;) {
        const neap_entity self = batch->entities[row];
        const int32_t team = (int32_t)(self % 3);
        char name[16];
        const int length = snprintf(name, sizeof name, "n%d", age[row] + team);
        const neap_string string = neap_intern(batch, name, (size_t)length);
        void *columns[1];
        neap_entity child;
        switch ((self + (uint64_t)++age[row]) % 8) {
        case 0:
            child = neap_spawn(batch, row, 0, NULL);
            neap_add(batch, row, self, 1, &child);
            break;
        case 1:
            if (neap_spawn_many(batch, row, 2, 2, columns)) *(int32_t *)columns[0] = team;
            break;
        case 2: neap_despawn(batch, row, self); break;
        case 3: neap_add(batch, row, self, 3, &string); break;
        case 4: neap_set(batch, row, self, 2, &team); break;
        case 5: neap_remove(batch, row, self, 4); break;
        default: neap_emit(batch, row, 5, &team);
        }
    }
}

static const neap_kernel breeding = {
    .name = "breed",
    .run = breed,
    .columns = COLUMNS(I32("Life.age", WRITE)),
    .bundles = BUNDLES(
        {.prefab = "Wolf"}, {.fields = COLUMNS({"Link.to", NEAP_ENTITY, NEAP_WRITE})},
        {.fields = COLUMNS(I32("Team.id", WRITE), TAG("Life", WRITE))},
        {.fields = COLUMNS({"Label.text", NEAP_STRING, NEAP_WRITE})},
        {.fields = COLUMNS(TAG("Velocity", WRITE))}, {.fields = COLUMNS(I32("Hit.force", WRITE))})};

static void listen_for_hits(const neap_batch *batch) {
    int32_t force;
    for (size_t i = 0; neap_event(batch, 0, i, &force); i++)
        *(int32_t *)batch->resources[0] += force;
}

static void weigh(const neap_batch *batch) {
    for (uint32_t row = 0; row < batch->count; row++)
        neap_reduce(batch, row, 0, ((const int32_t *)batch->columns[0])[row]);
}

static void bite(const neap_batch *batch) {
    const neap_entity prey = *(const neap_entity *)batch->columns[0];
    int32_t *age = neap_lookup(batch, 0, prey);
    if (age && ++*age > 2) neap_despawn(batch, 0, prey);
}

static void befriend(const neap_batch *batch) {
    for (uint32_t row = 0; row < batch->count; row++) {
        const neap_entity self = batch->entities[row];
        const neap_found *found = neap_near(batch, 0, 1, 0, 0, 2);
        if (found->count) neap_relate(batch, row, self, 0, found->entities[0], NULL);
        found = neap_find(batch, 1, &(double){1}, 1);
        if (found->count && self % 4 == 0)
            neap_relate(batch, row, self, 1, found->entities[0], NULL);
        if (neap_targets(batch, 2, self)->count > 1) neap_unrelate(batch, row, self, 0, 0);
    }
}

static const neap_kernel befriending = {
    .run = befriend,
    .columns = COLUMNS(TAG("Life", WITH), F32("Position.x", UP)),
    .lookups = COLUMNS(TAG("near", READ), TAG("by_team", READ), TAG("Likes", READ)),
    .bundles = BUNDLES({.fields = COLUMNS(I32("Likes.much", WRITE))},
                       {.fields = COLUMNS(TAG("ChildOf", WRITE))})};

static void scout(const neap_batch *batch) {
    const neap_entity made = neap_spawn_now(batch, 0, 0, NULL);
    if (neap_nearest(batch, 0, 0, 1, 0, 0, 9, NULL, 0)->count) neap_despawn(batch, 0, made);
    neap_along(batch, 0, 0, 0, 0, 9, 0, 0, 9, NULL, 0);
}

static const neap_kernel scouting = {
    .run = scout, .lookups = COLUMNS(TAG("near", WRITE)), .bundles = BUNDLES({.prefab = "Wolf"})};

static void sow(const neap_batch *batch) {
    neap_spawn_many(batch, 0, 0, 5, NULL);
}

static const neap_kernel sowing = {.run = sow, .bundles = BUNDLES({.prefab = "Wolf"})};

static void on_enter(const neap_batch *batch) {
    ((scene *)batch->user)->enters++;
    neap_add(batch, 0, batch->entities[0], 0, NULL);
}

static void on_exit_match(const neap_batch *batch) {
    ((scene *)batch->user)->exits++;
}

static const neap_kernel pack_kernels[] = {
    {.name = "weigh",
     .run = weigh,
     .columns = COLUMNS(I32("Team.id", READ)),
     .resources = COLUMNS({"Game.mass", NEAP_F64, NEAP_SUM})},
    {0}};

static const neap_pack pack = {NEAP_ABI, sizeof(neap_kernel), sizeof(neap_batch), sizeof(neap_host),
                               "scene",  pack_kernels};

/* ---- Calls ---- */

#define CALL(name, ...)                                                                            \
    static neap_status call_##name(scene *scene, const void *argument) {                           \
        neap_world *world = scene->world;                                                          \
        (void)argument;                                                                            \
        return __VA_ARGS__;                                                                        \
    }

CALL(component, neap_world_component(world, argument))
CALL(resource, neap_world_resource(world, argument))
CALL(event, neap_world_event(world, argument))
CALL(rule, neap_world_rule(world, argument))
CALL(index, neap_world_index(world, argument))
CALL(relation, neap_world_relation(world, argument))
CALL(relate, neap_world_relate(world, scene->entity, scene->bundle, scene->other, argument))
CALL(spawn_other, neap_world_spawn(world, scene->bundle, argument, &scene->other))
CALL(range, neap_world_range(world, argument, NULL, NULL, 1, &(neap_found){0}))
CALL(near, neap_world_near(world, argument, 1, 0, 0, 3, &(neap_found){0}))
CALL(sources, neap_world_sources(world, scene->other, argument, &(neap_found){0}))
CALL(pack, neap_world_add_pack(world, argument))
CALL(phase, neap_world_phase(world, argument, "update", NULL))
CALL(system, neap_world_system(world, argument))
CALL(enable, neap_world_enable(world, argument, true))
CALL(disable, neap_world_enable(world, argument, false))
CALL(remove_system, neap_world_remove_system(world, argument))
CALL(prefab, neap_world_prefab(world, argument, scene->bundle, NULL))
CALL(intern, neap_world_intern(world, argument, strlen(argument), &scene->string))
CALL(spawn, neap_world_spawn(world, scene->bundle, argument, &scene->entity))
CALL(spawn_many, neap_world_spawn_many(world, scene->bundle, argument, 24, NULL))
CALL(add, neap_world_add(world, scene->entity, scene->bundle, argument))
CALL(add_string, neap_world_add(world, scene->entity, scene->bundle, &scene->string))
CALL(set, neap_world_set(world, scene->entity, scene->bundle, argument))
CALL(remove, neap_world_remove(world, scene->entity, scene->bundle))
CALL(despawn, neap_world_despawn(world, scene->entity))
CALL(emit, neap_world_emit(world, scene->bundle, argument))
CALL(count, neap_world_count(world, argument, NULL, &(uint32_t){0}))
CALL(hash, neap_world_hash(world, (char[33]){0}))
CALL(plan, neap_world_plan(world, &(const neap_plan_entry *){NULL}))
CALL(step, neap_world_step(world, 2))
CALL(run, neap_world_run(world, argument))
CALL(each, neap_world_each(world, argument, NULL))

/* If it fails, the steps after it must not use the bundle before with their own values. */
static neap_status call_bundle(scene *scene, const void *argument) {
    scene->bundle = UINT32_MAX;
    return neap_world_bundle(scene->world, argument, &scene->bundle);
}

static neap_status call_observe(scene *scene, const void *argument) {
    neap_system_def def = *(const neap_system_def *)argument;
    def.user = scene;
    return neap_world_observe(scene->world, &def, on_enter, on_exit_match);
}

/* ---- The session ---- */

#define STEP(call, ...)                                                                            \
    { #call " " #__VA_ARGS__, call_##call, __VA_ARGS__, false }
#define RUNNING_STEP(call, ...)                                                                    \
    { #call " " #__VA_ARGS__, call_##call, __VA_ARGS__, true }
#define USE(...) STEP(bundle, &(const neap_bundle){__VA_ARGS__})
#define FIELD(called, kind)                                                                        \
    { .name = called, .type = NEAP_##kind }
#define XY FIELDS({.name = "x", .type = NEAP_F32, .initial = 1}, FIELD("y", F32))
#define WATCHER                                                                                    \
    KERNEL(.columns = COLUMNS(I32("Life.age", READ), {"Label.text", NEAP_STRING, NEAP_OPTIONAL}),  \
           .bundles = BUNDLES({.fields = COLUMNS(TAG("Seen", WRITE))}))

const step scenario_steps[] = {
    STEP(component, DATA(.name = "Position", .fields = XY, .source = "scenario.c")),
    STEP(component, DATA(.name = "Velocity", .fields = XY)),
    STEP(component, DATA(.name = "Life", .fields = FIELDS(FIELD("age", I32)))),
    STEP(component, DATA(.name = "Team", .fields = FIELDS(FIELD("id", I32)), .shared = true)),
    STEP(component, DATA(.name = "Link", .fields = FIELDS(FIELD("to", ENTITY)))),
    STEP(component, DATA(.name = "Label", .fields = FIELDS(FIELD("text", STRING)), .sparse = true)),
    STEP(component, DATA(.name = "Trail", .within = "Velocity", .transient = true,
                         .fields = FIELDS({.name = "x", .type = NEAP_F32, .count = 16}))),
    STEP(component, DATA(.name = "Moving")),
    STEP(component, DATA(.name = "Seen", .sparse = true)),
    STEP(resource, DATA(.name = "Game",
                        .fields = FIELDS(
                            FIELD("mass", F64), FIELD("hits", I32),
                            {.name = "mode", .type = NEAP_ENUM, .values = NAMES("day", "night")}))),
    STEP(event, DATA(.name = "Hit", .fields = FIELDS(FIELD("force", I32)))),

    USE(.fields = COLUMNS(TAG("Position", WRITE), TAG("Life", WRITE))),
    STEP(prefab, "Animal"),
    USE(.prefab = "Animal",
        .fields = COLUMNS(I32("Team.id", WRITE), TAG("Velocity", WRITE), TAG("Trail", WRITE))),
    STEP(prefab, "Wolf"),
    STEP(spawn_many, &(const int32_t){1}),
    STEP(rule, RULE(.with = NAMES("Position", "Velocity"), .derive = "Moving")),

    STEP(index, &(const neap_index_def){.name = "near", .space = "Position", .cell = 2}),
    STEP(index,
         &(const neap_index_def){.name = "by_team", .key = NAMES("Team.id"), .sorted = true}),
    STEP(relation,
         &(const neap_relation_def){.name = "Likes", .fields = FIELDS(FIELD("much", I32))}),
    STEP(system, SYSTEM(.name = "befriend", .body = &befriending, .phase = "pre")),

    STEP(pack, &pack),
    STEP(phase, "late"),
    STEP(system, SYSTEM(.name = "move", .kernel = "motion.integrate", .when = "Game.mode == day")),
    STEP(system, SYSTEM(.name = "breed", .body = &breeding,
                        .before = (const neap_constraint[]){{"Position", NEAP_WRITERS_OF}, {0}})),
    STEP(system, SYSTEM(.name = "weigh", .kernel = "scene.weigh", .phase = "late",
                        .changed = NAMES("Position", "Life"), .added = NAMES("Team"))),
    STEP(
        system,
        SYSTEM(.name = "listen", .main_thread = true,
               .body = KERNEL(.run = listen_for_hits, .resources = COLUMNS(I32("Game.hits", WRITE)),
                              .bundles = BUNDLES({.fields = COLUMNS(I32("Hit.force", READ))})))),
    STEP(system,
         SYSTEM(.name = "bite", .order = "shuffle", .every = 2,
                .body = KERNEL(.run = bite, .columns = COLUMNS({"Link.to", NEAP_ENTITY, NEAP_READ}),
                               .lookups = COLUMNS(I32("Life.age", WRITE))))),
    STEP(system, SYSTEM(.name = "scout", .body = &scouting, .phase = "late")),
    STEP(system, SYSTEM(.name = "sow", .body = &sowing, .phase = "manual")),
    STEP(observe, SYSTEM(.name = "watch", .body = WATCHER, .with = NAMES("Moving"))),
    STEP(plan, NULL),
    RUNNING_STEP(step, NULL),

    USE(.prefab = "Wolf"),
    STEP(spawn, NULL),
    STEP(spawn_other, NULL),
    USE(.fields = COLUMNS(I32("Likes.much", WRITE))),
    STEP(relate, &(const int32_t){3}),
    USE(.fields = COLUMNS(TAG("ChildOf", WRITE))),
    STEP(relate, NULL),
    STEP(sources, "Likes"),
    STEP(range, "by_team"),
    STEP(near, "near"),
    USE(.fields = COLUMNS({"Label.text", NEAP_STRING, NEAP_WRITE})),
    STEP(intern, "Grey"),
    STEP(add_string, NULL),
    USE(.fields = COLUMNS(I32("Team.id", WRITE))),
    STEP(set, &(const int32_t){7}),
    USE(.fields = COLUMNS(TAG("Velocity", WRITE))),
    STEP(remove, NULL),
    STEP(add, NULL),
    STEP(despawn, NULL),
    USE(.fields = COLUMNS(I32("Hit.force", WRITE))),
    STEP(emit, &(const int32_t){5}),
    STEP(count, NAMES("Link", "Team")),
    STEP(hash, NULL),

    STEP(disable, "watch"),
    RUNNING_STEP(run, "sow"),
    STEP(enable, "watch"),
    RUNNING_STEP(each, &sowing),
    STEP(remove_system, "move"),
    RUNNING_STEP(step, NULL),
    RUNNING_STEP(remove_system, "watch"),
};

const size_t scenario_length = COUNT(scenario_steps);

/* 0 if a name is not declared yet. */
static uint32_t count_if_declared(neap_world *world, const char *const *with, const char *without) {
    uint32_t count = 0;
    (void)neap_world_count(world, with, NAMES(without), &count);
    return count;
}

void scenario_check(const scene *scene) {
    neap_world *world = scene->world;
    assert_int_equal(count_with(world, NULL), neap_world_stats(world).entities);
    assert_int_equal(count_if_declared(world, NAMES("Trail"), "Velocity"), 0);
    assert_int_equal(count_if_declared(world, NAMES("Moving"), "Velocity"), 0);
    assert_int_equal(count_if_declared(world, NAMES("Position", "Velocity"), "Moving"), 0);
    assert_true(scene->exits <= scene->enters);
}
