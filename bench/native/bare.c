/* What a program with no engine would write, over plain arrays. */
#include <stddef.h>
#include <stdint.h>

void bare_move(float *restrict x, float *restrict y, const float *restrict vx,
               const float *restrict vy, float dt, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        x[i] += vx[i] * dt;
        y[i] += vy[i] * dt;
    }
}

/* Calls it once for each set of four columns. */
void bare_moves(float *const *columns, uint32_t sets, float dt, uint32_t count) {
    for (float *const *set = columns; set < columns + (size_t)sets * 4; set += 4)
        bare_move(set[0], set[1], set[2], set[3], dt, count);
}
