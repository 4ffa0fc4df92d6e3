/* The kernel tester's mock of the host table. It answers from generated values, and records
 * commands, events and reductions in a form that doesn't depend on slicing unless the kernel does.
 */
#include "tools/kernel_tester/state.h"

#include "base/hash.h"
#include "storage/value.h"
#include "structure/moment.h"

#include <stdio.h>

enum {
    CALL_SPAWN,
    CALL_DESPAWN,
    CALL_ADD,
    CALL_SET,
    CALL_REMOVE,
    CALL_RELATE,
    CALL_UNRELATE,
    CALL_EMIT,
    CALL_ACCUMULATE
};

enum {
    MARGIN = 4 * CACHE_LINE,
    MARGIN_BYTE = 0xa7
};

static uint32_t tester_row(tester *tester, uint32_t row) {
    if (row && row >= tester->batch.count)
        tester_conclude(tester, false, "it goes past count: a call names row %u of a batch of %u",
                        row, tester->batch.count);
    return tester->first + row;
}

static uint32_t count_bundles(const neap_bundle *bundles) {
    uint32_t count = 0;
    while (bundles && (bundles[count].fields || bundles[count].prefab)) count++;
    return count;
}

static const neap_column *bundle_fields(tester *tester, uint32_t index) {
    static const neap_column none[1];
    const neap_bundle *bundles = tester->kernel->bundles;
    tester_check_place(tester, "bundles", index, count_bundles(bundles));
    return bundles && bundles[index].fields ? bundles[index].fields : none;
}

static const neap_column *use_bundle(tester *tester, uint32_t index, unsigned kind) {
    const neap_column *fields = bundle_fields(tester, index);
    const char **known = &tester->bundle_roles[index];
    if (tester->kernel->bundles[index].prefab) *known = "components";
    tester_check_role(tester, "bundles", index, known,
                      kind == CALL_EMIT                              ? "an event"
                      : kind == CALL_RELATE || kind == CALL_UNRELATE ? "a relation"
                                                                     : "components");
    return fields;
}

static const neap_column *use_event(tester *tester, uint32_t index, bool consumes) {
    const neap_column *fields = use_bundle(tester, index, CALL_EMIT);
    if ((fields->access == NEAP_READ) != consumes)
        tester_conclude(tester, false, "it %s bundles[%u]; list that as %s",
                        consumes ? "consumes" : "emits", index,
                        consumes ? "NEAP_READ" : "NEAP_WRITE");
    return fields;
}

static uint64_t digest_field(tester *tester, uint64_t digest, const neap_column *field,
                             const uint8_t *from) {
    if (tester_type(field) == NEAP_LIST)
        return neap_mix(digest ^ tester_digest_list(tester, field, *(const neap_list *)from));
    const uint32_t size = type_size(tester_type(field));
    for (uint32_t i = tester_elements(field); i--; from += size) {
        uint64_t bits = 0;
        tester_normalise(field->type, memcpy(&bits, from, size), 1);
        digest = neap_mix(digest ^ bits);
    }
    return digest;
}

/* The place of a field in a bundle's struct, which also moves `*end` past it. */
static size_t next_member(const neap_column *field, size_t *end) {
    const size_t offset = round_up(*end, type_size(tester_type(field)));
    *end = offset + (size_t)tester_elements(field) * type_size(tester_type(field));
    return offset;
}

static uint64_t digest_head(unsigned kind, neap_entity entity, uint32_t bundle) {
    tester_normalise(NEAP_ENTITY, &entity, 1);
    return neap_mix(neap_mix(entity) ^ ((uint64_t)bundle << 8 | kind));
}

static void record(tester *tester, uint32_t row, bool is_event, uint64_t digest) {
    const tester_call call = {tester_row(tester, row), (uint32_t)tester->calls.count, is_event,
                              digest};
    tester_need(tester, VECTOR_PUSH(&tester->memory, &tester->calls, call));
}

