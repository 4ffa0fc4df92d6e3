#include "host/bridge_trace.h"

#include "base/platform.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

struct neap_trace_file {
    pthread_mutex_t lock;
    FILE *file;
    uint64_t opened;
    int failure;
};

size_t neap_bridge_trace_size(void) {
    return sizeof(neap_trace_file);
}

int neap_bridge_trace_open(neap_trace_file *trace, const char *path) {
    pthread_mutex_init(&trace->lock, NULL);
    trace->opened = clock_now();
    trace->file = fopen(path, "we");
    if (!trace->file) return errno;
    fputs("{\"traceEvents\":[\n"
          "{\"ph\":\"M\",\"pid\":1,\"name\":\"process_name\",\"args\":{\"name\":\"neap\"}}",
          trace->file);
    return 0;
}

static void put_string(FILE *file, const char *text) {
    putc_unlocked('"', file);
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        if (*c < ' ' || *c == '"' || *c == '\\')
            fprintf(file, "\\u%04x", *c);
        else
            putc_unlocked(*c, file);
    putc_unlocked('"', file);
}

/* Whole nanoseconds, so that an activity never seems to outlast the one that it is part of. */
static void put_microseconds(FILE *file, const char *key, unsigned long long nanoseconds) {
    fprintf(file, ",\"%s\":%llu.%03llu", key, nanoseconds / 1000, nanoseconds % 1000);
}

static void put_activity(neap_trace_file *trace, const neap_activity *activity) {
    static _Thread_local struct {
        uint64_t trace; /* in which this thread's lane has been named */
        pid_t id;
    } lane;
    FILE *file = trace->file;
    if (lane.trace != trace->opened) {
        lane.trace = trace->opened;
        lane.id = gettid();
        fprintf(file, ",\n{\"ph\":\"M\",\"pid\":1,\"tid\":%d,\"name\":\"thread_name\",", lane.id);
        fputs("\"args\":{\"name\":", file);
        put_string(file, activity->thread);
        fputs("}}", file);
    }
    fprintf(file, ",\n{\"ph\":\"X\",\"pid\":1,\"tid\":%d,\"cat\":\"%s\",\"name\":", lane.id,
            activity->kind);
    put_string(file, activity->name);
    put_microseconds(file, "ts", activity->start - trace->opened);
    put_microseconds(file, "dur", activity->end - activity->start);
    fprintf(file, ",\"args\":{\"tick\":%llu}}", (unsigned long long)activity->tick);
    if (ferror(file)) trace->failure = errno;
}

static void record(const neap_activity *activity, void *user) {
    neap_trace_file *trace = user;
    pthread_mutex_lock(&trace->lock);
    if (trace->file && !trace->failure) put_activity(trace, activity);
    pthread_mutex_unlock(&trace->lock);
}

void neap_bridge_trace_attach(neap_trace_file *trace, neap_world_def *def) {
    def->tracer = (neap_tracer){record, trace};
}

int neap_bridge_trace_close(neap_trace_file *trace) {
    pthread_mutex_lock(&trace->lock);
    if (trace->file) {
        fputs("\n]}\n", trace->file);
        if (fclose(trace->file) != 0 && !trace->failure) trace->failure = errno;
    }
    trace->file = NULL;
    pthread_mutex_unlock(&trace->lock);
    return trace->failure;
}
