/* Reading from Windows' console, which does the editing and keeps the history. */
#pragma once

#include <stdbool.h>

/* A line of UTF-8 with its "\n", which lasts until the next call. NULL on Ctrl-Z, or with
 * `*cancelled` on Ctrl-C. */
const char *console_read_line(bool *cancelled);
