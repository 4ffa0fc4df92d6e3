/* The standard streams, and the terminal that they may be. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* For the start of a program: has streams and files carry bytes as they are, and the terminal show
 * UTF-8. */
void terminal_prepare(void);

bool terminal_is_attached(FILE *stream);

/* The width of the terminal that stderr is, or 0 if it is none. */
int32_t terminal_width(void);

/* Draws a line at the foot of the terminal, on stderr, over the last one. NULL takes it away. */
void terminal_show_status(const char *line);

/* Writes to stdout, through the buffer that Lua's `print` uses. It takes the status line away. */
void terminal_print(const char *text, size_t length);

/* Makes the C library read typed text as UTF-8, whatever the user's locale. */
void terminal_use_utf8(void);

/* From now on, what is written to stdout goes to stderr, or nowhere if it `discards`. Returns a
 * handle on the real stdout, for terminal_write. */
int32_t terminal_divert_stdout(bool discards);

/* False, with errno set, unless all of it was written. */
bool terminal_write(int32_t handle, const char *text, size_t length);
