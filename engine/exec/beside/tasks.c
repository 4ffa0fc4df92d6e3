#include "exec/beside/tasks.h"

#include "exec/beside/beside.h"
#include "exec/failure.h"
#include "structure/direct.h"

#include <math.h>
#include <string.h>

#define OWN_TEXT (1U << 31)

static void chore_free(neap_world *world, chore *chore) {
    errand_clear(world, &chore->errand);
    VECTOR_FREE(&world_store(world)->memory, &chore->texts);
    memory_free(&world_store(world)->memory, chore);
}

/* Its booking stays until a landing finds it done. */
static void drop(tasks *tasks, chore *chore) {
    if (!chore || chore_is_dropped(chore)) return;
    atomic_store_explicit(&chore->dropped, true, memory_order_relaxed);
    map_remove(&tasks->by_handle, &chore->handle, sizeof chore->handle);
    if (chore->target.entity) map_remove(&tasks->by_target, &chore->target, sizeof chore->target);
    chore->target.task->pending--;
    tasks->next_due = 0;
}

void tasks_cancel(neap_world *world, uint64_t handle) {
    tasks *tasks = &world->beside->tasks;
    drop(tasks, map_get(&tasks->by_handle, &handle, sizeof handle));
}

static bool enter(memory *memory, tasks *tasks, chore *made) {
    if (!VECTOR_RESERVE(memory, &tasks->bookings, 1) ||
        !map_put(memory, &tasks->by_handle, &made->handle, sizeof made->handle, made))
        return false;
    if (!made->target.entity ||
        map_put(memory, &tasks->by_target, &made->target, sizeof made->target, made))
        return true;
    map_remove(&tasks->by_handle, &made->handle, sizeof made->handle);
    return false;
}

chore *tasks_book(neap_world *world, task *task, const request *request, uint64_t due) {
    store *store = world_store(world);
    tasks *tasks = &world->beside->tasks;
    const uint32_t size = task->result->size;
    chore *made = memory_alloc(&store->memory, sizeof *made + size + request->input_size);
    if (!made) {
        (void)FAIL_MEMORY(&store->error);
        return NULL;
    }
    made->errand.charter = &task->charter;
    made->target.task = task;
    made->target.entity = request->entity;
    made->handle = request->handle;
    made->input = made->result + size;
    made->input_size = request->input_size;
    memcpy(made->result, task->result->defaults, size);
    if (request->input_size) memcpy(made->input, request->input, request->input_size);
    if (request->entity)
        drop(tasks, map_get(&tasks->by_target, &made->target, sizeof made->target));
    /* A tick that is run again, after a failure, repeats its handles. */
    tasks_cancel(world, made->handle);
    if (task->pending >= task->queue)
        (void)FAIL_LIMIT(&store->error,
                         "task \"%s\" already has its %u requests pending; submit fewer, or raise "
                         "its `queue`",
                         task->sign.name, task->queue);
    else if (enter(&store->memory, tasks, made) || FAIL_MEMORY(&store->error)) {
        tasks->bookings.items[tasks->bookings.count++] = (booking){due, made};
        if (due < tasks->next_due) tasks->next_due = due;
        task->pending++;
        return made;
    }
    memory_free(&store->memory, made);
    return NULL;
}

static bool is_awaited(const booking *booking, uint64_t tick) {
    return booking->due && booking->due <= tick && !chore_is_dropped(booking->chore);
}

bool tasks_are_ready(neap_world *world, uint64_t tick, uint64_t until) {
    const tasks *tasks = &world->beside->tasks;
    for (size_t i = tasks->next_due <= tick ? tasks->bookings.count : 0; i--;) {
        const booking *booking = &tasks->bookings.items[i];
        if (is_awaited(booking, tick) && !job_spin(&booking->chore->errand.job, until))
            return false;
    }
    return true;
}

bool chore_set_text(neap_world *world, chore *chore, neap_string *cell, const char *text,
                    uint32_t size) {
    const size_t at = chore->texts.count;
    uint8_t *room = at < OWN_TEXT ? bytes_append(&world_store(world)->memory, &chore->texts, NULL,
                                                 sizeof size + size)
                                  : NULL;
    if (!room) return false;
    memcpy(room, &size, sizeof size);
    memcpy(room + sizeof size, text, size);
    *cell = OWN_TEXT | (neap_string)at;
    return true;
}

const uint8_t *tasks_record(neap_world *world, const chore *chore) {
    store *store = world_store(world);
    const schema *schema = chore->target.task->result;
    if (!chore->texts.count) return chore->result;
    bytes *kept = &world->beside->tasks.record;
    kept->count = 0;
    uint8_t *record = bytes_append(&store->memory, kept, chore->result, schema->size);
    for (const field *f = schema->fields; record && f < schema->fields + schema->field_count; f++)
        for (uint32_t i = 0; record && f->type == NEAP_STRING && i < f->count; i++) {
            neap_string *cell = (neap_string *)(record + f->offset) + i;
            if (!(*cell & OWN_TEXT)) continue;
            const char *text = (const char *)chore->texts.items + (*cell & ~OWN_TEXT);
            uint32_t size;
            memcpy(&size, text, sizeof size);
            if (!strings_intern(&store->memory, &store->strings, text + sizeof size, size, cell))
                record = NULL;
        }
    if (!record) (void)FAIL_MEMORY(&store->error);
    return record;
}

