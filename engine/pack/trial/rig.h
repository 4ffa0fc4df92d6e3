/* What the parts of a trial share, all of it in the child: guarded memory, generated values, and
 * the record of what the kernel did. The child ends with _exit, so nothing here is freed. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

enum {
    /* Generated ids are from 1 to the number of rows, which is at most this. */
    TRIAL_ROWS = 1031,
    TRIAL_EVENTS = 3,
    TRIAL_FOUND = 12 /* the most that a search finds */
};

#define TRIAL_PLACEHOLDER ((neap_entity)1 << 46)

/* Memory between two guards, mapped twice so that the kernel's view can be read-only. */
typedef struct guarded {
    uint8_t *shown; /* to the kernel */
    uint8_t *open;  /* always writable */
    size_t size;    /* whole pages */
    size_t guard;
} guarded;

/* One of the kernel's columns, resources or lookups, or its entities or params. */
typedef struct trial_array {
    neap_column column;
    guarded memory;
    uint32_t elements; /* in a row */
    size_t size;       /* of a row; 0 for a whole component */
    uint32_t rows;
    uint8_t *values;
    uint8_t *expected; /* after the first pass */
    double *reduced;   /* for each row of the trial, what it gave a reduction */
    double expected_total;
    uint32_t reduced_row; /* the last that the present batch gave a reduction */
    const char *role;     /* what a lookup has been used as */
} trial_array;

typedef struct trial_list {
    trial_array *items;
    uint32_t count;
} trial_list;

/* A command or an event. Those of a pass count in (row, call) order. */
typedef struct trial_call {
    uint32_t row;
    uint32_t number;
    bool is_event;
    uint64_t digest;
} trial_call;

/* A neap_spawn_many whose columns the kernel is still filling. */
typedef struct trial_spawns {
    uint32_t row;
    uint32_t bundle;
    uint32_t count;
    uint8_t **columns;
} trial_spawns;

/* Memory that was handed to the kernel, with known bytes on both sides. */
typedef struct trial_block {
    void *taken;
    uint8_t *shown;
    size_t size;
    const char *source;
} trial_block;

typedef struct trial_text {
    const char *field; /* of an enum's value; NULL for a string */
    const char *bytes;
    size_t length;
    uint32_t number;
} trial_text;

/* What the last search found. */
typedef struct trial_found {
    neap_found found;
    neap_entity entities[TRIAL_FOUND];
    double offsets[3][TRIAL_FOUND];
    double **carried; /* for each lookup */
    bool in_3d;       /* as the kernel has shown, by giving a z */
} trial_found;

/* A kind of generated rows. */
typedef struct trial_sample {
    bool signs;               /* numbers may be negative or zero */
    bool absences;            /* optional columns are NULL */
    bool params;              /* those whose default is 0 are set */
    const char *circumstance; /* to end a message with */
} trial_sample;

typedef struct trial_report {
    bool concluded;
    bool passed;
    neap_error verdict;
} trial_report;

typedef struct trial {
    neap_batch batch; /* first, so that the host table can find the rest */
    neap_host host;
    const neap_kernel *kernel;
    trial_report *report; /* shared with the parent */
    memory memory;
    trial_sample sample;

    uint32_t rows;
    trial_array entities;
    trial_array params;
    trial_list columns;
    trial_list resources;
    trial_list lookups;

    /* The present pass. */
    uint32_t pass;
    uint32_t first; /* the batch's first row */
    VECTOR(trial_call) calls;
    VECTOR(trial_block) scratch;
    trial_spawns spawns;
    bool stopped;
    uint32_t failed_row; /* the first, or UINT32_MAX */
    char failure[256];

    const char **bundle_roles; /* what each has been used as */
    VECTOR(trial_text) texts;
    trial_found last;
} trial;

static inline trial *trial_of(const neap_batch *batch) {
    return (trial *)batch;
}

/* Reports the verdict, and ends the child. */
PRINTF_LIKE(3) _Noreturn void trial_conclude(trial *trial, bool passed, const char *format, ...);

/* Zeroed. These conclude the trial if memory runs out. */
void *trial_alloc(trial *trial, size_t size);
void trial_need(trial *trial, bool got);

/* ---- rows.c ---- */

/* Makes the arrays for the kernel's lists. */
void trial_lay_out(trial *trial);

/* Gives every array its starting values, which are the same for each pass. */
void trial_generate(trial *trial);

/* The elements in one value of a field: 1 unless it is an array, and 0 for a whole component. */
uint32_t trial_elements(const neap_column *field);
void trial_fill(const trial *trial, const neap_column *field, uint64_t seed, void *to,
                size_t count);

/* Makes equal the values that only differ as NaNs or as placeholders do. */
void trial_normalise(neap_type type, void *values, size_t count);

/* Puts rows where the kernel sees them, against the guard after them or the one before. */
void *trial_show(trial_array *array, uint32_t first, uint32_t count, bool at_end);
void trial_take_back(trial_array *array, uint32_t first, uint32_t count, bool at_end);

/* ---- host.c ---- */

void trial_host_init(trial *trial);
void trial_end_batch(trial *trial);

/* Concludes the trial unless the place is in the kernel's list. */
void trial_check_place(trial *trial, const char *list, uint32_t index, uint32_t count);

/* With no world to say what a name is, its first use says, and a use as something else concludes
 * the trial. */
void trial_check_role(trial *trial, const char *list, uint32_t index, const char **known,
                      const char *role);

/* ---- lookups.c ---- */

void trial_lookups_init(trial *trial);

/* ---- passes.c ---- */

/* Runs every pass, and concludes. */
_Noreturn void trial_run(trial *trial, const neap_kernel *avx2);

static inline double trial_fold(neap_access access, double held, double value) {
    if (access == NEAP_SUM) return held + value;
    return (access == NEAP_MIN ? value < held : value > held) ? value : held;
}
