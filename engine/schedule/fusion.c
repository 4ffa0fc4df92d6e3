/* While planning, `group` points to an earlier member, and the first member's `reducer` is the
 * group's. */
#include "schedule/fusion.h"

static bool is_row_by_row(unsigned uses) {
    return !(uses & ~(USES_MATCHING | USE_WITHOUT | USE_OPTIONAL | USES_OPTIONAL_TOO));
}

/* A change filter counts every change made by the end of its stage as seen, so a later writer must
 * be in a later stage. */
static bool conflict_allows(const declaration *from, const declaration *to, const schema *schema) {
    const unsigned before = declaration_uses(from, schema);
    return schema->kind == KIND_COMPONENT && !(before & (USE_ADDED | USE_CHANGED)) &&
           is_row_by_row(before | declaration_uses(to, schema));
}

static bool conflict(const declaration *a, const declaration *b) {
    VECTOR_EACH (term, &a->terms) {
        const unsigned other = declaration_uses(b, term->schema);
        if ((term->uses & USES_WRITING && other & (USES_READING | USES_WRITING)) ||
            (term->uses & USES_READING && other & USES_WRITING))
            return true;
    }
    return false;
}

/* A constraint that no conflict accounts for must be about something that the engine can't see. */
bool fusion_allows(const declaration *from, const declaration *to, const cause *cause) {
    if (!from->fusable || !to->fusable) return false;
    if (!cause->owner) return cause->schema && conflict_allows(from, to, cause->schema);
    return cause->constraint->group == NEAP_SYSTEM && conflict(from, to);
}

static declaration *first_of(declaration *member) {
    for (; member->group != member; member = member->group) member->group = member->group->group;
    return member;
}

static const declaration *own_reducer(const declaration *system) {
    VECTOR_EACH (term, &system->terms)
        if (term->uses & USE_REDUCE) return system;
    return NULL;
}

static bool is_fused(const dependency *dependency) {
    return dependency->from->fusable && dependency->from->stage == dependency->to->stage;
}

/* A group's batches can keep to the blocks of only one system's reductions. */
bool fusion_join(declaration *system, const dependency *conflicts, size_t count) {
    const declaration *reducer = system->reducer = own_reducer(system);
    system->group = system;
    if (!system->fusable || !count) return true;
    for (const dependency *d = conflicts; d < conflicts + count; d++) {
        const declaration *other = is_fused(d) ? first_of(d->from)->reducer : NULL;
        if (other && reducer && other != reducer) return false;
        if (other) reducer = other;
    }
    for (const dependency *d = conflicts; d < conflicts + count; d++) {
        if (!is_fused(d)) continue;
        declaration *a = first_of(d->from);
        declaration *b = first_of(system);
        a->group = b->group = a->position < b->position ? a : b;
    }
    first_of(system)->reducer = reducer;
    return true;
}

void fusion_finish(declaration *const *listed, size_t count) {
    for (size_t i = 0; i < count; i++) {
        listed[i]->group = first_of(listed[i]);
        listed[i]->next_in_group = NULL;
    }
    for (size_t i = count; i-- > 0;) {
        declaration *member = listed[i];
        declaration *first = member->group;
        if (first == member) {
            if (!member->next_in_group) member->group = NULL;
            continue;
        }
        member->next_in_group = first->next_in_group;
        first->next_in_group = member;
    }
}
