#include "exec/guard/guard.h"

#include "base/exceptions.h"
#include "exec/guard/signals.h"
#include "exec/world.h"

#include <math.h>

static const double DEFAULT_DEADLINE = 10;

enum {
    NULL_PAGES = 64 << 10,
    /* How far past the stack's end a frame may reach and still be called an overflow. */
    LARGEST_FRAME = 1 << 20
};

static bool check_deadline(neap_world *world, double deadline) {
    return deadline >= 0 ||
           FAIL(&world_store(world)->error,
                "deadline must be a positive number of seconds, or INFINITY for none");
}

static bool is_limit(double deadline) {
    return deadline > 0 && !isinf(deadline);
}

bool guard_start(neap_world *world, double deadline) {
    for (uint32_t i = 0; i < world->threads; i++) world->contexts[i].post.world = world;
    world->guard.deadline = deadline > 0 ? deadline : DEFAULT_DEADLINE;
    return guard_admit(world, deadline) && (world->on_error != NEAP_DISABLE || guard_arm(world));
}

bool guard_admit(neap_world *world, double deadline) {
    return check_deadline(world, deadline) &&
           (!is_limit(deadline) || (guard_arm(world) && watchdog_expect(world, deadline)));
}

bool guard_arm(neap_world *world) {
    guard *guard = &world->guard;
    if (guard->armed && !guard->withheld) return true;
    guard->deadline = guard_errand_deadline(world);
    guard->withheld = 0;
    if (is_limit(guard->deadline) && !watchdog_expect(world, guard->deadline)) return false;
    if (guard->armed) return true;
    signals_acquire();
    for (uint32_t i = 0; i < world->threads; i++) {
        world->contexts[i].batch.host = &guarded_host_table;
        world->contexts[i].post.can_jump = true;
    }
    guard->armed = true;
    return true;
}

bool guard_arm_quietly(neap_world *world) {
    guard *guard = &world->guard;
    if (!watchdog_expect(world, DEFAULT_DEADLINE)) return false;
    if (guard->armed) return true;
    if (!guard_arm(world)) return false;
    guard->withheld = guard->deadline;
    guard->deadline = INFINITY;
    return true;
}

double guard_errand_deadline(const neap_world *world) {
    return world->guard.withheld ? world->guard.withheld : world->guard.deadline;
}

bool guard_admit_errand(neap_world *world, double *deadline) {
    if (*deadline == 0) *deadline = guard_errand_deadline(world);
    return check_deadline(world, *deadline) && watchdog_expect(world, *deadline);
}

void guard_stop(neap_world *world) {
    watchdog_stop(&world->guard.watchdog);
    VECTOR_FREE(&world_store(world)->memory, &world->guard.watchdog.posts);
    if (world->guard.armed) signals_release();
}

static void adopt(post *post) {
    post->thread = pthread_self();
    post->stack_end = signals_ready_thread();
    post->adopted = true;
}

void guard_adopt_worker(post *post) {
    adopt(post);
    signals_unblock(NULL);
    signals_post = post;
}

/* Asking about a thread takes system calls, which a stream of short steps can't afford. So it is
 * asked when it is new to the world, after a pause, and always if it keeps signals blocked. */
static void enter_armed(guard *guard, post *post) {
    const bool rested = watchdog_begin_call(&guard->watchdog);
    if (!rested && !guard->changed_mask && post->adopted && signals_thread_is_ready() &&
        pthread_equal(post->thread, pthread_self()))
        return;
    adopt(post);
    guard->changed_mask = signals_unblock(&guard->mask);
}

void guard_enter(neap_world *world) {
    guard *guard = &world->guard;
    post *post = &world->contexts[0].post;
    world->busy++;
    if (guard->depth++) return;
    guard->changed_mode = !float_mode_is_default();
    if (guard->changed_mode) {
        fegetmode(&guard->mode);
        fesetmode(FE_DFL_MODE);
    }
    if (guard->armed) enter_armed(guard, post);
    /* Also when unarmed: an outer world's guard must not jump over this one's step. */
    post->outer = signals_post;
    signals_post = post;
}

void guard_leave(neap_world *world) {
    guard *guard = &world->guard;
    world->busy--;
    if (--guard->depth) return;
    signals_post = world->contexts[0].post.outer;
    watchdog_end_call(&guard->watchdog);
    if (guard->changed_mask) pthread_sigmask(SIG_SETMASK, &guard->mask, NULL);
    if (guard->changed_mode) fesetmode(&guard->mode);
}

double guard_deadline(const neap_world *world, const struct system *system) {
    return system->def.deadline > 0 ? system->def.deadline : world->guard.deadline;
}

void guard_word_hang(const neap_world *world, const struct system *system, neap_error *text) {
    error_append(text,
                 "it hung: no progress within its deadline of %g s; look for an endless loop, or "
                 "raise the deadline",
                 guard_deadline(world, system));
}

static const char *crash_cause(const post *post) {
    const mishap *mishap = &post->mishap;
    switch (mishap->signal) {
    case SIGABRT: return "it called abort, or failed an assertion";
    case SIGFPE:
        return mishap->code == FPE_INTDIV ? "integer division by zero, or one that overflows"
                                          : "an arithmetic trap";
    case SIGILL:
    case SIGTRAP: return "an illegal instruction, or a trap";
    default: break;
    }
    if (mishap->address - (post->stack_end - LARGEST_FRAME) < LARGEST_FRAME + STACK_RESERVE)
        return "stack overflow; look for endless recursion or a huge local array";
    const bool is_null = mishap->code == SEGV_MAPERR && mishap->address < NULL_PAGES;
    return is_null ? "a bad pointer (null)" : "a bad pointer";
}

/* The row is unknown. Taking the slice's last keeps an error that came before the crash. */
static void break_run(context *context, const struct system *system, failure_kind kind,
                      const char *message) {
    const uint32_t row = context->slice.first + context->slice.count - 1;
    const bool alone = (system->body.observes || system->run.edits) && context->batch.count == 1;
    run_break(context->run, row, alone ? context->batch.entities[0] : 0, kind, message);
}

void guard_note_exception(context *context) {
    break_run(context, atomic_load_explicit(&context->post.system, memory_order_relaxed),
              FAILURE_CRASH, "it crashed: " THREW);
}

void guard_recover(neap_world *world, context *context, struct system *system) {
    const bool hung = !context->post.mishap.signal;
    const char *source = system->body.scripted ? system->declaration.source : NULL;
    neap_error *text = &context->error;
    post_follow(&context->post, NULL);
    error_set(text, NEAP_FAILED, "%s%s", source ? source : "", source ? ": " : "");
    if (hung)
        guard_word_hang(world, system, text);
    else
        error_append(text, "it crashed: %s", crash_cause(&context->post));
    break_run(context, system, hung ? FAILURE_HANG : FAILURE_CRASH, text->message);
    if (hung) watchdog_doom(world, system);
    if (system->body.abandon) system->body.abandon(context);
}
