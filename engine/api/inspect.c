/* neap.h: a world's figures, failures and plan. */
#include "api/api.h"

#include "async/background.h"
#include "tick/schedule.h"

#include <stdio.h>

neap_stats neap_world_stats(const neap_world *world) {
    if (stepper_shuts_out(&world->stepper)) return (neap_stats){.simd = ""};
    const store *store = &world->structure.store;
    return (neap_stats){.entities = store_entity_count(store),
                        .tables = store->tables.count,
                        .strings = store->strings.count,
                        .memory = memory_used(&store->memory),
                        .timers = timers_count_waiting(&world->structure),
                        .dropped = world->structure.dropped,
                        .wakes = store->pool.offer_count,
                        .threads = world->options.threads,
                        .simd = store->avx2 ? "avx2" : "baseline",
                        .stopped = world->time.stopped,
                        .sync_seconds = (double)world->stats.sync_nanoseconds * 1e-9,
                        .serial_seconds = (double)world->stats.work.serial * 1e-9,
                        .parallel_seconds = (double)world->stats.work.parallel * 1e-9};
}

const neap_failure *neap_world_failure(const neap_world *world, size_t index) {
    if (stepper_shuts_out(&world->stepper)) return NULL;
    return index < world->failures.list.count ? world->failures.list.items[index] : NULL;
}

static bool is_listed(const declaration *declaration, const schema *schema, unsigned uses) {
    VECTOR_EACH (term, &declaration->terms)
        if (term->schema == schema && term->uses & uses && !(term->uses & USE_OPTIONAL))
            return true;
    return false;
}

/* A sorted order visits only the entities that are in its index. */
static void list_implied(const declaration *declaration, const query *index, neap_use *uses) {
    for (uint32_t i = 0; i < index->term_count; i++) {
        const schema *schema = index->terms[i];
        const bool with = i < index->with_count;
        if (schema && !is_listed(declaration, schema, with ? USES_MATCHING : USE_WITHOUT))
            *uses++ = (neap_use){use_name(with ? USE_WITH : USE_WITHOUT), schema->name};
    }
}

static const neap_use *list_uses(arena *arena, const struct system *system) {
    const declaration *declaration = &system->declaration;
    const query *index = system->rows.ordering.index ? system->rows.ordering.index->query : NULL;
    const conditions *where = &system->rows.where.tests;
    size_t count = where->count + (index ? index->term_count : 0);
    VECTOR_EACH (term, &declaration->terms) count += (size_t)__builtin_popcount(term->uses);
    for (const char *const *name = system->def.members; name && *name; name++) count++;
    neap_use *uses = arena_alloc(arena, sizeof *uses * (count + 2));
    const grid *over = system->rows.cells.grid;
    count = 0;
    for (const char *const *name = system->def.members; uses && name && *name; name++)
        uses[count++] = (neap_use){"members", *name};
    if (uses && over) uses[count++] = (neap_use){"over", over->schema->name};
    for (unsigned use = 1; uses && use <= USE_LAST; use *= 2)
        VECTOR_EACH (term, &declaration->terms)
            if (uses_as_given(term->uses) & use & ~USE_WHERE)
                uses[count++] = (neap_use){use_name(use), term->schema->name};
    for (uint32_t i = 0; uses && i < where->count; i++)
        uses[count++] = (neap_use){"where", where->items[i].text};
    if (uses && index) list_implied(declaration, index, uses + count);
    return uses;
}

static bool describe_async(arena *arena, const struct system *system, neap_plan_entry *entry) {
    if (background_of(system))
        entry->why = "it waits here for its last step, which runs on a thread of its own";
    if (!system->declaration.placed) return true;
    char where[NAME_LIMIT + 8];
    snprintf(where, sizeof where, "thread %s", system->def.thread);
    entry->why = system->def.tail ? "a tail, on a copy; the tick waits here only for its last run"
                                  : "the tick waits for it here";
    return arena_text(arena, where, &entry->where);
}

/* A reason that would hold for any kind of body comes before the body's own. */
static const char *why_on_main(const struct system *system, bool in_tick) {
    if (system->declaration.handles) return "it is called for each event, after the sync point";
    if (!in_tick) return "it runs outside the stages";
    if (system->body.once) return "it runs once, with no rows";
    if (system->def.main_thread) return "it asks to be";
    if (system->traits.serial) return system->traits.serial;
    return system->body.drive ? "its body is Lua" : "it has a loop with an order";
}

