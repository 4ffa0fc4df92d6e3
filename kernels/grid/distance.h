/* grid.distance: the cost of the cheapest path from each cell to a goal, by Dijkstra's algorithm
 * from all the goals at once. */
#pragma once

#include "grid.h"

#include <math.h>
#include <stdio.h>

enum {
    MOST_MOVES = 26
};

/* A step to a neighbour. */
typedef struct move {
    int by[3];
    int64_t offset; /* to the neighbour's number, away from the edges */
    /* A bit for each move whose cell must be open: its own, and those that it passes between. */
    uint32_t needs;
    double length;
} move;

typedef struct search {
    const neap_batch *batch;
    const uint8_t *walls;
    const float *costs;
    double *distances;
    /* The cells that have been reached and not yet left. If all steps cost the same, they are a
     * queue from `first`. Otherwise they are a binary heap, with each cell's place in `places` and
     * the bits of its distance, which order as it does, in `keys`. The order in which equals leave
     * the heap decides between equal paths, so it is part of the result. */
    uint32_t *open, *places;
    uint64_t *keys;
    size_t first, count;
} search;

static inline void put_open(const search *search, size_t place, uint32_t cell, uint64_t key) {
    search->open[place] = cell;
    search->keys[place] = key;
    search->places[cell] = (uint32_t)place;
}

static inline void reach(search *search, uint32_t cell, double distance) {
    const bool is_new = search->distances[cell] == INFINITY;
    search->distances[cell] = distance;
    if (!search->places) {
        search->open[search->count++] = cell;
        return;
    }
    uint64_t key;
    memcpy(&key, &distance, sizeof key);
    size_t place = is_new ? search->count++ : search->places[cell];
    for (size_t parent; place && key < search->keys[parent = (place - 1) / 2]; place = parent)
        put_open(search, place, search->open[parent], search->keys[parent]);
    put_open(search, place, cell, key);
}

static inline uint32_t take_nearest(search *search) {
    if (!search->places) return search->open[search->first++];
    const size_t count = --search->count;
    const uint32_t *open = search->open, nearest = open[0], last = open[count];
    uint64_t *keys = search->keys;
    const uint64_t key = keys[count];
    keys[count] = UINT64_MAX; /* for an only child to beat */
    size_t place = 0;
    for (size_t child; (child = 2 * place + 1) < count; place = child) {
        child += keys[child + 1] < keys[child];
        if (key <= keys[child]) break;
        put_open(search, place, open[child], keys[child]);
    }
    put_open(search, place, last, key);
    return nearest;
}

static bool is_part_of(const move *part, const move *whole) {
    for (int axis = 0; axis < 3; axis++)
        if (part->by[axis] && part->by[axis] != whole->by[axis]) return false;
    return true;
}

/* Straight steps come first. */
static int list_moves(move *moves, const neap_grid *grid, bool diagonal) {
    int count = 0;
    for (int wanted = 1; wanted <= (diagonal ? 3 : 1); wanted++)
        for (int i = 0; i < 27; i++) {
            const int x = i % 3 - 1, y = i / 3 % 3 - 1, z = i / 9 - 1;
            if (x * x + y * y + z * z != wanted || (z && grid->axes != 3)) continue;
            move *made = &moves[count++];
            *made = (move){{x, y, z},
                           x + (y + z * (int64_t)grid->size[1]) * grid->size[0],
                           .length = sqrt(wanted)};
            for (int part = 0; part < count; part++)
                made->needs |= (uint32_t)is_part_of(&moves[part], made) << part;
        }
    return count;
}

/* Lists the cell's neighbours, and returns a bit for each that is in the grid. The cell itself
 * stands in for the others. */
static inline uint32_t find_neighbours(const neap_grid *grid, uint32_t cell, const move *moves,
                                       int move_count, uint32_t *next) {
    const uint32_t *size = grid->size, x = cell % size[0], line = cell / size[0];
    const uint32_t y = grid->axes == 3 ? line % size[1] : line;
    const uint32_t z = grid->axes == 3 ? line / size[1] : 0;
    uint32_t inside = UINT32_MAX;
    if (x && x + 1 < size[0] && y && y + 1 < size[1] &&
        (grid->axes < 3 || (z && z + 1 < size[2]))) {
        for (int m = 0; m < move_count; m++) next[m] = (uint32_t)(cell + moves[m].offset);
        return inside;
    }
    for (int m = 0; m < move_count; m++) {
        const int *by = moves[m].by;
        const int64_t found =
            neap_cell(grid, (int64_t)x + by[0], (int64_t)y + by[1], (int64_t)z + by[2]);
        next[m] = found < 0 ? cell : (uint32_t)found;
        inside ^= (uint32_t)(found < 0) << m;
    }
    return inside;
}

