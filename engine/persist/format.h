/* The constants of a save. docs/formats.md is the contract: every file that a release has
 * written must open for ever, so nothing here may change its meaning. */
#pragma once

#include "kernel/run.h"
#include "storage/schema.h"
#include "structure/commands.h"
#include "structure/relations.h"
#include "tick/system.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "values are copied as they lie");

_Static_assert(KIND_COMPONENT == 1 && KIND_RESOURCE == 2 && KIND_EVENT == 4 && KIND_RELATION == 8 &&
                   KIND_GRID == 32 && COMMAND_SPAWN == 0 && COMMAND_DESPAWN == 1 &&
                   COMMAND_ADD == 2 && COMMAND_SET == 3 && COMMAND_REMOVE == 4 &&
                   COMMAND_RELATE == 6 && COMMAND_UNRELATE == 7 && FAILURE_ERROR == 0 &&
                   FAILURE_CRASH == 1 && FAILURE_HANG == 2 && FAILURE_THREAD == 3 &&
                   SWITCHED_BY_CODE == 0 && SWITCHED_BY_RUN == 1 && SWITCHED_BY_FAILURE == 2 &&
                   SLOT_BITS == 28 && GENERATION_BITS == 18 && PLACEHOLDER_BITS == 40 &&
                   FIRST_TAG == 128,
               "saves hold these numbers");

enum {
    SAVE_FORMAT = 2,
    ORIGIN_LIMIT = 1 << 24, /* bytes of an origin */
    WORD = 8                /* everything in a body starts on a multiple of this */
};

typedef struct section_header {
    char tag[4];
    uint32_t flags;
    uint64_t size; /* of what follows */
} section_header;

/* An event of a TIME section. */
typedef struct saved_timer {
    moment at;
    uint64_t rank; /* orders equal moments, across all the sections; see DELAYED_RANK */
} saved_timer;

enum {
    SECTION_ESSENTIAL = 1 /* a reader that doesn't know the tag must refuse the file */
};

enum {
    SAVED_SHARED = 1,
    SAVED_TRANSIENT = 2,
    SAVED_EXCLUSIVE = 4,
    SAVED_CASCADE = 8,
    SAVED_WATCHED = 16,
    SAVED_RAW = 32,
    SAVED_OBJECTS = 64,        /* its object fields have columns; format 1 had none */
    SAVED_CARRIED_FIELD = 128, /* it carries a field of the schema that it is within */
    SAVED_SPARSE = 512,        /* a transient component is sparse without this */
    SAVED_SYMMETRIC = 4096
};

/* Whether a body has the values of a field of this type and these SAVED_ flags. Those of a
 * component that is declared shared are kept even when it is transient. */
static inline bool format_keeps(neap_type type, uint64_t flags) {
    return (type != NEAP_OBJECT || flags & SAVED_OBJECTS) &&
           (!(flags & SAVED_TRANSIENT) || flags & SAVED_SHARED);
}

static inline uint64_t format_flags(const schema *schema) {
    const relation *relation = schema->relation;
    return (schema->shared || schema->saves_values ? SAVED_SHARED : 0) |
           (schema->sparse && !schema->transient ? SAVED_SPARSE : 0) |
           (schema->transient ? SAVED_TRANSIENT : 0) |
           (relation && relation->exclusive ? SAVED_EXCLUSIVE : 0) |
           (relation && relation->cascade ? SAVED_CASCADE : 0) |
           (relation && relation->symmetric ? SAVED_SYMMETRIC : 0) |
           (schema->watched ? SAVED_WATCHED : 0) | (schema->raw ? SAVED_RAW : 0) | SAVED_OBJECTS |
           (schema->owner ? SAVED_CARRIED_FIELD : 0);
}
