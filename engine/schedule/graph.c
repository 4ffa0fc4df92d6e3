#include "schedule/graph.h"

#include <string.h>

/* A schema has a group for each mix of these. */
enum {
    GROUP_READERS = 1,
    GROUP_BEFORE = 2,
    GROUP_EXCLUDING = 4,
    GROUP_KINDS = 8
};

typedef struct builder {
    store *store;
    graph *graph;
    const system_names *names;
    size_t system_count;
} builder;

/* Makes `other` follow the owner if `before`, else lead it. */
static bool link_nodes(builder *builder, uint32_t owner, uint32_t other, bool before, cause cause) {
    graph *graph = builder->graph;
    const uint32_t from = before ? owner : other;
    const uint32_t to = before ? other : owner;
    if (!VECTOR_PUSH(&builder->store->memory, &graph->arcs,
                     (arc){from, to, graph->nodes.items[from].first_arc, cause}))
        return FAIL_MEMORY(&builder->store->error);
    graph->nodes.items[from].first_arc = (uint32_t)graph->arcs.count - 1;
    graph->nodes.items[to].waiting++;
    return true;
}

static bool is_listed(const builder *builder, const declaration *system) {
    return system->position < builder->system_count &&
           builder->graph->nodes.items[system->position].system == system;
}

static bool link_system(builder *builder, cause cause) {
    neap_error *error = &builder->store->error;
    const char *name = cause.constraint->name;
    const char *key = cause.before ? "before" : "after";
    const size_t length = strlen(name);
    const bool optional = length && name[length - 1] == '?';
    /* A pack's `regen` that comes after "regen" means another's. */
    const declaration *owner = cause.owner;
    meaning meant = names_resolve(builder->names, name, owner->pack, owner, error);
    if (meant.is_ambiguous) {
        error_prefix(error, "%s: ", key);
        return false;
    }
    if (!meant.system && !optional)
        meant = names_resolve(builder->names, name, owner->pack, NULL, error);
    const declaration *other = meant.system;
    if (other && is_listed(builder, other))
        return link_nodes(builder, cause.owner->position, other->position, cause.before, cause);
    if (other && builder->graph->is_partial && !other->is_schedule) return true;
    if (other && other->is_schedule)
        return FAIL(error, "%s names the schedule \"%s\"; name one of its systems", key,
                    other->name);
    if (other)
        return FAIL(error, "%s names \"%s\", which is in no phase of the tick; remove it", key,
                    other->name);
    if (optional) return true;
    nearest nearest = {.wanted = name};
    for (size_t i = 0; i < builder->system_count; i++)
        names_offer(&nearest, builder->graph->nodes.items[i].system);
    return FAIL(error, "%s names the unknown system \"%s\"%s", key, name,
                nearest_hint(&nearest, "; end the name with ? if it may be absent"));
}

static bool is_member(unsigned uses, unsigned kind) {
    return uses & (kind & GROUP_READERS ? USES_READING & ~USE_SORTED : USES_WRITING);
}

static bool link_group(builder *builder, cause cause) {
    graph *graph = builder->graph;
    const schema *schema = schema_find(builder->store, cause.constraint->name, KIND_ANY);
    if (!schema) return false;
    unsigned kind = (cause.constraint->group == NEAP_READERS_OF ? GROUP_READERS : 0) |
                    (cause.before ? GROUP_BEFORE : 0);
    const bool excluding = is_member(declaration_uses(cause.owner, schema), kind);
    if (excluding) kind |= GROUP_EXCLUDING;
    uint32_t *group = &graph->groups[schema->id * GROUP_KINDS + kind];
    if (!*group) {
        const node made = {.first_arc = NO_ARC, .excluded = excluding ? cause.owner : NULL};
        if (!VECTOR_PUSH(&builder->store->memory, &graph->nodes, made))
            return FAIL_MEMORY(&builder->store->error);
        *group = (uint32_t)graph->nodes.count - 1;
    }
    /* Two members that each want to lead, or follow, all the others form a cycle. */
    const declaration *rival = graph->nodes.items[*group].excluded;
    const uint32_t other = rival && rival != cause.owner ? rival->position : *group;
    return link_nodes(builder, cause.owner->position, other, cause.before, cause);
}

static bool link_constraints(builder *builder, const declaration *system, bool before) {
    for (const neap_constraint *c = before ? system->before : system->after; c && c->name; c++) {
        const cause cause = {.owner = system, .constraint = c, .before = before};
        if (c->group == NEAP_SYSTEM ? link_system(builder, cause) : link_group(builder, cause))
            continue;
        declaration_blame(system, &builder->store->error);
        return false;
    }
    return true;
}

