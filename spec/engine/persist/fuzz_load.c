/* A libFuzzer target for a save's body or a delta, past its checksums: see docs/formats.md. It
 * is either refused with the world untouched, or gives a world that runs and can be saved again.
 * It needs clang and its libFuzzer, and is not part of CI:
 *
 *   cmake -B build-fuzz -G Ninja -DCMAKE_C_COMPILER=clang -DNEAP_LUA=OFF \
 *       -DNEAP_SANITIZE=fuzzer-no-link,address,undefined
 *   ninja -C build-fuzz fuzz_load && mkdir -p build-fuzz/corpus
 *   NEAP_SEEDS=build-fuzz/corpus build-fuzz/spec/engine/fuzz_load build-fuzz/corpus \
 *       -entropic=0 -max_total_time=300 */
#include "scenario.h"

#include "persist/capture.h"
#include "persist/delta.h"
#include "tools/dump.h"

#include <stdio.h>
#include <stdlib.h>
#include <zstd.h>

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
    STAGES = 3,   /* of the scenario */
    VERSIONS = 3, /* of a script that is edited */
    HARBOURS = 2, /* likewise, of one with grids, lists, sparse components and timers */
    MAX_SIZE = 1 << 20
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

static void declare_harbour(neap_world *world, size_t version) {
    static const char *const KINDS[] = {"open", "reef", NULL};
    const neap_field_def *cargo =
        FIELDS({.name = "words", .type = NEAP_LIST, .of = NEAP_STRING, .count = 1},
               {.name = "sizes",
                .type = version ? NEAP_I8 : NEAP_LIST,
                .of = version ? 0 : NEAP_I32,
                .count = 3,
                .initial = version ? 1 : 300},
               {.name = "path.x",
                .type = NEAP_LIST,
                .of = version ? NEAP_U8 : NEAP_F32,
                .count = 2,
                .initial = version ? 1 : 0.5,
                .records = "path"},
               {.name = "path.kind",
                .type = NEAP_LIST,
                .of = NEAP_ENUM,
                .values = KINDS + version,
                .count = 2,
                .records = "path"},
               {.name = "owner", .type = NEAP_ENTITY});
    const neap_grid_def sea = {.name = "Sea",
                               .fields = fields_of(version),
                               .size = {version ? 2 : 3, version ? 3 : 2, (uint32_t)version * 2}};
    if (neap_world_grid(world, &sea) ||
        neap_world_component(world, DATA(.name = "Ship", .fields = cargo)) ||
        neap_world_component(world, DATA(.name = "Fleet", .fields = cargo, .shared = true)) ||
        neap_world_component(world, DATA(.name = "Leak", .fields = cargo, .sparse = !version)) ||
        neap_world_component(world, DATA(.name = "Lit", .sparse = true, .transient = version)) ||
        neap_world_resource(world, DATA(.name = "Port", .fields = cargo)) ||
        neap_world_event(world, DATA(.name = "Bell", .fields = cargo)) ||
        neap_world_relation(
            world, &(neap_relation_def){.name = "Tows", .fields = cargo, .symmetric = version}) ||
        neap_world_system(world, SYSTEM(.name = "hear", .body = &IDLE, .on = "Bell")) ||
        neap_world_system(
            world, SYSTEM(.name = "bail", .body = &IDLE, .every = 3, .changed = NAMES("Leak"))) ||
        neap_world_system(world, SYSTEM(.name = "dim", .body = &IDLE, .every = 4,
                                        .with = NAMES("Ship"), .removed = NAMES("Lit"))))
        abort();
}

static uint32_t whole(neap_world *world, const char *name) {
    return BUNDLE({name, NEAP_TAG, NEAP_WRITE});
}

/* Steps, and then makes a little more of each kind of data. */
static void sail(neap_world *world) {
    neap_entity ids[3];
    neap_grid sea;
    if (neap_world_step(world, 1) ||
        neap_world_spawn_many(world, whole(world, "Ship"), NULL, 3, ids) ||
        neap_world_add(world, ids[0], whole(world, "Fleet"), NULL) ||
        neap_world_add(world, ids[1], whole(world, "Leak"), NULL) ||
        neap_world_add(world, ids[1], whole(world, "Lit"), NULL) ||
        neap_world_add(world, ids[2], whole(world, "Lit"), NULL) ||
        neap_world_remove(world, ids[2], whole(world, "Lit")) ||
        neap_world_relate(world, ids[0], whole(world, "Tows"), ids[1], NULL) ||
        neap_world_emit(world, whole(world, "Bell"), NULL) ||
        neap_world_emit_after(world, whole(world, "Bell"), NULL, 0.04) ||
        neap_world_cells(world, "Sea.foe", NEAP_ENTITY, &sea))
        abort();
    ((neap_entity *)sea.values)[2] = ids[0];
}

