/* What a program with no engine would write, over plain arrays. */
#include <stdint.h>

void bare_move(float *restrict x, float *restrict y, const float *restrict vx,
               const float *restrict vy, float dt, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        x[i] += vx[i] * dt;
        y[i] += vy[i] * dt;
    }
}
