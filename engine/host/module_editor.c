/* The Lua module `neap_core.editor`: reading a line from the terminal through libedit. It is no
 * part of the bridge because completing calls back into Lua. */
#include <errno.h>
#include <histedit.h>
#include <lauxlib.h>
#include <locale.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#define EDITOR_TYPE "neap.editor"

enum {
    HISTORY_LINES = 1000,
    /* The arguments of read. */
    EDITOR_AT = 1,
    PROMPT_AT = 2,
    COMPLETE_AT = 3
};

typedef struct editor {
    EditLine *line;
    History *history;
    FILE *screen;
    lua_State *lua; /* while a line is read */
    bool cancelled;
} editor;

static editor *editor_of(EditLine *line) {
    editor *self;
    el_get(line, EL_CLIENTDATA, &self);
    return self;
}

static const char *prompt(EditLine *line) {
    return lua_tostring(editor_of(line)->lua, PROMPT_AT);
}

static unsigned char cancel(EditLine *line, int key) {
    (void)key;
    editor_of(line)->cancelled = true;
    return CC_EOF;
}

/* Lua gets what is left of the cursor, and gives the text to insert, or else choices to show. */
static unsigned char complete(EditLine *line, int key) {
    (void)key;
    const editor *self = editor_of(line);
    const LineInfo *typed = el_line(line);
    lua_State *lua = self->lua;
    unsigned char outcome = CC_ERROR;
    lua_pushvalue(lua, COMPLETE_AT);
    lua_pushlstring(lua, typed->buffer, (size_t)(typed->cursor - typed->buffer));
    if (lua_pcall(lua, 1, 2, 0) == 0) {
        const char *insertion = lua_tostring(lua, -2), *choices = lua_tostring(lua, -1);
        if (insertion && el_insertstr(line, insertion) == 0) outcome = CC_REFRESH;
        if (choices && fprintf(self->screen, "\n%s", choices) > 0) outcome = CC_REDISPLAY;
    }
    lua_settop(lua, COMPLETE_AT);
    return outcome;
}

static History *new_history(void) {
    History *made = history_init();
    HistEvent event;
    if (made) history(made, &event, H_SETSIZE, HISTORY_LINES);
    if (made) history(made, &event, H_SETUNIQUE, 1);
    return made;
}

static void configure(editor *self) {
    EditLine *line = self->line;
    el_set(line, EL_CLIENTDATA, self);
    el_set(line, EL_PROMPT, prompt);
    el_set(line, EL_EDITOR, "emacs");
    el_set(line, EL_HIST, history, self->history);
    el_set(line, EL_SIGNAL, 1);
    /* The narrow call would copy these names and never free them. */
    el_wset(line, EL_ADDFN, L"neap-complete", L"Complete a name", complete);
    el_wset(line, EL_ADDFN, L"neap-cancel", L"Drop the line", cancel);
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

/* Takes the history's file, if any. Gives nothing unless the user is at a terminal. */
static int open_editor(lua_State *lua) {
    const char *path = luaL_optstring(lua, 1, NULL);
    FILE *screen = isatty(STDOUT_FILENO) ? stdout : stderr;
    if (!isatty(STDIN_FILENO) || !isatty(fileno(screen))) return 0;
    /* Scripts are UTF-8 whatever the user's locale, and libedit drops what it can't decode. */
    setlocale(LC_CTYPE, "C.UTF-8");
    editor *self = lua_newuserdata(lua, sizeof *self);
    *self = (editor){el_init("neap", stdin, screen, stderr), new_history(), .screen = screen};
    luaL_setmetatable(lua, EDITOR_TYPE);
    if (!self->line || !self->history) return luaL_error(lua, "out of memory");
    if (path) history(self->history, &(HistEvent){0}, H_LOAD, path);
    configure(self);
    return 1;
}

/* Gives the line; false for Ctrl-C; nil at the end of the input. */
static int read_line(lua_State *lua) {
    editor *self = luaL_checkudata(lua, EDITOR_AT, EDITOR_TYPE);
    luaL_checkstring(lua, PROMPT_AT);
    lua_settop(lua, COMPLETE_AT);
    self->lua = lua;
    self->cancelled = false;
    /* Or the first keys could come before the terminal is ready for them. */
    el_set(self->line, EL_PREP_TERM, 1);
    int length;
    const char *text = el_gets(self->line, &length);
    if (text) {
        lua_pushstring(lua, text);
        return 1;
    }
    self->cancelled |= length < 0 && errno == EINTR;
    fputs(self->cancelled ? "^C\n" : "\n", self->screen);
    lua_pushboolean(lua, false);
    return self->cancelled;
}

/* Takes a line and the history's file, and says whether that was written. The file is read anew,
 * to keep what other prompts have added. */
static int remember(lua_State *lua) {
    const editor *self = luaL_checkudata(lua, EDITOR_AT, EDITOR_TYPE);
    const char *text = luaL_checkstring(lua, 2), *path = luaL_optstring(lua, 3, NULL);
    HistEvent event;
    history(self->history, &event, H_ENTER, text);
    History *kept = path ? new_history() : NULL;
    if (!kept) return 0;
    history(kept, &event, H_LOAD, path);
    history(kept, &event, H_ENTER, text);
    lua_pushboolean(lua, history(kept, &event, H_SAVE, path) >= 0);
    history_end(kept);
    return 1;
}

static int collect(lua_State *lua) {
    const editor *self = luaL_checkudata(lua, EDITOR_AT, EDITOR_TYPE);
    if (self->line) el_end(self->line);
    if (self->history) history_end(self->history);
    return 0;
}

__attribute__((visibility("default"))) int luaopen_neap_core_editor(lua_State *lua) {
    static const luaL_Reg functions[] = {
        {"open", open_editor}, {"read", read_line}, {"remember", remember}, {NULL, NULL}};
    luaL_newmetatable(lua, EDITOR_TYPE);
    lua_pushcfunction(lua, collect);
    lua_setfield(lua, -2, "__gc");
    luaL_newlib(lua, functions);
    return 1;
}
