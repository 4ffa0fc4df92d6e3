/* The elementary functions as a list, with seeded arguments for each and a digest of its results.
 * The arguments are made without the C library, so they are the same on every platform. */
#pragma once

#include <stdint.h>

typedef struct arguments {
    double first, second; /* `second` is 0 for a function of one argument */
} arguments;

typedef struct subject {
    const char *name;
    double (*unary)(double);
    double (*binary)(double, double);
    arguments (*draw)(uint64_t *state);
} subject;

enum {
    SUBJECTS = 15
};

/* In the order of ELEMENTARY_FUNCTIONS. */
extern const subject subjects[SUBJECTS];

double subject_call(const subject *subject, arguments arguments);

/* Any number of cases can be had. The first are edge values, singly or in every pairing. The others
 * are random: ordinary sizes, any bits at all, and the places where the function is hardest. */
arguments subject_case(const subject *subject, uint64_t number);
uint64_t subject_edge_cases(const subject *subject);

/* Of the bits of the results for a fixed number of the first cases. */
uint64_t subject_digest(const subject *subject);
