#include "structure/direct.h"

#include "storage/index_idle.h"
#include "storage/list_fields.h"
#include "structure/despawn.h"
#include "structure/move.h"
#include "structure/spawn.h"
#include "structure/structure.h"

static const command_queue no_run;

bool direct_check_entity(store *store, neap_entity entity) {
    return command_queue_check_entity(&no_run, entity, &store->error);
}

bool direct_check_values(store *store, const bundle *bundle, const uint8_t *values) {
    return command_queue_check_values(&no_run, bundle, values, &store->error);
}

/* It is an error to give a component that the rules would remove at once. */
static bool check_kept(store *store, const schema_list *flips, neap_entity entity,
                       const table *table, const bundle *bundle) {
    const schema *lost = NULL;
    for (uint32_t i = 0; !lost && i < bundle->schema_count; i++)
        if (!flips_give(flips, entity, table, bundle->schemas[i])) lost = bundle->schemas[i];
    if (!lost) return true;
    if (lost->within && !flips_give(flips, entity, table, lost->within))
        return FAIL(&store->error,
                    "%s exists only within %s, which the entity lacks; add that first", lost->name,
                    lost->within->name);
    return FAIL(&store->error,
                "%s is derived, and no rule for it holds for this entity; give the "
                "entity what the rule asks for instead",
                lost->name);
}

table *direct_spawn(structure *structure, bundle *bundle, const uint8_t *values, size_t count) {
    store *store = &structure->store;
    table *table =
        direct_check_values(store, bundle, values) ? spawn_table(structure, bundle, values) : NULL;
    const index_change before = indexes_before_change(store, (place){0});
    if (!table || !check_kept(store, &bundle->sparse, 0, table, bundle) ||
        !spawn_rows(structure, bundle, table, (spawn_values){.each = values}, NULL, count))
        return NULL;
    if (count == 1)
        indexes_after_change(store, before, place_entity(table_place(table, table->rows - 1)));
    return table;
}

bool direct_despawn(structure *structure, neap_entity entity) {
    const place place = store_locate(&structure->store, entity);
    if (!place.chunk) return direct_check_entity(&structure->store, entity);
    const index_change before = indexes_before_change(&structure->store, place);
    if (!despawn_entity(structure, entity, place)) return false;
    indexes_after_change(&structure->store, before, entity);
    return true;
}

static bool check_alive(store *store, neap_entity entity, place place) {
    if (place.chunk) return true;
    if (!direct_check_entity(store, entity)) return false;
    return FAIL(&store->error, "entity %llu is not alive; check with alive() first",
                (unsigned long long)entity);
}

static bool check_present(store *store, neap_entity entity, place place, const bundle *bundle) {
    const schema *missing = move_missing_at(place, bundle);
    return !missing || FAIL(&store->error, "entity %llu has no %s; add it first",
                            (unsigned long long)entity, missing->name);
}

static bool check_removed(store *store, const schema_list *flips, neap_entity entity,
                          const table *table, const bundle *bundle) {
    for (uint32_t i = 0; i < bundle->schema_count; i++)
        if (flips_give(flips, entity, table, bundle->schemas[i]))
            return FAIL(&store->error,
                        "%s is derived by a rule that still holds for this entity; "
                        "change what the rule asks for instead",
                        bundle->schemas[i]->name);
    return true;
}

bool direct_change(structure *structure, neap_entity entity, change change, const bundle *bundle,
                   const uint8_t *values) {
    store *store = &structure->store;
    place place = store_locate(store, entity);
    const bool removing = change == CHANGE_REMOVE;
    if (removing && !place.chunk) return direct_check_entity(store, entity);
    if (!check_alive(store, entity, place) ||
        (!removing && !direct_check_values(store, bundle, values)) ||
        (change == CHANGE_SET && !check_present(store, entity, place, bundle)))
        return false;
    const index_change before = indexes_before_change(store, place);
    table *to = shape_change(structure, place.chunk->table, change, bundle, values);
    schema_list *flips = &structure->flips;
    flips->count = 0;
    if (!to || (bundle->has_sparse && !flips_list(store, flips, entity, change, bundle)))
        return false;
    const bool moves = to != place.chunk->table || flips->count;
    if (moves && !(to = rules_final_for(structure, entity, to))) return false;
    if ((moves || change != CHANGE_SET) &&
        !((removing ? check_removed : check_kept)(store, flips, entity, to, bundle) &&
          move_entity(structure, entity, &place, to)))
        return false;
    if (!removing) {
        move_write(place, bundle, values);
        move_count_writes(bundle);
    }
    indexes_after_change(store, before, entity);
    return true;
}

bool direct_relate(structure *structure, neap_entity source, const bundle *bundle,
                   neap_entity target, const uint8_t *values) {
    store *store = &structure->store;
    if (!check_alive(store, source, store_locate(store, source)) ||
        !check_alive(store, target, store_locate(store, target)))
        return false;
    if (relation_would_loop(structure, bundle->schemas[0]->relation, source, target))
        return FAIL(&store->error,
                    "entity %llu can't be a child of %llu: that would make a ChildOf loop, with an "
                    "entity its own ancestor; unrelate one of them first",
                    (unsigned long long)source, (unsigned long long)target);
    return relation_relate(structure, bundle, source, target, values);
}

bool direct_unrelate(structure *structure, neap_entity source, const bundle *bundle,
                     neap_entity target) {
    store *store = &structure->store;
    if (!direct_check_entity(store, source) || !direct_check_entity(store, target)) return false;
    if (store_locate(store, source).chunk)
        relation_unrelate(structure, bundle->schemas[0]->relation, source, target);
    return true;
}

bool direct_get(store *store, neap_entity entity, const bundle *bundle, uint8_t *values) {
    const place place = store_locate(store, entity);
    if (!check_alive(store, entity, place) || !check_present(store, entity, place, bundle))
        return false;
    for (const member *m = bundle->members; m < bundle->members + bundle->member_count; m++) {
        value_copy(values + m->offset, place_field(place, m->field), m->field->size);
        field_freeze(m->field, values + m->offset, 1);
    }
    return true;
}
