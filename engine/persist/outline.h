/* A snapshot's outline: which stretches of its body are the world's state, and what each is of.
 *
 * Two worlds in the same state have the same sources, in the same order and with the same bytes,
 * whatever else they declare and however they came to that state. The rest of a body may differ
 * between them, as clocks and the numbers of schemas do. A delta sends all of that rest, so a
 * section that marks nothing is in each delta whole. */
#pragma once

#include "base/vector.h"

/* The parts of a state that are compared, so that a refusal can say which differs. A delta holds a
 * digest of each. */
typedef enum subject {
    SUBJECT_NONE,
    SUBJECT_CHANCE, /* the seed and the draws */
    SUBJECT_ENTITIES,
    SUBJECT_RESOURCES, /* and grids */
    SUBJECT_LINKS,
    SUBJECT_EVENTS,
    SUBJECT_CONTENTS, /* of strings and lists */
    SUBJECT_VARIABLES,
    SUBJECT_COUNT
} subject;

typedef struct stretch {
    size_t offset, size; /* multiples of a word */
    uint64_t name;       /* a hash of what it holds, the same in every process */
    uint64_t key;        /* also tells it from others of that name, within this process */
    uint32_t numbered;   /* for strings, lists or objects: how many had numbers before it */
    uint8_t type;        /* a neap_type, or 0 */
    uint8_t subject;
    bool shifts;    /* a new item moves those after it */
    bool is_source; /* a delta may refer to it */
    bool is_target; /* a delta may give it as changes to a source. These are in the body's order. */
} stretch;

typedef struct outline {
    uint64_t tick;
    uint64_t facts[SUBJECT_COUNT]; /* digests of the state that is in no source */
    VECTOR(stretch) stretches;
} outline;
