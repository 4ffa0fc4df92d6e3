#include "structure/relations.h"

#include "structure/structure.h"

#include <string.h>

schema *relation_declare(structure *structure, const neap_relation_def *def) {
    store *store = &structure->store;
    relation *made = memory_alloc(&store->memory, sizeof *made);
    schema *named = NULL;
    if (!made || !VECTOR_RESERVE(&store->memory, &structure->relations, 1))
        (void)FAIL_MEMORY(&store->error);
    else
        named = schema_declare(
            store, KIND_RELATION,
            &(neap_data_def){.name = def->name, .fields = def->fields, .source = def->source});
    if (named && !named->relation) {
        *made = (relation){.schema = named,
                           .exclusive = def->exclusive,
                           .cascade = def->cascade,
                           .symmetric = def->symmetric};
        structure->relations.items[structure->relations.count++] = named->relation = made;
        return named;
    }
    memory_free(&store->memory, made);
    if (!named ||
        (named->relation->exclusive == def->exclusive && named->relation->cascade == def->cascade &&
         named->relation->symmetric == def->symmetric))
        return named;
    return FAIL_NULL(&store->error,
                     "relation \"%s\" is already declared with different options; match "
                     "it or rename this one",
                     def->name);
}

static uint32_t *chain_of(const relation *relation, neap_entity source, neap_entity target) {
    return &relation->chains
                .items[neap_mix(neap_mix(source) ^ target) & (relation->chains.count - 1)];
}

uint32_t relation_find(const relation *relation, neap_entity source, neap_entity target) {
    uint32_t link = relation->count ? *chain_of(relation, source, target) : 0;
    for (; link; link = relation_at(relation, link)->chain) {
        const neap_entity *ends = relation_at(relation, link)->ends;
        if (ends[SOURCE] == source && ends[TARGET] == target) break;
    }
    return link;
}

/* A link may lie across two cache lines. GCC drops a call of a function that only prefetches. */
static inline __attribute__((always_inline)) void prefetch_link(const relation *relation,
                                                                uint32_t link) {
    if (!link) return;
    __builtin_prefetch(relation_at(relation, link));
    __builtin_prefetch((const char *)(relation_at(relation, link) + 1) - 1);
}

void relation_prefetch(const relation *relation, const neap_entity *ends, uint32_t depth) {
    for (end end = SOURCE; relation->chains.count && end <= TARGET; end++) {
        const uint32_t slot = entity_slot(ends[end]);
        if (end == SOURCE || relation->symmetric) {
            const uint32_t *chain = chain_of(relation, ends[end], ends[!end]);
            if (depth == 0)
                __builtin_prefetch(chain);
            else if (*chain)
                prefetch_link(relation, depth == 1 ? *chain : relation_at(relation, *chain)->chain);
        }
        if (slot >= relation->rings.count) continue;
        const uint32_t *first = &relation->rings.items[slot].first[end];
        if (depth == 0) {
            __builtin_prefetch(first);
            __builtin_prefetch(&relation->degrees.items[slot]);
        } else if (*first) {
            prefetch_link(relation,
                          depth == 1 ? *first : relation_at(relation, *first)->previous[end]);
        }
    }
}

static void chain_link(relation *relation, uint32_t link) {
    relation_link *chained = relation_at(relation, link);
    uint32_t *chain = chain_of(relation, chained->ends[SOURCE], chained->ends[TARGET]);
    chained->chain = *chain;
    *chain = link;
}

static bool grow_chains(memory *memory, relation *relation, size_t least) {
    size_t more = 16;
    while (more <= least) more *= 2;
    more -= relation->chains.count;
    if (!VECTOR_RESERVE(memory, &relation->chains, more)) return false;
    relation->chains.count += more;
    memset(relation->chains.items, 0, sizeof(uint32_t) * relation->chains.count);
    for (uint32_t link = 1; link <= relation->links.count; link++)
        if (relation_at(relation, link)->ends[SOURCE]) chain_link(relation, link);
    return true;
}

bool relation_reserve(memory *memory, relation *relation, size_t count) {
    return VECTOR_RESERVE(memory, &relation->links, count + 2) &&
           grow_chains(memory, relation, count + count / 2);
}