/* Records them as single spawns, since how they are grouped makes no difference to a world. */
static void close_spawns(tester *tester) {
    const tester_spawns spawns = tester->spawns;
    tester->spawns.count = 0;
    for (size_t i = 0; i < spawns.count; i++) {
        uint64_t digest = digest_head(CALL_SPAWN, 0, spawns.bundle);
        uint8_t **column = spawns.columns;
        for (const neap_column *f = bundle_fields(tester, spawns.bundle); f->name; f++)
            if (tester_elements(f))
                digest =
                    digest_field(tester, digest, f,
                                 *column++ + i * tester_elements(f) * type_size(tester_type(f)));
        record(tester, spawns.row, false, digest);
    }
}

static void take_command(const neap_batch *batch, uint32_t row, unsigned kind, neap_entity entity,
                         uint32_t bundle, const uint8_t *values) {
    tester *tester = tester_of(batch);
    uint64_t digest = digest_head(kind, entity, bundle);
    size_t end = 0;
    for (const neap_column *f = use_bundle(tester, bundle, kind); values && f->name; f++)
        if (tester_elements(f))
            digest = digest_field(tester, digest, f, values + next_member(f, &end));
    record(tester, row, kind == CALL_EMIT, digest);
}

/* It holds other bytes on each pass, so a kernel that reads it before writing is not repeatable. */
static void *lend(tester *tester, size_t size, const char *source) {
    tester_need(tester, size < SIZE_MAX / 2);
    void *taken = tester_alloc(tester, MARGIN + size + MARGIN + CACHE_LINE);
    uint8_t *start = memset(align_to_line(taken), MARGIN_BYTE, MARGIN + size + MARGIN);
    const tester_block block = {taken, start + MARGIN, size, source};
    tester_need(tester, VECTOR_PUSH(&tester->memory, &tester->scratch, block));
    return memset(block.shown, (int)(0x35 + tester->pass % 8), size);
}

static void check_margins(tester *tester, const tester_block *block) {
    for (size_t i = 0; i < MARGIN; i++)
        if ((block->shown - MARGIN)[i] != MARGIN_BYTE ||
            block->shown[block->size + i] != MARGIN_BYTE)
            tester_conclude(tester, false, "it writes outside the %zu bytes that it got from %s",
                            block->size, block->source);
}

void *mock_scratch(const neap_batch *batch, size_t size) {
    return lend(tester_of(batch), size, "neap_scratch");
}

neap_entity mock_spawn(const neap_batch *batch, uint32_t row, uint32_t bundle, const void *values) {
    close_spawns(tester_of(batch));
    take_command(batch, row, CALL_SPAWN, 0, bundle, values);
    return TESTER_PLACEHOLDER;
}

neap_entity mock_spawn_now(const neap_batch *batch, uint32_t row, uint32_t bundle,
                           const void *values) {
    tester_of(batch)->spawns_now = true;
    return mock_spawn(batch, row, bundle, values);
}

neap_entity mock_spawn_many(const neap_batch *batch, uint32_t row, uint32_t bundle, uint32_t count,
                            void **columns) {
    tester *tester = tester_of(batch);
    close_spawns(tester);
    const neap_column *fields = use_bundle(tester, bundle, CALL_SPAWN);
    size_t listed = 0;
    while (fields[listed].name) listed++;
    uint8_t **own = mock_scratch(batch, sizeof *own * listed);
    for (size_t at = 0; count && fields->name; fields++) {
        if (!tester_elements(fields)) continue;
        const size_t size =
            (size_t)count * tester_elements(fields) * type_size(tester_type(fields));
        own[at] = memset(lend(tester, size, "neap_spawn_many"), 0, size);
        if (columns) columns[at] = own[at];
        at++;
    }
    tester->spawns = (tester_spawns){row, bundle, count, own};
    return count ? TESTER_PLACEHOLDER : 0;
}

