/* The scenes of groups/natural.lua, as one would write them with no engine: the same steps over
 * plain arrays, with places in those for ids, and one stream of random numbers. */
#include <neap/kernel.h>

#include <math.h>
#include <string.h>

#include "natural.h"

enum {
    NONE = -1
};

static double unit(uint64_t *state) {
    return (double)(int64_t)(neap_mix(*state += 0x9e3779b97f4a7c15U) >> 11) * 0x1p-53;
}

static int below(uint64_t *state, int limit) {
    return (int)(unit(state) * limit);
}

static double least(double a, double b) {
    return a < b ? a : b;
}

static double most(double a, double b) {
    return a > b ? a : b;
}

/* ---- A sea battle ---- */

static int square(double x, double y) {
    return (int)floor(y) * SEA_WIDTH + (int)floor(x);
}

static bool is_blocked(const sea *sea, double x, double y) {
    return x < 0 || y < 0 || x >= SEA_WIDTH || y >= SEA_HEIGHT || sea->reefs[square(x, y)];
}

static int foe_of(const sea *sea, int ship) {
    const int foe = sea->foe[ship];
    return foe != NONE && sea->afloat[foe] ? foe : NONE;
}

static double distance(const sea *sea, int a, int b) {
    const double dx = (double)sea->x[a] - sea->x[b], dy = (double)sea->y[a] - sea->y[b];
    return sqrt(dx * dx + dy * dy);
}

void sea_mend(sea *sea) {
    for (int i = 0; i < sea->count; i++) {
        sea->reload[i] = (float)most(0, sea->reload[i] - sea->dt);
        sea->hull[i] = (float)least(sea->full[i], sea->hull[i] + 0.5 * sea->dt);
    }
}

enum {
    COLUMNS = SEA_WIDTH / LOOKOUT,
    ROWS = SEA_HEIGHT / LOOKOUT
};

/* The ships, sorted by the cell that they are in. No ship moves in these scenes, so it is made
 * once, as an index is. */
static struct grid {
    const sea *of;
    int starts[COLUMNS * ROWS + 2];
    struct sighting {
        float x, y;
        int ship;
    } ships[MOST_SHIPS];
} grid;

static int cell_of(const sea *sea, int ship) {
    return (int)(sea->y[ship] / LOOKOUT) * COLUMNS + (int)(sea->x[ship] / LOOKOUT);
}

static void sort_ships(const sea *sea) {
    if (grid.of == sea) return;
    grid.of = sea;
    memset(grid.starts, 0, sizeof grid.starts);
    for (int i = 0; i < sea->count; i++) grid.starts[cell_of(sea, i) + 2]++;
    for (int cell = 2; cell < COLUMNS * ROWS + 2; cell++)
        grid.starts[cell] += grid.starts[cell - 1];
    for (int i = 0; i < sea->count; i++)
        grid.ships[grid.starts[cell_of(sea, i) + 1]++] = (struct sighting){sea->x[i], sea->y[i], i};
}

static int cell_at(double place, int cells) {
    return (int)least(most(place / LOOKOUT, 0), cells - 1);
}

/* The nearest ship under another flag within the radius, or with `any` the first that is met. */
static inline int find_foe(const sea *sea, int self, double radius, bool any) {
    const double x = sea->x[self], y = sea->y[self];
    const int left = cell_at(x - radius, COLUMNS), right = cell_at(x + radius, COLUMNS);
    int nearest = NONE;
    double shortest = INFINITY;
    for (int row = cell_at(y - radius, ROWS); row <= cell_at(y + radius, ROWS); row++)
        for (int at = grid.starts[row * COLUMNS + left];
             at < grid.starts[row * COLUMNS + right + 1]; at++) {
            const struct sighting *other = &grid.ships[at];
            const double dx = other->x - x, dy = other->y - y, apart = dx * dx + dy * dy;
            if (apart > radius * radius || sea->flag[other->ship] == sea->flag[self]) continue;
            if (any) return other->ship;
            if (apart < shortest) {
                nearest = other->ship;
                shortest = apart;
            }
        }
    return nearest;
}

void sea_spot(sea *sea) {
    sort_ships(sea);
    for (int i = 0; i < sea->count; i++) sea->foe[i] = find_foe(sea, i, LOOKOUT, false);
}

static int next_order(const sea *sea, int i) {
    const int foe = foe_of(sea, i);
    const double reach = sea->classes[sea->class[i]].reach;
    switch (sea->order[i]) {
    case CRUISE: return sea->foe[i] != NONE ? PURSUE : CRUISE;
    case PURSUE: return foe == NONE ? CRUISE : distance(sea, i, foe) <= reach ? FIRE : PURSUE;
    case FIRE:
        if (foe == NONE) return CRUISE;
        if (sea->hull[i] < sea->full[i] * 0.25) return RETREAT;
        return distance(sea, i, foe) > reach ? PURSUE : FIRE;
    default: return sea->hull[i] > sea->full[i] * 0.5 ? CRUISE : RETREAT;
    }
}

void sea_decide(sea *sea) {
    for (int i = 0; i < sea->count; i++) sea->order[i] = (uint16_t)next_order(sea, i);
}

