/* batch.h: failing a run whose body has crashed or hung. */
#include "tick/batch.h"

#include "jobs/watchdog.h"

/* The row is unknown. Taking the slice's last keeps an error that came before the crash. */
static void fail_at_slice(context *context, failure_kind kind, const char *message) {
    const struct system *system = system_of_guarded(guard_body(&context->guard));
    const uint32_t row = context->slice.first + context->slice.count - 1;
    const bool alone = (system->body.observes || system->run.edits) && context->batch.count == 1;
    const bool in_turn = system->run.edits && system->body.takes_turns &&
                         context->turns.acting < context->batch.count;
    const neap_entity entity = alone     ? context_key(context, 0)
                               : in_turn ? context_key(context, context->turns.acting)
                                         : 0;
    run_fail_as(context->run, row, entity, kind, message);
}

void batch_note_exception(context *context) {
    fail_at_slice(context, FAILURE_CRASH, "it crashed: " THREW);
}

struct system *batch_fail_after_jump(context *context) {
    struct system *system = system_of_guarded(guard_body(&context->guard));
    const bool hung = context->guard.fault == FAULT_HANG;
    const char *source = system->body.scripted ? system->declaration.source : NULL;
    neap_error *text = &context->error;
    guard_follow_counter(&context->guard, NULL);
    error_set(text, NEAP_FAILED, "%s%s", source ? source : "", source ? ": " : "");
    if (hung)
        watchdog_describe_hang(context->watchdog, &system->guarded, text);
    else
        error_append(text, "it crashed: %s", guard_describe_crash(context->guard.fault));
    fail_at_slice(context, hung ? FAILURE_HANG : FAILURE_CRASH, text->message);
    if (hung) watchdog_expire_body(context->watchdog, &system->guarded);
    if (system->body.abandon) system->body.abandon(context);
    return system;
}
