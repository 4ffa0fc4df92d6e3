/* How often each value occurs in a population, and the statistics that follow from that. */
#pragma once

#include "tick/statistics.h"

typedef struct frequency {
    double value;
    double below; /* how many rows have a smaller one */
} frequency;

/* The values in ascending order, and then an entry whose `below` is the number of rows. */
typedef VECTOR(frequency) frequencies;

/* `range` has the population's count and bounds, with at least one row and no NaN. False with the
 * store's error set. */
bool frequencies_find(const population *rows, const totals *range, frequencies *found);

double frequencies_count(const frequencies *self, double value);

/* Interpolates between the two nearest rows, as R and numpy do by default. */
double frequencies_quantile(const frequencies *self, double share);
double frequencies_gini(const frequencies *self);
