#include "schedule/phases.h"

#include <string.h>

bool phases_init(store *store, phases *phases) {
    phases->names.memory = &store->memory;
    return phases_declare(store, phases, "pre", NULL, NULL) &&
           phases_declare(store, phases, "update", NULL, NULL) &&
           phases_declare(store, phases, "post", NULL, NULL);
}

static uint32_t index_of(const phases *phases, const char *name) {
    uint32_t at = 0;
    while (at < phases->list.count && strcmp(phases->list.items[at].name, name) != 0) at++;
    return at;
}

bool phases_find(store *store, const phases *phases, const char *name, uint32_t *index) {
    *index = index_of(phases, name);
    if (*index < phases->list.count) return true;
    nearest nearest = {.wanted = name};
    VECTOR_EACH (phase, &phases->list) nearest_offer(&nearest, phase->name);
    if (strcmp(name, PHASE_MANUAL) == 0)
        return FAIL(&store->error, "the manual phase is not part of the tick; name another");
    nearest_offer(&nearest, PHASE_MANUAL);
    return FAIL(&store->error, "unknown phase \"%s\"%s", name,
                nearest_hint(&nearest, "; declare it with world:phase"));
}

/* Past the phases already put after it, so that those keep the order they were declared in. */
static uint32_t place_after(const phases *phases, uint32_t anchor, uint32_t limit) {
    uint32_t at = anchor + 1;
    while (at < limit && phases->list.items[at].after &&
           index_of(phases, phases->list.items[at].after) >= anchor)
        at++;
    return at;
}

bool phases_declare(store *store, phases *phases, const char *name, const char *after,
                    const char *before) {
    const uint32_t count = (uint32_t)phases->list.count;
    if (!name || !*name) return FAIL(&store->error, "a phase needs a name");
    if (index_of(phases, name) < count || strcmp(name, PHASE_MANUAL) == 0)
        return FAIL(&store->error, "there is already a phase \"%s\"; pick another name", name);
    if (count == PHASE_LIMIT)
        return FAIL_LIMIT(&store->error, "a world has at most %d phases", PHASE_LIMIT);
    uint32_t at = count;
    uint32_t anchor = 0;
    if ((before && !phases_find(store, phases, before, &at)) ||
        (after && !phases_find(store, phases, after, &anchor)))
        return false;
    if (after && before && anchor >= at)
        return FAIL(&store->error, "phase \"%s\" can't be both after \"%s\" and before \"%s\"",
                    name, after, before);
    if (after) at = place_after(phases, anchor, at);

    phase made = {.after = after ? phases->list.items[anchor].name : NULL};
    if (!VECTOR_RESERVE(&store->memory, &phases->list, 1) ||
        !arena_text(&phases->names, name, &made.name))
        return FAIL_MEMORY(&store->error);
    memmove(&phases->list.items[at + 1], &phases->list.items[at], (count - at) * sizeof made);
    phases->list.items[at] = made;
    phases->list.count++;
    return true;
}

void phases_free(memory *memory, phases *phases) {
    VECTOR_FREE(memory, &phases->list);
    arena_free(&phases->names);
}
