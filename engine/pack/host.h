/* Shared by the files that implement the host table. */
#pragma once

#include "pack/context.h"

static inline context *host_context(const neap_batch *batch) {
    return (context *)batch;
}

/* Passes on `done`; if that is false, fails the system at the row with the context's error. */
static inline bool host_check(context *context, uint32_t row, bool done) {
    if (!done) context_fail(context, row);
    return done;
}

/* Whether `index` is within one of the kernel's lists; if not, the system fails. */
bool host_in_list(context *context, uint32_t row, const char *list, uint32_t index, uint32_t count);

/* The kernel's bundle, if it holds that kind of schema; otherwise NULL, and the system fails. */
const bundle *host_bundle(context *context, uint32_t row, uint32_t index, schema_kind kind);

/* In host_search.c; they are as kernel.h says. */
const neap_found *host_find(const neap_batch *batch, uint32_t number, const double *key,
                            uint32_t parts);
const neap_found *host_range(const neap_batch *batch, uint32_t number, const double *low,
                             const double *high, uint32_t parts);
/* For compiled bodies: the next page of a search of that lookup. */
const neap_found *host_more(const neap_batch *batch, uint32_t number, search_rest *rest);
const neap_found *host_near(const neap_batch *batch, uint32_t number, double x, double y, double z,
                            double radius);
void host_expect_near(const neap_batch *batch, uint32_t number, double x, double y, double z,
                      double radius);
const neap_found *host_targets(const neap_batch *batch, uint32_t number, neap_entity source);
const neap_found *host_sources(const neap_batch *batch, uint32_t number, neap_entity target);
const void *host_related(const neap_batch *batch, uint32_t number, neap_entity source,
                         neap_entity target);
void host_relate(const neap_batch *batch, uint32_t row, neap_entity source, uint32_t number,
                 neap_entity target, const void *values);
void host_unrelate(const neap_batch *batch, uint32_t row, neap_entity source, uint32_t number,
                   neap_entity target);