static bool link_memberships(builder *builder, const declaration *system) {
    const graph *graph = builder->graph;
    VECTOR_EACH (term, &system->terms)
        for (unsigned kind = 0; kind < GROUP_KINDS; kind++) {
            const uint32_t group = graph->groups[term->schema->id * GROUP_KINDS + kind];
            if (group && is_member(term->uses, kind) &&
                graph->nodes.items[group].excluded != system &&
                !link_nodes(builder, group, system->position, kind & GROUP_BEFORE, (cause){0}))
                return false;
        }
    return true;
}

bool graph_build(store *store, graph *graph, declaration *const *systems, size_t count,
                 const system_names *names) {
    builder builder = {store, graph, names, count};
    graph->groups =
        memory_alloc(&store->memory, sizeof(uint32_t) * GROUP_KINDS * store->schemas.count);
    if (!graph->groups || !VECTOR_RESERVE(&store->memory, &graph->nodes, count))
        return FAIL_MEMORY(&store->error);
    for (size_t i = 0; i < count; i++)
        graph->nodes.items[graph->nodes.count++] =
            (node){.system = systems[i], .first_arc = NO_ARC};
    for (size_t i = 0; i < count; i++)
        if (!link_constraints(&builder, systems[i], true) ||
            !link_constraints(&builder, systems[i], false))
            return false;
    for (size_t i = 0; graph->nodes.count > count && i < count; i++)
        if (!link_memberships(&builder, systems[i])) return false;
    return true;
}

static const char *verb(unsigned uses) {
    if (uses & USES_WRITING)
        return uses & USE_EMIT ? "emits" : uses & USE_REDUCE ? "reduces into" : "writes";
    return uses & USE_CONSUME ? "consumes" : "reads";
}

void cause_describe(const cause *cause, const declaration *from, const declaration *to,
                    neap_error *text) {
    if (cause->owner) {
        static const char *const groups[] = {"", "writers_of ", "readers_of "};
        error_append(text, "\"%s\" has %s = %s\"%s\"", cause->owner->name,
                     cause->before ? "before" : "after", groups[cause->constraint->group],
                     cause->constraint->name);
    } else if (cause->schema) {
        error_append(text, "\"%s\" %s %s, which \"%s\" %s", to->name,
                     verb(declaration_uses(to, cause->schema)), cause->schema->name, from->name,
                     verb(declaration_uses(from, cause->schema)));
    } else {
        error_append(text, to->main_thread ? "both run on the main thread, in the listed order"
                                           : "it captures a variable that Lua may change");
    }
}

/* Writes the cycle that `path` holds, from a system round to itself. */
static void print_cycle(const graph *graph, const uint32_t *path, size_t length,
                        neap_error *error) {
    const node *nodes = graph->nodes.items;
    const arc *arcs = graph->arcs.items;
    const declaration *start = nodes[arcs[path[0]].from].system;
    error_set(error, NEAP_INVALID, "%s%sthe order has a cycle; remove one of its constraints: %s",
              start->source ? start->source : "", start->source ? ": " : "", start->name);
    for (size_t i = 0; i < length; i++)
        if (nodes[arcs[path[i]].to].system)
            error_append(error, " -> %s", nodes[arcs[path[i]].to].system->name);
    for (size_t i = 0; i < length; i++) {
        const arc *first = &arcs[path[i]];
        const arc *last = nodes[first->to].system ? first : &arcs[path[++i]];
        const cause *cause = first->cause.owner ? &first->cause : &last->cause;
        const declaration *from = nodes[first->from].system;
        const declaration *to = nodes[last->to].system;
        error_append(error, "\n  %s -> %s: ", from->name, to->name);
        cause_describe(cause, from, to, error);
        if (cause->owner->source) error_append(error, " (%s)", cause->owner->source);
    }
}

void graph_explain_cycle(store *store, const graph *graph) {
    const size_t count = graph->nodes.count;
    const node *nodes = graph->nodes.items;
    const arc *arcs = graph->arcs.items;
    uint32_t *back = memory_alloc(&store->memory, sizeof *back * count * 2);
    if (!back) {
        (void)FAIL_MEMORY(&store->error);
        return;
    }
    /* Each waiting node has an arc from another, so walking back long enough ends on a cycle. */
    uint32_t at = 0;
    for (uint32_t i = 0; i < graph->arcs.count; i++)
        if (nodes[arcs[i].from].waiting) back[at = arcs[i].to] = i;
    for (size_t i = 0; i < count; i++) at = arcs[back[at]].from;
    uint32_t start = at;
    for (uint32_t on = arcs[back[at]].from; on != at; on = arcs[back[on]].from)
        if (on < start) start = on;

    uint32_t *end = back + count * 2;
    uint32_t *path = end;
    at = start;
    do {
        *--path = back[at];
        at = arcs[*path].from;
    } while (at != start);
    print_cycle(graph, path, (size_t)(end - path), &store->error);
    memory_free(&store->memory, back);
}

void graph_free(memory *memory, graph *graph) {
    VECTOR_FREE(memory, &graph->nodes);
    VECTOR_FREE(memory, &graph->arcs);
    memory_free(memory, graph->groups);
}
