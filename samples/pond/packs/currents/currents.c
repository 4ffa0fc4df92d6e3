/* Swimming in water that turns round the middle of the pond. */
#include <neap/kernel.h>

static void swim(const neap_batch *batch) {
    float *restrict x = batch->columns[0];
    float *restrict y = batch->columns[1];
    const float *restrict vx = batch->columns[2];
    const float *restrict vy = batch->columns[3];
    const float *restrict drift = batch->columns[4];
    const float swirl = *(const float *)batch->resources[0];
    const float middle = (float)batch->params[0];
    const float dt = (float)batch->dt;
    for (uint32_t i = 0; i < batch->count; i++) {
        const float turn = swirl * drift[i];
        const float dx = x[i] - middle, dy = y[i] - middle;
        x[i] += (vx[i] - turn * dy) * dt;
        y[i] += (vy[i] + turn * dx) * dt;
    }
}

static const neap_kernel kernels[] = {
    {.name = "swim",
     .run = swim,
     .columns = (const neap_column[]){{"Position.x", NEAP_F32, NEAP_WRITE},
                                      {"Position.y", NEAP_F32, NEAP_WRITE},
                                      {"Velocity.x", NEAP_F32, NEAP_READ},
                                      {"Velocity.y", NEAP_F32, NEAP_READ},
                                      {"Velocity.drift", NEAP_F32, NEAP_READ},
                                      {0}},
     .resources = (const neap_column[]){{"Pond.swirl", NEAP_F32, NEAP_READ}, {0}},
     .params = (const neap_param[]){{"middle", 50}, {0}}},
    {0},
};

NEAP_PACK("currents", kernels)
