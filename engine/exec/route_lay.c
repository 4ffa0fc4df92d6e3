/* route.h: laying the route, and cutting it into batches. */
#include "base/platform.h"
#include "exec/runs.h"

enum {
    SHORTEST_TILE = 512,
    /* Threads that cut a column at a multiple of this many rows share no cache line. */
    LINE_ROWS = CACHE_LINE
};

/* A fusable system has batches only from its run's beginning until it is routed or ends. */
static bool takes_part(const struct system *system) {
    return system->batches > 0;
}

/* The chunk's stop, which is added to the group's if it is not yet among them. */
static route_stop *find_stop(route *route, size_t groups_first, chunk *chunk) {
    uint32_t *at = &route->stop_of.items[chunk->id];
    if (*at < groups_first || *at >= route->stops.count || route->stops.items[*at].chunk != chunk) {
        *at = (uint32_t)route->stops.count++;
        route->stops.items[*at] = (route_stop){.chunk = chunk, .folded = NO_ROW};
    }
    return &route->stops.items[*at];
}

/* Tiles fill half of a core's own cache. Those that fit its first level are slower: the processor
 * fetches ahead well only along longer runs of memory. */
static uint32_t tile_rows(const route *route, const route_stop *stop) {
    const table *table = stop->chunk->table;
    uint64_t counted = 0; /* by column, which only past 64 takes two for one */
    size_t bytes = 0;
    for (uint32_t i = 0; i < stop->visits; i++) {
        const bound_list *columns =
            &route->visits.items[stop->first_visit + i].system->run.binding.columns;
        for (const bound *b = columns->items; b < columns->items + columns->count; b++) {
            const uint32_t first = b->field ? table_column(table, b->schema) : 0;
            const uint64_t bit = first ? 1ULL << (first + b->field->index) % 64 : 0;
            if (bit & ~counted) bytes += b->field->size;
            counted |= bit;
        }
    }
    uint32_t rows = SHORTEST_TILE;
    while (rows < CHUNK_ROWS && bytes * rows * 2 <= route->tile_bytes) rows *= 2;
    return rows;
}

/* The member that reduces has its chunks first and in its own order, as its blocks run over from
 * one into the next. */
static void lay_group(neap_world *world, const declaration *group) {
    route *route = &world->route;
    const size_t first = route->stops.count;
    if (group->reducer && takes_part(system_of(group->reducer)))
        VECTOR_EACH (span, system_of(group->reducer)->spans)
            find_stop(route, first, span->chunk)->folded = span->first;
    for (const declaration *member = group; member; member = member->next_in_group)
        if (takes_part(system_of(member)))
            VECTOR_EACH (span, system_of(member)->spans)
                find_stop(route, first, span->chunk)->visits++;
    route_stop *const end = route->stops.items + route->stops.count;
    for (route_stop *next = route->stops.items + first; next < end; next++) {
        next->first_visit = (uint32_t)route->visits.count;
        route->visits.count += next->visits;
        next->visits = 0;
    }
    for (const declaration *member = group; member; member = member->next_in_group) {
        struct system *system = system_of(member);
        if (!takes_part(system)) continue;
        runs_route(world, system);
        VECTOR_EACH (span, system->spans) {
            route_stop *found = find_stop(route, first, span->chunk);
            route->visits.items[found->first_visit + found->visits++] = (route_visit){system, span};
        }
    }
    for (route_stop *next = route->stops.items + first; next < end; next++) {
        const bool alike =
            next > route->stops.items + first && next[-1].chunk->table == next->chunk->table;
        if (next->visits == 1 || next->chunk->count < 2 * SHORTEST_TILE)
            next->tile = CHUNK_ROWS;
        else
            next->tile = alike ? next[-1].tile : tile_rows(route, next);
    }
}

static bool has_company(const struct system *system) {
    for (const declaration *later = system->declaration.next_in_group; later;
         later = later->next_in_group)
        if (takes_part(system_of(later))) return true;
    return false;
}

bool route_lay(neap_world *world) {
    route *route = &world->route;
    store *store = world_store(world);
    size_t spans = 0;
    if (!route->tile_bytes) route->tile_bytes = cpu_cache_bytes() / 2;
    VECTOR_EACH (system, &world->active)
        if ((*system)->declaration.group && (*system)->batches) spans += (*system)->spans->count;
    route->stops.count = route->visits.count = route->cuts.count = 0;
    if (!VECTOR_RESERVE(&store->memory, &route->stops, spans) ||
        !VECTOR_RESERVE(&store->memory, &route->visits, spans) ||
        !VECTOR_RESERVE(&store->memory, &route->cuts, 2))
        return false;
    while (route->stop_of.count < store->chunks.count)
        if (!VECTOR_PUSH(&store->memory, &route->stop_of, 0)) return false;
    while (route->travellers.count < world->threads)
        if (!VECTOR_PUSH(&store->memory, &route->travellers, (traveller){0})) return false;
    VECTOR_EACH (system, &world->active)
        if ((*system)->declaration.group && takes_part(*system) && has_company(*system))
            lay_group(world, (*system)->declaration.group);
    route->cuts.items[0] = (route_cut){0, 0};
    route->cuts.items[1] = (route_cut){(uint32_t)route->stops.count, 0};
    route->cuts.count = route->stops.count ? 2 : 0;
    return true;
}

static double row_cost(const route *route, const route_stop *stop) {
    double cost = 0.01;
    for (uint32_t i = 0; i < stop->visits; i++)
        cost += runs_row_cost(route->visits.items[stop->first_visit + i].system);
    return cost;
}

/* The first row where the stop may be cut, once `wanted` rows from `row` are done. */
static uint32_t next_cut(const route_stop *stop, uint32_t row, double wanted) {
    if (wanted >= stop->chunk->count - row) return stop->chunk->count;
    if (wanted > 0) row += (uint32_t)wanted + 1;
    if (stop->folded != NO_ROW)
        return (uint32_t)round_up(stop->folded + row, BLOCK_ROWS) - stop->folded;
    return wanted < LINE_ROWS ? row : (uint32_t)round_up(row, LINE_ROWS);
}

/* Short of memory the last batch takes the rest, with the same result. */
void route_split(neap_world *world, double nanoseconds) {
    route *route = &world->route;
    if (!route->cuts.count) return;
    route->cuts.count = 1;
    double left = nanoseconds;
    for (uint32_t i = 0; i < route->stops.count; i++) {
        const route_stop *stop = &route->stops.items[i];
        const double cost = row_cost(route, stop);
        uint32_t row = 0;
        for (uint32_t next; (next = next_cut(stop, row, left / cost)) < stop->chunk->count &&
                            VECTOR_RESERVE(&world_store(world)->memory, &route->cuts, 2);
             left = nanoseconds)
            route->cuts.items[route->cuts.count++] = (route_cut){i, row = next};
        left -= cost * (stop->chunk->count - row);
    }
    route->cuts.items[route->cuts.count++] = (route_cut){(uint32_t)route->stops.count, 0};
}

void route_free(memory *memory, route *route) {
    VECTOR_EACH (traveller, &route->travellers) VECTOR_FREE(memory, &traveller->recorded);
    VECTOR_FREE(memory, &route->travellers);
    VECTOR_FREE(memory, &route->stops);
    VECTOR_FREE(memory, &route->visits);
    VECTOR_FREE(memory, &route->cuts);
    VECTOR_FREE(memory, &route->stop_of);
}