void sea_helm(sea *sea) {
    static const int winds[4][2] = {{1, 0}, {0, 1}, {-1, 0}, {0, -1}};
    for (int i = 0; i < sea->count; i++) {
        const int foe = foe_of(sea, i);
        double x = 0, y = 0;
        if (sea->order[i] == CRUISE) {
            double best = INFINITY;
            for (int w = 0; w < 4; w++) {
                const int at =
                    square((double)sea->x[i] + winds[w][0], (double)sea->y[i] + winds[w][1]);
                const int left =
                    at >= 0 && at < SEA_WIDTH * SEA_HEIGHT ? sea->charts[sea->flag[i]][at] : NONE;
                if (left == NONE || left >= best) continue;
                best = left;
                x = winds[w][0];
                y = winds[w][1];
            }
        } else if (foe != NONE && sea->order[i] != FIRE) {
            const double apart = distance(sea, i, foe) * (sea->order[i] == RETREAT ? -1 : 1);
            x = apart != 0 ? ((double)sea->x[foe] - sea->x[i]) / apart : 0;
            y = apart != 0 ? ((double)sea->y[foe] - sea->y[i]) / apart : 0;
        }
        const double speed = sea->classes[sea->class[i]].speed;
        sea->vx[i] = (float)(x * speed + unit(&sea->random) - 0.5);
        sea->vy[i] = (float)(y * speed + unit(&sea->random) - 0.5);
    }
}

void sea_sail(sea *sea) {
    for (int i = 0; i < sea->count; i++) {
        const double x = sea->x[i] + sea->vx[i] * sea->dt, y = sea->y[i] + sea->vy[i] * sea->dt;
        if (is_blocked(sea, x, sea->y[i]))
            sea->vx[i] = -sea->vx[i];
        else
            sea->x[i] = (float)x;
        if (is_blocked(sea, sea->x[i], y))
            sea->vy[i] = -sea->vy[i];
        else
            sea->y[i] = (float)y;
    }
}

void sea_fire(sea *sea) {
    for (int i = 0; i < sea->count; i++) {
        if (sea->order[i] != FIRE) continue;
        sea->reload[i] = (float)(sea->reload[i] - sea->dt);
        const int foe = sea->reload[i] > 0 ? NONE : foe_of(sea, i);
        if (foe == NONE) continue;
        const ship_class *own = &sea->classes[sea->class[i]];
        sea->reload[i] = (float)own->reload;
        sea->hull[foe] =
            (float)(sea->hull[foe] - most(1, own->damage - sea->classes[sea->class[foe]].plating));
    }
}

void sea_ram(sea *sea) {
    sort_ships(sea);
    for (int i = 0; i < sea->count; i++) {
        const int foe = is_blocked(sea, sea->x[i], sea->y[i]) ? NONE : find_foe(sea, i, 0.5, true);
        if (foe != NONE) sea->hull[foe] -= 1;
    }
}

void sea_tally(sea *sea) {
    for (int i = 0; i < sea->count; i++)
        if (sea->hull[i] <= 1) sea->wrecks[!sea->flag[i]]++;
}

/* ---- Two models on a torus, whose agents act in a shuffled order ---- */

enum {
    LONGEST_SIDE = 128,
    MOST_AGENTS = LONGEST_SIDE * LONGEST_SIDE
};

static void shuffle(uint64_t *random, int *order, int count) {
    for (int i = 0; i < count; i++) {
        const int other = below(random, i + 1);
        order[i] = order[other];
        order[other] = i;
    }
}

typedef struct trader {
    int x, y, coins, next; /* the next in its cell */
} trader;

static struct market {
    uint64_t random;
    trader traders[MOST_AGENTS];
    int heads[LONGEST_SIDE][LONGEST_SIDE], order[MOST_AGENTS], mates[MOST_AGENTS];
} market;

static void enter(int self, int x, int y) {
    market.traders[self] = (trader){x, y, market.traders[self].coins, market.heads[y][x]};
    market.heads[y][x] = self;
}

static void trade(int self, int side) {
    trader *me = &market.traders[self];
    int dx, dy, mates = 0, *link = &market.heads[me->y][me->x];
    do {
        dx = below(&market.random, 3) - 1;
        dy = below(&market.random, 3) - 1;
    } while (!dx && !dy);
    while (*link != self) link = &market.traders[*link].next;
    *link = me->next;
    enter(self, (me->x + dx + side) % side, (me->y + dy + side) % side);
    if (!me->coins) return;
    for (int other = me->next; other != NONE; other = market.traders[other].next)
        market.mates[mates++] = other;
    if (!mates) return;
    market.traders[market.mates[below(&market.random, mates)]].coins++;
    me->coins--;
}

/* The share of traders that have nothing. */
double boltzmann_steps(int side, int steps) {
    const int count = side * side;
    if (!market.random) {
        memset(market.heads, NONE, sizeof market.heads);
        for (int i = 0; i < count; i++) {
            const int x = below(&market.random, side), y = below(&market.random, side);
            market.traders[i].coins = 1;
            enter(i, x, y);
        }
    }
    for (int step = 0; step < steps; step++) {
        shuffle(&market.random, market.order, count);
        for (int i = 0; i < count; i++) trade(market.order[i], side);
    }
    int broke = 0;
    for (int i = 0; i < count; i++) broke += !market.traders[i].coins;
    return (double)broke / count;
}

/* The magnetisation. */
double ising_steps(int side, double temperature, int steps) {
    static uint64_t random;
    static int8_t spins[MOST_AGENTS];
    static int order[MOST_AGENTS];
    const int count = side * side;
    if (!random) memset(spins, 1, sizeof spins);
    for (int step = 0; step < steps; step++) {
        shuffle(&random, order, count);
        for (int i = 0; i < count; i++) {
            const int at = order[i], x = at % side, y = at / side;
            const int around =
                spins[y * side + (x + 1) % side] + spins[y * side + (x + side - 1) % side] +
                spins[(y + 1) % side * side + x] + spins[(y + side - 1) % side * side + x];
            const int change = 2 * spins[at] * around;
            if (change <= 0 || unit(&random) < exp(-change / temperature))
                spins[at] = (int8_t)-spins[at];
        }
    }
    int sum = 0;
    for (int i = 0; i < count; i++) sum += spins[i];
    return fabs((double)sum / count);
}
