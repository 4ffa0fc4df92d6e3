/* Counter-based random numbers: a number is a function of its key and its place in the stream. */
#pragma once

#include <neap/kernel.h>

/* In [0, 1), and equal to neap_random for the key `batch->seed ^ entity`. */
static inline double random_unit(uint64_t key, uint64_t draw) {
    const uint64_t bits = neap_mix(neap_mix(key) + draw * 0x9e3779b97f4a7c15U);
    return (double)(int64_t)(bits >> 11) / 9007199254740992.0;
}
