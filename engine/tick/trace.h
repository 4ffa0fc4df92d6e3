/* Telling a host's tracer what each thread has been doing. */
#pragma once

#include "kernel/context.h"
#include "os/machine.h"

/* Relaxed: a host's binding may switch it between ticks, beside a job, and `user` stays as it is.
 */
static inline neap_tracer trace_tracer(const context *context) {
    return (neap_tracer){__atomic_load_n(&context->tracer->call, __ATOMIC_RELAXED),
                         context->tracer->user};
}

/* The clock's reading, or 0 if the world isn't traced. */
static inline uint64_t trace_begin(const context *context) {
    return trace_tracer(context).call ? clock_now() : 0;
}

/* Reports what the context's thread has done from `start` until now, if the world is traced. */
static inline void trace_end(const context *context, const char *kind, const char *name,
                             uint64_t tick, uint64_t start) {
    const neap_tracer tracer = trace_tracer(context);
    if (!tracer.call) return;
    const neap_activity activity = {context->thread_name, kind, name, tick, start, clock_now()};
    tracer.call(&activity, tracer.user);
}
