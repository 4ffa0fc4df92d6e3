/* A libFuzzer target for a save's body, past its checksums: see docs/save-format.md. A body is
 * either refused with the world untouched, or gives a world that runs and can be saved again. */
#include "scenario.h"

#include "persist/capture.h"
#include "persist/load.h"
#include "tools/dump.h"

#include <stdio.h>
#include <stdlib.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

static void idle(const neap_batch *batch) {
    (void)batch;
}

static void ask(const neap_batch *batch) {
    neap_submit(batch, 0, "guess", NULL, 0, 0, 2);
}

static void ignore_message(const neap_batch *batch, void *const *state, const void *message,
                           size_t size) {
    (void)batch, (void)state, (void)message, (void)size;
}

static const neap_kernel IDLE = {.run = idle};
static const neap_kernel ASK = {.run = ask};

static void start_work(neap_world *world) {
    neap_world_task(world, &(neap_task_def){.name = "guess", .body = &IDLE, .result = "Hit"});
    neap_world_system(world, SYSTEM(.name = "ask", .body = &ASK));
    neap_world_background(world,
                          &(neap_background_def){.system.name = "mill",
                                                 .state = FIELDS({.name = "n", .type = NEAP_I32}),
                                                 .step = &IDLE,
                                                 .on_message = ignore_message});
    neap_world_step(world, 1);
    neap_world_post(world, "mill", "hello", 5, NULL);
}

enum {
    STAGES = 3,  /* of the scenario */
    VERSIONS = 3 /* of a script that is edited */
};

static const neap_field_def *fields_of(size_t version) {
    static const char *const OLD[] = {"ash", "elm", "oak", NULL};
    static const char *const NEW[] = {"oak", "yew", NULL};
    static const neap_field_def FIELDS_BY_VERSION[VERSIONS][5] = {
        {{.name = "hp", .type = NEAP_I32, .count = 3, .initial = 300},
         {.name = "kind", .type = NEAP_ENUM, .values = OLD, .initial = 1},
         {.name = "note", .type = NEAP_STRING},
         {.name = "foe", .type = NEAP_ENTITY}},
        {{.name = "hp", .type = NEAP_U8},
         {.name = "kind", .type = NEAP_ENUM, .values = NEW},
         {.name = "note", .type = NEAP_F32},
         {.name = "points", .type = NEAP_F64}},
        {{.name = "points", .type = NEAP_F32, .count = 2},
         {.name = "kind", .type = NEAP_STRING},
         {.name = "note", .type = NEAP_ENUM, .values = OLD},
         {.name = "foe", .type = NEAP_ENTITY}},
    };
    return FIELDS_BY_VERSION[version];
}

static void declare_version(neap_world *world, size_t version) {
    const neap_field_def *fields = fields_of(version);
    const char *unit = version == 2 ? "Hero" : "Unit";
    neap_world_component(world, &(neap_data_def){.name = unit, .fields = fields});
    neap_world_component(world,
                         &(neap_data_def){.name = "Team", .fields = fields, .shared = version < 2});
    neap_world_resource(world, &(neap_data_def){.name = "Game", .fields = fields});
    neap_world_relation(world, &(neap_relation_def){.name = "Owes", .fields = fields});
    if (version < 2) return;
    neap_world_was(world, "Hero", "Unit");
    neap_world_was(world, "Hero.points", "hp");
    neap_world_was(world, "Game.points", "hp");
    neap_world_was(world, "Owes.points", "hp");
}

static neap_world *make_world(void) {
    return neap_world_create(&(neap_world_def){.threads = 1, .max_memory = 8 << 20}, NULL);
}

/* The scenario's last step removes its observer, so in place of that there is work in flight. */
static void play(scene *scene, size_t steps) {
    scene->world = make_world();
    for (size_t i = 0; i < steps && i + 1 < scenario_length; i++)
        scenario_steps[i].call(scene, scenario_steps[i].argument);
    if (steps == scenario_length) start_work(scene->world);
}

/* Nearly all of a body's structure is in whole words, so most changes are to one of those. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    const uint64_t random = neap_mix(seed);
    const size_t words = size / WORD;
    if (!words || random % 4 == 0) return LLVMFuzzerMutate(data, size, most);
    uint8_t *at = data + (random >> 32) % words * WORD;
    const uint64_t other = neap_mix(random);
    uint64_t word;
    memcpy(&word, random % 4 == 1 ? data + other % words * WORD : at, WORD);
    if (random % 4 == 2) word += other % 9 - 4;
    if (random % 4 == 3) word = (1ULL << other % 64) - (other >> 63);
    memcpy(at, &word, WORD);
    return size;
}

/* `choice` is the world that it will first be loaded into. */
static void write_seed(const char *folder, neap_world *world, size_t choice) {
    static int count;
    memory *memory = &world_store(world)->memory;
    bytes body = {0};
    char path[4096];
    snprintf(path, sizeof path, "%s/seed-%d", folder, count++);
    FILE *file = fopen(path, "wb");
    if (!file || !capture_world(&(writer){.world = world, .memory = memory, .body = &body}))
        abort();
    fwrite(body.items, 1, body.count, file);
    fwrite((char[WORD]){0}, 1, choice, file);
    fclose(file);
    VECTOR_FREE(memory, &body);
}

