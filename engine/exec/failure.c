#include "exec/failure.h"

static const char *const KIND_NAMES[] = {[FAILURE_ERROR] = "error",
                                         [FAILURE_CRASH] = "crash",
                                         [FAILURE_HANG] = "hang",
                                         [FAILURE_THREAD] = "thread"};

void failure_name(const struct system *system, neap_entity entity, neap_error *text) {
    error_append(text, " (%s \"%s\"", system->body.observes ? "observer" : "system",
                 system->declaration.name);
    if (system->def.kernel) error_append(text, ", kernel \"%s\"", system->def.kernel);
    if (system->pack_name) error_append(text, ", pack \"%s\"", system->pack_name);
    error_append(text, ", tick %llu", (unsigned long long)system->run.tick);
    if (entity) error_append(text, ", entity %llu", (unsigned long long)entity);
    error_append(text, ")");
}

static void describe(const struct system *system, neap_error *text) {
    const run *run = &system->run;
    const declaration *declaration = &system->declaration;
    const bool ran_out = run->failed_status == NEAP_NO_MEMORY || run->failed_status == NEAP_LIMIT;
    error_set(text, ran_out ? run->failed_status : NEAP_FAILED, "%s", run->failure);
    /* A script's own errors already say where. */
    if (declaration->source && (!system->body.scripted || ran_out))
        error_prefix(text, "%s: ", declaration->source);
    failure_name(system, run->failed_entity, text);
}

bool failure_list(neap_world *world, const char *name, uint64_t tick, failure_kind kind,
                  const char *message) {
    arena *texts = &world->failure_texts;
    neap_failure *made = arena_alloc(texts, sizeof *made);
    if (!made) return false;
    *made = (neap_failure){.tick = tick, .kind = KIND_NAMES[kind]};
    return arena_text(texts, name, &made->system) && arena_text(texts, message, &made->message) &&
           VECTOR_PUSH(texts->memory, &world->failures, made);
}

void failure_report(neap_world *world, struct system *system) {
    neap_error text;
    describe(system, &text);
    /* A failure that can't be listed must not pass unseen. */
    if (world->on_error == NEAP_DISABLE && !system->unlisted &&
        failure_list(world, system->declaration.name, system->run.tick, system->run.failed_kind,
                     text.message)) {
        system_enable(world, system, false, SWITCHED_BY_FAILURE);
        return;
    }
    const uint32_t position = system->declaration.position;
    if (system->declaration.group && position < world->cut_at) world->cut_at = position;
    if (position >= world->halted_at) return;
    world->halted_at = position;
    world->halt = text;
}

void failure_halt(neap_world *world, const neap_error *error) {
    if (world->halted_at != NO_FAILURE) return;
    world->halted_at = 0;
    world->halt = *error;
}

bool failure_take(neap_world *world) {
    if (world->halted_at == NO_FAILURE) return true;
    world->halted_at = world->cut_at = NO_FAILURE;
    world_store(world)->error = world->halt;
    return false;
}
