/* The `turnover` pack: kernels that do little but give commands. */
#include <neap/kernel.h>

/* Each mover makes its successor and despawns. */
static void replace(const neap_batch *batch) {
    const float *x = batch->columns[0], *y = batch->columns[1];
    const float *vx = batch->columns[2], *vy = batch->columns[3];
    for (uint32_t i = 0; i < batch->count; i++) {
        neap_spawn(batch, i, 0, (const float[]){x[i] + vx[i], y[i] + vy[i], vx[i], vy[i]});
        neap_despawn(batch, i, batch->entities[i]);
    }
}

static void emit(const neap_batch *batch) {
    const uint32_t count = (uint32_t)batch->params[0];
    void *columns[4];
    if (!neap_spawn_many(batch, 0, 0, count, columns)) return;
    float *restrict x = columns[0], *restrict vx = columns[2];
    for (uint32_t i = 0; i < count; i++) {
        x[i] = (float)i;
        vx[i] = 1;
    }
}

static void clear(const neap_batch *batch) {
    for (uint32_t i = 0; i < batch->count; i++) neap_despawn(batch, i, batch->entities[i]);
}

/* Picks half of the entities by one of the lowest `bits` bits of their ids, a new one each tick. */
static void arm(const neap_batch *batch) {
    const uint64_t bit = batch->tick % (uint64_t)batch->params[0];
    for (uint32_t i = 0; i < batch->count; i++)
        if (batch->entities[i] >> bit & 1)
            neap_add(batch, i, batch->entities[i], 0, (const int32_t[]){3, 1});
}

static void disarm(const neap_batch *batch) {
    for (uint32_t i = 0; i < batch->count; i++) neap_remove(batch, i, batch->entities[i], 0);
}

static const neap_column read_mover[] = {{"Position.x", NEAP_F32, NEAP_READ},
                                         {"Position.y", NEAP_F32, NEAP_READ},
                                         {"Velocity.x", NEAP_F32, NEAP_READ},
                                         {"Velocity.y", NEAP_F32, NEAP_READ},
                                         {0}};
static const neap_column mover[] = {{"Position.x", NEAP_F32, NEAP_WRITE},
                                    {"Position.y", NEAP_F32, NEAP_WRITE},
                                    {"Velocity.x", NEAP_F32, NEAP_WRITE},
                                    {"Velocity.y", NEAP_F32, NEAP_WRITE},
                                    {0}};
static const neap_column combat[] = {
    {"Combat.power", NEAP_I32, NEAP_WRITE}, {"Combat.armour", NEAP_I32, NEAP_WRITE}, {0}};

static const neap_kernel kernels[] = {
    {.name = "replace",
     .run = replace,
     .columns = read_mover,
     .bundles = (const neap_bundle[]){{.fields = mover}, {0}}},
    {.name = "emit",
     .run = emit,
     .params = (const neap_param[]){{"count", 0}, {0}},
     .bundles = (const neap_bundle[]){{.fields = mover}, {0}}},
    {.name = "clear", .run = clear, .columns = read_mover},
    {.name = "arm",
     .run = arm,
     .columns = (const neap_column[]){{"Position", NEAP_TAG, NEAP_WITH}, {0}},
     .params = (const neap_param[]){{"bits", 1}, {0}},
     .bundles = (const neap_bundle[]){{.fields = combat}, {0}}},
    {.name = "disarm",
     .run = disarm,
     .columns = (const neap_column[]){{"Combat", NEAP_TAG, NEAP_WITH}, {0}},
     .bundles = (const neap_bundle[]){{.fields = combat}, {0}}},
    {0},
};

NEAP_PACK("turnover", kernels)
