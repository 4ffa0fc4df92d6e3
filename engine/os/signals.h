/* The signals that ask a program to stop, such as Ctrl-C. All of this is for the main thread. The
 * engine's threads block these signals, so a handler runs between the main thread's instructions.
 */
#pragma once

#include <stdbool.h>

/* From now on, the first Ctrl-C, SIGTERM, SIGHUP or SIGXCPU calls `on_stop` in a signal handler.
 * After that, Ctrl-C or SIGTERM ends the process. */
void signals_catch_stop(void (*on_stop)(void));

/* Makes a write to a closed pipe count as a request to stop, too. */
void signals_catch_broken_pipe(void);

/* The number of the signal that first asked to stop, or 0. */
int signals_stop_received(void);

/* Makes every Ctrl-C call the handler; or with NULL, end the process. */
void signals_catch_ctrl_c(void (*handler)(int number));

/* Makes Ctrl-C call `listener` before the handler that a host has installed. NULL ends that. */
void signals_share_ctrl_c(void (*listener)(void));

/* Makes a write past `ulimit -f` fail, as on a full disk, and not end the process. */
void signals_catch_size_limit(void);

/* As SIGHUP is under nohup. */
bool signal_is_ignored(int number);

/* The system's words for a signal, such as "Killed". */
const char *signal_text(int number);
