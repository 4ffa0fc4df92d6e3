/* Telling a host's tracer what each thread has been doing. */
#pragma once

#include "kernel/context.h"
#include "os/machine.h"

/* The clock's reading, or 0 if the world isn't traced. */
static inline uint64_t trace_begin(const context *context) {
    return context->tracer->call ? clock_now() : 0;
}

/* Reports what the context's thread has done from `start` until now, if the world is traced. */
static inline void trace_end(const context *context, const char *kind, const char *name,
                             uint64_t tick, uint64_t start) {
    if (!context->tracer->call) return;
    const neap_activity activity = {context->thread_name, kind, name, tick, start, clock_now()};
    context->tracer->call(&activity, context->tracer->user);
}
