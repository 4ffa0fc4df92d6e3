/* The light bodies of groups/compile.lua, as one would write them in C over the same columns. */
#include <neap/kernel.h>

#include <math.h>

enum {
    X,
    VX,
    KIND
};

static void wander(const neap_batch *batch) {
    float *restrict x = batch->columns[X];
    for (uint32_t i = 0; i < batch->count; i++)
        x[i] = (float)(x[i] + (neap_random(batch, i, 0) - 0.5));
}

static void total(const neap_batch *batch) {
    const float *vx = batch->columns[VX];
    double sum = 0;
    for (uint32_t i = 0; i < batch->count; i++) sum += (double)vx[i] * vx[i];
    neap_reduce(batch, 0, 0, sum);
}

static void by_kind(const neap_batch *batch) {
    static const double speeds[] = {0, 1, 2.5, 3, 0.5, 8, 1.5, 4, 6};
    float *restrict x = batch->columns[X];
    const float *restrict vx = batch->columns[VX];
    const uint8_t *restrict kind = batch->columns[KIND];
    for (uint32_t i = 0; i < batch->count; i++)
        x[i] = (float)(x[i] + vx[i] * speeds[kind[i]] * batch->dt);
}

static void swing(const neap_batch *batch) {
    float *restrict x = batch->columns[X];
    const float *restrict vx = batch->columns[VX];
    for (uint32_t i = 0; i < batch->count; i++)
        x[i] = (float)(sin(20.0 * vx[i] + (double)batch->tick) * exp(vx[i]));
}

static void bounce(const neap_batch *batch) {
    float *restrict x = batch->columns[X];
    const float *restrict vx = batch->columns[VX];
    for (uint32_t i = 0; i < batch->count; i++) {
        x[i] = (float)(x[i] + vx[i] * batch->dt);
        if (vx[i] > 0.499) neap_emit(batch, i, 0, &batch->entities[i]);
    }
}

static const neap_column columns[] = {{"Position.x", NEAP_F32, NEAP_WRITE},
                                      {"Velocity.x", NEAP_F32, NEAP_READ},
                                      {"Kind.number", NEAP_U8, NEAP_READ},
                                      {0}};

static const neap_column energy[] = {{"Total.energy", NEAP_F64, NEAP_SUM}, {0}};
static const neap_bundle bump[] = {
    {.fields = (const neap_column[]){{"Bump.who", NEAP_ENTITY, NEAP_WRITE}, {0}}}, {0}};

static const neap_kernel kernels[] = {
    {.name = "wander", .run = wander, .columns = columns},
    {.name = "total", .run = total, .columns = columns, .resources = energy},
    {.name = "by_kind", .run = by_kind, .columns = columns},
    {.name = "swing", .run = swing, .columns = columns},
    {.name = "bounce", .run = bounce, .columns = columns, .bundles = bump},
    {0}};

NEAP_PACK("light", kernels)
