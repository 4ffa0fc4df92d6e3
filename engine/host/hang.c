#include "host/hang.h"

#include "exec/guard/signals.h"
#include "host/link.h"

#include <string.h>

/* As errors.GENERATED in lua/neap. */
#define GENERATED "=(neap)"

void hang_find_home(lua_link *link, int function_at) {
    lua_Debug function;
    lua_pushvalue(link->lua, function_at);
    lua_getinfo(link->lua, ">S", &function);
    const char *slash = strrchr(function.source, '/');
    link->hang.home = function.source;
    link->hang.home_length =
        slash ? (size_t)(slash + 1 - function.source) : strlen(function.source);
}

static bool is_scripts(const hang *hang, const lua_Debug *frame) {
    return frame->currentline > 0 && strcmp(frame->source, GENERATED) != 0 &&
           strncmp(frame->source, hang->home, hang->home_length) != 0;
}

/* The first call of a run is the one that counts. `text` holds the place. */
static void fail(lua_link *link, neap_error *text) {
    const context *context = link_context(link);
    const uint32_t row = link_row(link);
    guard_word_hang(link->bridge.world, link->running, text);
    run_break(&link->running->run, context->slice.first + row,
              row < context->batch.count ? context->batch.entities[row] : 0, FAILURE_HANG,
              text->message);
}

static void on_instruction(lua_State *lua, lua_Debug *frame) {
    /* The hung system may be stepping another world, whose systems are not to blame. */
    lua_link *link = signals_post ? signals_post->world->host : NULL;
    if (!link || !link->hang.interrupted || !lua_getinfo(lua, "Sl", frame) ||
        !is_scripts(&link->hang, frame))
        return;
    neap_error *text = &link_context(link)->error;
    error_set(text, NEAP_FAILED,
              "%s:%d: ", *frame->source == '@' ? frame->source + 1 : frame->short_src,
              frame->currentline);
    fail(link, text);
    lua_pushstring(lua, text->message);
    lua_error(lua);
}

void hang_interrupt(neap_world *world, struct system *system) {
    (void)system;
    lua_link *link = world->host;
    hang *hang = &link->hang;
    if (!hang->in_body) return;
    hang->interrupted = true;
    if (lua_gethook(link->lua) == on_instruction) return;
    hang->hook = lua_gethook(link->lua);
    hang->mask = lua_gethookmask(link->lua);
    hang->count = lua_gethookcount(link->lua);
    hang->hooked = true;
    lua_sethook(link->lua, on_instruction, LUA_MASKCOUNT, 1);
}

void hang_begin(lua_link *link) {
    link->hang.in_body = true;
}

void hang_end(lua_link *link) {
    hang *hang = &link->hang;
    hang->in_body = false;
    atomic_signal_fence(memory_order_seq_cst);
    if (!hang->interrupted) return;
    if (hang->hooked) lua_sethook(link->lua, hang->hook, hang->mask, hang->count);
    hang->interrupted = hang->hooked = false;
    /* For a body that came to its end, late, without another instruction of the script's. */
    const char *source = link->running->declaration.source;
    neap_error *text = &link_context(link)->error;
    error_set(text, NEAP_FAILED, "%s%s", source ? source : "", source ? ": " : "");
    fail(link, text);
}
