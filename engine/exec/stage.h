/* Running a stage: its kernels on the pool, beside its main-thread systems. */
#pragma once

#include "exec/world.h"

void stage_run(neap_world *world, declaration *const *systems, size_t count, uint64_t tick);

/* The pool's task. `user` is the world. */
void stage_work(void *user, uint32_t thread, uint32_t batch);
