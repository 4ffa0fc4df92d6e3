/* What the scheduler knows about a system. */
#pragma once

#include "storage/store.h"

/* How a system uses a schema: a bit for each key of its definition that can name one. */
typedef enum use {
    USE_READ = 1 << 0,
    USE_WRITE = 1 << 1,
    USE_WITH = 1 << 2,
    USE_WITHOUT = 1 << 3,
    USE_OPTIONAL = 1 << 4,
    USE_LOOKUP = 1 << 5,
    USE_EDIT = 1 << 6,
    USE_ADDED = 1 << 7,
    USE_CHANGED = 1 << 8,
    USE_EMIT = 1 << 9,
    USE_CONSUME = 1 << 10,
    USE_REDUCE = 1 << 11,
    USE_WHEN = 1 << 12,
    USE_UP = 1 << 13,
    USE_ORDER = 1 << 14,
    USE_INDEXED = 1 << 15, /* a component that it reads through an index that it edits */
    USE_SORTED = 1 << 16,  /* one that only the engine reads, to put its rows in order */
    USE_ACCUMULATE = 1 << 17,
    USE_ANY = 1 << 18,
    USE_REMOVED = 1 << 19,
    USE_ON = 1 << 20,
    USE_WHERE = 1 << 21,
    USE_LOOKUP_CHANGED = 1 << 22, /* in place of USE_CHANGED: see tick/lookup_changes.h */
    USE_LAST = USE_LOOKUP_CHANGED,

    USES_OPTIONAL_TOO = USE_ANY | USE_REMOVED, /* these come with USE_OPTIONAL */
    USES_WRITING = USE_WRITE | USE_EDIT | USE_EMIT | USE_REDUCE | USE_ACCUMULATE,
    USES_READING = USE_READ | USE_OPTIONAL | USE_LOOKUP | USE_ADDED | USE_CHANGED | USE_CONSUME |
                   USE_WHEN | USE_UP | USE_ORDER | USE_INDEXED | USE_SORTED | USE_WHERE |
                   USE_LOOKUP_CHANGED,
    USES_MATCHING = USE_READ | USE_WRITE | USE_WITH | USE_ADDED | USE_CHANGED | USE_WHERE
} use;

/* A bit for each field, by its index modulo 16. */
typedef struct field_uses {
    uint16_t used, written;
} field_uses;

typedef struct term {
    schema *schema;
    unsigned uses;
    field_uses fields; /* of a grid, if the system can reach only these; and else none */
} term;

typedef struct declaration {
    const char *name; /* in full: see names.h */
    const char *pack; /* that declared it, or NULL */
    const char *source;
    const char *phase_name;
    bool main_thread;
    bool placed;        /* it runs on a named thread, while the main thread waits for it */
    bool follows_main;  /* it runs on the workers, but starts in order with main-thread systems */
    bool handles;       /* an `on` system: it follows its phase's stages and sync point */
    bool is_schedule;   /* it has members in place of a body */
    bool fusable;       /* native, and free to take its rows in any order; see fusion.h */
    VECTOR(term) terms; /* one for each schema */
    const neap_constraint *before;
    const neap_constraint *after;

    /* Set by planning. */
    bool scheduled; /* a manual system, just now in the stages of a schedule */
    uint32_t phase;
    uint32_t position; /* in the listed order */
    uint32_t stage;
    struct declaration *group; /* the first of those that it is fused with, or NULL */
    struct declaration *next_in_group;
    const struct declaration
        *reducer; /* in a group's first member: the one member that reduces, if any */
} declaration;

/* The uses that stand for a key of the definition. */
static inline unsigned uses_as_given(unsigned uses) {
    return uses & USES_OPTIONAL_TOO ? uses & ~USE_OPTIONAL : uses;
}

/* The key of the lowest of those among `uses`. */
const char *use_name(unsigned uses);

/* The bits of `use` that the system has for a schema, or 0. */
unsigned declaration_uses(const declaration *declaration, const schema *schema);
bool declaration_add(store *store, declaration *declaration, schema *schema, unsigned uses);

/* Puts `source: system "name": ` before the message. */
void declaration_blame(const declaration *declaration, neap_error *error);