static bool describe(arena *arena, const struct system *system, neap_plan_entry *entry) {
    static const neap_wait none[1];
    const declaration *declaration = &system->declaration;
    const bool in_tick =
        (!system->traits.manual || declaration->scheduled) && !system->body.observes;
    *entry = (neap_plan_entry){.name = declaration->name,
                               .source = declaration->source,
                               .phase = system->body.observes ? NULL : declaration->phase_name,
                               .stage = in_tick ? declaration->stage : 0,
                               .kernel = system->def.kernel,
                               .pack = system->traits.pack_name,
                               .where = system->traits.serial ? "one thread" : "all threads",
                               .why = system->traits.serial,
                               .every = system->traits.every,
                               .when = system->traits.conditions.text,
                               .order = system->def.order,
                               .enabled = system->state.enabled,
                               .uses = list_uses(arena, system),
                               .waits = none,
                               .runs = system->stats.runs,
                               .rows = system->stats.total_rows,
                               .seconds = (double)system->stats.total_nanoseconds * 1e-9};
    if (declaration->main_thread || !in_tick) {
        entry->where = "main thread";
        entry->why = why_on_main(system, in_tick);
    }
    return entry->uses && describe_async(arena, system, entry);
}

static bool list_waits(arena *arena, const plan *plan, neap_plan_entry *entries) {
    neap_wait **next = arena_alloc(arena, sizeof(neap_wait *) * plan->listed.count);
    size_t *counts = arena_alloc(arena, sizeof *counts * plan->listed.count);
    if (!next || !counts) return false;
    VECTOR_EACH (dependency, &plan->dependencies) counts[dependency->to->position]++;
    for (size_t i = 0; i < plan->listed.count; i++) {
        entries[i].waits = next[i] = arena_alloc(arena, sizeof(neap_wait) * (counts[i] + 1));
        if (!next[i]) return false;
    }
    VECTOR_EACH (dependency, &plan->dependencies) {
        neap_error text;
        text.message[0] = 0;
        cause_describe(&dependency->cause, dependency->from, dependency->to, &text);
        neap_wait *wait = next[dependency->to->position]++;
        wait->system = dependency->from->name;
        if (!arena_text(arena, text.message, &wait->cause)) return false;
    }
    return true;
}

/* The plan's systems, and room for `more`. */
static neap_plan_entry *report_plan(arena *arena, const plan *plan, size_t more) {
    arena_reset(arena);
    neap_plan_entry *entries =
        arena_alloc(arena, sizeof *entries * (plan->listed.count + more + 1));
    if (!entries) return NULL;
    neap_plan_entry *next = entries;
    uint32_t groups = 0;
    VECTOR_EACH (listed, &plan->listed) {
        const declaration *first = (*listed)->group;
        if (!describe(arena, system_of(*listed), next)) return NULL;
        next++->group = !first ? 0 : first == *listed ? ++groups : entries[first->position].group;
    }
    return list_waits(arena, plan, entries) ? entries : NULL;
}

static neap_plan_entry *report(neap_world *world) {
    arena *arena = &world->report;
    const plan *plan = &world->systems.plan;
    neap_plan_entry *entries =
        report_plan(arena, plan, world->systems.all.count - plan->listed.count);
    if (!entries) return NULL;
    neap_plan_entry *next = entries + plan->listed.count;
    VECTOR_EACH (system, &world->systems.all)
        if ((*system)->traits.manual && !describe(arena, *system, next++)) return NULL;
    VECTOR_EACH (observer, &world->systems.observers)
        if (!describe(arena, *observer, next++)) return NULL;
    return entries;
}

neap_status neap_world_plan(neap_world *world, const neap_plan_entry **entries) {
    if (!api_is_idle(world) || !api_given(world, entries, "entries") || !systems_plan(world))
        return api_status(world, false);
    *entries = report(world);
    return api_status(world, *entries || FAIL_MEMORY(&world_store(world)->error));
}

static schedule *open_schedule(neap_world *world, const char *name) {
    struct system *found = systems_find(world, name);
    if (found && !found->declaration.is_schedule)
        return FAIL_NULL(&world_store(world)->error, "\"%s\" is not a schedule", name);
    return found && systems_plan(world) ? schedule_open(world, found) : NULL;
}

neap_status neap_world_plan_schedule(neap_world *world, const char *name,
                                     const neap_plan_entry **entries) {
    if (!api_is_idle(world) || !api_given(world, name, "schedule") ||
        !api_given(world, entries, "entries"))
        return NEAP_INVALID;
    schedule *schedule = open_schedule(world, name);
    if (!schedule) return api_status(world, false);
    /* The report finds an entry by its position. */
    for (uint32_t i = 0; i < schedule->plan.listed.count; i++)
        schedule->plan.listed.items[i]->position = i;
    *entries = report_plan(&world->report, &schedule->plan, 0);
    schedule_close(schedule);
    schedule->made_at = 0;
    return api_status(world, *entries || FAIL_MEMORY(&world_store(world)->error));
}
