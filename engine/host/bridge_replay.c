#include "host/bridge_replay.h"

#include "async/async.h"

double neap_bridge_draws(neap_bridge *bridge) {
    return (double)bridge->world->time.draws;
}

void neap_bridge_set_draws(neap_bridge *bridge, double draws) {
    bridge->world->time.draws = (uint64_t)draws;
}

static landings *begin_landings(neap_bridge *bridge, landing_mode mode) {
    if (!async_of(bridge->world)) return NULL;
    landings *landings = &async_of(bridge->world)->tasks.landings;
    landings->mode = mode;
    landings->numbers.count = landings->next = 0;
    return landings;
}

void neap_bridge_note_landings(neap_bridge *bridge) {
    begin_landings(bridge, LANDINGS_NOTED);
}

bool neap_bridge_give_landings(neap_bridge *bridge, const double *numbers, uint32_t count) {
    store *store = world_store(bridge->world);
    landings *landings = begin_landings(bridge, LANDINGS_GIVEN);
    if (!landings || !count) return true;
    if (!VECTOR_RESERVE(&store->memory, &landings->numbers, count))
        return FAIL_MEMORY(&store->error);
    for (uint32_t i = 0; i < count; i++) landings->numbers.items[i] = numbers[i];
    landings->numbers.count = count;
    return true;
}

double neap_bridge_end_landings(neap_bridge *bridge, const double **numbers) {
    if (!async_of(bridge->world)) return 0;
    landings *landings = &async_of(bridge->world)->tasks.landings;
    landings->mode = LANDINGS_FREE;
    if (numbers) *numbers = landings->numbers.items;
    return (double)landings->numbers.count;
}
