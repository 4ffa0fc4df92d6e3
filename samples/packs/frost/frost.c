/* Marching for creeps that can be chilled. */
#include <neap/kernel.h>

/* A chilled creep covers only `pace` of its usual ground, until its chill has run out. */
static void march(const neap_batch *batch) {
    float *restrict x = batch->columns[0];
    const float *restrict speed = batch->columns[1];
    float *restrict chill = batch->columns[2];
    const float dt = (float)batch->dt;
    const float chilled_dt = (float)(batch->params[0] * batch->dt);
    for (uint32_t i = 0; i < batch->count; i++) {
        x[i] += speed[i] * (chill[i] > 0 ? chilled_dt : dt);
        chill[i] = chill[i] > dt ? chill[i] - dt : 0;
    }
}

static const neap_kernel kernels[] = {
    {.name = "march",
     .run = march,
     .columns = (const neap_column[]){{"Position.x", NEAP_F32, NEAP_WRITE},
                                      {"Velocity.x", NEAP_F32, NEAP_READ},
                                      {"Chill.seconds", NEAP_F32, NEAP_WRITE},
                                      {0}},
     .params = (const neap_param[]){{"pace", 0.6}, {0}}},
    {0},
};

NEAP_PACK("frost", kernels)
