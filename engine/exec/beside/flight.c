#include "exec/beside/flight.h"

#include "exec/beside/beside.h"
#include "exec/beside/tail.h"

#include <math.h>
#include <string.h>

static bool counts(const booking *booking, bool all) {
    return (all || booking->due) && !chore_is_dropped(booking->chore);
}

void flight_settle(neap_world *world, bool all) {
    if (!world->beside) return;
    tasks *tasks = &world->beside->tasks;
    VECTOR_EACH (next, &world->beside->backgrounds) background_settle(*next);
    VECTOR_EACH (next, &world->beside->tails)
        if (all) tail_settle(world, *next);
    for (size_t i = tasks->bookings.count; i--;)
        if (counts(&tasks->bookings.items[i], all))
            desk_await(tasks->desk, &tasks->bookings.items[i].chore->errand.job, INFINITY);
}

static flight_failure failure_of(const errand *errand) {
    return (flight_failure){errand->failed ? errand_message(errand) : NULL, errand_kind(errand)};
}

bool flight_visit(neap_world *world, bool all, const flight_visitor *visitor) {
    if (!world->beside) return true;
    VECTOR_EACH (next, &world->beside->backgrounds)
        visitor->step(visitor->user, &(flight_step){(*next)->system->def.name, (*next)->ledger,
                                                    failure_of(&(*next)->step)});
    VECTOR_EACH (next, &world->beside->tails)
        if (all && (*next)->errand.failed)
            visitor->step(visitor->user, &(flight_step){.system = (*next)->system->def.name,
                                                        .failure = failure_of(&(*next)->errand)});
    VECTOR_EACH (booking, &world->beside->tasks.bookings) {
        if (!counts(booking, all)) continue;
        const chore *chore = booking->chore;
        const task *task = chore->target.task;
        const bool has_record = chore->has_result && !chore->errand.failed;
        const uint8_t *record = has_record ? tasks_record(world, chore) : NULL;
        if (has_record && !record) return false;
        visitor->result(visitor->user,
                        &(flight_result){task->sign.name, chore->handle, chore->target.entity,
                                         booking->due, task->result, record,
                                         failure_of(&chore->errand)});
    }
    return true;
}

void flight_clear(neap_world *world) {
    if (!world->beside) return;
    tasks_drop(world, NULL);
    tasks_reap(world, NULL);
    VECTOR_EACH (next, &world->beside->tails) {
        tail_settle(world, *next);
        errand_clear(world, &(*next)->errand);
    }
    VECTOR_EACH (next, &world->beside->backgrounds) {
        ledger *kept = &(*next)->ledger;
        const schema *state = (*next)->state;
        background_settle(*next);
        errand_clear(world, &(*next)->step);
        memcpy(state->value, state->defaults, state->size);
        *kept = (ledger){.inbox = kept->inbox, .losses = kept->losses};
        kept->inbox.count = kept->losses.count = 0;
    }
}

static task *task_named(const neap_world *world, const char *name) {
    return map_get(&world->structure.task_names, name, strlen(name));
}

const schema *flight_task_result(const neap_world *world, const char *name) {
    const task *task = task_named(world, name);
    return task ? task->result : NULL;
}

static bool restore_failure(neap_world *world, errand *errand, flight_failure failure) {
    if ((unsigned)failure.kind > FAILURE_THREAD)
        return FAIL(&world_store(world)->error, "a failure is of no known kind");
    if (failure.message) errand_fail(world, errand, failure.kind, failure.message);
    return true;
}

bool flight_is_sound(const ledger *ledger) {
    uint64_t count = 0;
    uint64_t size;
    size_t at = 0;
    for (; at + sizeof size <= ledger->inbox.count; count++) {
        memcpy(&size, ledger->inbox.items + at, sizeof size);
        if (size > INPUT_LIMIT) return false;
        at += sizeof size + round_up(size, sizeof size);
    }
    return at == ledger->inbox.count && ledger->handled <= ledger->sent &&
           ledger->sent <= ledger->posted && ledger->posted - ledger->sent == count;
}

bool flight_restore_step(neap_world *world, const flight_step *step) {
    store *store = world_store(world);
    const struct system *system = map_get(&world->system_names, step->system, strlen(step->system));
    if (system && system->tail) return restore_failure(world, &system->tail->errand, step->failure);
    if (!system || !system->background) return true;
    const ledger *given = &step->ledger;
    ledger *kept = &system->background->ledger;
    if (!flight_is_sound(given))
        return FAIL(&store->error, "the messages of \"%s\" are damaged", step->system);
    kept->inbox.count = kept->losses.count = 0;
    if (!VECTOR_RESERVE(&store->memory, &kept->losses, given->losses.count + 1) ||
        (given->inbox.count &&
         !bytes_append(&store->memory, &kept->inbox, given->inbox.items, given->inbox.count)))
        return FAIL_MEMORY(&store->error);
    VECTOR_EACH (loss, &given->losses) kept->losses.items[kept->losses.count++] = *loss;
    *kept = (ledger){given->unapplied, given->failed, given->posted, given->sent,
                     given->handled,   kept->inbox,   kept->losses};
    return restore_failure(world, &system->background->step, step->failure);
}

static bool keep_texts(neap_world *world, const schema *schema, chore *chore) {
    store *store = world_store(world);
    for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++)
        for (uint32_t i = 0; f->type == NEAP_STRING && i < f->count; i++) {
            neap_string *cell = (neap_string *)(chore->result + f->offset) + i;
            size_t length;
            const char *text = strings_text(&store->strings, *cell, &length);
            if (!chore_set_text(world, chore, cell, text, (uint32_t)length))
                return FAIL_MEMORY(&store->error);
        }
    return true;
}

bool flight_restore_result(neap_world *world, const flight_result *result) {
    task *task = task_named(world, result->task);
    if (!task) return true;
    const request made = {.handle = result->handle, .entity = result->entity};
    chore *chore = tasks_book(world, task, &made, result->due);
    if (!chore || !restore_failure(world, &chore->errand, result->failure)) return false;
    if (!result->record) return true;
    memcpy(chore->result, result->record, task->result->size);
    chore->has_result = keep_texts(world, task->result, chore);
    return chore->has_result;
}
