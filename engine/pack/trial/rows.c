/* A trial's rows: memory between guard pages, and the values generated for it. */
#include "pack/trial/rig.h"

#include "base/hash.h"
#include "storage/value.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    /* Fewer rows are tried where a column of long arrays would pass this. */
    COLUMN_BYTES = 4 << 20,
    FEWEST_ROWS = 9,
    ELEMENT_LIMIT = 1 << 20,
    GUARD_BYTES = 64 << 10
};

uint32_t trial_elements(const neap_column *field) {
    if (!type_is_valid(field->type)) return 0;
    const char *bracket = strchr(field->name, '[');
    const unsigned long count = bracket ? strtoul(bracket + 1, NULL, 10) : 1;
    return count < ELEMENT_LIMIT ? (uint32_t)count : ELEMENT_LIMIT;
}

static size_t row_size(const neap_column *field) {
    const size_t elements = trial_elements(field);
    return elements ? elements * type_size(field->type) : 0;
}

static void guard(trial *trial, trial_array *array) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    guarded *made = &array->memory;
    made->size = round_up(array->size * array->rows + 1, page);
    made->guard = round_up(array->size + GUARD_BYTES, page);
    const int file = memfd_create("neap trial", 0);
    trial_need(trial, file >= 0 && ftruncate(file, (off_t)made->size) == 0);
    uint8_t *all =
        mmap(NULL, made->size + 2 * made->guard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    trial_need(trial, all != MAP_FAILED);
    const int rights = PROT_READ | (array->column.access == NEAP_WRITE ? PROT_WRITE : 0);
    made->shown = mmap(all + made->guard, made->size, rights, MAP_SHARED | MAP_FIXED, file, 0);
    made->open = mmap(NULL, made->size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    trial_need(trial, made->shown != MAP_FAILED && made->open != MAP_FAILED);
    close(file);
}

static trial_array make_array(trial *trial, neap_column column, uint32_t rows) {
    if (column.access == NEAP_UP && column.type == NEAP_TAG) column.type = NEAP_BOOL;
    trial_array made = {.column = column,
                        .elements = trial_elements(&column),
                        .size = row_size(&column),
                        .rows = rows};
    made.values = trial_alloc(trial, made.size * rows);
    made.expected = trial_alloc(trial, made.size * rows);
    if (column.access == NEAP_SUM || column.access == NEAP_MIN || column.access == NEAP_MAX)
        made.reduced = trial_alloc(trial, sizeof(double) * trial->rows);
    guard(trial, &made);
    return made;
}

static trial_list make_list(trial *trial, const neap_column *columns, uint32_t rows) {
    trial_list list = {0};
    while (columns && columns[list.count].name) list.count++;
    list.items = trial_alloc(trial, sizeof *list.items * list.count);
    for (uint32_t i = 0; i < list.count; i++) list.items[i] = make_array(trial, columns[i], rows);
    return list;
}

static void limit_rows(trial *trial, const neap_column *columns) {
    for (; columns && columns->name; columns++)
        while (trial->rows / 2 >= FEWEST_ROWS && row_size(columns) * trial->rows > COLUMN_BYTES)
            trial->rows = trial->rows / 2 | 1;
}

void trial_lay_out(trial *trial) {
    const neap_kernel *kernel = trial->kernel;
    trial->rows = TRIAL_ROWS;
    limit_rows(trial, kernel->columns);
    limit_rows(trial, kernel->lookups);
    trial->columns = make_list(trial, kernel->columns, trial->rows);
    trial->resources = make_list(trial, kernel->resources, 1);
    trial->lookups = make_list(trial, kernel->lookups, trial->rows);
    trial->entities =
        make_array(trial, (neap_column){"entities", NEAP_ENTITY, NEAP_READ}, trial->rows);
    for (uint32_t i = 0; i < trial->rows; i++)
        value_store(NEAP_ENTITY, trial->entities.values + i * sizeof(neap_entity), i + 1);
    uint32_t count = 0;
    while (kernel->params && kernel->params[count].name) count++;
    trial->params = make_array(trial, (neap_column){"params", NEAP_F64, NEAP_READ}, count);
}

/* Whole numbers are small, as a kernel may trust them as counts or places. A few floats are tiny,
 * so that sums round and their order shows. */
static double generate(const trial *trial, neap_type type, uint64_t bits) {
    const uint32_t choice = (uint32_t)(bits & 0xffff);
    const double unit = (double)(bits >> 11) * 0x1p-53;
    switch (type) {
    case NEAP_F32:
    case NEAP_F64:
        if (choice % 16 == 0) return unit * 1e-7;
        if (!trial->sample.signs) return unit * (choice % 2 ? 100 : 1);
        return choice % 16 == 1 ? 0 : (2 * unit - 1) * (choice % 2 ? 100 : 1);
    case NEAP_BOOL:
    case NEAP_ENUM: return choice % 2;
    case NEAP_ENTITY: return choice % 8 ? 1 + choice / 8 % (trial->rows + trial->rows / 8) : 0;
    default: return trial->sample.signs ? choice % 4 : 1 + choice % 3;
    }
}

void trial_fill(const trial *trial, const neap_column *field, uint64_t seed, void *to,
                size_t count) {
    seed = neap_mix(seed ^ hash_text(field->name));
    for (size_t i = 0; i < count; i++)
        value_store(field->type, (uint8_t *)to + i * type_size(field->type),
                    generate(trial, field->type, neap_mix(seed + i)));
}

static void generate_list(const trial *trial, const trial_list *list) {
    for (trial_array *array = list->items; array < list->items + list->count; array++) {
        trial_fill(trial, &array->column, 0, array->values, (size_t)array->elements * array->rows);
        for (uint32_t row = 0; array->reduced && row < trial->rows; row++)
            array->reduced[row] = array->column.access == NEAP_SUM   ? 0
                                  : array->column.access == NEAP_MIN ? __builtin_inf()
                                                                     : -__builtin_inf();
    }
}

void trial_generate(trial *trial) {
    for (uint32_t i = 0; i < trial->params.rows; i++) {
        const double value = trial->kernel->params[i].value;
        value_store(NEAP_F64, trial->params.values + i * sizeof value,
                    value == 0 && trial->sample.params ? 1 : value);
    }
    generate_list(trial, &trial->columns);
    generate_list(trial, &trial->resources);
    generate_list(trial, &trial->lookups);
}

void trial_normalise(neap_type type, void *values, size_t count) {
    values_canonicalise(type, values, count);
    for (size_t i = 0; type == NEAP_ENTITY && i < count; i++) {
        uint8_t *at = (uint8_t *)values + i * sizeof(neap_entity);
        if (value_load(type, at) >= (double)TRIAL_PLACEHOLDER)
            value_store(type, at, (double)TRIAL_PLACEHOLDER);
    }
}

static size_t offset_of(const trial_array *array, uint32_t count, bool at_end) {
    return at_end ? array->memory.size - array->size * count : 0;
}

void *trial_show(trial_array *array, uint32_t first, uint32_t count, bool at_end) {
    const size_t offset = offset_of(array, count, at_end);
    memcpy(array->memory.open + offset, array->values + array->size * first, array->size * count);
    return array->memory.shown + offset;
}

void trial_take_back(trial_array *array, uint32_t first, uint32_t count, bool at_end) {
    if (array->column.access == NEAP_WRITE)
        memcpy(array->values + array->size * first,
               array->memory.open + offset_of(array, count, at_end), array->size * count);
}