static inline double distance_by(const search *search, double here, const move *move,
                                 uint32_t next) {
    return here + move->length * (search->costs ? search->costs[next] : 1);
}

/* Which neighbours are open, and which are brought nearer, can't be predicted. So both are found
 * without a branch. */
static inline __attribute__((always_inline)) void leave(search *search, uint32_t cell,
                                                        const move *moves, int move_count) {
    const neap_grid *grids = search->batch->grids;
    const double here = search->distances[cell];
    uint32_t next[MOST_MOVES], nearer = 0;
    uint32_t closed = ~find_neighbours(grids, cell, moves, move_count, next);
    for (int m = 0; search->walls && m < move_count; m++)
        closed |= (uint32_t)(search->walls[next[m]] != 0) << m;
    for (int m = 0; search->costs && m < move_count; m++)
        closed |= (uint32_t)(search->costs[next[m]] == INFINITY) << m;
    for (int m = 0; m < move_count; m++)
        nearer |= (uint32_t)((distance_by(search, here, &moves[m], next[m]) <
                              search->distances[next[m]]) &
                             !(closed & moves[m].needs))
                  << m;
    for (; nearer; nearer &= nearer - 1) {
        const int m = __builtin_ctz(nearer);
        const double distance = distance_by(search, here, &moves[m], next[m]);
        /* In a narrow grid that wraps, two moves can lead to one cell. */
        if (distance >= search->distances[next[m]]) continue;
        reach(search, next[m], distance);
        for (int axis = 0; axis < 3; axis++)
            if (grids[PATH_STEP + axis].values)
                ((int8_t *)grids[PATH_STEP + axis].values)[next[m]] = (int8_t)-moves[m].by[axis];
    }
}

/* Inlined with the usual numbers of moves as constants. */
static inline __attribute__((always_inline)) void leave_all(search search, const move *moves,
                                                            int move_count) {
    for (size_t done = 0; search.first < search.count; done++) {
        if (done % 65536 == 0) neap_progress(search.batch);
        leave(&search, take_nearest(&search), moves, move_count);
    }
}

static bool check_costs(const neap_batch *batch, const float *costs, size_t cells) {
    const uint32_t *size = batch->grids->size;
    for (size_t cell = 0; costs && cell < cells; cell++) {
        if (costs[cell] >= 0) continue;
        char message[128];
        snprintf(message, sizeof message,
                 "the cell at %zu, %zu has a cost of %g; set it to 0 or more", cell % size[0],
                 cell / size[0] % size[1], (double)costs[cell]);
        neap_fail(batch, 0, message);
        return false;
    }
    return true;
}

/* A distance for each cell, in the batch's scratch; or NULL, and the system has failed. */
static const double *find_distances(const neap_batch *batch, size_t *cells) {
    if (!grids_agree(batch, PATH_LOOKUPS)) return NULL;
    const neap_grid *grids = batch->grids;
    const uint8_t *goals = grids[PATH_GOAL].values;
    const size_t count = *cells = (size_t)grids->size[0] * grids->size[1] * grids->size[2];
    const bool diagonal = batch->params[0] != 0, needs_heap = diagonal || grids[PATH_COST].values;
    search search = {
        .batch = batch, .walls = grids[PATH_WALL].values, .costs = grids[PATH_COST].values};
    if (!check_costs(batch, search.costs, count)) return NULL;
    search.distances =
        neap_scratch(batch, count * (sizeof(double) + sizeof(uint32_t)) * (1 + needs_heap));
    if (!search.distances) return NULL;
    search.keys = (uint64_t *)(search.distances + count);
    search.open = (uint32_t *)(search.keys + count * needs_heap);
    search.places = needs_heap ? search.open + count : NULL;
    for (int axis = 0; axis < 3; axis++)
        if (grids[PATH_STEP + axis].values) memset(grids[PATH_STEP + axis].values, 0, count);
    for (size_t cell = 0; cell < count; cell++) {
        search.distances[cell] = INFINITY;
        if (goals[cell]) reach(&search, (uint32_t)cell, 0);
    }
    move moves[MOST_MOVES];
    const int move_count = list_moves(moves, grids, diagonal);
    if (move_count == 4)
        leave_all(search, moves, 4);
    else if (move_count == 8)
        leave_all(search, moves, 8);
    else
        leave_all(search, moves, move_count);
    return search.distances;
}

static void distance_f32(const neap_batch *batch) {
    size_t cells = 0;
    const double *distances = find_distances(batch, &cells);
    for (size_t i = 0; distances && i < cells; i++)
        ((float *)batch->grids[PATH_DISTANCE].values)[i] = (float)distances[i];
}

static void distance_f64(const neap_batch *batch) {
    size_t cells = 0;
    const double *distances = find_distances(batch, &cells);
    if (distances) memcpy(batch->grids[PATH_DISTANCE].values, distances, sizeof(double) * cells);
}
