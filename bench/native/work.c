/* The `work` pack: kernels that exist only to be measured. */
#include <neap/kernel.h>

#include <math.h>

/* Steps round a central mass many times for each load and store, so arithmetic sets its pace. */
static void orbit(const neap_batch *batch) {
    float *restrict x = batch->columns[0], *restrict y = batch->columns[1];
    float *restrict vx = batch->columns[2], *restrict vy = batch->columns[3];
    const int steps = 32;
    const float dt = (float)batch->dt / (float)steps;
    for (int step = 0; step < steps; step++)
        for (uint32_t i = 0; i < batch->count; i++) {
            const float square = x[i] * x[i] + y[i] * y[i] + 1;
            const float pull = 10 * dt / (square * sqrtf(square));
            vx[i] -= x[i] * pull;
            vy[i] -= y[i] * pull;
            x[i] += vx[i] * dt;
            y[i] += vy[i] * dt;
        }
}

static const neap_kernel kernels[] = {
    {.name = "orbit",
     .run = orbit,
     .columns = (const neap_column[]){{"Position.x", NEAP_F32, NEAP_WRITE},
                                      {"Position.y", NEAP_F32, NEAP_WRITE},
                                      {"Velocity.x", NEAP_F32, NEAP_WRITE},
                                      {"Velocity.y", NEAP_F32, NEAP_WRITE},
                                      {0}}},
    {0},
};

NEAP_PACK("work", kernels)
