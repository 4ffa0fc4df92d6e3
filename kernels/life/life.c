/* The `life` pack: particles that are emitted in bulk, and despawned when their time is up. */
#include <neap/kernel.h>

#include <float.h>
#include <math.h>
#include <stdio.h>

static const double pi = 3.14159265358979323846;

/* To the nearest whole number, in a way that vectorises. */
static double nearest(double x) {
    return (x + 0x1.8p52) - 0x1.8p52;
}

/* A fraction to add before rounding down. Over the ticks these are spread evenly, so that the
 * rounding errors cancel instead of adding up. */
static double dither(uint64_t tick) {
    return (double)(tick * 0x9E3779B97F4A7C15U >> 40) * 0x1p-24;
}

/* A countdown has n ticks to go while it is above (n - 1) * step and at most n * step, where the
 * step is dt rounded up. This takes a step off and keeps the result in the next such interval, so
 * that rounding never moves the last tick. `guess` is n or n - 1, and at most 2^22. */
static float count_down(float seconds, float guess, float step) {
    const float ticks = guess - (seconds <= guess * step ? 1.0F : 0.0F);
    const float least = (ticks - 1) * step * (1 + FLT_EPSILON), most = ticks * step;
    const float left = seconds - step > least ? seconds - step : least;
    return left < most ? left : most;
}

/* Past 2^22 ticks an f32 can't tell one from the next, and is only kept right on average. */
static float count_down_long(float seconds, float step, const neap_batch *batch) {
    const double ticks = nearest((double)seconds / step);
    if (ticks <= 0x1p22) return count_down(seconds, (float)ticks, step);
    const double spacing = seconds - nextafterf(seconds, 0);
    return (float)(seconds - floor(batch->dt / spacing + dither(batch->tick)) * spacing);
}

enum {
    /* Few blocks of this many rows hold a life that ends, and only those are gone over again. */
    BLOCK = 32
};

typedef struct pace {
    float step, rate;
    float long_life; /* from here on, a guess that is worked out in f32 could be too far off */
} pace;

/* Leaves long lives as they are. Returns how many are long, or have ended. */
static inline uint32_t count_down_all(float *seconds, uint32_t count, pace pace) {
    uint32_t unusual = 0;
    for (uint32_t i = 0; i < count; i++) {
        const float was = seconds[i], guess = (was * pace.rate + 0x1.8p23F) - 0x1.8p23F;
        const float counted = count_down(was, guess, pace.step);
        const float left = was < pace.long_life ? counted : was;
        seconds[i] = left;
        unusual += (!(left > 0)) | ((left >= pace.long_life) & (left < INFINITY));
    }
    return unusual;
}

static void expire(const neap_batch *batch) {
    float *seconds = batch->columns[0];
    const float dt = (float)batch->dt, step = dt < batch->dt ? nextafterf(dt, INFINITY) : dt;
    const pace pace = {step, 1 / step, step * 0x1p21F};
    for (uint32_t first = 0; first < batch->count; first += BLOCK) {
        const uint32_t rest = batch->count - first;
        uint32_t unusual = rest >= BLOCK ? count_down_all(seconds + first, BLOCK, pace)
                                         : count_down_all(seconds + first, rest, pace);
        for (uint32_t i = first; unusual; i++) {
            if (seconds[i] > 0 && (seconds[i] < pace.long_life || seconds[i] == INFINITY)) continue;
            if (seconds[i] > 0)
                seconds[i] = count_down_long(seconds[i], step, batch);
            else
                neap_despawn(batch, i, batch->entities[i]);
            unusual--;
        }
    }
}

