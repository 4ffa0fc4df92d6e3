/* The console edits a line itself. It completes no names, and its history is in no file. */
#include "tools/line_editor.h"

#include "os/terminal.h"
#include "os/windows/console.h"

struct line_editor {
    FILE *screen;
};

static FILE *screen(void) {
    return terminal_is_attached(stdout) ? stdout : stderr;
}

bool line_editor_is_usable(void) {
    return terminal_is_attached(stdin) && terminal_is_attached(screen());
}

line_editor *line_editor_open(const char *history_path) {
    (void)history_path;
    line_editor *editor = malloc(sizeof *editor);
    if (editor) editor->screen = screen();
    return editor;
}

void line_editor_close(line_editor *editor) {
    free(editor);
}

const char *line_editor_read(line_editor *editor, const char *prompt, completer *complete,
                             void *user, bool *cancelled) {
    (void)complete, (void)user;
    fputs(prompt, editor->screen);
    fflush(editor->screen);
    const char *text = console_read_line(cancelled);
    if (*cancelled) fputs("^C\n", editor->screen);
    return text;
}

bool line_editor_remember(line_editor *editor, const char *text, const char *history_path) {
    (void)editor, (void)text, (void)history_path;
    return false;
}
