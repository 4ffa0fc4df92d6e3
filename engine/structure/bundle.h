/* Bundles. A bundle is a list of components and fields, looked up once, that says what a command or
 * an event carries and how its values are laid out. There is one for each distinct list, and it
 * lasts as long as the world. */
#pragma once

#include "storage/query.h"

typedef struct structure structure;

/* An entry of the list that a bundle is made from: a field, or a whole schema if `field` is NULL.
 */
typedef struct item {
    schema *schema;
    const field *field;
} item;

/* A field that the bundle has a value for. */
typedef struct member {
    const field *field;
    uint32_t offset; /* in the values */
    uint32_t size;   /* the field's */
} member;

/* What a spawn puts in one column: a member's values, or copies of a constant. */
typedef struct column_source {
    uint32_t column;
    uint32_t member;
    const void *constant;
} column_source;

typedef struct bundle {
    arena arena;
    uint32_t id;
    schema_kind kind; /* of every schema in it */
    schema **schemas;
    uint32_t schema_count;
    member *members;
    uint32_t member_count;
    uint32_t size;     /* of the values, without trailing padding */
    uint32_t types;    /* a bit for each type among the members */
    bool is_uneven;    /* its values may be other than four bytes for each member, in a row */
    bool gives_shared; /* so the table depends on the values */
    bool has_sparse;   /* among its schemas */
    uint8_t *defaults; /* values */
    const struct prefab *prefab;
    const void *key; /* in the structure's map */
    size_t key_size;

    /* Cached by spawn_table, and valid while the version equals the store's. */
    uint64_t layout_version;
    table *table;
    VECTOR(column_source) sources;
    schema_list sparse; /* the sparse components that a spawn gets */
} bundle;

/* The bundle of these items, made if need be. NULL with the error set. Any thread. */
bundle *bundle_find(structure *structure, const item *items, uint32_t count,
                    const struct prefab *prefab, neap_error *error);

/* Whether a column's or a prefab's name is `start`, or something within that. */
bool path_starts_with(const char *path, const char *start);

/* Resolves "Schema", "Schema.field" or "Schema.field[n]", renamed by `binds`, and checks its type.
 */
bool item_resolve(store *store, const neap_column *column, const neap_bind *binds, unsigned kinds,
                  item *item);

/* The same for a field of this schema, whatever comes before the dot. NULL with the error set. */
const field *item_field(store *store, schema *schema, const neap_column *column);

/* Finds "Schema.field" without touching the store's error, so on any thread. NULL if unknown. */
const field *item_peek(const store *store, const char *path, const neap_bind *binds);

/* The bundle that a kernel or a C host describes by names. NULL with the store's error set. */
bundle *bundle_resolve(structure *structure, const neap_bundle *def, const neap_bind *binds);

/* Fills in `defaults`, from its prefab and its schemas. */
void bundle_take_defaults(bundle *bundle);

/* These copy one schema's fields between the bundle's values and a record of that schema. */
void bundle_to_record(const bundle *bundle, const uint8_t *values, const schema *schema,
                      uint8_t *record);
void bundle_from_record(const bundle *bundle, uint8_t *values, const uint8_t *record);

/* Whether any of its components has change stamps. */
static inline bool bundle_is_watched(const bundle *bundle) {
    for (uint32_t i = 0; i < bundle->schema_count; i++)
        if (bundle->schemas[i]->watched) return true;
    return false;
}

/* The bundle of all of a schema's fields, which is laid out as its record. Any thread. NULL with
 * the error set. */
bundle *bundle_of_schema(structure *structure, schema *schema, neap_error *error);

void bundle_free(bundle *bundle);
