/* Telling a host's tracer what each thread has been doing. */
#pragma once

#include "base/platform.h"
#include "exec/world.h"

enum {
    THREAD_NAME_SIZE = NAME_LIMIT + 32
};

/* As the trace and the monitor both call it. */
void trace_name_thread(const context *context, char name[THREAD_NAME_SIZE]);

/* The clock's reading, or 0 if the world isn't traced. */
static inline uint64_t trace_begin(const neap_world *world) {
    return world->tracer.call ? clock_now() : 0;
}

/* Reports what the context's thread has done from `start` until now. */
void trace_report(const context *context, const char *kind, const char *name, uint64_t tick,
                  uint64_t start);

static inline void trace_end(const context *context, const char *kind, const char *name,
                             uint64_t tick, uint64_t start) {
    if (context->post.world->tracer.call) trace_report(context, kind, name, tick, start);
}