/* As `expire`. The step is a little over dt, as a life of whole ticks may have been rounded up. */
static void expire_f64(const neap_batch *batch) {
    double *seconds = batch->columns[0];
    const double dt = batch->dt, step = dt * (1 + 4 * DBL_EPSILON);
    for (uint32_t i = 0; i < batch->count; i++) {
        const double was = seconds[i], guess = nearest(was / step);
        const double ticks = guess - (was <= guess * step);
        const double least = (ticks - 1) * step * (1 + DBL_EPSILON);
        seconds[i] = guess < 0x1p48 ? fmin(fmax(was - dt, least), ticks * step) : was - dt;
        if (!(seconds[i] > 0)) neap_despawn(batch, i, batch->entities[i]);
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

/* A particle that is short by no more than this is due, as the rest is rounding. `carry` owes it.
 */
static const double slack = 0x1p-16;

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

static const neap_column particle_fields_f64[] = {
    [NEW_X] = {"Position.x", NEAP_F32, NEAP_WRITE},
    [NEW_Y] = {"Position.y", NEAP_F32, NEAP_WRITE},
    [NEW_VX] = {"Velocity.x", NEAP_F32, NEAP_WRITE},
    [NEW_VY] = {"Velocity.y", NEAP_F32, NEAP_WRITE},
    [NEW_SECONDS] = {"Life.seconds", NEAP_F64, NEAP_WRITE},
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
        if (!isfinite(value) || (value < (column == CARRY ? -2 * slack : 0) && column != ANGLE))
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
        const double half = (turns - nearest(turns)) * pi, square = half * half;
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

static inline void fill_particles(const neap_batch *batch, uint32_t row, void **fields,
                                  uint32_t count, neap_type life_type) {
    float *restrict x = fields[NEW_X], *restrict y = fields[NEW_Y];
    float *vx = fields[NEW_VX], *vy = fields[NEW_VY];
    void *restrict seconds = fields[NEW_SECONDS];
    const float origin_x = *cell(batch, ORIGIN_X, row), origin_y = *cell(batch, ORIGIN_Y, row);
    const double life = *cell(batch, LIFE, row), variation = batch->params[LIFE_VARIATION];
    for (uint32_t i = 0; i < count; i++) {
        const uint64_t draw = 3 * (uint64_t)i;
        x[i] = origin_x;
        y[i] = origin_y;
        vx[i] = (float)(2 * neap_random(batch, row, draw) - 1);
        vy[i] = (float)(2 * neap_random(batch, row, draw + 1) - 1);
        const double span = life * (1 + variation * (2 * neap_random(batch, row, draw + 2) - 1));
        if (life_type == NEAP_F64)
            ((double *)seconds)[i] = span;
        else
            ((float *)seconds)[i] = (float)span;
    }
    aim(vx, vy, count, *cell(batch, ANGLE, row), *cell(batch, SPREAD, row),
        *cell(batch, SPEED, row), batch->params[SPEED_VARIATION]);
}

static inline void emit_as(const neap_batch *batch, neap_type life_type) {
    if (!check_params(batch)) return;
    for (uint32_t row = 0; row < batch->count && check_emitter(batch, row); row++) {
        float *carry = cell(batch, CARRY, row);
        const double due = *carry + *cell(batch, RATE, row) * batch->dt;
        if (due > MOST_IN_A_TICK) {
            refuse(batch, row, "", "Emitter.rate * dt + Emitter.carry", due,
                   "at most 16777216 particles a tick");
            return;
        }
        const uint32_t count = (uint32_t)(due + slack);
        *carry = (float)(floor((due - count) * 0x1p24 + dither(batch->tick)) * 0x1p-24);
        if (!count) continue;
        void *fields[NEW_FIELDS];
        if (!neap_spawn_many(batch, row, 0, count, fields)) return;
        fill_particles(batch, row, fields, count, life_type);
    }
}

static void emit(const neap_batch *batch) {
    emit_as(batch, NEAP_F32);
}

static void emit_f64(const neap_batch *batch) {
    emit_as(batch, NEAP_F64);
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
    {.name = "expire_f64",
     .run = expire_f64,
     .columns = (const neap_column[]){{"Life.seconds", NEAP_F64, NEAP_WRITE}, {0}}},
    {.name = "emit_f64",
     .run = emit_f64,
     .columns = emit_columns,
     .params = emit_params,
     .bundles = (const neap_bundle[]){{particle_fields_f64, "Particle?"}, {0}}},
    {0},
};

NEAP_PACK("life", kernels)
