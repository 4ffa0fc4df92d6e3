/* A libFuzzer target for a save's body, past its checksums: see docs/save-format.md. A body is
 * either refused with the world untouched, or gives a world that runs and can be saved again. */
#include "../scenario.h"

#include "persist/capture.h"
#include "persist/load.h"

#include <stdio.h>
#include <stdlib.h>

/* The scenario, but for its last step, which removes the observer. */
static void play(scene *scene, size_t steps) {
    scene->world = neap_world_create(&(neap_world_def){.threads = 1, .max_memory = 8 << 20}, NULL);
    for (size_t i = 0; i < steps && i + 1 < scenario_length; i++)
        scenario_steps[i].call(scene, scenario_steps[i].argument);
}

static void write_seed(const char *folder, size_t steps) {
    scene scene = {0};
    play(&scene, steps);
    memory *memory = &world_store(scene.world)->memory;
    bytes body = {0};
    char path[4096];
    snprintf(path, sizeof path, "%s/seed-%zu", folder, steps);
    FILE *file = fopen(path, "wb");
    if (!file || !capture_world(&(writer){.world = scene.world, .memory = memory, .body = &body}))
        abort();
    fwrite(body.items, 1, body.count, file);
    fclose(file);
    VECTOR_FREE(memory, &body);
    neap_world_destroy(scene.world, NULL);
}

/* Fills the folder that NEAP_SEEDS names with the scenario's bodies. */
int LLVMFuzzerInitialize(int *count, char ***arguments) {
    (void)count;
    (void)arguments;
    const char *folder = getenv("NEAP_SEEDS");
    for (size_t steps = 0; folder && steps < scenario_length; steps++) write_seed(folder, steps);
    return 0;
}

static bool has_hash(neap_world *world, const digest *expected) {
    digest now;
    return neap_world_hash(world, now.hex) != NEAP_OK || strcmp(now.hex, expected->hex) == 0;
}

static void go_on(neap_world *world) {
    neap_snapshot *snapshot = NULL;
    digest loaded;
    const bool kept = neap_world_hash(world, loaded.hex) == NEAP_OK &&
                      neap_world_snapshot(world, &snapshot) == NEAP_OK;
    neap_world_step(world, 1);
    const neap_status status = kept ? neap_world_restore(world, snapshot) : NEAP_NO_MEMORY;
    if (status == NEAP_FILE || (status == NEAP_OK && !has_hash(world, &loaded))) abort();
    neap_snapshot_free(snapshot);
}

/* The length picks a world that declares the scenario's data, or one that has to carry it. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    scene scene = {0};
    play(&scene, size % 2 ? 0 : scenario_length / 2);
    size -= size % 2;
    uint8_t *body = memcpy(malloc(size ? size : 1), data, size);
    const digest before = digest_of(scene.world);
    if (load_body(scene.world, (load_source){.body = body, .size = size}) ||
        world_store(scene.world)->error.status == NEAP_FAILED)
        go_on(scene.world);
    else if (!has_hash(scene.world, &before))
        abort();
    free(body);
    neap_world_destroy(scene.world, NULL);
    return 0;
}
