/* A trial's stand-in for the host table. It answers from generated values, and records commands,
 * events and reductions in a form that doesn't depend on slicing unless the kernel does. */
#include "pack/trial/rig.h"

#include "base/hash.h"
#include "pack/host_math.h"
#include "storage/value.h"

#include <stdio.h>

enum {
    CALL_SPAWN,
    CALL_DESPAWN,
    CALL_ADD,
    CALL_SET,
    CALL_REMOVE,
    CALL_RELATE,
    CALL_UNRELATE,
    CALL_EMIT
};

enum {
    MARGIN = 4 * CACHE_LINE,
    MARGIN_BYTE = 0xa7
};

void trial_check_place(trial *trial, const char *list, uint32_t index, uint32_t count) {
    if (index >= count)
        trial_conclude(trial, false, "it uses %s[%u], but lists only %u", list, index, count);
}

void trial_check_role(trial *trial, const char *list, uint32_t index, const char **known,
                      const char *role) {
    if (*known && strcmp(*known, role) != 0)
        trial_conclude(trial, false, "it uses %s[%u] both as %s and as %s; list one for each", list,
                       index, *known, role);
    *known = role;
}

static uint32_t trial_row(trial *trial, uint32_t row) {
    if (row && row >= trial->batch.count)
        trial_conclude(trial, false, "it goes past count: a call names row %u of a batch of %u",
                       row, trial->batch.count);
    return trial->first + row;
}

static uint32_t count_bundles(const neap_bundle *bundles) {
    uint32_t count = 0;
    while (bundles && (bundles[count].fields || bundles[count].prefab)) count++;
    return count;
}

static const neap_column *bundle_fields(trial *trial, uint32_t index) {
    static const neap_column none[1];
    const neap_bundle *bundles = trial->kernel->bundles;
    trial_check_place(trial, "bundles", index, count_bundles(bundles));
    return bundles && bundles[index].fields ? bundles[index].fields : none;
}

static const neap_column *use_bundle(trial *trial, uint32_t index, unsigned kind) {
    const neap_column *fields = bundle_fields(trial, index);
    const char **known = &trial->bundle_roles[index];
    if (trial->kernel->bundles[index].prefab) *known = "components";
    trial_check_role(trial, "bundles", index, known,
                     kind == CALL_EMIT                              ? "an event"
                     : kind == CALL_RELATE || kind == CALL_UNRELATE ? "a relation"
                                                                    : "components");
    return fields;
}

static const neap_column *use_event(trial *trial, uint32_t index, bool consumes) {
    const neap_column *fields = use_bundle(trial, index, CALL_EMIT);
    if ((fields->access == NEAP_READ) != consumes)
        trial_conclude(trial, false, "it %s bundles[%u]; list that as %s",
                       consumes ? "consumes" : "emits", index,
                       consumes ? "NEAP_READ" : "NEAP_WRITE");
    return fields;
}

static uint64_t digest_field(uint64_t digest, const neap_column *field, const uint8_t *from) {
    const uint32_t size = type_size(field->type);
    for (uint32_t i = trial_elements(field); i--; from += size) {
        uint64_t bits = 0;
        trial_normalise(field->type, memcpy(&bits, from, size), 1);
        digest = neap_mix(digest ^ bits);
    }
    return digest;
}

/* The place of a field in a bundle's struct, which also moves `*end` past it. */
static size_t next_member(const neap_column *field, size_t *end) {
    const size_t offset = round_up(*end, type_size(field->type));
    *end = offset + (size_t)trial_elements(field) * type_size(field->type);
    return offset;
}

static uint64_t digest_head(unsigned kind, neap_entity entity, uint32_t bundle) {
    trial_normalise(NEAP_ENTITY, &entity, 1);
    return neap_mix(neap_mix(entity) ^ ((uint64_t)bundle << 8 | kind));
}

static void record(trial *trial, uint32_t row, bool is_event, uint64_t digest) {
    const trial_call call = {trial_row(trial, row), (uint32_t)trial->calls.count, is_event, digest};
    trial_need(trial, VECTOR_PUSH(&trial->memory, &trial->calls, call));
}

/* Records them as single spawns, since how they are grouped makes no difference to a world. */
static void close_spawns(trial *trial) {
    const trial_spawns spawns = trial->spawns;
    trial->spawns.count = 0;
    for (size_t i = 0; i < spawns.count; i++) {
        uint64_t digest = digest_head(CALL_SPAWN, 0, spawns.bundle);
        uint8_t **column = spawns.columns;
        for (const neap_column *f = bundle_fields(trial, spawns.bundle); f->name; f++)
            if (trial_elements(f))
                digest =
                    digest_field(digest, f, *column++ + i * trial_elements(f) * type_size(f->type));
        record(trial, spawns.row, false, digest);
    }
}