void mock_despawn(const neap_batch *batch, uint32_t row, neap_entity entity) {
    record(tester_of(batch), row, false, digest_head(CALL_DESPAWN, entity, 0));
}

void mock_add(const neap_batch *batch, uint32_t row, neap_entity entity, uint32_t bundle,
              const void *values) {
    take_command(batch, row, CALL_ADD, entity, bundle, values);
}

void mock_set(const neap_batch *batch, uint32_t row, neap_entity entity, uint32_t bundle,
              const void *values) {
    take_command(batch, row, CALL_SET, entity, bundle, values);
}

void mock_remove(const neap_batch *batch, uint32_t row, neap_entity entity, uint32_t bundle) {
    take_command(batch, row, CALL_REMOVE, entity, bundle, NULL);
}

void mock_emit(const neap_batch *batch, uint32_t row, uint32_t bundle, const void *values) {
    use_event(tester_of(batch), bundle, false);
    take_command(batch, row, CALL_EMIT, 0, bundle, values);
}

void mock_emit_after(const neap_batch *batch, uint32_t row, uint32_t bundle, const void *values,
                     double seconds) {
    neap_error error;
    uint64_t bits;
    memcpy(&bits, &seconds, sizeof bits);
    use_event(tester_of(batch), bundle, false);
    if (moment_check_delay(seconds, &error))
        take_command(batch, row, CALL_EMIT, bits, bundle, values);
    else
        neap_fail(batch, row, error.message);
}

void mock_relate(const neap_batch *batch, uint32_t row, neap_entity source, uint32_t bundle,
                 neap_entity target, const void *values) {
    take_command(batch, row, CALL_RELATE, source, bundle, values);
    take_command(batch, row, CALL_RELATE, target, bundle, NULL);
}

void mock_unrelate(const neap_batch *batch, uint32_t row, neap_entity source, uint32_t bundle,
                   neap_entity target) {
    take_command(batch, row, CALL_UNRELATE, source, bundle, NULL);
    take_command(batch, row, CALL_UNRELATE, target, bundle, NULL);
}

void mock_fail(const neap_batch *batch, uint32_t row, const char *message) {
    tester *tester = tester_of(batch);
    if (tester_row(tester, row) >= tester->failed_row) return;
    tester->failed_row = tester_row(tester, row);
    snprintf(tester->failure, sizeof tester->failure, "%s", message ? message : "");
}

void mock_stop(const neap_batch *batch) {
    tester_of(batch)->stopped = true;
}

bool mock_event(const neap_batch *batch, uint32_t bundle, size_t index, void *values) {
    tester *tester = tester_of(batch);
    const neap_column *f = use_event(tester, bundle, true);
    if (index >= TESTER_EVENTS) return false;
    for (size_t end = 0; values && f->name; f++)
        if (tester_elements(f))
            tester_fill(tester, f, index, (uint8_t *)values + next_member(f, &end),
                        tester_elements(f));
    return true;
}

/* Checks a call that "reduces" or "accumulates" into the array. */
static void check_fold(tester *tester, tester_array *array, uint32_t row, const char *verb) {
    if (!array->reduced)
        tester_conclude(tester, false, "it %s into %s; list that as NEAP_SUM, NEAP_MIN or NEAP_MAX",
                        verb, array->column.name);
    if (row < array->reduced_row)
        tester_conclude(tester, false, "it %s into %s out of row order: row %u after row %u", verb,
                        array->column.name, row, array->reduced_row);
    array->reduced_row = row;
}

void mock_reduce(const neap_batch *batch, uint32_t row, uint32_t resource, double value) {
    tester *tester = tester_of(batch);
    tester_check_place(tester, "resources", resource, tester->resources.count);
    tester_array *array = &tester->resources.items[resource];
    check_fold(tester, array, row, "reduces");
    double *held = &array->reduced[tester_row(tester, row)];
    *held = reduction_fold(array->column.access, *held, value);
}

