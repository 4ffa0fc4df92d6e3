/* Running a stage: its kernels on the pool, beside its main-thread systems. */
#pragma once

#include "exec/world.h"

/* Runs the stages of one phase, in turn. */
void stage_run_all(neap_world *world, declaration *const *first, declaration *const *end,
                   uint64_t tick);

/* The pool's task. `user` is the world. */
void stage_work(void *user, uint32_t thread, uint32_t batch);