/* The world that deltas start from. */
static neap_world *make_harbour(void) {
    neap_world *world = make_world();
    declare_harbour(world, 0);
    sail(world);
    return world;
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

static FILE *open_seed(const char *folder) {
    static int count;
    char path[4096];
    snprintf(path, sizeof path, "%s/seed-%d", folder, count++);
    FILE *file = fopen(path, "wb");
    if (!file) abort();
    return file;
}

/* `choice` is the world that it will first be loaded into. */
static void write_seed(const char *folder, neap_world *world, size_t choice) {
    memory *memory = &world_store(world)->memory;
    bytes body = {0};
    FILE *file = open_seed(folder);
    if (!capture_world(&(writer){.world = world, .memory = memory, .body = &body})) abort();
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

/* Writes the next frame of a delta as one raw block, in which a changed byte is still sound zstd.
 */
static size_t write_raw_frame(FILE *file, const uint8_t *frame, size_t left) {
    static uint8_t content[1 << 16];
    const size_t packed = ZSTD_findFrameCompressedSize(frame, left);
    const uint32_t size = (uint32_t)ZSTD_decompress(content, sizeof content, frame, packed);
    const uint32_t block = size << 3 | 1;
    fwrite("\x28\xb5\x2f\xfd\xa0", 1, 5, file);
    fwrite(&size, 1, 4, file);
    fwrite(&block, 1, 3, file);
    fwrite(content, 1, size, file);
    return packed;
}

static void write_delta_seed(const char *folder, neap_world *world, neap_snapshot *since) {
    const void *data;
    size_t size;
    FILE *file = open_seed(folder);
    if (neap_world_delta(world, since, &data, &size)) abort();
    size_t at = fwrite(data, 1, sizeof(delta_header), file);
    for (int i = 0; i < STREAM_MATCHED; i++)
        at += write_raw_frame(file, (const uint8_t *)data + at, size - at);
    fwrite((const uint8_t *)data + at, 1, size - at, file);
    fclose(file);
}

static void write_harbour_seeds(const char *folder) {
    neap_world *world = make_harbour(), *edited = make_world();
    neap_snapshot *first = NULL, *last = NULL;
    declare_harbour(edited, 1);
    if (neap_world_snapshot(world, &first)) abort();
    for (int round = 0; round < 3; round++, sail(world)) {
        if (neap_world_snapshot(world, &last) || neap_world_restore(edited, last)) abort();
        write_delta_seed(folder, world, first);
        for (size_t choice = STAGES + VERSIONS - 1; choice < STAGES + VERSIONS + HARBOURS;
             choice++) {
            write_seed(folder, world, choice);
            write_seed(folder, edited, choice);
        }
    }
    neap_snapshot_free(first);
    neap_snapshot_free(last);
    neap_world_destroy(edited, NULL);
    neap_world_destroy(world, NULL);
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
    if (folder) write_harbour_seeds(folder);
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
    const void *delta;
    size_t size;
    const bool has_delta = kept && neap_world_delta(world, snapshot, &delta, &size) == NEAP_OK;
    const neap_status status = kept ? neap_world_restore(world, snapshot) : NEAP_NO_MEMORY;
    if (status == NEAP_FILE || (status == NEAP_OK && !has_hash(world, &loaded))) abort();
    if (status == NEAP_OK && has_delta) {
        const neap_status applied = neap_world_apply(world, delta, size, 0);
        if (applied == NEAP_FILE || applied == NEAP_INVALID) abort();
    }
    neap_snapshot_free(snapshot);
    if (neap_world_purge(world) == NEAP_FILE) abort();
}

static void try_delta(const uint8_t *data, size_t size) {
    neap_world *world = make_harbour();
    const digest before = digest_of(world);
    delta_header *delta = memcpy(malloc(size), data, size);
    delta->checksum = delta_checksum(data, size);
    bytes facts = {0};
    const neap_status status = neap_world_apply(world, delta, size, MAX_SIZE);
    if (status == NEAP_OK || status == NEAP_FAILED)
        go_on(world, &facts);
    else if (!has_hash(world, &before))
        abort();
    free(delta);
    VECTOR_FREE(&world_store(world)->memory, &facts);
    neap_world_destroy(world, NULL);
}

/* The bytes past the last word pick how much the world declares, and so how much it has to carry.
 */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size >= sizeof(delta_header) && !memcmp(data, DELTA_MAGIC, WORD)) {
        try_delta(data, size);
        return 0;
    }
    scene scene = {0};
    const size_t choice = size % WORD;
    play(&scene, choice < STAGES ? scenario_length * choice / (STAGES - 1) : 0);
    if (choice >= STAGES + VERSIONS)
        declare_harbour(scene.world, choice - STAGES - VERSIONS);
    else if (choice >= STAGES)
        declare_version(scene.world, choice - STAGES);
    size -= size % WORD;
    uint8_t *body = memcpy(malloc(size ? size : 1), data, size);
    const digest before = digest_of(scene.world);
    bytes facts = {0};
    dump dump = {.store = world_store(scene.world), .facts = &facts};
    const load_listener listener = dump_listener(&dump);
    if (load_body(scene.world, (load_source){.body = body,
                                             .size = size,
                                             .retries = true,
                                             .listener = &listener,
                                             .max_size = MAX_SIZE}) ||
        world_store(scene.world)->error.status == NEAP_FAILED)
        go_on(scene.world, &facts);
    else if (!has_hash(scene.world, &before))
        abort();
    free(body);
    VECTOR_FREE(&world_store(scene.world)->memory, &facts);
    neap_world_destroy(scene.world, NULL);
    return 0;
}
