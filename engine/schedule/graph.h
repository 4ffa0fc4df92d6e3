/* The ordering constraints as a graph. Its first nodes are the systems, in the order declared. Each
 * group, such as the writers of a component, is one more node, so that n systems after a group of m
 * take n + m arcs. */
#pragma once

#include "schedule/names.h"

#define NO_ARC UINT32_MAX

/* Why one system follows another: a constraint that `owner` declared or, if `owner` is NULL, a
 * conflict over `schema`. */
typedef struct cause {
    const declaration *owner;
    const neap_constraint *constraint;
    bool before;
    const schema *schema;
} cause;

typedef struct dependency {
    declaration *from;
    const declaration *to;
    cause cause;
} dependency;

typedef struct arc {
    uint32_t from, to;
    uint32_t next; /* from the same node */
    cause cause;   /* empty between a group and its members */
} arc;

typedef struct node {
    declaration *system; /* NULL for a group */
    uint32_t first_arc;
    uint32_t waiting; /* arcs that lead here from nodes not yet listed */
    /* For a group: the member that is left out because its own constraint named the group. */
    const declaration *excluded;
    /* For a group: of the systems that lead to it, the one that runs last, and why it leads here.
     */
    declaration *latest;
    cause latest_cause;
} node;

typedef struct graph {
    VECTOR(node) nodes;
    VECTOR(arc) arcs;
    uint32_t *groups; /* by schema and kind of group: its node, or 0 */
    bool is_partial;  /* a constraint may name a system that is not in it, and then has no effect */
} graph;

/* `names` has every declaration, listed or not; each listed one's `position` is its index here. */
bool graph_build(store *store, graph *graph, declaration *const *systems, size_t count,
                 const system_names *names);

/* Sets the store's error to a description of a cycle among the nodes that still wait. */
void graph_explain_cycle(store *store, const graph *graph);
void graph_free(memory *memory, graph *graph);

/* Appends such words as `"b" has after = "a"`. */
void cause_describe(const cause *cause, const declaration *from, const declaration *to,
                    neap_error *text);