static void command(const neap_batch *batch, uint32_t row, unsigned kind, neap_entity entity,
                    uint32_t bundle, const uint8_t *values) {
    trial *trial = trial_of(batch);
    uint64_t digest = digest_head(kind, entity, bundle);
    size_t end = 0;
    for (const neap_column *f = use_bundle(trial, bundle, kind); values && f->name; f++)
        if (trial_elements(f)) digest = digest_field(digest, f, values + next_member(f, &end));
    record(trial, row, kind == CALL_EMIT, digest);
}

/* It holds other bytes on each pass, so a kernel that reads it before writing is not repeatable. */
static void *lend(trial *trial, size_t size, const char *source) {
    trial_need(trial, size < SIZE_MAX / 2);
    void *taken = trial_alloc(trial, MARGIN + size + MARGIN + CACHE_LINE);
    uint8_t *start = memset(align_to_line(taken), MARGIN_BYTE, MARGIN + size + MARGIN);
    const trial_block block = {taken, start + MARGIN, size, source};
    trial_need(trial, VECTOR_PUSH(&trial->memory, &trial->scratch, block));
    return memset(block.shown, (int)(0x35 + trial->pass % 8), size);
}

static void check_margins(trial *trial, const trial_block *block) {
    for (size_t i = 0; i < MARGIN; i++)
        if ((block->shown - MARGIN)[i] != MARGIN_BYTE ||
            block->shown[block->size + i] != MARGIN_BYTE)
            trial_conclude(trial, false, "it writes outside the %zu bytes that it got from %s",
                           block->size, block->source);
}

static void *stand_in_scratch(const neap_batch *batch, size_t size) {
    return lend(trial_of(batch), size, "neap_scratch");
}

static neap_entity stand_in_spawn(const neap_batch *batch, uint32_t row, uint32_t bundle,
                                  const void *values) {
    close_spawns(trial_of(batch));
    command(batch, row, CALL_SPAWN, 0, bundle, values);
    return TRIAL_PLACEHOLDER;
}

static neap_entity stand_in_spawn_many(const neap_batch *batch, uint32_t row, uint32_t bundle,
                                       uint32_t count, void **columns) {
    trial *trial = trial_of(batch);
    close_spawns(trial);
    const neap_column *fields = use_bundle(trial, bundle, CALL_SPAWN);
    size_t listed = 0;
    while (fields[listed].name) listed++;
    uint8_t **own = stand_in_scratch(batch, sizeof *own * listed);
    for (size_t at = 0; count && fields->name; fields++) {
        if (!trial_elements(fields)) continue;
        const size_t size = (size_t)count * trial_elements(fields) * type_size(fields->type);
        own[at] = memset(lend(trial, size, "neap_spawn_many"), 0, size);
        if (columns) columns[at] = own[at];
        at++;
    }
    trial->spawns = (trial_spawns){row, bundle, count, own};
    return count ? TRIAL_PLACEHOLDER : 0;
}

static void stand_in_despawn(const neap_batch *batch, uint32_t row, neap_entity entity) {
    record(trial_of(batch), row, false, digest_head(CALL_DESPAWN, entity, 0));
}

static void stand_in_add(const neap_batch *batch, uint32_t row, neap_entity entity, uint32_t bundle,
                         const void *values) {
    command(batch, row, CALL_ADD, entity, bundle, values);
}

static void stand_in_set(const neap_batch *batch, uint32_t row, neap_entity entity, uint32_t bundle,
                         const void *values) {
    command(batch, row, CALL_SET, entity, bundle, values);
}

static void stand_in_remove(const neap_batch *batch, uint32_t row, neap_entity entity,
                            uint32_t bundle) {
    command(batch, row, CALL_REMOVE, entity, bundle, NULL);
}

static void stand_in_emit(const neap_batch *batch, uint32_t row, uint32_t bundle,
                          const void *values) {
    use_event(trial_of(batch), bundle, false);
    command(batch, row, CALL_EMIT, 0, bundle, values);
}

static void stand_in_relate(const neap_batch *batch, uint32_t row, neap_entity source,
                            uint32_t bundle, neap_entity target, const void *values) {
    command(batch, row, CALL_RELATE, source, bundle, values);
    command(batch, row, CALL_RELATE, target, bundle, NULL);
}

static void stand_in_unrelate(const neap_batch *batch, uint32_t row, neap_entity source,
                              uint32_t bundle, neap_entity target) {
    command(batch, row, CALL_UNRELATE, source, bundle, NULL);
    command(batch, row, CALL_UNRELATE, target, bundle, NULL);
}

static void stand_in_fail(const neap_batch *batch, uint32_t row, const char *message) {
    trial *trial = trial_of(batch);
    if (trial_row(trial, row) >= trial->failed_row) return;
    trial->failed_row = trial_row(trial, row);
    snprintf(trial->failure, sizeof trial->failure, "%s", message ? message : "");
}

static void stand_in_stop(const neap_batch *batch) {
    trial_of(batch)->stopped = true;
}

