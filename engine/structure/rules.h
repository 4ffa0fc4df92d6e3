/* Rules, which derive a component from the presence or absence of others, and components that exist
 * only `within` another. A component of either sort is called governed.
 *
 * Both depend only on which components an entity has, so they are worked out once for each table,
 * or for each entity if any involves a sparse component.
 * A governed component has a level: no lower than the levels of those that it needs, and higher
 * than those of the ones that must be absent. The levels are evaluated in turn, each starting with
 * none of its components present, which gives a single answer. Rules that allow no such levels are
 * refused. */
#pragma once
#include "structure/bundle.h"

#include "storage/query.h"
#include "structure/shape.h"

typedef struct rule {
    const query *condition;
    schema *derive;
} rule;

/* One way for a governed component to be present, while a table's are worked out. */
typedef struct derivation {
    schema *target;
    const query *condition;  /* NULL if it only needs what it is within */
    schema *awaited;         /* the last component that it was found to lack */
    struct derivation *next; /* of those that wait for it, or are ready to be tried */
} derivation;

typedef struct rules {
    VECTOR(rule) rules;
    schema_list governed;
    uint32_t top_level;
    bool has_sparse; /* a sparse component is governed or needed, so entities of a table may differ
                      */
    VECTOR(part) parts;      /* then: all that the entity being worked out has */
    schema_list corrections; /* and the sparse components that it has or lacks against the rules */
    VECTOR(derivation) derivations;
    VECTOR(neap_entity)
    unsettled; /* entities that commands have left where the rules do not hold */
    /* Those with only transient components to settle. They are apart so as not to change the order
     * in which the others move. */
    VECTOR(neap_entity) unsettled_transient;
} rules;

/* Declares a rule, and applies it to the entities that exist. */
bool rules_declare(structure *structure, const neap_rule_def *def);

/* Takes back all but the first rules, and moves no entity. It can't fail. */
void rules_keep_first(structure *structure, size_t count);

/* Call rules_reserve before declaring a component, and rules_note_within if it is new. */
bool rules_reserve(structure *structure);
void rules_note_within(structure *structure, schema *schema);

/* The table that the rules send this table's entities to. NULL with the store's error set. */
table *rules_final_table(structure *structure, table *table);

/* The same for one entity, or 0 for a spawn, which is about to go to `table` and make the
 * structure's flips. It corrects those too. */
table *rules_final_for(structure *structure, neap_entity entity, table *table);

/* Lists such an entity as unsettled, if the rules won't hold for it. False with the store's error
 * set. */
bool rules_note_change(structure *structure, neap_entity entity, table *to);

/* Whether the rules may treat the entities of one table differently, as they gain or lose these. */
bool rules_go_by_entity(const structure *structure, const bundle *bundle);

/* Refuses a component that would come and go with a transient one, unless it is transient too. */
bool rules_check_transient(store *store, const char *name, bool is_transient, const schema *needed);

/* Whether rules_final_table is known to return the table itself. It can't fail. */
bool rules_table_is_final(const structure *structure, const table *table);

/* Moves each unsettled entity to its final table. */
bool rules_settle(structure *structure);
void rules_free(memory *memory, rules *rules);

/* Sets the shape to that of `from`, changed so that the rules hold. It makes no table. */
bool rules_apply(structure *structure, shape *shape, const table *from);