/* For a link and its mirror image. */
static bool make_room(store *store, relation *relation, uint32_t highest_slot) {
    memory *memory = &store->memory;
    if (relation->count + relation->symmetric >= INT32_MAX)
        return FAIL_LIMIT(&store->error, "%s can hold at most %d links", relation->schema->name,
                          INT32_MAX);
    if (!VECTOR_EXTEND(memory, &relation->degrees, highest_slot + 1) ||
        !VECTOR_EXTEND(memory, &relation->rings, highest_slot + 1))
        return FAIL_MEMORY(&store->error);
    return (VECTOR_RESERVE(memory, &relation->links, 2) &&
            VECTOR_RESERVE(memory, &relation->payloads, (size_t)relation->schema->size * 2) &&
            (relation->count < relation->chains.count ||
             grow_chains(memory, relation, relation->count))) ||
           FAIL_MEMORY(&store->error);
}

static void count_link(relation *relation, const neap_entity *ends, int change) {
    relation->degrees.items[entity_slot(ends[SOURCE])] += (uint32_t)change;
    if (!relation->symmetric && ends[SOURCE] != ends[TARGET])
        relation->degrees.items[entity_slot(ends[TARGET])] += (uint32_t)change;
}

static uint32_t add_link(structure *structure, relation *relation, neap_entity source,
                         neap_entity target) {
    uint32_t link = relation->first_free;
    if (link) {
        relation->first_free = relation_at(relation, link)->chain;
    } else {
        link = (uint32_t)++relation->links.count;
        if (relation->schema->field_count) relation->payloads.count += relation->schema->size;
    }
    relation_link *made = relation_at(relation, link);
    *made = (relation_link){.ends = {source, target}};
    for (end end = SOURCE; end <= TARGET; end++) {
        uint32_t *first = &relation->rings.items[entity_slot(made->ends[end])].first[end];
        if (!*first) made->previous[end] = *first = link;
        made->next[end] = *first;
        made->previous[end] = relation_at(relation, *first)->previous[end];
        relation_at(relation, made->previous[end])->next[end] =
            relation_at(relation, *first)->previous[end] = link;
    }
    chain_link(relation, link);
    count_link(relation, made->ends, 1);
    if (relation->schema->field_count)
        memcpy(relation_payload(relation, link), relation->schema->defaults,
               relation->schema->size);
    relation->count++;
    relation->version++;
    structure->link_count++;
    return link;
}

static void remove_one_way(structure *structure, relation *relation, uint32_t link) {
    relation_link *gone = relation_at(relation, link);
    for (end end = SOURCE; end <= TARGET; end++) {
        uint32_t *first = &relation->rings.items[entity_slot(gone->ends[end])].first[end];
        if (*first == link) *first = gone->next[end] == link ? 0 : gone->next[end];
        relation_at(relation, gone->previous[end])->next[end] = gone->next[end];
        relation_at(relation, gone->next[end])->previous[end] = gone->previous[end];
    }
    uint32_t *chain = chain_of(relation, gone->ends[SOURCE], gone->ends[TARGET]);
    while (*chain != link) chain = &relation_at(relation, *chain)->chain;
    *chain = gone->chain;
    count_link(relation, gone->ends, -1);
    *gone = (relation_link){.chain = relation->first_free};
    relation->first_free = link;
    relation->count--;
    relation->version++;
    structure->link_count--;
}

/* The same link the other way, or 0 if that is no link of its own. */
static uint32_t mirror_of(const relation *relation, uint32_t link) {
    const neap_entity *ends = relation_at(relation, link)->ends;
    return relation->symmetric && ends[SOURCE] != ends[TARGET]
               ? relation_find(relation, ends[TARGET], ends[SOURCE])
               : 0;
}

static void remove_link(structure *structure, relation *relation, uint32_t link) {
    const uint32_t mirror = mirror_of(relation, link);
    remove_one_way(structure, relation, link);
    if (mirror) remove_one_way(structure, relation, mirror);
}

void relation_mirror_payload(const relation *relation, uint32_t link) {
    const uint32_t mirror = relation->schema->field_count ? mirror_of(relation, link) : 0;
    if (mirror)
        memcpy(relation_payload(relation, mirror), relation_payload(relation, link),
               relation->schema->size);
}

static void remove_all(structure *structure, relation *relation, end end, neap_entity entity) {
    for (uint32_t link; (link = relation_first(relation, end, entity));)
        remove_link(structure, relation, link);
}

/* The entity after this one in a depth-first walk below `root`, or 0. */
static neap_entity next_below(const relation *tree, neap_entity root, neap_entity entity) {
    uint32_t link = relation_first(tree, TARGET, entity);
    for (; !link && entity != root; entity = relation_target(tree, entity))
        link = relation_next(tree, TARGET, relation_first(tree, SOURCE, entity));
    return link ? relation_at(tree, link)->ends[SOURCE] : 0;
}

/* It would loop if the target is below the source. The climb from the target is cut off at the size
 * of the source's subtree, so building a deep tree, from either end, takes no longer than a flat
 * one. */
