/* Turns one uniform random number `unit`, a multiple of 2^-53 in [0, 1), into a number of another
 * distribution. Like elementary.h, these give the same bits everywhere. */
#pragma once

/* With a mean of 0 and a standard deviation of 1. It rises with `unit`, and is always finite. */
double distribution_normal(double unit);

/* NaN unless the mean is from 0 to NEAP_POISSON_LIMIT. */
double distribution_poisson(double unit, double mean);
