#include "tools/line_editor.h"

#include "os/terminal.h"

#include <errno.h>
#include <histedit.h>
#include <stdlib.h>

enum {
    HISTORY_LINES = 1000
};

struct line_editor {
    EditLine *line;
    History *history;
    /* While a line is read. */
    const char *prompt;
    completer *complete;
    void *user;
    bool cancelled;
};

static FILE *screen(void) {
    return terminal_is_attached(stdout) ? stdout : stderr;
}

static line_editor *editor_of(EditLine *line) {
    line_editor *editor;
    el_get(line, EL_CLIENTDATA, &editor);
    return editor;
}

static const char *get_prompt(EditLine *line) {
    return editor_of(line)->prompt;
}

static unsigned char on_ctrl_c(EditLine *line, int key) {
    (void)key;
    editor_of(line)->cancelled = true;
    return CC_EOF;
}

static unsigned char on_tab(EditLine *line, int key) {
    (void)key;
    const line_editor *editor = editor_of(line);
    const LineInfo *typed = el_line(line);
    const completion got =
        editor->complete(editor->user, typed->buffer, (size_t)(typed->cursor - typed->buffer));
    const bool inserted = got.insertion && el_insertstr(line, got.insertion) == 0;
    if (got.choices && fprintf(screen(), "\n%s", got.choices) > 0) return CC_REDISPLAY;
    return inserted ? CC_REFRESH : CC_ERROR;
}

static History *new_history(void) {
    History *made = history_init();
    HistEvent event;
    if (made) history(made, &event, H_SETSIZE, HISTORY_LINES);
    if (made) history(made, &event, H_SETUNIQUE, 1);
    return made;
}

static void configure(line_editor *editor) {
    EditLine *line = editor->line;
    el_set(line, EL_CLIENTDATA, editor);
    el_set(line, EL_PROMPT, get_prompt);
    el_set(line, EL_EDITOR, "emacs");
    el_set(line, EL_HIST, history, editor->history);
    el_set(line, EL_SIGNAL, 1);
    /* The narrow call would copy these names and never free them. */
    el_wset(line, EL_ADDFN, L"neap-complete", L"Complete a name", on_tab);
    el_wset(line, EL_ADDFN, L"neap-cancel", L"Drop the line", on_ctrl_c);
    el_set(line, EL_BIND, "^R", "em-inc-search-prev", NULL);
    el_set(line, EL_BIND, "^W", "ed-delete-prev-word", NULL);
    el_set(line, EL_BIND, "\\e[3~", "ed-delete-next-char", NULL);
    el_set(line, EL_BIND, "\\e[1~", "ed-move-to-beg", NULL);
    el_set(line, EL_BIND, "\\e[4~", "ed-move-to-end", NULL);
    el_set(line, EL_BIND, "\\e[1;5C", "em-next-word", NULL);
    el_set(line, EL_BIND, "\\e[1;5D", "ed-prev-word", NULL);
    el_source(line, NULL);
    /* As a key, Ctrl-C can't be lost between two reads, as a signal could. */
    el_set(line, EL_SETTY, "-d", "-intr", NULL);
    el_set(line, EL_BIND, "^C", "neap-cancel", NULL);
    el_set(line, EL_BIND, "^I", "neap-complete", NULL);
}

bool line_editor_is_usable(void) {
    return terminal_is_attached(stdin) && terminal_is_attached(screen());
}

line_editor *line_editor_open(const char *history_path) {
    /* Scripts are UTF-8 whatever the user's locale, and libedit drops what it can't decode. */
    terminal_use_utf8();
    line_editor *editor = calloc(1, sizeof *editor);
    if (!editor) return NULL;
    editor->line = el_init("neap", stdin, screen(), stderr);
    editor->history = new_history();
    if (!editor->line || !editor->history) {
        line_editor_close(editor);
        return NULL;
    }
    if (history_path) history(editor->history, &(HistEvent){0}, H_LOAD, history_path);
    configure(editor);
    return editor;
}

void line_editor_close(line_editor *editor) {
    if (editor && editor->line) el_end(editor->line);
    if (editor && editor->history) history_end(editor->history);
    free(editor);
}

const char *line_editor_read(line_editor *editor, const char *prompt, completer *complete,
                             void *user, bool *cancelled) {
    *editor = (line_editor){editor->line, editor->history, prompt, complete, user, false};
    /* Or the first keys could come before the terminal is ready for them. */
    el_set(editor->line, EL_PREP_TERM, 1);
    int length;
    const char *text = el_gets(editor->line, &length);
    *cancelled = !text && (editor->cancelled || (length < 0 && errno == EINTR));
    if (!text) fputs(*cancelled ? "^C\n" : "\n", screen());
    return text;
}

/* The file is read anew, to keep what other prompts have added. */
bool line_editor_remember(line_editor *editor, const char *text, const char *history_path) {
    HistEvent event;
    history(editor->history, &event, H_ENTER, text);
    History *kept = history_path ? new_history() : NULL;
    if (!kept) return false;
    history(kept, &event, H_LOAD, history_path);
    history(kept, &event, H_ENTER, text);
    const bool written = history(kept, &event, H_SAVE, history_path) >= 0;
    history_end(kept);
    return written;
}
