/* The options that a world was created with, with the defaults filled in. */
#pragma once

#include <neap/neap.h>

typedef struct world_options {
    uint64_t seed;
    double dt;
    uint32_t threads;
    bool profile;
    bool fuses;
    neap_tracer tracer;
} world_options;
