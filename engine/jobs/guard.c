#include "jobs/guard.h"

#include "base/critical_section.h"

static HANDLER_LOCAL guard *volatile innermost;

guard *guard_current(void) {
    return innermost;
}

void guard_push(guard *guard) {
    guard->outer = innermost;
    atomic_signal_fence(memory_order_seq_cst);
    innermost = guard;
}

void guard_pop(guard *guard) {
    innermost = guard->outer;
}

static bool is_in_body(const guard *guard) {
    return guard && atomic_load_explicit(&guard->heartbeat, memory_order_relaxed) & 1;
}

/* The body ends before the jump unblocks signals, or interrupts could pile up on the handlers'
 * stack. */
void guard_jump(guard *guard, fault fault) {
    guard->fault = fault;
    guard_end_body(guard);
    guard->in_engine = false;
    recovery_jump(guard->recovery_point);
}

void guard_give_up(guard *guard, fault fault) {
    if (guard->can_jump && is_in_body(guard)) guard_jump(guard, fault);
}

static bool can_leave(const guard *guard) {
    return is_in_body(guard) && guard->can_jump && !critical_section_depth;
}

static void on_crash(fault fault) {
    if (can_leave(innermost)) guard_jump(innermost, fault);
}

/* Where it can't act yet it does nothing, as the watchdog asks again. */
static bool on_interrupt(bool may_jump) {
    bool wants_to_jump = false;
    for (guard *guard = innermost; guard; guard = guard->outer) {
        if (!is_in_body(guard) || !guard_is_overdue(guard)) continue;
        if (guard == innermost && can_leave(guard) && !guard->in_engine) {
            if (may_jump) guard_jump(guard, FAULT_HANG);
            wants_to_jump = true;
        }
        if (guard_body(guard)->interrupt) guard_body(guard)->interrupt(guard);
    }
    return wants_to_jump;
}

static const char *name_running_body(void) {
    return is_in_body(innermost) ? guard_body(innermost)->name : NULL;
}

void guard_install_handlers(void) {
    static const fault_handlers handlers = {on_crash, on_interrupt, name_running_body};
    faults_acquire(&handlers);
}

static bool adopt(guard *guard, signal_mask *before) {
    guard->thread = os_thread_self();
    guard->stack_end = faults_ready_thread();
    guard->adopted = true;
    return faults_unblock(before);
}

void guard_enter_thread(guard *guard, host_thread_state *state, bool afresh) {
    state->changed_mode = !float_mode_is_default();
    if (state->changed_mode) state->mode = float_mode_reset();
    /* A thread that keeps the signals blocked has blocked them again since. */
    if (guard->armed && (afresh || state->changed_mask || !guard->adopted ||
                         !faults_thread_is_ready() || !os_thread_is_self(guard->thread)))
        state->changed_mask = adopt(guard, &state->mask);
    /* Also when unarmed: an outer world's guard must not jump over this one's step. */
    guard_push(guard);
}

void guard_leave_thread(guard *guard, const host_thread_state *state) {
    guard_pop(guard);
    if (state->changed_mask) faults_restore_mask(&state->mask);
    if (state->changed_mode) float_mode_restore(state->mode);
}

bool guard_call(guard *guard, void (*function)(void *), void *argument) {
    if (!guard->armed) {
        function(argument);
        return true;
    }
    if (!guard->adopted) {
        adopt(guard, &(signal_mask){0});
        innermost = guard;
    }
    return recovery_call(&guard->recovery_point, function, argument);
}

void guard_interrupt(guard *guard, uint64_t heartbeat, bool patient) {
    atomic_store_explicit(&guard->overdue, heartbeat, memory_order_relaxed);
    faults_interrupt(guard->thread, patient);
}

const char *guard_describe_crash(fault fault) {
    static const char *const CAUSES[] = {
        [FAULT_ABORT] = "it called abort, or failed an assertion",
        [FAULT_DIVISION] = "integer division by zero, or one that overflows",
        [FAULT_ARITHMETIC] = "an arithmetic trap",
        [FAULT_INSTRUCTION] = "an illegal instruction, or a trap",
        [FAULT_STACK_OVERFLOW] = "stack overflow; look for endless recursion or a huge local array",
        [FAULT_NULL_POINTER] = "a bad pointer (null)",
        [FAULT_BAD_POINTER] = "a bad pointer"};
    return CAUSES[fault];
}
