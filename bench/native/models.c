/* The three agent models of samples/, at their large size, as one would write them with no engine:
 * the same steps and shuffled turns, lists of agents in the cells of a grid to search by radius,
 * and plain arrays for what lies at a place. Each runs its model whole and returns the sample's
 * figure. */
#include <neap/kernel.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct rng {
    uint64_t state;
} rng;

static uint64_t bits(rng *rng) {
    return neap_mix(rng->state += 0x9e3779b97f4a7c15U);
}

static double unit(rng *rng) {
    return (double)(int64_t)(bits(rng) >> 11) * 0x1p-53;
}

static int below(rng *rng, int limit) {
    return (int)((bits(rng) >> 32) * (uint64_t)limit >> 32);
}

static void shuffle(rng *rng, int *order, int count) {
    for (int i = 0; i < count; i++) {
        const int other = below(rng, i + 1);
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
}

/* A cell's list starts at its head and ends with NONE. */
enum {
    NONE = -1
};

static void enter(int *head, int *next, int agent) {
    next[agent] = *head;
    *head = agent;
}

static void leave(int *head, int *next, int agent) {
    while (*head != agent) head = &next[*head];
    *head = next[agent];
}

/* ---- Flocking ---- */

enum {
    BIRDS = 400,
    EXTENT = 150,
    SIGHT = 15,
    SKY = EXTENT / SIGHT
};

typedef struct bird {
    double x, y, vx, vy;
} bird;

typedef struct flock {
    bird birds[BIRDS];
    int heads[SKY][SKY], next[BIRDS];
} flock;

static int *sky_cell(flock *flock, const bird *bird) {
    return &flock->heads[(int)(bird->y / SIGHT) % SKY][(int)(bird->x / SIGHT) % SKY];
}

static double shortest(double offset) {
    return offset > EXTENT / 2.0    ? offset - EXTENT
           : offset < -EXTENT / 2.0 ? offset + EXTENT
                                    : offset;
}

static double wrap(double at) {
    return at - floor(at / EXTENT) * EXTENT;
}

static void fly(flock *flock, int self) {
    bird *me = &flock->birds[self];
    const int column = (int)(me->x / SIGHT) + SKY, row = (int)(me->y / SIGHT) + SKY;
    double turn_x = 0, turn_y = 0;
    int seen = 0;
    for (int y = row - 1; y <= row + 1; y++)
        for (int x = column - 1; x <= column + 1; x++)
            for (int i = flock->heads[y % SKY][x % SKY]; i != NONE; i = flock->next[i]) {
                const bird *other = &flock->birds[i];
                const double dx = shortest(other->x - me->x), dy = shortest(other->y - me->y);
                if (i == self || dx * dx + dy * dy > SIGHT * SIGHT) continue;
                const double pull = dx * dx + dy * dy < 1 ? 0.03 - 0.015 : 0.03;
                turn_x += pull * dx + 0.05 * other->vx;
                turn_y += pull * dy + 0.05 * other->vy;
                seen++;
            }
    const double x = me->vx + turn_x / (seen ? seen : 1), y = me->vy + turn_y / (seen ? seen : 1);
    const double speed = sqrt(x * x + y * y);
    if (speed > 0) {
        me->vx = x / speed;
        me->vy = y / speed;
    }
    int *was = sky_cell(flock, me);
    me->x = wrap(me->x + me->vx);
    me->y = wrap(me->y + me->vy);
    if (sky_cell(flock, me) == was) return;
    leave(was, flock->next, self);
    enter(sky_cell(flock, me), flock->next, self);
}

double model_flocking(uint64_t seed) {
    rng rng = {neap_mix(seed)};
    flock flock;
    int order[BIRDS];
    memset(flock.heads, NONE, sizeof flock.heads);
    for (int i = 0; i < BIRDS; i++) {
        flock.birds[i] = (bird){EXTENT * unit(&rng), EXTENT * unit(&rng), 2 * unit(&rng) - 1,
                                2 * unit(&rng) - 1};
        enter(sky_cell(&flock, &flock.birds[i]), flock.next, i);
    }
    for (int step = 0; step < 100; step++) {
        shuffle(&rng, order, BIRDS);
        for (int i = 0; i < BIRDS; i++) fly(&flock, order[i]);
    }
    double x = 0, y = 0;
    for (int i = 0; i < BIRDS; i++) {
        x += flock.birds[i].vx;
        y += flock.birds[i].vy;
    }
    return sqrt(x * x + y * y) / BIRDS;
}

/* ---- Schelling ---- */

enum {
    SIDE = 100,
    AGENTS = 8000,
    RADIUS = 2,
    NEEDS = 8
};

typedef struct agent {
    int x, y;
} agent;

/* Each cell has its group, or 0. There is an empty border, so that looking round needs no test. */
typedef struct town {
    agent agents[AGENTS];
    uint8_t groups[SIDE + 2 * RADIUS][SIDE + 2 * RADIUS];
} town;

static void move_in(town *town, rng *rng, agent *me, uint8_t group) {
    do {
        me->x = RADIUS + below(rng, SIDE);
        me->y = RADIUS + below(rng, SIDE);
    } while (town->groups[me->y][me->x]);
    town->groups[me->y][me->x] = group;
}

static bool settle(town *town, rng *rng, int self) {
    const agent me = town->agents[self];
    const uint8_t group = town->groups[me.y][me.x];
    int alike = -1;
    for (int dy = -RADIUS; dy <= RADIUS; dy++)
        for (int dx = -RADIUS; dx <= RADIUS; dx++)
            alike += town->groups[me.y + dy][me.x + dx] == group;
    if (alike >= NEEDS) return true;
    move_in(town, rng, &town->agents[self], group);
    town->groups[me.y][me.x] = 0;
    return false;
}

double model_schelling(uint64_t seed) {
    rng rng = {neap_mix(seed)};
    town town = {0};
    int order[AGENTS], happy = 0;
    for (int i = 0; i < AGENTS; i++) move_in(&town, &rng, &town.agents[i], (uint8_t)(1 + i % 2));
    for (int step = 0; step < 20; step++) {
        shuffle(&rng, order, AGENTS);
        happy = 0;
        for (int i = 0; i < AGENTS; i++) happy += settle(&town, &rng, order[i]);
    }
    return happy;
}

/* ---- Wolves, sheep and grass ---- */

enum {
    DELAY = 10,
    GRASS_ENERGY = 5,
    SHEEP_ENERGY = 13,
    MOST_ANIMALS = 1 << 16 /* far more than the grass can feed */
};

typedef struct animal {
    int x, y;
    double energy; /* it is dead once that is gone */
} animal;

typedef struct herd {
    int count;
    animal animals[MOST_ANIMALS];
} herd;

typedef struct meadow {
    rng rng;
    herd sheep, wolves;
    int order[MOST_ANIMALS], heads[SIDE][SIDE], next[MOST_ANIMALS];
    uint8_t wait[SIDE][SIDE];
} meadow;

static void release(rng *rng, herd *herd, int count, int meal) {
    for (herd->count = 0; herd->count < count; herd->count++)
        herd->animals[herd->count] =
            (animal){below(rng, SIDE), below(rng, SIDE), 1 + below(rng, 2 * meal)};
}

static void wander(rng *rng, animal *me) {
    int x, y;
    do {
        x = me->x + below(rng, 3) - 1;
        y = me->y + below(rng, 3) - 1;
    } while ((x == me->x && y == me->y) || x < 0 || x >= SIDE || y < 0 || y >= SIDE);
    *me = (animal){x, y, me->energy - 1};
}

static void breed(rng *rng, herd *herd, animal *me, double chance) {
    if (me->energy <= 0 || unit(rng) >= chance || herd->count == MOST_ANIMALS) return;
    me->energy /= 2;
    herd->animals[herd->count++] = *me;
}

static void bury(herd *herd) {
    int kept = 0;
    for (int i = 0; i < herd->count; i++)
        if (herd->animals[i].energy > 0) herd->animals[kept++] = herd->animals[i];
    herd->count = kept;
}

static void graze(meadow *meadow) {
    const int count = meadow->sheep.count;
    shuffle(&meadow->rng, meadow->order, count);
    for (int i = 0; i < count; i++) {
        animal *me = &meadow->sheep.animals[meadow->order[i]];
        wander(&meadow->rng, me);
        if (!meadow->wait[me->y][me->x]) {
            meadow->wait[me->y][me->x] = DELAY;
            me->energy += GRASS_ENERGY;
        }
        breed(&meadow->rng, &meadow->sheep, me, 0.4);
    }
    bury(&meadow->sheep);
}

static void hunt(meadow *meadow) {
    animal *sheep = meadow->sheep.animals;
    memset(meadow->heads, NONE, sizeof meadow->heads);
    for (int i = 0; i < meadow->sheep.count; i++)
        enter(&meadow->heads[sheep[i].y][sheep[i].x], meadow->next, i);
    const int count = meadow->wolves.count;
    shuffle(&meadow->rng, meadow->order, count);
    for (int i = 0; i < count; i++) {
        animal *me = &meadow->wolves.animals[meadow->order[i]];
        wander(&meadow->rng, me);
        int prey = meadow->heads[me->y][me->x], seen = 0;
        for (int at = prey; at != NONE; at = meadow->next[at]) seen++;
        if (seen) {
            for (int skips = below(&meadow->rng, seen); skips; skips--) prey = meadow->next[prey];
            leave(&meadow->heads[me->y][me->x], meadow->next, prey);
            sheep[prey].energy = 0;
            me->energy += SHEEP_ENERGY;
        }
        breed(&meadow->rng, &meadow->wolves, me, 0.2);
    }
    bury(&meadow->sheep);
    bury(&meadow->wolves);
}

double model_wolves(uint64_t seed) {
    meadow *meadow = malloc(sizeof *meadow);
    if (!meadow) return NAN;
    rng *rng = &meadow->rng;
    rng->state = neap_mix(seed);
    release(rng, &meadow->sheep, 1000, GRASS_ENERGY);
    release(rng, &meadow->wolves, 500, SHEEP_ENERGY);
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++)
            meadow->wait[y][x] = (uint8_t)(unit(rng) < 0.5 ? 0 : 1 + below(rng, DELAY));
    for (int step = 0; step < 100; step++) {
        graze(meadow);
        hunt(meadow);
        for (int y = 0; y < SIDE; y++)
            for (int x = 0; x < SIDE; x++) meadow->wait[y][x] -= meadow->wait[y][x] > 0;
    }
    const int sheep = meadow->sheep.count;
    free(meadow);
    return sheep;
}
