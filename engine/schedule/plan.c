#include "schedule/plan.h"

#include "schedule/fusion.h"

/* Who has touched a schema: its last writer, and the readers since. Writers that keep to
 * different fields count as one. */
typedef struct touches {
    declaration *writer;
    declaration_list readers;
    /* If the last writer keeps to some fields: */
    field_uses fields;
    declaration_list beside;  /* the writers just before it that keep to others */
    declaration_list earlier; /* those that all of them follow */
} touches;

typedef struct planner {
    store *store;
    plan *plan;
    const phases *phases;
    graph graph;
    touches *touches; /* by schema id */
    declaration *last_on_main;
    const declaration *latest_follower; /* of those that only start in order with it */
    uint64_t *ready; /* a heap of nodes whose constraints are met, under their priority */
    size_t ready_count;
    uint64_t *places;
} planner;

/* A phase's `on` systems come after its others. */
static uint64_t turn_of(const declaration *system) {
    return (uint64_t)system->phase * 2 + system->handles;
}

/* Groups come first, as they take no time; then the earliest-declared of the earliest turn. */
static void push_ready(planner *planner, uint32_t node) {
    const declaration *system = planner->graph.nodes.items[node].system;
    const uint64_t key = (system ? turn_of(system) + 1 : 0) << 32 | node;
    size_t at = planner->ready_count++;
    for (; at && planner->ready[(at - 1) / 2] > key; at = (at - 1) / 2)
        planner->ready[at] = planner->ready[(at - 1) / 2];
    planner->ready[at] = key;
}

