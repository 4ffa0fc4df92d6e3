/* Reading lines from the terminal, with editing, history and completion, through libedit. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct line_editor line_editor;

/* Either may be NULL. */
typedef struct completion {
    const char *insertion; /* text to put at the cursor */
    const char *choices;   /* text to show below the line */
} completion;

/* Answers the Tab key, given what is left of the cursor. */
typedef completion completer(void *user, const char *typed, size_t length);

/* Whether the user is at a terminal. An editor can be opened only then. */
bool line_editor_is_usable(void);

/* The path may be NULL. Returns NULL if memory ran out, which may be closed too. */
line_editor *line_editor_open(const char *history_path);
void line_editor_close(line_editor *editor);

/* The line lasts until the next call. NULL at the end of the input, or with `*cancelled` on Ctrl-C.
 */
const char *line_editor_read(line_editor *editor, const char *prompt, completer *complete,
                             void *user, bool *cancelled);

/* Adds a line to the history, and to its file unless that is NULL. True if it wrote the file. */
bool line_editor_remember(line_editor *editor, const char *text, const char *history_path);
