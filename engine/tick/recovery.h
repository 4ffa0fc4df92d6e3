/* Failing a run whose body crashed, hung or threw. */
#pragma once

#include "tick/system.h"

/* After a guard_call on the context has returned false: fails the run, and lets a scripting host
 * give up the state that the body was in. Returns the system that was running. */
struct system *recovery_fail_run(context *context);

/* Fails the context's run as by a crash, after its kernel threw a C++ exception. */
void recovery_note_exception(context *context);