static uint32_t pop_ready(planner *planner) {
    uint64_t *heap = planner->ready;
    const uint32_t first = (uint32_t)heap[0];
    const size_t count = --planner->ready_count;
    size_t at = 0;
    for (size_t child; (child = at * 2 + 1) < count; at = child) {
        if (child + 1 < count && heap[child + 1] < heap[child]) child++;
        if (heap[count] <= heap[child]) break;
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
    return first;
}

static bool follow(planner *planner, declaration *from, declaration *to, cause cause) {
    if (!from || from->phase != to->phase) return true;
    /* A placed system is prepared as its stage starts, so before the main thread's own. */
    const bool in_turn = from->main_thread && to->main_thread && (from->placed || !to->placed);
    const uint32_t stage = from->stage + !(in_turn || fusion_allows(from, to, &cause));
    if (stage > to->stage) to->stage = stage;
    return VECTOR_PUSH(&planner->store->memory, &planner->plan->dependencies,
                       (dependency){from, to, cause}) ||
           FAIL_MEMORY(&planner->store->error);
}

static bool follow_all(planner *planner, const declaration_list *list, declaration *to,
                       cause cause) {
    VECTOR_EACH (from, list)
        if (!follow(planner, *from, to, cause)) return false;
    return true;
}

static bool note(planner *planner, declaration_list *list, declaration *system) {
    return VECTOR_PUSH(&planner->store->memory, list, system) ||
           FAIL_MEMORY(&planner->store->error);
}

static bool are_apart(field_uses a, field_uses b) {
    return a.written && b.written && !(a.written & b.used) && !(b.written & a.used);
}

static bool follow_conflicts(planner *planner, declaration *system, const term *term) {
    touches *touches = &planner->touches[term->schema->id];
    const cause cause = {.schema = term->schema};
    if (!(term->uses & (USES_READING | USES_WRITING))) return true;
    if (!touches->readers.count && are_apart(touches->fields, term->fields)) {
        if (!note(planner, &touches->beside, touches->writer)) return false;
        touches->writer = system;
        touches->fields.used |= term->fields.used;
        touches->fields.written |= term->fields.written;
        return follow_all(planner, &touches->earlier, system, cause);
    }
    const size_t first = planner->plan->dependencies.count;
    if (!follow_all(planner, &touches->beside, system, cause) ||
        !follow(planner, touches->writer, system, cause))
        return false;
    if (!(term->uses & USES_WRITING)) return note(planner, &touches->readers, system);
    if (!follow_all(planner, &touches->readers, system, cause)) return false;
    touches->writer = system;
    touches->fields = term->fields;
    touches->readers.count = touches->beside.count = touches->earlier.count = 0;
    for (size_t i = first; term->fields.written && i < planner->plan->dependencies.count; i++)
        if (!note(planner, &touches->earlier, planner->plan->dependencies.items[i].from))
            return false;
    return true;
}

/* The `on` systems of a phase share a last stage, in which they take turns. */
static void stage_handler(const plan *plan, declaration *system) {
    system->stage = 1;
    system->group = system;
    for (size_t i = system->position; i-- && plan->listed.items[i]->phase == system->phase;) {
        const declaration *earlier = plan->listed.items[i];
        const uint32_t stage = earlier->stage + !earlier->handles;
        if (stage > system->stage) system->stage = stage;
        if (earlier->handles) return;
    }
}

/* A stage starts its kernels before its main-thread systems, so the next of those may share it. */
static bool list_system(planner *planner, declaration *system) {
    plan *plan = planner->plan;
    system->position = (uint32_t)plan->listed.count;
    plan->listed.items[plan->listed.count++] = system;
    if (system->handles) {
        stage_handler(plan, system);
        return true;
    }
    const size_t before = plan->dependencies.count;
    VECTOR_EACH (term, &system->terms)
        if (!follow_conflicts(planner, system, term)) return false;
    const size_t conflicts = plan->dependencies.count - before;
    const bool keeps_main_order = system->main_thread || system->follows_main;
    if (keeps_main_order && !follow(planner, planner->last_on_main, system, (cause){0}))
        return false;
    /* Any of those may turn out to be Lua that changes what the others capture. */
    const declaration *follower = planner->latest_follower;
    if (keeps_main_order && follower && follower->phase == system->phase &&
        follower->stage > system->stage)
        system->stage = follower->stage;
    if (!fusion_join(system, conflicts ? plan->dependencies.items + before : NULL, conflicts))
        system->stage++;
    if (system->main_thread)
        planner->last_on_main = system;
    else if (system->follows_main)
        planner->latest_follower = system;
    return true;
}

static bool contradict(planner *planner, const declaration *from, const declaration *to,
                       const cause *cause) {
    neap_error *error = &planner->store->error;
    const char *source = cause->owner->source;
    error_set(error, NEAP_INVALID, "%s%s", source ? source : "", source ? ": " : "");
    cause_describe(cause, from, to, error);
    if (from->phase == to->phase)
        error_append(error,
                     ", but \"%s\" is an `on` system, and those follow the others of their phase; "
                     "move it to an earlier phase, or drop the constraint",
                     from->name);
    else
        error_append(
            error,
            ", but \"%s\" is in phase \"%s\", and \"%s\" in the later phase \"%s\"; move one "
            "of them or drop the constraint",
            to->name, to->phase_name, from->name, from->phase_name);
    return false;
}

static uint64_t lateness(const declaration *system) {
    return turn_of(system) << 33 | (uint64_t)system->stage << 1 | !system->main_thread;
}

static bool release(planner *planner, const node *source, const arc *arc) {
    node *target = &planner->graph.nodes.items[arc->to];
    declaration *from = source->system ? source->system : source->latest;
    const cause cause = arc->cause.owner ? arc->cause : source->latest_cause;
    if (--target->waiting == 0) push_ready(planner, arc->to);
    if (!from) return true;
    if (target->system)
        return turn_of(from) > turn_of(target->system)
                   ? contradict(planner, from, target->system, &cause)
                   : follow(planner, from, target->system, cause);
    if (!target->latest || lateness(from) > lateness(target->latest)) {
        target->latest = from;
        target->latest_cause = cause;
    }
    return true;
}

static bool list_all(planner *planner) {
    const graph *graph = &planner->graph;
    for (uint32_t i = 0; i < graph->nodes.count; i++)
        if (!graph->nodes.items[i].waiting) push_ready(planner, i);
    size_t done = 0;
    for (; planner->ready_count; done++) {
        const node *node = &graph->nodes.items[pop_ready(planner)];
        if (node->system && !list_system(planner, node->system)) return false;
        for (uint32_t at = node->first_arc; at != NO_ARC; at = graph->arcs.items[at].next)
            if (!release(planner, node, &graph->arcs.items[at])) return false;
    }
    if (done < graph->nodes.count) graph_explain_cycle(planner->store, graph);
    return done == graph->nodes.count;
}

/* A counting sort. The stages of a phase are no more than its systems, which are listed together.
 */
static void sort_by_stage(plan *plan, uint64_t *places) {
    declaration *const *listed = plan->listed.items;
    const size_t count = plan->staged.count = plan->listed.count;
    uint64_t *starts = places + count;
    for (size_t i = 0, first = 0; i < count; i++) {
        if (listed[i]->phase != listed[first]->phase) first = i;
        places[i] = first + listed[i]->stage - 1;
        starts[places[i] + 1]++;
    }
    for (size_t i = 1; i < count; i++) starts[i] += starts[i - 1];
    for (size_t i = 0; i < count; i++) plan->staged.items[starts[places[i]]++] = listed[i];
}

static bool make(planner *planner, const declaration_list *systems, const system_names *names) {
    store *store = planner->store;
    plan *plan = planner->plan;
    for (uint32_t i = 0; i < systems->count; i++) {
        declaration *system = systems->items[i];
        system->position = i;
        system->stage = 1;
        if (!planner->phases ||
            phases_find(store, planner->phases, system->phase_name, &system->phase))
            continue;
        declaration_blame(system, &store->error);
        return false;
    }
    if (!graph_build(store, &planner->graph, systems->items, systems->count, names)) return false;
    planner->ready = memory_alloc(&store->memory, sizeof(uint64_t) * planner->graph.nodes.count);
    planner->touches = memory_alloc(&store->memory, sizeof(touches) * store->schemas.count);
    planner->places = memory_alloc(&store->memory, sizeof(uint64_t) * (systems->count * 2 + 1));
    if (!planner->ready || !planner->places || !planner->touches ||
        !VECTOR_RESERVE(&store->memory, &plan->listed, systems->count + 1) ||
        !VECTOR_RESERVE(&store->memory, &plan->staged, systems->count + 1))
        return FAIL_MEMORY(&store->error);
    if (!list_all(planner)) return false;
    fusion_finish(plan->listed.items, plan->listed.count);
    sort_by_stage(plan, planner->places);
    return true;
}

bool plan_make(store *store, plan *plan, const phases *phases, const declaration_list *systems,
               const system_names *names) {
    planner planner = {.store = store, .plan = plan, .phases = phases, .graph.is_partial = !phases};
    plan->listed.count = plan->staged.count = plan->dependencies.count = 0;
    const bool made = make(&planner, systems, names);
    for (size_t i = 0; planner.touches && i < store->schemas.count; i++) {
        VECTOR_FREE(&store->memory, &planner.touches[i].readers);
        VECTOR_FREE(&store->memory, &planner.touches[i].beside);
        VECTOR_FREE(&store->memory, &planner.touches[i].earlier);
    }
    memory_free(&store->memory, planner.touches);
    memory_free(&store->memory, planner.ready);
    memory_free(&store->memory, planner.places);
    graph_free(&store->memory, &planner.graph);
    return made;
}

void plan_free(memory *memory, plan *plan) {
    VECTOR_FREE(memory, &plan->listed);
    VECTOR_FREE(memory, &plan->staged);
    VECTOR_FREE(memory, &plan->dependencies);
}
