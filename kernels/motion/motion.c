#include <neap/kernel.h>

static void integrate(const neap_batch *batch) {
    float *restrict x = batch->columns[0];
    float *restrict y = batch->columns[1];
    const float *restrict vx = batch->columns[2];
    const float *restrict vy = batch->columns[3];
    const float dt = (float)batch->dt;
    for (uint32_t i = 0; i < batch->count; i++) {
        x[i] += vx[i] * dt;
        y[i] += vy[i] * dt;
    }
}

static const neap_kernel kernels[] = {
    {.name = "integrate",
     .run = integrate,
     .columns = (const neap_column[]){{"Position.x", NEAP_F32, NEAP_WRITE},
                                      {"Position.y", NEAP_F32, NEAP_WRITE},
                                      {"Velocity.x", NEAP_F32, NEAP_READ},
                                      {"Velocity.y", NEAP_F32, NEAP_READ},
                                      {0}}},
    {0},
};

NEAP_PACK("motion", kernels)
