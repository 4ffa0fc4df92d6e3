/* What the kernel tester's files share, all of it in the child process: memory between guard pages
 * (fences), generated values, and the record of what the kernel did. The child ends abruptly, so
 * nothing is freed. */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "kernel/host_calls.h"
#include "kernel/run.h"
#include "os/sandbox.h"
#include "storage/lists.h"
#include "storage/value.h"

enum {
    /* Generated ids are from 1 to the number of rows, which is at most this. */
    TESTER_ROWS = 1031,
    TESTER_EVENTS = 3,
    TESTER_FOUND = 12 /* the most that a search finds */
};

#define TESTER_PLACEHOLDER ((neap_entity)1 << 46)

/* One of the kernel's columns, resources or lookups, or its entities or params. */
typedef struct tester_array {
    neap_column column;
    fenced_pages memory;
    uint32_t elements; /* in a row */
    size_t size;       /* of a row; 0 for a whole component */
    uint32_t rows;
    bool replaces; /* it is listed as NEAP_REPLACE, and here counts as NEAP_WRITE */
    uint8_t *values;
    uint8_t *start;    /* of a lookup, as the kernel is shown it in this pass */
    uint8_t *expected; /* after the first pass */
    double *reduced;   /* for each row of the test, what it gave a reduction */
    double expected_total;
    uint32_t reduced_row; /* the last that the present batch gave a reduction */
    const char *role;     /* what a lookup has been used as */
} tester_array;

typedef struct tester_list {
    tester_array *items;
    uint32_t count;
} tester_list;

/* A command or an event. Those of a pass count in (row, call) order. */
typedef struct tester_call {
    uint32_t row;
    uint32_t number;
    bool is_event;
    uint64_t digest;
} tester_call;

/* A neap_spawn_many whose columns the kernel is still filling. */
typedef struct tester_spawns {
    uint32_t row;
    uint32_t bundle;
    uint32_t count;
    uint8_t **columns;
} tester_spawns;

/* Memory that was handed to the kernel, with known bytes on both sides. */
typedef struct tester_block {
    void *taken;
    uint8_t *shown;
    size_t size;
    const char *source;
} tester_block;

typedef struct tester_text {
    const char *field; /* of an enum's value; NULL for a string */
    const char *bytes;
    size_t length;
    uint32_t number;
} tester_text;

/* What the last search found. */
typedef struct tester_found {
    neap_found found;
    neap_entity entities[TESTER_FOUND];
    double offsets[3][TESTER_FOUND];
    double **carried; /* for each lookup */
    bool in_3d;       /* as the kernel has shown, by giving a z */
} tester_found;

/* A kind of generated rows. */
typedef struct tester_sample {
    bool signs;    /* numbers may be negative or zero */
    bool absences; /* optional columns are NULL */
    bool params;   /* those whose default is 0 are set */
    uint32_t axes; /* if not 0, the rows are the cells of a grid of many lines */
    bool wrap;
    const char *circumstance; /* to end a message with */
} tester_sample;

typedef struct tester_report {
    bool concluded;
    bool passed;
    neap_error verdict;
} tester_report;

typedef struct tester {
    neap_batch batch; /* first, so that the host table can find the rest */
    const neap_kernel *kernel;
    tester_report *report; /* shared with the parent */
    memory memory;
    tester_sample sample;

    uint32_t rows;
    tester_array entities;
    tester_array params;
    tester_list columns;
    tester_list resources;
    tester_list lookups;
    neap_grid shape; /* any lookup may be of a grid, so each is also shown as one of this shape */

    /* The present pass. */
    uint32_t pass;
    uint32_t first; /* the batch's first row */
    VECTOR(tester_call) calls;
    VECTOR(tester_block) scratch;
    tester_spawns spawns;
    bool stopped;
    uint32_t failed_row; /* the first, or UINT32_MAX */
    char failure[256];

    const char **bundle_roles; /* what each has been used as */
    VECTOR(tester_text) texts;
    bool spawns_now; /* so its placeholder is alive, and stands for the first row */
    tester_found last;
    list_pool lists;
} tester;

static inline tester *tester_of(const neap_batch *batch) {
    return (tester *)batch;
}

/* ---- verdict.c ---- */

/* Reports the verdict, and ends the child. */
PRINTF_LIKE(3) _Noreturn void tester_conclude(tester *tester, bool passed, const char *format, ...);

/* Zeroed. These conclude the test if memory runs out. */
void *tester_alloc(tester *tester, size_t size);
void tester_need(tester *tester, bool got);

/* Concludes the test unless the place is in the kernel's list. */
void tester_check_place(tester *tester, const char *list, uint32_t index, uint32_t count);

/* The tester has no world to say whether a name is a component, an event or an index. So its first
 * use sets `known`, and a later use in another role concludes the test. */
void tester_check_role(tester *tester, const char *list, uint32_t index, const char **known,
                       const char *role);

/* ---- rows.c ---- */

/* Makes the arrays for the kernel's lists. */
void tester_lay_out(tester *tester);

/* Gives every array its starting values, which are the same for each pass. */
void tester_generate(tester *tester);

/* The elements in one value of a field: 1 unless it is an array, and 0 for a whole component. */
uint32_t tester_elements(const neap_column *field);
void tester_fill(tester *tester, const neap_column *field, uint64_t seed, void *to, size_t count);

/* Gives all NaNs one value, and all placeholders another, so that passes can be compared. */
static inline void tester_normalise(neap_type type, void *values, size_t count) {
    values_canonicalise(type, values, count);
    for (size_t i = 0; type == NEAP_ENTITY && i < count; i++) {
        uint8_t *at = (uint8_t *)values + i * sizeof(neap_entity);
        if (value_load(type, at) >= (double)TESTER_PLACEHOLDER)
            value_store(type, at, (double)TESTER_PLACEHOLDER);
    }
}

/* Copies rows into the memory that the kernel is given, so that they end at a guard page, or
 * without `at_end` start at one. The second copies them back. */
void *tester_show(tester_array *array, uint32_t first, uint32_t count, bool at_end);
void tester_take_back(tester_array *array, uint32_t first, uint32_t count, bool at_end);

/* ---- lists.c ---- */

/* The type of a field's values: NEAP_LIST if it is named as a list. */
static inline neap_type tester_type(const neap_column *field) {
    return type_is_element(field->type) && strstr(field->name, "[]") ? NEAP_LIST : field->type;
}

/* The same for lists of the same content. */
uint32_t tester_digest_list(tester *tester, const neap_column *field, neap_list handle);

/* ---- host.c ---- */

void tester_host_init(tester *tester);
void tester_end_batch(tester *tester);

/* ---- lookups.c ---- */

void tester_lookups_init(tester *tester);

/* The mock of each call of kernel.h, as mock_spawn. They are in host.c, lists.c and lookups.c. */
#define MOCK_DECLARE(type, name, parameters, arguments)                                            \
    type mock_##name(const neap_batch *batch HOST_UNWRAP parameters);
#define MOCK_DECLARE_VOID(...) MOCK_DECLARE(void, __VA_ARGS__)
HOST_CALLS(MOCK_DECLARE, MOCK_DECLARE_VOID)

/* ---- passes.c ---- */

/* Runs every pass, and concludes. */
_Noreturn void tester_run(tester *tester, const neap_kernel *avx2);