static bool populate(neap_world *world) {
    const neap_bundle both = {
        .fields = COLUMNS({"Unit", NEAP_TAG, NEAP_WRITE}, {"Team", NEAP_TAG, NEAP_WRITE})};
    const neap_bundle owes = {.fields = COLUMNS({"Owes", NEAP_TAG, NEAP_WRITE})};
    neap_entity ids[3];
    uint32_t spawn;
    uint32_t link;
    return neap_world_bundle(world, &both, &spawn) == NEAP_OK &&
           neap_world_bundle(world, &owes, &link) == NEAP_OK &&
           neap_world_spawn_many(world, spawn, NULL, 3, ids) == NEAP_OK &&
           neap_world_relate(world, ids[0], link, ids[1], NULL) == NEAP_OK;
}

/* Each version's body has what the versions before it had to carry. */
static void write_edited_seeds(const char *folder) {
    neap_snapshot *snapshot = NULL;
    for (size_t version = 0; version < VERSIONS; version++) {
        neap_world *world = make_world();
        declare_version(world, version);
        if (snapshot ? neap_world_restore(world, snapshot) != NEAP_OK : !populate(world)) abort();
        for (size_t other = 0; other < VERSIONS; other++) write_seed(folder, world, STAGES + other);
        write_seed(folder, world, 0);
        if (neap_world_snapshot(world, &snapshot) != NEAP_OK) abort();
        neap_world_destroy(world, NULL);
    }
    neap_snapshot_free(snapshot);
}

/* Fills the folder that NEAP_SEEDS names with bodies. */
int LLVMFuzzerInitialize(int *count, char ***arguments) {
    (void)count;
    (void)arguments;
    const char *folder = getenv("NEAP_SEEDS");
    for (size_t steps = 0; folder && steps <= scenario_length; steps++) {
        scene scene = {0};
        play(&scene, steps);
        write_seed(folder, scene.world, steps == scenario_length ? 2 : steps % STAGES);
        neap_world_destroy(scene.world, NULL);
    }
    if (folder) write_edited_seeds(folder);
    return 0;
}

static bool has_hash(neap_world *world, const digest *expected) {
    digest now;
    return neap_world_hash(world, now.hex) != NEAP_OK || strcmp(now.hex, expected->hex) == 0;
}

/* What `neap inspect` does with it. */
static void inspect(neap_world *world, bytes *facts) {
    dump dump = {.store = world_store(world), .facts = facts};
    dump_world(&dump, world, true);
    for (neap_entity entity = 1; entity < 16; entity++) dump_entity(&dump, entity);
}

static void go_on(neap_world *world, bytes *facts) {
    inspect(world, facts);
    neap_snapshot *snapshot = NULL;
    digest loaded;
    const bool kept = neap_world_hash(world, loaded.hex) == NEAP_OK &&
                      neap_world_snapshot(world, &snapshot) == NEAP_OK;
    neap_world_step(world, 3);
    const neap_status status = kept ? neap_world_restore(world, snapshot) : NEAP_NO_MEMORY;
    if (status == NEAP_FILE || (status == NEAP_OK && !has_hash(world, &loaded))) abort();
    neap_snapshot_free(snapshot);
    if (neap_world_purge(world) == NEAP_FILE) abort();
}

/* The bytes past the last word pick how much the world declares, and so how much it has to carry.
 */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    scene scene = {0};
    const size_t choice = size % WORD % (STAGES + VERSIONS);
    play(&scene, choice < STAGES ? scenario_length * choice / (STAGES - 1) : 0);
    if (choice >= STAGES) declare_version(scene.world, choice - STAGES);
    size -= size % WORD;
    uint8_t *body = memcpy(malloc(size ? size : 1), data, size);
    const digest before = digest_of(scene.world);
    bytes facts = {0};
    dump dump = {.store = world_store(scene.world), .facts = &facts};
    const load_listener listener = dump_listener(&dump);
    if (load_body(
            scene.world,
            (load_source){.body = body, .size = size, .retries = true, .listener = &listener}) ||
        world_store(scene.world)->error.status == NEAP_FAILED)
        go_on(scene.world, &facts);
    else if (!has_hash(scene.world, &before))
        abort();
    free(body);
    VECTOR_FREE(&world_store(scene.world)->memory, &facts);
    neap_world_destroy(scene.world, NULL);
    return 0;
}
