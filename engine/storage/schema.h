/* Schemas: the named, typed shapes of components, resources, events, relations, indexes and grids,
 * in one namespace. A schema and its fields last as long as the world, but see structure/rewind.h.
 */
#pragma once

#include "base/arena.h"
#include "base/vector.h"

#include <neap/compiled.h>

typedef struct store store;

enum {
    SCHEMA_LIMIT = 65535,
    FIELD_LIMIT = 1024,
    ARRAY_LIMIT = 1 << 20,
    RECORD_LIMIT = 1 << 24, /* bytes in one value of a schema */
    ENUM_LIMIT = 65536
};

/* Bits, so that a caller can ask for any of several. */
typedef enum schema_kind {
    KIND_COMPONENT = 1,
    KIND_RESOURCE = 2,
    KIND_EVENT = 4,
    KIND_RELATION = 8,
    KIND_INDEX = 16,
    KIND_GRID = 32,
    KIND_ANY = 0xff
} schema_kind;

typedef struct field {
    const char *name;
    struct schema *schema;
    neap_type type;
    bool is_array;
    uint32_t count;  /* of elements */
    uint32_t size;   /* of all the elements */
    uint32_t index;  /* among the schema's fields, which are sorted by name */
    uint32_t offset; /* in a record */
    const char **values;
    uint32_t value_count;
    const char *was; /* its earlier names, with spaces between; or NULL */

    /* For a list; see list_fields.h. */
    const struct field *element; /* describes one element; NULL for any other field */
    list_kind kind;
    const char *records; /* the name of the list of records that it is a member of, or NULL */
} field;

/* A record is one value of a schema laid out as a struct, with zeros between the fields. */
typedef struct schema {
    arena arena;
    store *store;
    const char *name;
    const char *source;
    schema_kind kind;
    uint32_t id;
    field *fields;
    uint32_t field_count;
    uint32_t size;  /* of a record; a multiple of 8, and never 0 */
    uint32_t types; /* a bit for each type among the fields and their elements */
    uint8_t *defaults;
    uint8_t *value; /* a resource's record */
    struct schema *within;
    bool shared;
    bool transient;
    bool saves_values;    /* though it is transient, since it was declared shared as well */
    struct table *sparse; /* of a sparse component's members, or NULL: see sparse.h */
    bool derived;
    bool hidden;                   /* from searches by name: a background system's state */
    bool carried;                  /* only a save has declared it: see persist/load_carry.c */
    struct schema *owner;          /* if it is a carried field, the schema that it belongs to: see
                                      persist/load_fields.c */
    const char *was;               /* its earlier names, as for a field */
    bool is_owner;                 /* of a carried field, now or earlier */
    bool undeclared;               /* see schema_undeclare */
    bool raw;                      /* native code can store any bits in it */
    VECTOR(struct table *) tables; /* that have this component, in the store's order */

    /* See rules.h. */
    uint32_t level;
    bool needed, negated; /* by a rule or a component, and by a rule's `without` */
    bool present;         /* these two are clear except while rules are applied */
    struct derivation *waiting;

    /* See changes.h. */
    bool watched;
    uint32_t clock;
    VECTOR(struct watch *) watches;
    uint8_t *noted; /* a watched resource, as it was when last stamped */
    uint32_t stamp;

    bool indexed;
    uint64_t writes; /* moves whenever an indexed component may have been written */

    /* Set for an event, a relation, an index and a grid. */
    struct event_queue *queue;
    struct relation *relation;
    struct search_index *index;
    struct grid *grid;
} schema;

static inline bool schema_has_type(const schema *schema, neap_type type) {
    return schema->types >> type & 1;
}

/* These return NULL or false with the store's error set. */
schema *schema_declare(store *store, schema_kind kind, const neap_data_def *def);
schema *schema_find(store *store, const char *name, unsigned kinds);
const field *schema_field(store *store, const schema *schema, const char *name);

/* Gives a schema other fields, for persist/reshape.h. No table may have it. Its old fields stay
 * readable. After a failure it is as it was. */
bool schema_set_fields(store *store, schema *schema, const neap_field_def *fields);

/* As schema_find, for any thread. */
schema *schema_search(const store *store, const char *name, unsigned kinds, neap_error *error);

/* Finds "Schema.field". */
const field *schema_path(store *store, const char *path, unsigned kinds);
bool field_enum_value(const field *field, const char *name, uint16_t *value, neap_error *error);

/* `path` is a schema's name, or "Schema.field". */
bool schema_add_old_name(store *store, const char *path, const char *old_name);

/* Whether a `was`, which may be NULL, has this name. */
bool names_include(const char *names, const char *name);

/* Whether a name may be given to a schema, a field or a prefab. */
bool schema_check_name(store *store, const char *what, const char *name);

/* Whether the bytes of a value of `a` mean the same as a value of `b`, which may be NULL. They
 * don't if `b` has gained an earlier name, as that may move values between fields. */
bool schema_is_compatible(const schema *a, const schema *b);
bool schema_allows_byte(unsigned char byte);

/* Removes the schema's name, and leaves it out of hashes and saves. Pointers to it stay valid. */
void schema_undeclare(store *store, schema *schema);

/* For qsort: orders items that start with a pointer to a schema by its name. */
int compare_schemas(const void *left, const void *right);

const char *schema_kind_name(schema_kind kind);
void schema_free(store *store, schema *schema);
