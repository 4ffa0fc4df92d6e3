/* Relations: links from a source entity to a target, each with a payload, kept outside the tables,
 * so that linking an entity never moves it.
 *
 * A link is in two circular lists, or rings: its source's and its target's, each in the order the
 * links were made, and in a hash chain that finds it by its two ends. Both ends of a link are
 * always alive.
 *
 * A symmetric relation keeps each link twice, once each way and with equal payloads, so that code
 * which only reads links needn't know of it. */
#pragma once

#include "structure/bundle.h"

typedef enum end {
    SOURCE,
    TARGET
} end;

typedef struct relation {
    schema *schema;
    bool exclusive; /* a source has one target */
    bool cascade;   /* a source is despawned with its target */
    bool symmetric;
    uint32_t count;
    uint64_t version; /* rises when a link is made or ended */
    VECTOR(relation_link) links;
    bytes payloads;           /* a record for each link, if it has fields */
    uint32_t first_free;      /* of the links that are not in use */
    VECTOR(uint32_t) chains;  /* by hash: the first link of its chain */
    VECTOR(rings) rings;      /* by entity slot: its first link as a source, and as a target */
    VECTOR(uint32_t) degrees; /* by entity slot */
} relation;

/* These return false or NULL with the store's error set. */
schema *relation_declare(structure *structure, const neap_relation_def *def);

/* Both ends must be alive. Makes the link if need be, then writes the bundle's fields. */
bool relation_relate(structure *structure, const bundle *bundle, neap_entity source,
                     neap_entity target, const uint8_t *values);

/* The link between two entities, made if need be. 0 with the store's error set. */
uint32_t relation_join(structure *structure, relation *relation, neap_entity source,
                       neap_entity target);

/* Spares an empty relation from growing while it gets that many links. False if memory ran out. */
bool relation_reserve(memory *memory, relation *relation, size_t count);

/* Starts loading what making a link will touch. Depths 1 and 2 follow what the one before loaded.
 */
void relation_prefetch(const relation *relation, const neap_entity *ends, uint32_t depth);

/* Call after writing a link's payload. */
void relation_mirror_payload(const relation *relation, uint32_t link);

/* Frees all of a relation's links. The caller must update the structure's `link_count`. */
void relation_clear(memory *memory, relation *relation);

/* A copy of a relation's links, to be cleared and freed; NULL if memory ran out. */
relation *relation_copy(memory *memory, const relation *relation);

/* Exchanges a relation's links with those of its copy. No entity may have gone meanwhile. */
void relation_go_back(structure *structure, relation *copy);

/* Whether the link would make an entity its own ancestor. Only ChildOf forbids that. */
bool relation_would_loop(const structure *structure, const relation *relation, neap_entity source,
                         neap_entity target);

/* Ends the link between two entities, or with a target of 0 all of the source's links. */
void relation_unrelate(structure *structure, relation *relation, neap_entity source,
                       neap_entity target);

/* Whether a living entity has a link in any relation. */
bool relations_involve(const structure *structure, neap_entity entity);

/* Removes all of an entity's links, in every relation. */
void relations_forget(structure *structure, neap_entity entity);
void relations_free(structure *structure);

/* The link between two entities, or 0. */
uint32_t relation_find(const relation *relation, neap_entity source, neap_entity target);

static inline relation_link *relation_at(const relation *relation, uint32_t link) {
    return &relation->links.items[link - 1];
}

/* The first link that has the living entity at that end. */
static inline uint32_t relation_first(const relation *relation, end end, neap_entity entity) {
    const uint32_t slot = entity_slot(entity);
    return slot < relation->rings.count ? relation->rings.items[slot].first[end] : 0;
}

/* How many links a living entity has, at either end. */
static inline uint32_t relation_degree(const relation *relation, neap_entity entity) {
    const uint32_t slot = entity_slot(entity);
    return slot < relation->degrees.count ? relation->degrees.items[slot] : 0;
}

/* The link after this one in the ring of that end, or 0 after the last. */
static inline uint32_t relation_next(const relation *relation, end end, uint32_t link) {
    const relation_link *at = relation_at(relation, link);
    return at->next[end] == relation_first(relation, end, at->ends[end]) ? 0 : at->next[end];
}

/* The first target of a living source, or 0. */
static inline neap_entity relation_target(const relation *relation, neap_entity source) {
    const uint32_t link = relation_first(relation, SOURCE, source);
    return link ? relation_at(relation, link)->ends[TARGET] : 0;
}

static inline uint8_t *relation_payload(const relation *relation, uint32_t link) {
    const schema *schema = relation->schema;
    return schema->field_count ? relation->payloads.items + (size_t)(link - 1) * schema->size
                               : schema->defaults;
}
