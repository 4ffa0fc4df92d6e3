/* The host tables, through which kernels call the engine, and what their functions share. */
#pragma once

#include "kernel/context.h"
#include "kernel/host_calls.h"

static inline context *host_context(const neap_batch *batch) {
    return (context *)batch;
}

/* Returns `done`. If that is false, it first fails the system at the row with the context's error.
 */
static inline bool host_check(context *context, uint32_t row, bool done) {
    if (!done) context_fail(context, row);
    return done;
}

/* Whether `index` is within one of the kernel's lists; if not, the system fails. */
bool host_in_list(context *context, uint32_t row, const char *list, uint32_t index, uint32_t count);

/* The kernel's bundle, if it holds that kind of schema; otherwise NULL, and the system fails. */
const bundle *host_bundle(context *context, uint32_t row, uint32_t index, schema_kind kind);

/* The plain form of each call of kernel.h, as host_spawn. */
#define HOST_DECLARE(type, name, parameters, arguments)                                            \
    type host_##name(const neap_batch *batch HOST_UNWRAP parameters);
#define HOST_DECLARE_VOID(...) HOST_DECLARE(void, __VA_ARGS__)
HOST_CALLS(HOST_DECLARE, HOST_DECLARE_VOID)

/* For compiled bodies: the next page of a search of that lookup. */
const neap_found *host_more(const neap_batch *batch, uint32_t number, search_rest *rest);

extern const neap_host host_table;

/* For a guarded thread: each call is made between guard_enter_engine and guard_leave_engine. */
extern const neap_host guarded_host_table;

/* For a guarded kernel that runs while the world goes on: a call about the world fails it. */
extern const neap_host worldless_host_table;
