#include "tools/trace_file.h"

#include "os/machine.h"
#include "os/thread.h"
#include "tools/utf8.h"

#include <errno.h>
#include <stdio.h>

struct neap_trace_file {
    os_mutex lock;
    FILE *file;
    uint64_t opened;
    int failure;
};

size_t neap_trace_file_size(void) {
    return sizeof(neap_trace_file);
}

int neap_trace_file_open(neap_trace_file *trace, const char *path) {
    trace->opened = clock_now();
    trace->file = fopen(path, "we");
    if (!trace->file) return errno;
    fputs("{\"traceEvents\":[\n"
          "{\"ph\":\"M\",\"pid\":1,\"name\":\"process_name\",\"args\":{\"name\":\"neap\"}}",
          trace->file);
    return 0;
}

/* JSON must be UTF-8, so any other byte is written as Latin-1. */
static void put_string(FILE *file, const char *text) {
    putc('"', file);
    for (const unsigned char *c = (const unsigned char *)text; *c;) {
        const unsigned char *const plain = c;
        while (*c >= ' ' && *c != '"' && *c != '\\' && utf8_size(c)) c += utf8_size(c);
        fwrite(plain, 1, (size_t)(c - plain), file);
        if (*c) fprintf(file, "\\u%04x", *c++);
    }
    putc('"', file);
}

/* Whole nanoseconds, so that an activity never seems to outlast the one that it is part of. */
static void put_microseconds(FILE *file, const char *key, unsigned long long nanoseconds) {
    fprintf(file, ",\"%s\":%llu.%03llu", key, nanoseconds / 1000, nanoseconds % 1000);
}

static void put_activity(neap_trace_file *trace, const neap_activity *activity) {
    static _Thread_local struct {
        uint64_t trace; /* in which this thread has been named */
        int32_t id;
    } thread;
    FILE *file = trace->file;
    if (thread.trace != trace->opened) {
        thread.trace = trace->opened;
        thread.id = os_thread_id();
        fprintf(file, ",\n{\"ph\":\"M\",\"pid\":1,\"tid\":%d,\"name\":\"thread_name\",", thread.id);
        fputs("\"args\":{\"name\":", file);
        put_string(file, activity->thread);
        fputs("}}", file);
    }
    fprintf(file, ",\n{\"ph\":\"X\",\"pid\":1,\"tid\":%d,\"cat\":\"%s\",\"name\":", thread.id,
            activity->kind);
    put_string(file, activity->name);
    put_microseconds(file, "ts", activity->start - trace->opened);
    put_microseconds(file, "dur", activity->end - activity->start);
    fprintf(file, ",\"args\":{\"tick\":%llu}}", (unsigned long long)activity->tick);
    if (ferror(file)) trace->failure = errno;
}

static void record(const neap_activity *activity, void *user) {
    neap_trace_file *trace = user;
    os_mutex_lock(&trace->lock);
    if (trace->file && !trace->failure) put_activity(trace, activity);
    os_mutex_unlock(&trace->lock);
}

void neap_trace_file_attach(neap_trace_file *trace, neap_world_def *def) {
    def->tracer = (neap_tracer){record, trace};
}

int neap_trace_file_close(neap_trace_file *trace) {
    os_mutex_lock(&trace->lock);
    if (trace->file) {
        fputs("\n]}\n", trace->file);
        if (fclose(trace->file) != 0 && !trace->failure) trace->failure = errno;
    }
    trace->file = NULL;
    os_mutex_unlock(&trace->lock);
    return trace->failure;
}
