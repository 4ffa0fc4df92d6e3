#include "exec/trace.h"

#include "exec/beside/crew.h"

#include <stdio.h>

void trace_name_thread(const context *context, char name[THREAD_NAME_SIZE]) {
    const neap_world *world = context->post.world;
    const size_t number = ((uintptr_t)context - (uintptr_t)world->contexts) / sizeof *context;
    const hand *hand = number < world->threads ? NULL : (const struct hand *)context;
    if (!hand)
        snprintf(name, THREAD_NAME_SIZE, number ? "worker %zu" : "main", number);
    else if (hand->desk->kind == DESK_TASKS)
        snprintf(name, THREAD_NAME_SIZE, "%s %td", hand->desk->name, hand - hand->desk->hands + 1);
    else
        snprintf(name, THREAD_NAME_SIZE, "%s", hand->desk->name);
}

void trace_report(const context *context, const char *kind, const char *name, uint64_t tick,
                  uint64_t start) {
    const uint64_t end = clock_now();
    const neap_tracer *tracer = &context->post.world->tracer;
    char thread[THREAD_NAME_SIZE];
    trace_name_thread(context, thread);
    tracer->call(&(neap_activity){thread, kind, name, tick, start, end}, tracer->user);
}
