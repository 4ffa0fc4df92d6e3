/* The kernel tester's mocks of the calls that ask about other entities. An answer is made up from
 * the question alone, so it is the same however the rows are sliced. */
#include "tools/kernel_tester/state.h"

#include "storage/value.h"

bool mock_alive(const neap_batch *batch, neap_entity entity) {
    return (entity >= 1 && entity <= tester_of(batch)->rows) ||
           (entity == TESTER_PLACEHOLDER && tester_of(batch)->spawns_now);
}

static void use_lookup(const neap_batch *batch, uint32_t lookup, const char *role) {
    tester *tester = tester_of(batch);
    tester_check_place(tester, "lookups", lookup, tester->lookups.count);
    tester_array *array = &tester->lookups.items[lookup];
    if (array->column.access == NEAP_CARRY) array->role = "a carried field";
    if (array->reduced) array->role = "a field to accumulate into";
    tester_check_role(tester, "lookups", lookup, &array->role, role);
}

static void *value_of(const neap_batch *batch, uint32_t lookup, neap_entity entity) {
    if (!mock_alive(batch, entity)) return NULL;
    const tester_array *array = &tester_of(batch)->lookups.items[lookup];
    return array->start + array->size * (entity == TESTER_PLACEHOLDER ? 0 : entity - 1);
}

void *mock_lookup(const neap_batch *batch, uint32_t lookup, neap_entity entity) {
    use_lookup(batch, lookup, "a component");
    return value_of(batch, lookup, entity);
}

static uint64_t digest_numbers(uint64_t digest, const double *numbers, uint32_t count) {
    for (uint32_t i = 0; numbers && i < count; i++) {
        uint64_t bits;
        tester_normalise(NEAP_F64, memcpy(&bits, &numbers[i], sizeof bits), 1);
        digest = neap_mix(digest ^ bits);
    }
    return digest;
}

static neap_found *answer(const neap_batch *batch, uint32_t lookup, const char *role,
                          uint64_t question) {
    tester *tester = tester_of(batch);
    tester_found *last = &tester->last;
    const tester_list *lookups = &tester->lookups;
    use_lookup(batch, lookup, role);
    const uint64_t bits = neap_mix(question ^ lookup);
    const uint32_t count =
        (uint32_t)(bits % (tester->rows < TESTER_FOUND ? tester->rows : TESTER_FOUND));
    for (uint32_t i = 0; i < count; i++) last->entities[i] = 1 + ((bits >> 32) + i) % tester->rows;
    for (uint32_t at = lookup + 1; at < lookups->count; at++) {
        const tester_array *array = &lookups->items[at];
        if (array->column.access != NEAP_CARRY || !array->size) break;
        for (uint32_t i = 0; i < count; i++)
            last->carried[at][i] =
                value_load(array->column.type, value_of(batch, at, last->entities[i]));
    }
    last->found = (neap_found){.count = count,
                               .entities = last->entities,
                               .carried = (const double *const *)last->carried + lookup + 1};
    return &last->found;
}

const neap_found *mock_find(const neap_batch *batch, uint32_t lookup, const double *key,
                            uint32_t parts) {
    return answer(batch, lookup, "an index by key", digest_numbers(0, key, parts));
}

const neap_found *mock_range(const neap_batch *batch, uint32_t lookup, const double *low,
                             const double *high, uint32_t parts) {
    return answer(batch, lookup, "an index by key",
                  digest_numbers(digest_numbers(0, low, parts), high, parts));
}

/* The first that it finds is at no distance, as the asker would be. */
const neap_found *mock_nearby(const neap_batch *batch, uint32_t lookup, double x, double y,
                              double z, double radius) {
    tester_found *last = &tester_of(batch)->last;
    uint64_t bits = digest_numbers(0, (const double[]){x, y, z, radius}, 4);
    neap_found *found = answer(batch, lookup, "a spatial index", bits);
    for (size_t axis = 0; axis < 3; axis++)
        for (uint32_t i = 0; i < found->count; i++) {
            bits = neap_mix(bits);
            last->offsets[axis][i] = i ? ((double)(bits >> 11) * 0x1p-53 - 0.5) * radius : 0;
        }
    last->in_3d |= z != 0;
    found->dx = last->offsets[0];
    found->dy = last->offsets[1];
    found->dz = last->in_3d ? last->offsets[2] : NULL;
    return found;
}

const neap_found *mock_search(const neap_batch *batch, uint32_t lookup, const neap_search *search) {
    const uint64_t question =
        digest_numbers(digest_numbers(search->except, search->to, 3), search->key, search->parts);
    const double reach = search->radius < 1e3 ? search->radius : 1e3;
    mock_nearby(batch, lookup, search->from[0] + (double)(question >> 48), search->from[1],
                search->from[2], reach);
    neap_found *found = &tester_of(batch)->last.found;
    if (search->kind == NEAP_IN_BOX) found->dx = found->dy = found->dz = NULL;
    if (search->kind == NEAP_NEAREST)
        found->count = found->count && found->entities[0] != search->except;
    return found;
}

void mock_expect_near(const neap_batch *batch, uint32_t lookup, double x, double y, double z,
                      double radius) {
    (void)x, (void)y, (void)z, (void)radius;
    tester_check_place(tester_of(batch), "lookups", lookup, tester_of(batch)->lookups.count);
}

static const neap_found *mock_links(const neap_batch *batch, uint32_t lookup, neap_entity entity) {
    neap_found *found = answer(batch, lookup, "a relation", neap_mix(entity));
    if (!mock_alive(batch, entity)) found->count = 0;
    return found;
}

const neap_found *mock_targets(const neap_batch *batch, uint32_t lookup, neap_entity source) {
    return mock_links(batch, lookup, source);
}

const neap_found *mock_sources(const neap_batch *batch, uint32_t lookup, neap_entity target) {
    return mock_links(batch, lookup, target);
}

uint32_t mock_degree(const neap_batch *batch, uint32_t lookup, neap_entity entity) {
    use_lookup(batch, lookup, "a relation");
    return mock_alive(batch, entity) ? (uint32_t)(neap_mix(entity) % 4) : 0;
}

const void *mock_related(const neap_batch *batch, uint32_t lookup, neap_entity source,
                         neap_entity target) {
    use_lookup(batch, lookup, "a relation");
    return value_of(batch, lookup, mock_alive(batch, source) ? target : 0);
}

neap_hit mock_raycast(const neap_batch *batch, uint32_t lookup, const double *from,
                      const double *to) {
    tester_check_place(tester_of(batch), "lookups", lookup, tester_of(batch)->lookups.count);
    return (neap_hit){.found = digest_numbers(digest_numbers(0, from, 2), to, 2) % 2, .t = 0.5};
}

void tester_lookups_init(tester *tester) {
    tester->last.carried = tester_alloc(tester, sizeof(double *) * tester->lookups.count);
    for (uint32_t i = 0; i < tester->lookups.count; i++)
        tester->last.carried[i] = tester_alloc(tester, sizeof(double) * TESTER_FOUND);
}
