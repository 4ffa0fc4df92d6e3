/* post.h: leaving a body, and the host table of a guarded world. */
#include "pack/host.h"
#include "pack/host_math.h"

enum {
    SMALLEST_PAGE = 4096
};

void post_jump(post *post, mishap mishap, const sigset_t *mask) {
    post->mishap = mishap;
    post_end_body(post);
    post->in_engine = false;
    /* Only now that the body is over, or interrupts could pile up on the handlers' stack. */
    if (mask) pthread_sigmask(SIG_SETMASK, mask, NULL);
    siglongjmp(*post->landing, 1);
}

void post_give_up(post *post, bool overflowed) {
    if (post->can_jump && post_in_body(post))
        post_jump(post, overflowed ? (mishap){SIGSEGV, SEGV_ACCERR, post->stack_end} : (mishap){0},
                  NULL);
}

#define UNWRAP(...) __VA_ARGS__

#define GUARDED(type, name, parameters, arguments)                                                 \
    static type guarded_##name(const neap_batch *batch, UNWRAP parameters) {                       \
        post_begin_call(&host_context(batch)->post);                                               \
        type result = host_table.name(batch, UNWRAP arguments);                                    \
        post_end_call(&host_context(batch)->post);                                                 \
        return result;                                                                             \
    }

#define GUARDED_VOID(name, parameters, arguments)                                                  \
    static void guarded_##name(const neap_batch *batch, UNWRAP parameters) {                       \
        post_begin_call(&host_context(batch)->post);                                               \
        host_table.name(batch, UNWRAP arguments);                                                  \
        post_end_call(&host_context(batch)->post);                                                 \
    }

/* clang-format off */
GUARDED(neap_entity, spawn, (uint32_t row, uint32_t index, const void *values),
        (row, index, values))
GUARDED(neap_entity, spawn_many, (uint32_t row, uint32_t index, uint32_t count, void **columns),
        (row, index, count, columns))
GUARDED_VOID(despawn, (uint32_t row, neap_entity entity), (row, entity))
GUARDED_VOID(add, (uint32_t row, neap_entity entity, uint32_t index, const void *values),
             (row, entity, index, values))
GUARDED_VOID(set, (uint32_t row, neap_entity entity, uint32_t index, const void *values),
             (row, entity, index, values))
GUARDED_VOID(remove, (uint32_t row, neap_entity entity, uint32_t index), (row, entity, index))
GUARDED(bool, alive, (neap_entity entity), (entity))
GUARDED(void *, lookup, (uint32_t index, neap_entity entity), (index, entity))
GUARDED(void *, scratch, (size_t size), (size))
GUARDED_VOID(fail, (uint32_t row, const char *message), (row, message))
GUARDED_VOID(emit, (uint32_t row, uint32_t index, const void *values), (row, index, values))
GUARDED(bool, event, (uint32_t index, size_t number, void *values), (index, number, values))
GUARDED_VOID(reduce, (uint32_t row, uint32_t index, double value), (row, index, value))
GUARDED(neap_string, intern, (const char *text, size_t length), (text, length))
GUARDED(const char *, text, (neap_string handle, size_t *length), (handle, length))
GUARDED(uint16_t, enum_value, (const char *path, const char *name), (path, name))
GUARDED(const neap_found *, find, (uint32_t number, const double *key, uint32_t parts),
        (number, key, parts))
GUARDED(const neap_found *, range,
        (uint32_t number, const double *low, const double *high, uint32_t parts),
        (number, low, high, parts))
GUARDED(const neap_found *, nearby, (uint32_t number, double x, double y, double z, double radius),
        (number, x, y, z, radius))
GUARDED_VOID(expect_near, (uint32_t number, double x, double y, double z, double radius),
             (number, x, y, z, radius))
GUARDED(const neap_found *, targets, (uint32_t number, neap_entity source), (number, source))
GUARDED(const neap_found *, sources, (uint32_t number, neap_entity target), (number, target))
GUARDED(const void *, related, (uint32_t number, neap_entity source, neap_entity target),
        (number, source, target))
GUARDED_VOID(relate,
             (uint32_t row, neap_entity source, uint32_t number, neap_entity target,
              const void *values),
             (row, source, number, target, values))
GUARDED_VOID(unrelate, (uint32_t row, neap_entity source, uint32_t number, neap_entity target),
             (row, source, number, target))
GUARDED(uint64_t, submit,
        (uint32_t row, const char *task, const void *input, size_t size, neap_entity entity,
         uint32_t ticks),
        (row, task, input, size, entity, ticks))
GUARDED_VOID(cancel, (uint32_t row, uint64_t handle), (row, handle))
/* clang-format on */

static void note_progress(const neap_batch *batch) {
    post_progress(&host_context(batch)->post);
}

static void plain_stop(const neap_batch *batch) {
    host_table.stop(batch);
}

/* Interning reads the text under a lock, so a bad pointer has to fault before that. */
static neap_string probing_intern(const neap_batch *batch, const char *text, size_t length) {
    const volatile char *bytes = text;
    for (size_t at = 0; at < length; at += SMALLEST_PAGE) (void)bytes[at];
    if (length) (void)bytes[length - 1];
    return guarded_intern(batch, text, length);
}

const neap_host guarded_host_table = {
    .spawn = guarded_spawn,
    .spawn_many = guarded_spawn_many,
    .despawn = guarded_despawn,
    .add = guarded_add,
    .set = guarded_set,
    .remove = guarded_remove,
    .alive = guarded_alive,
    .lookup = guarded_lookup,
    .scratch = guarded_scratch,
    .fail = guarded_fail,
    .stop = plain_stop,
    .emit = guarded_emit,
    .event = guarded_event,
    .reduce = guarded_reduce,
    .intern = probing_intern,
    .text = guarded_text,
    .enum_value = guarded_enum_value,
    .find = guarded_find,
    .range = guarded_range,
    .nearby = guarded_nearby,
    .expect_near = guarded_expect_near,
    .targets = guarded_targets,
    .sources = guarded_sources,
    .related = guarded_related,
    .relate = guarded_relate,
    .unrelate = guarded_unrelate,
    .submit = guarded_submit,
    .cancel = guarded_cancel,
    .progress = note_progress,
    HOST_MATH_ENTRIES,
};

_Static_assert(sizeof(neap_host) == offsetof(neap_host, math_pow) + sizeof(void (*)(void)),
               "each call of the host table needs its guarded form here");
