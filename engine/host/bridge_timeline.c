#include "host/bridge_timeline.h"

#include "base/critical_section.h"
#include "os/thread.h"
#include "tick/world.h"

#include <string.h>

enum {
    MOST_SPANS = 2048,
    MOST_LOOKED_BACK = 128
};

/* A thread that is idle for longer than this between two batches begins a new span. */
static const double LONGEST_GAP = 20e-6;

/* One list is filled while the other holds the last whole tick. */
static struct {
    os_mutex lock;
    const neap_world *world;
    neap_timeline_span spans[2][MOST_SPANS];
    uint32_t counts[2], filling;
} kept;

static void copy_name(char *to, size_t room, const char *from) {
    const size_t length = strnlen(from, room - 1);
    memcpy(to, from, length);
    to[length] = 0;
}

static neap_timeline_span *latest_of(const char *thread) {
    neap_timeline_span *spans = kept.spans[kept.filling];
    const uint32_t count = kept.counts[kept.filling];
    for (uint32_t back = 1; back <= count && back <= MOST_LOOKED_BACK; back++)
        if (strcmp(spans[count - back].thread, thread) == 0) return &spans[count - back];
    return NULL;
}

static void add(const neap_activity *activity, bool is_tick) {
    const double start = (double)activity->start * 1e-9, end = (double)activity->end * 1e-9;
    uint32_t *count = &kept.counts[kept.filling];
    neap_timeline_span *span = is_tick ? NULL : latest_of(activity->thread);
    if (span && start - span->end < LONGEST_GAP && strcmp(span->name, activity->name) == 0) {
        span->end = end;
    } else if (*count < MOST_SPANS - 1 || is_tick) {
        span = &kept.spans[kept.filling][(*count)++];
        copy_name(span->thread, sizeof span->thread, activity->thread);
        copy_name(span->kind, sizeof span->kind, activity->kind);
        copy_name(span->name, sizeof span->name, activity->name);
        span->tick = (double)activity->tick;
        span->start = start;
        span->end = end;
    }
}

static void note(const neap_activity *activity, void *user) {
    (void)user;
    const bool is_tick = strcmp(activity->kind, "tick") == 0;
    critical_section_enter();
    os_mutex_lock(&kept.lock);
    add(activity, is_tick);
    if (is_tick) {
        kept.filling ^= 1;
        kept.counts[kept.filling] = 0;
    }
    os_mutex_unlock(&kept.lock);
    critical_section_leave();
}

void neap_bridge_keep_timeline(neap_bridge *bridge, bool keeps) {
    neap_tracer *tracer = &bridge->world->options.tracer;
    if (tracer->call && tracer->call != note) return;
    /* Pairs with the load in tick/trace.h. */
    __atomic_store_n(&tracer->call, keeps ? note : NULL, __ATOMIC_RELAXED);
    if (!keeps) return;
    os_mutex_lock(&kept.lock);
    if (kept.world != bridge->world) kept.counts[0] = kept.counts[1] = 0;
    kept.world = bridge->world;
    os_mutex_unlock(&kept.lock);
}

uint32_t neap_bridge_read_timeline(neap_bridge *bridge, neap_timeline_span *spans, uint32_t room) {
    os_mutex_lock(&kept.lock);
    const uint32_t whole = kept.filling ^ 1;
    uint32_t count = kept.world == bridge->world ? kept.counts[whole] : 0;
    if (count > room) count = room;
    memcpy(spans, kept.spans[whole], count * sizeof *spans);
    os_mutex_unlock(&kept.lock);
    return count;
}
