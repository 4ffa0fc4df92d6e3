#include "jobs/parallel_for.h"

#include "base/critical_section.h"

enum {
    /* So that a thread which starts late, or loses its core, leaves the others little to wait for.
     */
    PARTS_A_THREAD = 4,
    GRAIN_NANOSECONDS = 20000
};

typedef struct loop {
    range_job *job;
    void *user;
    size_t count;
    uint32_t parts;
} loop;

uint32_t parallel_parts(const pool *pool, size_t count, size_t grain) {
    if (!pool->worker_count || count < 2 * grain || pool->job) return 1;
    if (pool->keeps_short_jobs && count / grain < SHORT_JOB_NANOSECONDS / GRAIN_NANOSECONDS)
        return 1;
    const uint32_t most = (pool->worker_count + 1) * PARTS_A_THREAD;
    return count / grain < most ? (uint32_t)(count / grain) : most;
}

static void do_part(void *user, uint32_t thread, uint32_t part) {
    const loop *loop = user;
    (void)thread;
    loop->job(loop->user, part, loop->count * part / loop->parts,
              loop->count * (part + 1) / loop->parts);
}

void parallel_for(pool *pool, size_t count, uint32_t parts, range_job *job, void *user) {
    if (parts == 1) {
        job(user, 0, 0, count);
        return;
    }
    loop loop = {job, user, count, parts};
    /* A guarded body can get here by searching an index, and the workers use this stack. */
    critical_section_enter();
    pool_offer(pool, do_part, &loop, parts, parts - 1, false);
    pool_finish(pool);
    critical_section_leave();
}
