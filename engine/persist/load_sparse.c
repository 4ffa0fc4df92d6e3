/* loader.h: a section of rows, with the sections of sparse components that follow it.
 *
 * Usually such a component is still sparse, and goes to its own table with no regard to the rest.
 * Otherwise the rows are cut into stretches that have the same components, and each stretch is
 * loaded as a section of those components would be. */
#include "persist/loader.h"

static void read_members(loader *loader, size_t rows, const saved_part *parts, size_t part_count) {
    saved_members members = {.count = take_up_to(loader, rows)};
    members.rows = take_array(loader, members.count, sizeof(uint32_t));
    read_part(loader, &members.part, members.count, true);
    if (loader->failed) return;
    bool is_sound = members.count && members.rows[members.count - 1] < rows;
    for (size_t i = 1; i < members.count; i++) is_sound &= members.rows[i - 1] < members.rows[i];
    loader_expect(loader, is_sound, "rows are out of order, or out of range");
    const saved_schema *schema = members.part.schema;
    const size_t earlier = loader->members.count;
    is_sound =
        !earlier || strcmp(loader->members.items[earlier - 1].part.schema->name, schema->name) < 0;
    for (size_t i = 0; i < part_count; i++) is_sound &= parts[i].schema != schema;
    if (loader_expect(loader, is_sound, "components are out of order"))
        loader_has_room(loader, VECTOR_PUSH(&loader->store->memory, &loader->members, members));
}

/* Moves on to the next section, if that is of a sparse component. */
static bool enter_sparse(loader *loader) {
    const section_header *next = (const section_header *)loader->end;
    if (loader->failed || loader->end == loader->source.body + loader->source.size ||
        memcmp(next->tag, "SPRS", sizeof next->tag) != 0)
        return false;
    loader->tag = "SPRS";
    loader->at = (const uint8_t *)(next + 1);
    loader->end = loader->at + next->size;
    loader->sparse_sections++;
    return true;
}

void check_sparse(loader *loader) {
    loader_expect(loader, loader->sparse_sections-- > 0, "it follows no rows");
}

/* Whether loading it can neither change nor depend on which other components a row has. */
static bool stands_alone(const loader *loader, const saved_schema *saved, const saved_part *parts,
                         size_t part_count) {
    const schema *now = saved->now;
    if (!now || !now->sparse || now->derived || now->needed || saved->merges ||
        saved->carried_fields)
        return false;
    bool is_allowed = !now->within;
    for (size_t i = 0; i < part_count; i++) {
        const schema *other = parts[i].schema->now;
        if (other == now) return false;
        is_allowed |= other && other == now->within && !other->derived && !other->within;
    }
    VECTOR_EACH (other, &loader->members)
        if (other->part.schema != saved && other->part.schema->now == now) return false;
    return is_allowed;
}

static void add_alone(loader *loader, const neap_entity *ids, const saved_members *members) {
    neap_entity *own = loader_alloc(loader, members->count, sizeof *own);
    saved_part *part = loader_alloc(loader, 1, sizeof *part);
    if (loader->failed) return;
    for (size_t i = 0; i < members->count; i++) own[i] = ids[members->rows[i]];
    *part = members->part;
    add_rows(loader, own, members->count, part, 1, part->schema->now->sparse);
}

/* The same component for the rows from `first` on. */
static saved_part part_from(loader *loader, saved_part part, size_t first) {
    const saved_schema *saved = part.schema;
    const uint8_t **columns = loader_alloc(
        loader, saved->field_count + (saved->now ? saved->now->field_count : 0), sizeof *columns);
    for (uint32_t i = 0; columns && i < saved->field_count; i++)
        if (part.columns[i])
            columns[i] = part.columns[i] + (part.is_shared ? 0 : first * saved->fields[i].size);
    for (int i = 0; i < 2 && part.stamps[i]; i++) part.stamps[i] += first;
    part.columns = columns;
    return part;
}

/* Whether this row is the member that comes `ahead` after the next. */
static bool is_member(const saved_members *members, size_t row, size_t ahead) {
    return members->next + ahead < members->count && members->rows[members->next + ahead] == row;
}

static size_t stretch_end(const loader *loader, size_t begin, size_t rows) {
    for (size_t row = begin + 1; row < rows; row++)
        VECTOR_EACH (members, &loader->members)
            if (is_member(members, begin, 0) ? !is_member(members, row, row - begin)
                                             : is_member(members, row, 0))
                return row;
    return rows;
}

static void add_stretches(loader *loader, const neap_entity *ids, size_t rows,
                          const saved_part *parts, size_t part_count) {
    for (size_t begin = 0, end; begin < rows; begin = end) {
        end = stretch_end(loader, begin, rows);
        saved_part *all = loader_alloc(loader, part_count + loader->members.count, sizeof *all);
        if (!all) return;
        size_t count = 0;
        for (; count < part_count; count++) all[count] = part_from(loader, parts[count], begin);
        VECTOR_EACH (members, &loader->members) {
            if (!is_member(members, begin, 0)) continue;
            all[count++] = part_from(loader, members->part, members->next);
            members->next += end - begin;
        }
        if (loader->failed) return;
        add_rows(loader, ids + begin, end - begin, all, count, NULL);
    }
}

void read_rows(loader *loader) {
    const size_t rows = take_count(loader);
    const neap_entity *ids = take_array(loader, rows, WORD);
    const size_t part_count = take_count(loader);
    loader->row_count += rows;
    loader_expect(loader, rows && loader->row_count <= ENTITY_LIMIT && part_count <= SCHEMA_LIMIT,
                  "a count is out of range");
    saved_part *parts = loader_alloc(loader, part_count, sizeof *parts);
    for (size_t i = 0; !loader->failed && i < part_count; i++) {
        read_part(loader, &parts[i], rows, false);
        if (loader->failed) return;
        loader_expect(loader, !i || strcmp(parts[i - 1].schema->name, parts[i].schema->name) < 0,
                      "components are out of order");
    }
    loader->members.count = 0;
    while (enter_sparse(loader)) read_members(loader, rows, parts, part_count);
    if (loader->failed) return;
    loader->tag = "ROWS";
    VECTOR_EACH (members, &loader->members) {
        if (stands_alone(loader, members->part.schema, parts, part_count)) continue;
        add_stretches(loader, ids, rows, parts, part_count);
        return;
    }
    VECTOR_EACH (members, &loader->members) add_alone(loader, ids, members);
    add_rows(loader, ids, rows, parts, part_count, NULL);
}
