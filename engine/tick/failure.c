#include "tick/failure.h"

static const char *const KIND_NAMES[] = {[FAILURE_ERROR] = "error",
                                         [FAILURE_CRASH] = "crash",
                                         [FAILURE_HANG] = "hang",
                                         [FAILURE_THREAD] = "thread"};

static void describe(const struct system *system, neap_error *text) {
    const run *run = &system->run;
    const declaration *declaration = &system->declaration;
    const bool ran_out = run->failed_status == NEAP_NO_MEMORY || run->failed_status == NEAP_LIMIT;
    error_set(text, ran_out ? run->failed_status : NEAP_FAILED, "%s", run->failure);
    /* A script's own errors already say where. */
    if (declaration->source && (!system->body.scripted || ran_out))
        error_prefix(text, "%s: ", declaration->source);
    system_describe(system, run->failed_entity, text);
}

bool failure_list(failures *failures, const char *name, uint64_t tick, failure_kind kind,
                  const char *message) {
    arena *texts = &failures->texts;
    neap_failure *made = arena_alloc(texts, sizeof *made);
    if (!made) return false;
    *made = (neap_failure){.tick = tick, .kind = KIND_NAMES[kind]};
    return arena_text(texts, name, &made->system) && arena_text(texts, message, &made->message) &&
           VECTOR_PUSH(texts->memory, &failures->list, made);
}

void failure_report(failures *failures, structure *structure, struct system *system) {
    neap_error text;
    describe(system, &text);
    /* A failure that can't be listed must not pass unseen. */
    if (failures->on_error == NEAP_DISABLE && !system->traits.unlisted &&
        failure_list(failures, system->declaration.name, system->run.tick, system->run.failed_kind,
                     text.message)) {
        system_enable(structure, system, false, SWITCHED_BY_FAILURE);
        return;
    }
    const uint32_t position = system->declaration.position;
    if (system->declaration.group && position < failures->cut_at) failures->cut_at = position;
    if (position >= failures->halted_at) return;
    failures->halted_at = position;
    failures->halt = text;
}

void failure_halt(failures *failures, const neap_error *error) {
    if (failures->halted_at != NO_FAILURE) return;
    failures->halted_at = 0;
    failures->halt = *error;
}

bool failure_take(failures *failures, neap_error *error) {
    if (failures->halted_at == NO_FAILURE) return true;
    failures->halted_at = failures->cut_at = NO_FAILURE;
    *error = failures->halt;
    return false;
}
