/* A C program whose render thread joins the world. A tail draws there, from a copy of the
 * positions, while the next tick runs.
 *
 *   cc samples/render.c -I engine/include -L build -lneap -Wl,-rpath,build -pthread -o render */
#include <neap/neap.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    WIDTH = 60,
    TICKS = 30
};

/* As a graphics context would be, this belongs to the render thread alone. */
static _Thread_local char trails[WIDTH + 1];

static void draw(const neap_batch *batch) {
    const float *x = batch->columns[0];
    for (uint32_t i = 0; i < batch->count; i++)
        if (x[i] >= 0 && x[i] < WIDTH) trails[(int)x[i]] = '#';
}

static const neap_kernel draw_kernel = {
    .run = draw, .columns = (const neap_column[]){{"Position.x", NEAP_F32, NEAP_READ}, {0}}};

static void *render(void *thread) {
    memset(trails, '.', WIDTH);
    while (neap_thread_serve(thread, 0.1)) continue; /* a window would be polled here */
    neap_thread_leave(thread);
    puts(trails);
    return NULL;
}

static void check(const neap_world *world, neap_status status) {
    if (status == NEAP_OK) return;
    fprintf(stderr, "render: %s\n", neap_world_error(world));
    exit(EXIT_FAILURE);
}

static void declare(neap_world *world) {
    const neap_field_def xy[] = {
        {.name = "x", .type = NEAP_F32}, {.name = "y", .type = NEAP_F32}, {0}};
    check(world, neap_world_component(world, &(neap_data_def){.name = "Position", .fields = xy}));
    check(world, neap_world_component(world, &(neap_data_def){.name = "Velocity", .fields = xy}));
    const neap_system_def move = {.name = "move", .kernel = "motion.integrate"};
    const neap_system_def show = {
        .name = "draw", .body = &draw_kernel, .thread = "render", .tail = true};
    check(world, neap_world_system(world, &move));
    check(world, neap_world_system(world, &show));

    const neap_column fields[] = {
        {"Position.x", NEAP_F32, NEAP_WRITE}, {"Velocity.x", NEAP_F32, NEAP_WRITE}, {0}};
    uint32_t dot;
    check(world, neap_world_bundle(world, &(neap_bundle){.fields = fields}, &dot));
    for (int i = 0; i < 3; i++)
        check(world, neap_world_spawn(world, dot, (float[]){20.0F * (float)i, 19}, NULL));
}

int main(void) {
    neap_world *world = neap_world_create(NULL, NULL);
    neap_thread *joined;
    pthread_t thread;
    if (!world) return EXIT_FAILURE;
    check(world, neap_world_join(world, "render", &joined));
    if (pthread_create(&thread, NULL, render, joined) != 0) return EXIT_FAILURE;
    declare(world);
    while (neap_world_tick(world) < TICKS) {
        nanosleep(&(struct timespec){.tv_nsec = 4000000}, NULL); /* the rest of a frame */
        check(world, neap_world_advance(world, 0.004, 1, NULL));
    }
    const neap_status status = neap_world_destroy(world, NULL);
    pthread_join(thread, NULL);
    return status == NEAP_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}
