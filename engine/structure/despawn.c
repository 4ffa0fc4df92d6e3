#include "structure/despawn.h"

#include "structure/structure.h"

static void remove_row(structure *structure, neap_entity entity, place place) {
    if (structure->store.sparse.count) sparse_forget(&structure->store, &entity, 1);
    table_remove(&structure->store, place);
    entities_release(&structure->store.entities, entity);
}

static bool add_to_cascade(structure *structure, neap_entity entity) {
    memory *memory = &structure->store.memory;
    if (bits_has(&structure->cascade_slots, entity_slot(entity))) return true;
    if (!bits_reserve(memory, &structure->cascade_slots, entity_slot(entity)) ||
        !VECTOR_PUSH(memory, &structure->cascade, entity))
        return FAIL_MEMORY(&structure->store.error);
    bits_put(&structure->cascade_slots, entity_slot(entity), true);
    return true;
}

/* Breadth first, with no recursion: a chain may be millions deep. */
static bool list_cascade(structure *structure, neap_entity root) {
    if (!add_to_cascade(structure, root)) return false;
    for (size_t i = 0; i < structure->cascade.count; i++)
        VECTOR_EACH (each, &structure->relations) {
            const relation *relation = *each;
            uint32_t link = relation->cascade
                                ? relation_first(relation, TARGET, structure->cascade.items[i])
                                : 0;
            for (; link; link = relation_next(relation, TARGET, link))
                if (!add_to_cascade(structure, relation_at(relation, link)->ends[SOURCE]))
                    return false;
        }
    return true;
}

static bool reserve_exits(structure *structure) {
    VECTOR_EACH (entity, &structure->cascade)
        if (!observer_queue_reserve(structure,
                                    store_locate(&structure->store, *entity).chunk->table, NULL,
                                    structure->cascade.count))
            return false;
    return VECTOR_RESERVE(&structure->store.memory, &structure->cascade_path,
                          structure->cascade.count) ||
           FAIL_MEMORY(&structure->store.error);
}

/* Takes the entity's mark away, so that the walk comes to it only once. */
static void descend(structure *structure, neap_entity entity) {
    if (!bits_has(&structure->cascade_slots, entity_slot(entity))) return;
    bits_put(&structure->cascade_slots, entity_slot(entity), false);
    structure->cascade_path.items[structure->cascade_path.count++] =
        (cascade_step){.entity = entity};
}

/* Tells observers in post-order, so that an entity's exit follows those of all that it takes along.
 */
static void note_exits(structure *structure, neap_entity root) {
    descend(structure, root);
    while (structure->cascade_path.count) {
        cascade_step *at = &structure->cascade_path.items[structure->cascade_path.count - 1];
        if (at->link) {
            const relation *relation = structure->relations.items[at->next_relation - 1];
            descend(structure, relation_at(relation, at->link)->ends[SOURCE]);
            at->link = relation_next(relation, TARGET, at->link);
        } else if (at->next_relation < structure->relations.count) {
            const relation *relation = structure->relations.items[at->next_relation++];
            if (relation->cascade) at->link = relation_first(relation, TARGET, at->entity);
        } else {
            observer_queue_note(structure, at->entity, store_locate(&structure->store, at->entity),
                                NULL);
            structure->cascade_path.count--;
        }
    }
}

static bool despawn_linked(structure *structure, neap_entity root) {
    const bool ready =
        list_cascade(structure, root) && (!structure->observed.count || reserve_exits(structure));
    if (ready && structure->observed.count) note_exits(structure, root);
    VECTOR_EACH (entity, &structure->cascade) {
        bits_put(&structure->cascade_slots, entity_slot(*entity), false);
        if (!ready) continue;
        relations_forget(structure, *entity);
        remove_row(structure, *entity, store_locate(&structure->store, *entity));
    }
    structure->cascade.count = 0;
    return ready;
}

bool despawn_entity(structure *structure, neap_entity entity, place place) {
    if (structure->link_count) return despawn_linked(structure, entity);
    if (structure->observed.count) {
        if (!observer_queue_reserve(structure, place.chunk->table, NULL, 1)) return false;
        observer_queue_note(structure, entity, place, NULL);
    }
    remove_row(structure, entity, place);
    return true;
}
