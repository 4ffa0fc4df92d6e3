/* Neap in a C program, with no Lua: drops 100,000 balls, and counts them as they land.
 *
 *   cc samples/embed.c -I engine/include -L build -lneap -Wl,-rpath,build -o embed */
#include <neap/neap.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* The program's own kernel. Like a pack's, it runs on every thread. */
static void land(const neap_batch *batch) {
    const float *y = batch->columns[0];
    for (uint32_t i = 0; i < batch->count; i++)
        if (y[i] <= 0) neap_despawn(batch, i, batch->entities[i]);
}

static const neap_kernel land_kernel = {
    .run = land, .columns = (const neap_column[]){{"Position.y", NEAP_F32, NEAP_READ}, {0}}};

static void check(const neap_world *world, neap_status status) {
    if (status == NEAP_OK) return;
    fprintf(stderr, "embed: %s\n", neap_world_error(world));
    exit(EXIT_FAILURE);
}

static void declare(neap_world *world) {
    const neap_field_def xy[] = {
        {.name = "x", .type = NEAP_F32}, {.name = "y", .type = NEAP_F32}, {0}};
    check(world, neap_world_component(world, &(neap_data_def){.name = "Position", .fields = xy}));
    check(world, neap_world_component(world, &(neap_data_def){.name = "Velocity", .fields = xy}));

    const neap_system_def systems[] = {
        {.name = "fall", .kernel = "motion.gravity"},
        {.name = "move", .kernel = "motion.integrate"},
        {.name = "land", .body = &land_kernel},
    };
    for (size_t i = 0; i < sizeof systems / sizeof *systems; i++)
        check(world, neap_world_system(world, &systems[i]));
}

static void drop_balls(neap_world *world) {
    const neap_column fields[] = {
        {"Position.y", NEAP_F32, NEAP_WRITE}, {"Velocity", NEAP_TAG, NEAP_WRITE}, {0}};
    uint32_t ball;
    check(world, neap_world_bundle(world, &(neap_bundle){.fields = fields}, &ball));
    for (int i = 0; i < 100000; i++) {
        const float height = (float)(100 * neap_world_random(world));
        check(world, neap_world_spawn(world, ball, &height, NULL));
    }
}

int main(void) {
    neap_error error;
    neap_world *world = neap_world_create(&(neap_world_def){.seed = 1}, &error);
    if (!world) {
        fprintf(stderr, "embed: %s\n", error.message);
        return EXIT_FAILURE;
    }
    declare(world);
    drop_balls(world);
    for (int second = 1; second <= 5; second++) {
        check(world, neap_world_step(world, 60));
        printf("%d s: %" PRIu64 " in the air\n", second, neap_world_stats(world).entities);
    }
    return neap_world_destroy(world, NULL) == NEAP_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