static bool stand_in_event(const neap_batch *batch, uint32_t bundle, size_t index, void *values) {
    trial *trial = trial_of(batch);
    const neap_column *f = use_event(trial, bundle, true);
    if (index >= TRIAL_EVENTS) return false;
    for (size_t end = 0; values && f->name; f++)
        if (trial_elements(f))
            trial_fill(trial, f, index, (uint8_t *)values + next_member(f, &end),
                       trial_elements(f));
    return true;
}

static void stand_in_reduce(const neap_batch *batch, uint32_t row, uint32_t resource,
                            double value) {
    trial *trial = trial_of(batch);
    trial_check_place(trial, "resources", resource, trial->resources.count);
    trial_array *array = &trial->resources.items[resource];
    if (!array->reduced)
        trial_conclude(trial, false,
                       "it reduces into %s; list that as NEAP_SUM, NEAP_MIN or NEAP_MAX",
                       array->column.name);
    if (row < array->reduced_row)
        trial_conclude(trial, false, "it reduces into %s out of row order: row %u after row %u",
                       array->column.name, row, array->reduced_row);
    array->reduced_row = row;
    double *held = &array->reduced[trial_row(trial, row)];
    *held = trial_fold(array->column.access, *held, value);
}

static const char *keep(trial *trial, const char *bytes, size_t length) {
    char *copy = trial_alloc(trial, length + 1);
    return length ? memcpy(copy, bytes, length) : copy;
}

/* Handles below 4 are those of generated strings. */
static neap_string stand_in_intern(const neap_batch *batch, const char *bytes, size_t length) {
    trial *trial = trial_of(batch);
    if (!length) return 0;
    const neap_string handle = (neap_string)XXH3_64bits(bytes, length) | 4;
    VECTOR_EACH (text, &trial->texts)
        if (!text->field && text->number == handle) return handle;
    const trial_text made = {NULL, keep(trial, bytes, length), length, handle};
    trial_need(trial, VECTOR_PUSH(&trial->memory, &trial->texts, made));
    return handle;
}

static const char *stand_in_text(const neap_batch *batch, neap_string string, size_t *length) {
    static const char *const generated[] = {"", "one", "number two", "trois fois"};
    trial_text found = {.bytes = generated[string % 4], .length = strlen(generated[string % 4])};
    VECTOR_EACH (text, &trial_of(batch)->texts)
        if (!text->field && text->number == string) found = *text;
    if (length) *length = found.length;
    return found.bytes;
}

/* A field's values are numbered as they are first asked for. */
static uint16_t stand_in_enum(const neap_batch *batch, const char *field, const char *value) {
    trial *trial = trial_of(batch);
    uint16_t count = 0;
    VECTOR_EACH (text, &trial->texts) {
        if (!text->field || strcmp(text->field, field) != 0) continue;
        if (strcmp(text->bytes, value) == 0) return count;
        count++;
    }
    const trial_text made = {keep(trial, field, strlen(field)), keep(trial, value, strlen(value)),
                             0, count};
    trial_need(trial, VECTOR_PUSH(&trial->memory, &trial->texts, made));
    return count;
}

static void stand_in_progress(const neap_batch *batch) {
    (void)batch;
}

/* Every call that this can stand for takes the batch first. */
static void stand_in_unknown(const neap_batch *batch) {
    trial_conclude(trial_of(batch), true,
                   "only tried up to a call of kernel.h that can't be answered without a world");
}

void trial_host_init(trial *trial) {
    trial->host = (neap_host){.spawn = stand_in_spawn,
                              .spawn_many = stand_in_spawn_many,
                              .despawn = stand_in_despawn,
                              .add = stand_in_add,
                              .set = stand_in_set,
                              .remove = stand_in_remove,
                              .relate = stand_in_relate,
                              .unrelate = stand_in_unrelate,
                              .scratch = stand_in_scratch,
                              .fail = stand_in_fail,
                              .stop = stand_in_stop,
                              .progress = stand_in_progress,
                              .emit = stand_in_emit,
                              .event = stand_in_event,
                              .reduce = stand_in_reduce,
                              .intern = stand_in_intern,
                              .text = stand_in_text,
                              .enum_value = stand_in_enum,
                              HOST_MATH_ENTRIES};
    trial->bundle_roles =
        trial_alloc(trial, sizeof(const char *) * count_bundles(trial->kernel->bundles));
    trial_lookups_init(trial);
    void (*entries[sizeof(neap_host) / sizeof(void (*)(void))])(const neap_batch *);
    memcpy(entries, &trial->host, sizeof entries);
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++)
        if (!entries[i]) entries[i] = stand_in_unknown;
    memcpy(&trial->host, entries, sizeof entries);
    trial->batch.host = &trial->host;
}

void trial_end_batch(trial *trial) {
    close_spawns(trial);
    for (uint32_t i = 0; i < trial->resources.count; i++) trial->resources.items[i].reduced_row = 0;
    VECTOR_EACH (block, &trial->scratch) check_margins(trial, block);
    VECTOR_EACH (block, &trial->scratch) memory_free(&trial->memory, block->taken);
    trial->scratch.count = 0;
}
