#include "os/terminal.h"

/* Only the command line shows one, and only between steps. */
static bool shows_status;

void terminal_show_status(const char *line) {
    if (!line && !shows_status) return;
    fprintf(stderr, "\r%s\033[K", line ? line : "");
    shows_status = line != NULL;
}

void terminal_print(const char *text, size_t length) {
    terminal_show_status(NULL);
    fwrite(text, 1, length, stdout);
}