void mock_accumulate(const neap_batch *batch, uint32_t row, uint32_t lookup, neap_entity entity,
                     double value) {
    tester *tester = tester_of(batch);
    tester_check_place(tester, "lookups", lookup, tester->lookups.count);
    check_fold(tester, &tester->lookups.items[lookup], row, "accumulates");
    record(tester, row, false,
           digest_field(tester, digest_head(CALL_ACCUMULATE, entity, lookup),
                        &(neap_column){"", NEAP_F64, NEAP_SUM}, (const uint8_t *)&value));
}

static const char *keep(tester *tester, const char *bytes, size_t length) {
    char *copy = tester_alloc(tester, length + 1);
    return length ? memcpy(copy, bytes, length) : copy;
}

/* Handles below 4 are those of generated strings. */
neap_string mock_intern(const neap_batch *batch, const char *bytes, size_t length) {
    tester *tester = tester_of(batch);
    if (!length) return 0;
    const neap_string handle = (neap_string)XXH3_64bits(bytes, length) | 4;
    VECTOR_EACH (text, &tester->texts)
        if (!text->field && text->number == handle) return handle;
    const tester_text made = {NULL, keep(tester, bytes, length), length, handle};
    tester_need(tester, VECTOR_PUSH(&tester->memory, &tester->texts, made));
    return handle;
}

const char *mock_text(const neap_batch *batch, neap_string string, size_t *length) {
    static const char *const generated[] = {"", "one", "number two", "trois fois"};
    tester_text found = {.bytes = generated[string % 4], .length = strlen(generated[string % 4])};
    VECTOR_EACH (text, &tester_of(batch)->texts)
        if (!text->field && text->number == string) found = *text;
    if (length) *length = found.length;
    return found.bytes;
}

/* A field's values are numbered as they are first asked for. */
uint16_t mock_enum_value(const neap_batch *batch, const char *path, const char *name) {
    tester *tester = tester_of(batch);
    uint16_t count = 0;
    VECTOR_EACH (text, &tester->texts) {
        if (!text->field || strcmp(text->field, path) != 0) continue;
        if (strcmp(text->bytes, name) == 0) return count;
        count++;
    }
    const tester_text made = {keep(tester, path, strlen(path)), keep(tester, name, strlen(name)), 0,
                              count};
    tester_need(tester, VECTOR_PUSH(&tester->memory, &tester->texts, made));
    return count;
}

static void mock_progress(const neap_batch *batch) {
    (void)batch;
}

static _Noreturn void give_up(const neap_batch *batch, ...) {
    tester_conclude(tester_of(batch), true,
                    "only tried up to a call of kernel.h that can't be answered without a world");
}

uint64_t mock_submit(const neap_batch *batch, uint32_t row, const char *name, const void *input,
                     size_t size, neap_entity entity, uint32_t ticks) {
    give_up(batch, row, name, input, size, entity, ticks);
}

void mock_cancel(const neap_batch *batch, uint32_t row, uint64_t handle) {
    give_up(batch, row, handle);
}

#define HOST_FUNCTION(name) mock_##name
static const neap_host mock_host_table = {HOST_ENTRIES(HOST_CALLS) HOST_MATH_ENTRIES,
                                          .progress = mock_progress};

void tester_host_init(tester *tester) {
    tester->bundle_roles =
        tester_alloc(tester, sizeof(const char *) * count_bundles(tester->kernel->bundles));
    tester_lookups_init(tester);
    tester->batch.host = &mock_host_table;
}

void tester_end_batch(tester *tester) {
    close_spawns(tester);
    for (uint32_t i = 0; i < tester->resources.count; i++)
        tester->resources.items[i].reduced_row = 0;
    for (uint32_t i = 0; i < tester->lookups.count; i++) tester->lookups.items[i].reduced_row = 0;
    VECTOR_EACH (block, &tester->scratch) check_margins(tester, block);
    VECTOR_EACH (block, &tester->scratch) memory_free(&tester->memory, block->taken);
    tester->scratch.count = 0;
}
