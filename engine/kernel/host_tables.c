/* The host tables, each made from the list in host_calls.h. */
#include "kernel/host.h"

#define HOST_FUNCTION(name) host_##name
const neap_host host_table = {HOST_ENTRIES(HOST_CALLS) HOST_MATH_ENTRIES};
#undef HOST_FUNCTION

#define GUARDED(type, name, parameters, arguments)                                                 \
    static type guarded_##name(const neap_batch *batch HOST_UNWRAP parameters) {                   \
        guard_enter_engine(&host_context(batch)->guard);                                           \
        type result = host_##name(batch HOST_UNWRAP arguments);                                    \
        guard_leave_engine(&host_context(batch)->guard);                                           \
        return result;                                                                             \
    }

#define GUARDED_VOID(name, parameters, arguments)                                                  \
    static void guarded_##name(const neap_batch *batch HOST_UNWRAP parameters) {                   \
        guard_enter_engine(&host_context(batch)->guard);                                           \
        host_##name(batch HOST_UNWRAP arguments);                                                  \
        guard_leave_engine(&host_context(batch)->guard);                                           \
    }

HOST_CALLS(GUARDED, GUARDED_VOID)

static void note_progress(const neap_batch *batch) {
    guard_note_progress(&host_context(batch)->guard);
}

#define HOST_FUNCTION(name) guarded_##name
const neap_host guarded_host_table = {HOST_ENTRIES(HOST_CALLS) HOST_MATH_ENTRIES,
                                      .progress = note_progress};
#undef HOST_FUNCTION

/* It doesn't return, as no answer would be true. */
static _Noreturn void refuse(const neap_batch *batch, ...) {
    context *context = host_context(batch);
    (void)FAIL(&context->error, "this kernel runs while the world goes on, so of kernel.h it can "
                                "call only neap_scratch, neap_progress, neap_fail, neap_random "
                                "and maths such as neap_sin; a background step also neap_emit");
    context_fail(context, NO_ROW);
    guard_jump(&context->guard, FAULT_ABORT);
}

#define REFUSED(type, name, parameters, arguments)                                                 \
    static type refused_##name(const neap_batch *batch HOST_UNWRAP parameters) {                   \
        refuse(batch HOST_UNWRAP arguments);                                                       \
    }
#define REFUSED_VOID(...) REFUSED(void, __VA_ARGS__)

HOST_WORLD_CALLS(REFUSED, REFUSED_VOID)

#define HOST_FUNCTION(name) refused_##name
const neap_host worldless_host_table = {HOST_ENTRIES(HOST_WORLD_CALLS) HOST_MATH_ENTRIES,
                                        .scratch = guarded_scratch, .fail = guarded_fail,
                                        .progress = note_progress};