bool relation_would_loop(const structure *structure, const relation *relation, neap_entity source,
                         neap_entity target) {
    if (relation != structure->child_of) return false;
    for (neap_entity below = source; below && target; target = relation_target(relation, target)) {
        if (target == source) return true;
        below = next_below(relation, source, below);
    }
    return false;
}

uint32_t relation_join(structure *structure, relation *relation, neap_entity source,
                       neap_entity target) {
    const uint32_t link = relation_find(relation, source, target);
    if (link) return link;
    const uint32_t slots[] = {entity_slot(source), entity_slot(target)};
    if (!make_room(&structure->store, relation, slots[slots[1] > slots[0]])) return 0;
    if (relation->exclusive) remove_all(structure, relation, SOURCE, source);
    if (relation->symmetric && source != target) {
        if (relation->exclusive) remove_all(structure, relation, SOURCE, target);
        add_link(structure, relation, target, source);
    }
    return add_link(structure, relation, source, target);
}

/* A new link must not inherit what was carried for an earlier one with the same ends. */
static void drop_carried(structure *structure, const relation *owner, neap_entity source,
                         neap_entity target) {
    if (relation_find(owner, source, target)) return;
    VECTOR_EACH (each, &structure->relations) {
        const bool carries = (*each)->schema->owner == owner->schema;
        const uint32_t link = carries ? relation_find(*each, source, target) : 0;
        if (link) remove_link(structure, *each, link);
    }
}

bool relation_relate(structure *structure, const bundle *bundle, neap_entity source,
                     neap_entity target, const uint8_t *values) {
    relation *relation = bundle->schemas[0]->relation;
    if (relation->schema->is_owner) {
        drop_carried(structure, relation, source, target);
        if (relation->symmetric) drop_carried(structure, relation, target, source);
    }
    const uint32_t link = relation_join(structure, relation, source, target);
    if (!link) return false;
    bundle_to_record(bundle, values, relation->schema, relation_payload(relation, link));
    relation_mirror_payload(relation, link);
    return true;
}

void relation_unrelate(structure *structure, relation *relation, neap_entity source,
                       neap_entity target) {
    const uint32_t link = relation_find(relation, source, target);
    if (link) remove_link(structure, relation, link);
    if (!target) remove_all(structure, relation, SOURCE, source);
}

bool relations_involve(const structure *structure, neap_entity entity) {
    VECTOR_EACH (relation, &structure->relations)
        if (relation_first(*relation, SOURCE, entity) || relation_first(*relation, TARGET, entity))
            return true;
    return false;
}

void relations_forget(structure *structure, neap_entity entity) {
    VECTOR_EACH (relation, &structure->relations) {
        remove_all(structure, *relation, SOURCE, entity);
        remove_all(structure, *relation, TARGET, entity);
    }
}

void relation_clear(memory *memory, relation *relation) {
    VECTOR_FREE(memory, &relation->links);
    VECTOR_FREE(memory, &relation->payloads);
    VECTOR_FREE(memory, &relation->chains);
    VECTOR_FREE(memory, &relation->rings);
    VECTOR_FREE(memory, &relation->degrees);
    relation->count = relation->first_free = 0;
}

relation *relation_copy(memory *memory, const relation *from) {
    relation *copy = memory_alloc(memory, sizeof *copy);
    if (!copy) return NULL;
    *copy = (relation){.schema = from->schema,
                       .exclusive = from->exclusive,
                       .cascade = from->cascade,
                       .symmetric = from->symmetric,
                       .count = from->count,
                       .first_free = from->first_free};
    if (VECTOR_COPY(memory, &copy->links, &from->links) &&
        VECTOR_COPY(memory, &copy->payloads, &from->payloads) &&
        VECTOR_COPY(memory, &copy->chains, &from->chains) &&
        VECTOR_COPY(memory, &copy->rings, &from->rings) &&
        VECTOR_COPY(memory, &copy->degrees, &from->degrees))
        return copy;
    relation_clear(memory, copy);
    memory_free(memory, copy);
    return NULL;
}

void relation_go_back(structure *structure, relation *copy) {
    relation *own = copy->schema->relation;
    structure->link_count = structure->link_count - own->count + copy->count;
    copy->version = own->version + 1;
    SWAP(*own, *copy);
}

void relations_free(structure *structure) {
    memory *memory = &structure->store.memory;
    VECTOR_EACH (relation, &structure->relations) {
        relation_clear(memory, *relation);
        memory_free(memory, *relation);
    }
    VECTOR_FREE(memory, &structure->relations);
}
