/* The `life` pack: particles that are emitted in bulk, and despawned when their time is up. */
#include <neap/kernel.h>

#include <math.h>
#include <stdio.h>

static const double pi = 3.14159265358979323846;

static void expire(const neap_batch *batch) {
    float *seconds = batch->columns[0];
    const float dt = (float)batch->dt;
    const uint32_t count = batch->count;
    uint32_t expired = 0;
    for (uint32_t i = 0; i < count; i++) {
        seconds[i] -= dt;
        expired += !(seconds[i] > 0);
    }
    for (uint32_t i = 0; expired; i++) {
        if (seconds[i] > 0) continue;
        neap_despawn(batch, i, batch->entities[i]);
        expired--;
    }
}

/* The places of emit's columns, params and bundle fields. */
enum {
    RATE,
    ANGLE,
    SPREAD,
    SPEED,
    LIFE,
    CARRY,
    ORIGIN_X,
    ORIGIN_Y
};
enum {
    SPEED_VARIATION,
    LIFE_VARIATION
};
enum {
    NEW_X,
    NEW_Y,
    NEW_VX,
    NEW_VY,
    NEW_SECONDS,
    NEW_FIELDS
};

enum {
    MOST_IN_A_TICK = 1 << 24
};

static const neap_column emit_columns[] = {
    [RATE] = {"Emitter.rate", NEAP_F32, NEAP_READ},
    [ANGLE] = {"Emitter.angle", NEAP_F32, NEAP_READ},
    [SPREAD] = {"Emitter.spread", NEAP_F32, NEAP_READ},
    [SPEED] = {"Emitter.speed", NEAP_F32, NEAP_READ},
    [LIFE] = {"Emitter.life", NEAP_F32, NEAP_READ},
    [CARRY] = {"Emitter.carry", NEAP_F32, NEAP_WRITE},
    [ORIGIN_X] = {"Position.x", NEAP_F32, NEAP_READ},
    [ORIGIN_Y] = {"Position.y", NEAP_F32, NEAP_READ},
    {0},
};

static const neap_param emit_params[] = {
    [SPEED_VARIATION] = {"speed_variation", 0},
    [LIFE_VARIATION] = {"life_variation", 0},
    {0},
};

static const neap_column particle_fields[] = {
    [NEW_X] = {"Position.x", NEAP_F32, NEAP_WRITE},
    [NEW_Y] = {"Position.y", NEAP_F32, NEAP_WRITE},
    [NEW_VX] = {"Velocity.x", NEAP_F32, NEAP_WRITE},
    [NEW_VY] = {"Velocity.y", NEAP_F32, NEAP_WRITE},
    [NEW_SECONDS] = {"Life.seconds", NEAP_F32, NEAP_WRITE},
    {0},
};

static float *cell(const neap_batch *batch, int column, uint32_t row) {
    return (float *)batch->columns[column] + row;
}

static bool refuse(const neap_batch *batch, uint32_t row, const char *prefix, const char *name,
                   double value, const char *wanted) {
    char message[160];
    snprintf(message, sizeof message, "%s%s is %g; set it to %s", prefix, name, value, wanted);
    neap_fail(batch, row, message);
    return false;
}

static bool check_params(const neap_batch *batch) {
    for (int i = 0; emit_params[i].name; i++)
        if (!(batch->params[i] >= 0 && batch->params[i] <= 1))
            return refuse(batch, 0, "params.", emit_params[i].name, batch->params[i],
                          "a fraction from 0 to 1");
    return true;
}

static bool check_emitter(const neap_batch *batch, uint32_t row) {
    for (int column = RATE; column <= CARRY; column++) {
        const float value = *cell(batch, column, row);
        if (!isfinite(value) || (value < 0 && column != ANGLE))
            return refuse(batch, row, "", emit_columns[column].name, value,
                          column == ANGLE ? "a finite number" : "a finite number, 0 or more");
    }
    return true;
}

/* Turns draws from -1 to 1, held in `vx` and `vy`, into a direction and a speed. neap_sin and
 * neap_cos don't vectorise, so this sums the series for half the angle, which is good to 1e-9, and
 * doubles it. */
static void aim(float *restrict vx, float *restrict vy, uint32_t count, double angle, double spread,
                double speed, double variation) {
    const double middle = fmod(angle / (2 * pi), 1);
    const double reach = spread < 2 * pi ? spread / (4 * pi) : 0.5;
    for (uint32_t i = 0; i < count; i++) {
        const double turns = middle + reach * vx[i];
        const double nearest = (turns + 0x1.8p52) - 0x1.8p52;
        const double half = (turns - nearest) * pi, square = half * half;
        double sine = 1, cosine = 1;
#pragma GCC unroll 7
        for (int n = 14; n > 0; n -= 2) {
            sine = 1 - sine * (square * (1.0 / (n * (n + 1))));
            cosine = 1 - cosine * (square * (1.0 / (n * (n - 1))));
        }
        sine *= half;
        const double length = speed * (1 + variation * vy[i]);
        vx[i] = (float)(length * (cosine * cosine - sine * sine));
        vy[i] = (float)(length * 2 * sine * cosine);
    }
}

static void fill_particles(const neap_batch *batch, uint32_t row, void **fields, uint32_t count) {
    float *restrict x = fields[NEW_X], *restrict y = fields[NEW_Y];
    float *vx = fields[NEW_VX], *vy = fields[NEW_VY], *restrict seconds = fields[NEW_SECONDS];
    const float origin_x = *cell(batch, ORIGIN_X, row), origin_y = *cell(batch, ORIGIN_Y, row);
    const double life = *cell(batch, LIFE, row), variation = batch->params[LIFE_VARIATION];
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t draw = 3 * (uint64_t)i;
        x[i] = origin_x;
        y[i] = origin_y;
        vx[i] = (float)(2 * neap_random(batch, row, draw) - 1);
        vy[i] = (float)(2 * neap_random(batch, row, draw + 1) - 1);
        seconds[i] = (float)(life * (1 + variation * (2 * neap_random(batch, row, draw + 2) - 1)));
    }
    aim(vx, vy, count, *cell(batch, ANGLE, row), *cell(batch, SPREAD, row),
        *cell(batch, SPEED, row), batch->params[SPEED_VARIATION]);
}

static void emit(const neap_batch *batch) {
    if (!check_params(batch)) return;
    for (uint32_t row = 0; row < batch->count && check_emitter(batch, row); row++) {
        float *carry = cell(batch, CARRY, row);
        const double due = *carry + *cell(batch, RATE, row) * batch->dt;
        if (due > MOST_IN_A_TICK) {
            refuse(batch, row, "", "Emitter.rate * dt + Emitter.carry", due,
                   "at most 16777216 particles a tick");
            return;
        }
        const uint32_t count = (uint32_t)due;
        *carry = (float)(due - count);
        if (!count) continue;
        void *fields[NEW_FIELDS];
        if (!neap_spawn_many(batch, row, 0, count, fields)) return;
        fill_particles(batch, row, fields, count);
    }
}

static const neap_kernel kernels[] = {
    {.name = "expire",
     .run = expire,
     .columns = (const neap_column[]){{"Life.seconds", NEAP_F32, NEAP_WRITE}, {0}}},
    {.name = "emit",
     .run = emit,
     .columns = emit_columns,
     .params = emit_params,
     .bundles = (const neap_bundle[]){{particle_fields, "Particle?"}, {0}}},
    {0},
};

NEAP_PACK("life", kernels)