static bool deliver(neap_world *world, const chore *chore) {
    structure *structure = &world->structure;
    const bundle *bundle = chore->target.task->bundle;
    const uint8_t *record = tasks_record(world, chore);
    if (!record) return false;
    if (bundle->kind == KIND_COMPONENT)
        return direct_change(structure, chore->target.entity, CHANGE_ADD, bundle, record);
    return direct_check_values(&structure->store, bundle, record) &&
           events_append(structure, bundle, record);
}

static void report(neap_world *world, const chore *chore, uint64_t tick) {
    const struct system *system = &chore->target.task->charter.system;
    const char *message = errand_message(&chore->errand);
    neap_error text;
    error_set(&text, NEAP_FAILED, "%s (task \"%s\"", message, system->def.name);
    if (system->def.source && !system->body.scripted)
        error_prefix(&text, "%s: ", system->def.source);
    if (system->def.kernel) error_append(&text, ", kernel \"%s\"", system->def.kernel);
    error_append(&text, ", tick %llu", (unsigned long long)tick);
    if (chore->target.entity)
        error_append(&text, ", entity %llu", (unsigned long long)chore->target.entity);
    error_append(&text, ")");
    if (world->on_error != NEAP_DISABLE ||
        !failure_list(world, system->def.name, tick, errand_kind(&chore->errand), text.message))
        failure_halt(world, &text);
}

static void land(neap_world *world, chore *chore, uint64_t tick) {
    const neap_entity entity = chore->target.entity;
    if (entity && !store_locate(world_store(world), entity).chunk) {
        world->structure.dropped++;
        return;
    }
    if (!chore->errand.failed && chore->has_result && !deliver(world, chore))
        errand_fail(world, &chore->errand, FAILURE_ERROR, world_store(world)->error.message);
    if (chore->errand.failed) report(world, chore, tick);
}

void tasks_land(neap_world *world, uint64_t tick) {
    tasks *tasks = &world->beside->tasks;
    if (tasks->next_due > tick) return;
    uint64_t next_due = UINT64_MAX;
    size_t kept = 0;
    for (size_t i = 0; i < tasks->bookings.count; i++) {
        booking booking = tasks->bookings.items[i];
        chore *chore = booking.chore;
        if (chore_is_dropped(chore)) booking.due = 0;
        if (is_awaited(&booking, tick) && !job_is_done(&chore->errand.job)) {
            /* Waking for each of many tiny chores would cost more than they do. */
            size_t ahead = i + QUEUE_STRIDE;
            if (ahead >= tasks->bookings.count) ahead = tasks->bookings.count - 1;
            if (is_awaited(&tasks->bookings.items[ahead], tick))
                desk_await(tasks->desk, &tasks->bookings.items[ahead].chore->errand.job, INFINITY);
            desk_await(tasks->desk, &chore->errand.job, INFINITY);
        }
        if (booking.due > tick || !job_is_done(&chore->errand.job)) {
            tasks->bookings.items[kept++] = booking;
            if (booking.due < next_due) next_due = booking.due;
            continue;
        }
        if (!chore_is_dropped(chore)) land(world, chore, tick);
        drop(tasks, chore);
        chore_free(world, chore);
    }
    tasks->bookings.count = kept;
    tasks->next_due = next_due;
    world_show(world, MOMENT_TASK, NULL);
}

void tasks_drop(neap_world *world, const task *task) {
    tasks *tasks = &world->beside->tasks;
    VECTOR_EACH (booking, &tasks->bookings)
        if (!task || booking->chore->target.task == task) drop(tasks, booking->chore);
}

void tasks_await(neap_world *world, const task *task) {
    tasks *tasks = &world->beside->tasks;
    for (size_t i = tasks->bookings.count; i--;) {
        chore *chore = tasks->bookings.items[i].chore;
        if (chore->target.task == task) desk_await(tasks->desk, &chore->errand.job, INFINITY);
    }
}

void tasks_reap(neap_world *world, const task *task) {
    tasks *tasks = &world->beside->tasks;
    size_t kept = 0;
    VECTOR_EACH (booking, &tasks->bookings) {
        if (task && booking->chore->target.task != task) {
            tasks->bookings.items[kept++] = *booking;
            continue;
        }
        desk_await(tasks->desk, &booking->chore->errand.job, INFINITY);
        chore_free(world, booking->chore);
    }
    tasks->bookings.count = kept;
}
