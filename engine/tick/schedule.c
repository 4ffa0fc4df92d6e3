#include "tick/schedule.h"

#include <stdlib.h>
#include <string.h>

enum {
    DEPTH_LIMIT = 100
};

/* ---- Listing the members ---- */

static bool refuse(neap_error *error, const struct system *owner) {
    error_prefix(error, "schedule \"%s\": ", owner->def.name);
    if (owner->def.source) error_prefix(error, "%s: ", owner->def.source);
    return false;
}

/* Each member that is being listed has no `end` yet. */
static bool refuse_repeat(neap_error *error, const schedule *self, const schedule_member *first) {
    const char *name = first->system->def.name;
    if (first->end)
        return FAIL(error,
                    "\"%s\" would run twice in \"%s\", but a system runs once before a sync point; "
                    "list it once and call run twice, or declare its body under a second name",
                    name, self->members.items->system->def.name);
    error_set(error, NEAP_INVALID, "it would hold itself; break the circle: ");
    for (; first < self->members.items + self->members.count; first++)
        if (!first->end) error_append(error, "%s -> ", first->system->def.name);
    error_append(error, "%s", name);
    return false;
}

static bool check_member(neap_error *error, const schedule *self, const struct system *member) {
    const char *name = member->def.name;
    if (member->body.observes)
        return FAIL(error, "\"%s\" is an observer, which runs after each sync point; leave it out",
                    name);
    if (!member->traits.manual)
        return FAIL(error,
                    "\"%s\" runs as part of the tick; give it phase = \"manual\", or leave it out",
                    name);
    /* While listing, each member's `stage` holds its index. */
    const size_t at = member->declaration.stage;
    return at >= self->members.count || self->members.items[at].system != member ||
           refuse_repeat(error, self, &self->members.items[at]);
}

static bool list_members(neap_world *world, schedule *self, struct system *system, int depth) {
    neap_error *error = &world_store(world)->error;
    const size_t at = self->members.count;
    if (depth > DEPTH_LIMIT && system->declaration.is_schedule)
        return FAIL_LIMIT(error, "schedules can nest at most %d deep", DEPTH_LIMIT);
    if (!VECTOR_PUSH(self->memory, &self->members, (schedule_member){.system = system}))
        return FAIL_MEMORY(error);
    system->declaration.stage = (uint32_t)at;
    for (const char *const *name = system->def.members; name && *name; name++) {
        const size_t length = strlen(*name);
        const bool optional = length && (*name)[length - 1] == '?';
        const meaning meant =
            names_resolve(&world->systems.names, *name, system->declaration.pack, NULL, error);
        if (meant.is_ambiguous) return refuse(error, system);
        if (!meant.system && optional) continue;
        struct system *member = meant.system ? system_of(meant.system) : systems_find(world, *name);
        if (!member || !check_member(error, self, member)) return refuse(error, system);
        if (!list_members(world, self, member, depth + 1)) return false;
    }
    self->members.items[at].end = self->members.count;
    return true;
}

/* ---- Planning ---- */

static void swap_placement(schedule_member *member) {
    declaration *declaration = &member->system->declaration;
    SWAP(declaration->position, member->placement.position);
    SWAP(declaration->stage, member->placement.stage);
    SWAP(declaration->group, member->placement.group);
    SWAP(declaration->next_in_group, member->placement.next_in_group);
    SWAP(declaration->reducer, member->placement.reducer);
}

/* A position decides the tag of a run's placeholders, which must differ from those of any commands
 * that are waiting. So the members share out their own positions, in the listed order. */
static bool plan_members(neap_world *world, schedule *self) {
    store *store = world_store(world);
    declaration_list systems = {0};
    uint32_t *positions = memory_alloc(self->memory, sizeof *positions * self->members.count);
    bool made = (positions && VECTOR_RESERVE(self->memory, &systems, self->members.count)) ||
                FAIL_MEMORY(&store->error);
    VECTOR_EACH (member, &self->members) {
        declaration *declaration = &member->system->declaration;
        member->placement = (placement){.position = declaration->position};
        if (!made || declaration->is_schedule) continue;
        positions[systems.count] = declaration->position;
        systems.items[systems.count++] = declaration;
    }
    made = made && plan_make(store, &self->plan, NULL, &systems, &world->systems.names);
    if (made) qsort(positions, systems.count, sizeof *positions, compare_u32);
    for (size_t i = 0; made && i < systems.count; i++)
        self->plan.listed.items[i]->position = positions[i];
    VECTOR_EACH (member, &self->members) swap_placement(member);
    VECTOR_FREE(self->memory, &systems);
    memory_free(self->memory, positions);
    return made;
}

static void stop(struct system *system) {
    schedule *self = system->attachment;
    VECTOR_FREE(self->memory, &self->members);
    plan_free(self->memory, &self->plan);
    memory_free(self->memory, self);
}

static const system_hooks hooks = {.stop = stop};

schedule *schedule_open(neap_world *world, struct system *system) {
    store *store = world_store(world);
    schedule *self =
        system->hooks ? system->attachment : memory_alloc(&store->memory, sizeof *self);
    if (!self) return FAIL_MEMORY_NULL(&store->error);
    system->hooks = &hooks;
    system->attachment = self;
    self->memory = &store->memory;
    if (self->made_at != world->systems.plans_made) {
        self->members.count = 0;
        if (!list_members(world, self, system, 1) || !plan_members(world, self)) return NULL;
        self->made_at = world->systems.plans_made;
    }
    VECTOR_EACH (member, &self->members) {
        swap_placement(member);
        member->runs = member->system->stats.runs;
        member->system->declaration.scheduled = true;
        member->system->batches.count = 0;
    }
    return self;
}

void schedule_close(schedule *self) {
    VECTOR_EACH (member, &self->members) {
        swap_placement(member);
        member->system->declaration.scheduled = false;
    }
}
