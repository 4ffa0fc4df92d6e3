/* The kernel tester's rows: fenced memory, and the values generated for it. */
#include "tools/kernel_tester/state.h"

#include "base/hash.h"
#include "storage/value.h"

#include <stdlib.h>

enum {
    /* Fewer rows are tried where a column of long arrays would pass this. */
    COLUMN_BYTES = 4 << 20,
    FEWEST_ROWS = 9,
    LONGEST_LIST = 12,
    ELEMENT_LIMIT = 1 << 20,
    FENCE_BYTES = 64 << 10
};

uint32_t tester_elements(const neap_column *field) {
    if (!type_is_valid(field->type)) return 0;
    if (tester_type(field) == NEAP_LIST) return 1;
    const char *bracket = strchr(field->name, '[');
    const unsigned long count = bracket ? strtoul(bracket + 1, NULL, 10) : 1;
    return count < ELEMENT_LIMIT ? (uint32_t)count : ELEMENT_LIMIT;
}

static size_t row_size(const neap_column *field) {
    const size_t elements = tester_elements(field);
    return elements ? elements * type_size(tester_type(field)) : 0;
}

static tester_array make_array(tester *tester, neap_column column, uint32_t rows) {
    if (column.access == NEAP_UP && column.type == NEAP_TAG) column.type = NEAP_BOOL;
    const bool replaces = column.access == NEAP_REPLACE;
    if (replaces) column.access = NEAP_WRITE;
    tester_array made = {.column = column,
                         .replaces = replaces,
                         .elements = tester_elements(&column),
                         .size = row_size(&column),
                         .rows = rows};
    made.values = tester_alloc(tester, made.size * rows);
    made.expected = tester_alloc(tester, made.size * rows);
    if (column.access == NEAP_SUM || column.access == NEAP_MIN || column.access == NEAP_MAX)
        made.reduced = tester_alloc(tester, sizeof(double) * tester->rows);
    tester_need(tester, fenced_pages_map(&made.memory, made.size * rows + 1,
                                         made.size + FENCE_BYTES, column.access == NEAP_WRITE));
    return made;
}

static tester_list make_list(tester *tester, const neap_column *columns, uint32_t rows) {
    tester_list list = {0};
    while (columns && columns[list.count].name) list.count++;
    list.items = tester_alloc(tester, sizeof *list.items * list.count);
    for (uint32_t i = 0; i < list.count; i++) list.items[i] = make_array(tester, columns[i], rows);
    return list;
}

static void limit_rows(tester *tester, const neap_column *columns) {
    for (; columns && columns->name; columns++)
        while (tester->rows / 2 >= FEWEST_ROWS && row_size(columns) * tester->rows > COLUMN_BYTES)
            tester->rows = tester->rows / 2 | 1;
}

void tester_lay_out(tester *tester) {
    const neap_kernel *kernel = tester->kernel;
    tester->rows = TESTER_ROWS;
    limit_rows(tester, kernel->columns);
    limit_rows(tester, kernel->lookups);
    tester->columns = make_list(tester, kernel->columns, tester->rows);
    tester->resources = make_list(tester, kernel->resources, 1);
    tester->lookups = make_list(tester, kernel->lookups, tester->rows);
    tester->entities =
        make_array(tester, (neap_column){"entities", NEAP_ENTITY, NEAP_READ}, tester->rows);
    for (uint32_t i = 0; i < tester->rows; i++)
        value_store(NEAP_ENTITY, tester->entities.values + i * sizeof(neap_entity), i + 1);
    uint32_t count = 0;
    while (kernel->params && kernel->params[count].name) count++;
    tester->params = make_array(tester, (neap_column){"params", NEAP_F64, NEAP_READ}, count);
}

/* Whole numbers are small, as a kernel may trust them as counts or places. A few floats are tiny,
 * so that sums round and their order shows. */
static double generate(const tester *tester, neap_type type, uint64_t bits) {
    const uint32_t choice = (uint32_t)(bits & 0xffff);
    const double unit = (double)(bits >> 11) * 0x1p-53;
    switch (type) {
    case NEAP_F32:
    case NEAP_F64:
        if (choice % 16 == 0) return unit * 1e-7;
        if (!tester->sample.signs) return unit * (choice % 2 ? 100 : 1);
        return choice % 16 == 1 ? 0 : (2 * unit - 1) * (choice % 2 ? 100 : 1);
    case NEAP_BOOL:
    case NEAP_ENUM: return choice % 2;
    case NEAP_ENTITY: return choice % 8 ? 1 + choice / 8 % (tester->rows + tester->rows / 8) : 0;
    default: return tester->sample.signs ? choice % 4 : 1 + choice % 3;
    }
}

static neap_list generate_elements(tester *tester, neap_type type, uint64_t seed) {
    const uint32_t count = seed % 4 ? (uint32_t)(seed / 4 % LONGEST_LIST) + 1 : 0;
    neap_list made = 0;
    tester_fill(tester, &(neap_column){"element", type, NEAP_READ}, seed,
                mock_list_splice(&tester->batch, &made, type, 0, 0, count), count);
    return mock_list_copy(&tester->batch, made);
}

void tester_fill(tester *tester, const neap_column *field, uint64_t seed, void *to, size_t count) {
    seed = neap_mix(seed ^ hash_text(field->name));
    const neap_type type = tester_type(field);
    for (size_t i = 0; i < count; i++)
        value_store(type, (uint8_t *)to + i * type_size(type),
                    type == NEAP_LIST ? generate_elements(tester, field->type, neap_mix(seed + i))
                                      : generate(tester, type, neap_mix(seed + i)));
}

static void generate_list(tester *tester, const tester_list *list) {
    for (tester_array *array = list->items; array < list->items + list->count; array++) {
        tester_fill(tester, &array->column, 0, array->values,
                    (size_t)array->elements * array->rows);
        for (uint32_t row = 0; array->reduced && row < tester->rows; row++)
            array->reduced[row] = reduction_identity(array->column.access);
    }
}

void tester_generate(tester *tester) {
    for (uint32_t i = 0; i < tester->params.rows; i++) {
        const double value = tester->kernel->params[i].value;
        value_store(NEAP_F64, tester->params.values + i * sizeof value,
                    value == 0 && tester->sample.params ? 1 : value);
    }
    generate_list(tester, &tester->columns);
    generate_list(tester, &tester->resources);
    generate_list(tester, &tester->lookups);
}

static size_t offset_of(const tester_array *array, uint32_t count, bool at_end) {
    return at_end ? array->memory.size - array->size * count : 0;
}

void *tester_show(tester_array *array, uint32_t first, uint32_t count, bool at_end) {
    const size_t offset = offset_of(array, count, at_end);
    memcpy(array->memory.open + offset, array->values + array->size * first, array->size * count);
    return array->memory.shown + offset;
}

void tester_take_back(tester_array *array, uint32_t first, uint32_t count, bool at_end) {
    if (array->column.access == NEAP_WRITE)
        memcpy(array->values + array->size * first,
               array->memory.open + offset_of(array, count, at_end), array->size * count);
}
