#include "tick/supervisor.h"

#include "kernel/host.h"

#include <math.h>

static const double DEFAULT_DEADLINE = 10;

static bool check_deadline(supervisor *self, double deadline) {
    return deadline >= 0 ||
           FAIL(&self->store->error,
                "deadline must be a positive number of seconds, or INFINITY for none");
}

static bool is_limit(double deadline) {
    return deadline > 0 && !isinf(deadline);
}

static bool expect(supervisor *self, double deadline) {
    return watchdog_expect(&self->watchdog, deadline, &self->store->error);
}

static void describe_hang(const watchdog *watchdog, const guarded_body *body, neap_error *text) {
    const struct system *system = system_of_guarded(body);
    if (system->declaration.source) error_append(text, "%s: ", system->declaration.source);
    watchdog_describe_hang(watchdog, body, text);
    system_describe(system, 0, text);
}

bool supervisor_start(supervisor *self, store *store, context *contexts, uint32_t count,
                      const neap_world_def *def) {
    self->store = store;
    self->watchdog.describe = describe_hang;
    self->watchdog.deadline = def->deadline > 0 ? def->deadline : DEFAULT_DEADLINE;
    for (uint32_t i = 0; i < count; i++)
        if (!VECTOR_PUSH(&store->memory, &self->watchdog.pool_guards, &contexts[i].guard))
            return FAIL_MEMORY(&store->error);
    return supervisor_admit_system(self, def->deadline) &&
           (def->on_error != NEAP_DISABLE || supervisor_arm(self));
}

bool supervisor_admit_system(supervisor *self, double deadline) {
    return check_deadline(self, deadline) &&
           (!is_limit(deadline) || (supervisor_arm(self) && expect(self, deadline)));
}

bool supervisor_arm(supervisor *self) {
    if (self->armed && !self->job_deadline) return true;
    self->watchdog.deadline = supervisor_job_deadline(self);
    self->job_deadline = 0;
    if (is_limit(self->watchdog.deadline) && !expect(self, self->watchdog.deadline)) return false;
    if (self->armed) return true;
    guard_install_handlers();
    VECTOR_EACH (guard, &self->watchdog.pool_guards) {
        context_of_guard(*guard)->batch.host = &guarded_host_table;
        (*guard)->armed = (*guard)->can_jump = true;
    }
    self->armed = true;
    return true;
}

bool supervisor_arm_for_jobs(supervisor *self) {
    if (!expect(self, DEFAULT_DEADLINE)) return false;
    if (self->armed) return true;
    if (!supervisor_arm(self)) return false;
    self->job_deadline = self->watchdog.deadline;
    self->watchdog.deadline = INFINITY;
    return true;
}

double supervisor_job_deadline(const supervisor *self) {
    return self->job_deadline ? self->job_deadline : self->watchdog.deadline;
}

bool supervisor_admit_job(supervisor *self, double *deadline) {
    if (*deadline == 0) *deadline = supervisor_job_deadline(self);
    return check_deadline(self, *deadline) && expect(self, *deadline);
}

void supervisor_stop(supervisor *self) {
    if (self->store) watchdog_stop(&self->watchdog, &self->store->memory);
    if (self->armed) faults_release();
}

/* A stream of short steps can't afford to ask about the thread each time, but one after a pause
 * can. */
void supervisor_enter(supervisor *self) {
    if (self->depth++) return;
    const bool paused = self->armed && watchdog_begin_call(&self->watchdog);
    guard_enter_thread(self->watchdog.pool_guards.items[0], &self->thread_state, paused);
}

void supervisor_leave(supervisor *self) {
    if (--self->depth) return;
    watchdog_end_call(&self->watchdog);
    guard_leave_thread(self->watchdog.pool_guards.items[0], &self->thread_state);
}
