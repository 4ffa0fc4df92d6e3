/* grid.distance: the cost of the cheapest path from each cell to a goal, by Dijkstra's algorithm
 * from all the goals at once. */
#pragma once

#include "grid.h"

#include <math.h>
#include <stdio.h>

/* A step to a neighbour. */
typedef struct move {
    int by[3];
    int axes; /* along which it moves */
    double length;
} move;

typedef struct search {
    const neap_batch *batch;
    const uint8_t *walls;
    const float *costs;
    double *distances;
    /* The cells that have been reached and not yet left. If all steps cost the same, they are a
     * queue from `first`; otherwise a binary heap, with each cell's place in `places`. */
    uint32_t *open, *places;
    size_t first, count;
} search;

static inline void put_open(const search *search, size_t place, uint32_t cell) {
    search->open[place] = cell;
    search->places[cell] = (uint32_t)place;
}

static inline void reach(search *search, uint32_t cell, double distance) {
    const bool is_new = search->distances[cell] == INFINITY;
    search->distances[cell] = distance;
    if (!search->places) {
        search->open[search->count++] = cell;
        return;
    }
    size_t place = is_new ? search->count++ : search->places[cell];
    for (; place && distance < search->distances[search->open[(place - 1) / 2]];
         place = (place - 1) / 2)
        put_open(search, place, search->open[(place - 1) / 2]);
    put_open(search, place, cell);
}

static inline uint32_t take_nearest(search *search) {
    if (!search->places) return search->open[search->first++];
    const uint32_t *open = search->open;
    const double *distances = search->distances;
    const uint32_t nearest = open[0], last = open[--search->count];
    size_t place = 0;
    for (size_t child; (child = 2 * place + 1) < search->count; place = child) {
        child += child + 1 < search->count && distances[open[child + 1]] < distances[open[child]];
        if (distances[last] <= distances[open[child]]) break;
        put_open(search, place, open[child]);
    }
    put_open(search, place, last);
    return nearest;
}

/* Straight steps come first, so that they win ties. */
static int list_moves(move *moves, uint32_t axes, bool diagonal) {
    int count = 0;
    for (int wanted = 1; wanted <= (diagonal ? 3 : 1); wanted++)
        for (int i = 0; i < 27; i++) {
            const int x = i % 3 - 1, y = i / 3 % 3 - 1, z = i / 9 - 1;
            if (x * x + y * y + z * z == wanted && (!z || axes == 3))
                moves[count++] = (move){{x, y, z}, wanted, sqrt(wanted)};
        }
    return count;
}

static inline bool is_open(const search *search, int64_t cell) {
    return cell >= 0 && !(search->walls && search->walls[cell]) &&
           !(search->costs && search->costs[cell] == INFINITY);
}

/* A diagonal step needs all the cells that it passes between. */
static bool cuts_corner(const search *search, const int64_t *at, const int *by) {
    const int all = (by[0] != 0) | (by[1] != 0) << 1 | (by[2] != 0) << 2;
    for (int some = (all - 1) & all; some; some = (some - 1) & all)
        if (!is_open(search,
                     neap_cell(search->batch->grids, at[0] + (some & 1 ? by[0] : 0),
                               at[1] + (some & 2 ? by[1] : 0), at[2] + (some & 4 ? by[2] : 0))))
            return true;
    return false;
}

static void leave(search *search, uint32_t cell, const move *moves, int move_count) {
    const neap_grid *grids = search->batch->grids;
    const uint32_t line = cell / grids->size[0];
    const int64_t at[] = {cell % grids->size[0], line % grids->size[1], line / grids->size[1]};
    for (const move *m = moves; m < moves + move_count; m++) {
        const int64_t next = neap_cell(grids, at[0] + m->by[0], at[1] + m->by[1], at[2] + m->by[2]);
        if (!is_open(search, next)) continue;
        const double distance =
            search->distances[cell] + m->length * (search->costs ? search->costs[next] : 1);
        if (distance >= search->distances[next] || (m->axes > 1 && cuts_corner(search, at, m->by)))
            continue;
        reach(search, (uint32_t)next, distance);
        for (int axis = 0; axis < 3; axis++)
            if (grids[PATH_STEP + axis].values)
                ((int8_t *)grids[PATH_STEP + axis].values)[next] = (int8_t)-m->by[axis];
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
        neap_scratch(batch, count * (sizeof(double) + sizeof(uint32_t) * (1 + needs_heap)));
    if (!search.distances) return NULL;
    search.open = (uint32_t *)(search.distances + count);
    search.places = needs_heap ? search.open + count : NULL;
    for (int axis = 0; axis < 3; axis++)
        if (grids[PATH_STEP + axis].values) memset(grids[PATH_STEP + axis].values, 0, count);
    for (size_t cell = 0; cell < count; cell++) {
        search.distances[cell] = INFINITY;
        if (goals[cell]) reach(&search, (uint32_t)cell, 0);
    }
    move moves[26];
    const int move_count = list_moves(moves, grids->axes, diagonal);
    for (size_t done = 0; search.first < search.count; done++) {
        if (done % 65536 == 0) neap_progress(batch);
        leave(&search, take_nearest(&search), moves, move_count);
    }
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
