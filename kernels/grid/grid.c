/* The `grid` pack. A system names its fields with `bind`. */
#include "diffuse.h"
#include "distance.h"

// clang-format off
#define DIFFUSE(type)                                                                              \
    .columns = (const neap_column[]){{"value", type, NEAP_REPLACE}, {0}},                          \
    .lookups = (const neap_column[]){{"value", type, NEAP_READ}, {"wall?", NEAP_BOOL, NEAP_READ},  \
                                     {0}},                                                         \
    .params = (const neap_param[]){{"rate", 0.5}, {"decay", 0}, {0}}

#define DISTANCE(type)                                                                             \
    .lookups = (const neap_column[]){                                                              \
        {"distance", type, NEAP_WRITE}, {"goal", NEAP_BOOL, NEAP_READ},                            \
        {"wall?", NEAP_BOOL, NEAP_READ}, {"cost?", NEAP_F32, NEAP_READ},                           \
        {"dx?", NEAP_I8, NEAP_WRITE}, {"dy?", NEAP_I8, NEAP_WRITE}, {"dz?", NEAP_I8, NEAP_WRITE},  \
        {0}},                                                                                      \
    .params = (const neap_param[]){{"diagonal", 0}, {0}}

static const neap_kernel kernels[] = {
    {.name = "diffuse", .run = diffuse_f32, DIFFUSE(NEAP_F32)},
    {.name = "diffuse_f64", .run = diffuse_f64, DIFFUSE(NEAP_F64)},
    {.name = "distance", .run = distance_f32, DISTANCE(NEAP_F32)},
    {.name = "distance_f64", .run = distance_f64, DISTANCE(NEAP_F64)},
    {0},
};
// clang-format on

NEAP_PACK("grid", kernels)
