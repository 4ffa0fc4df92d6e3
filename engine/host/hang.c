#include "host/hang.h"

#include "host/vm.h"

#include <math.h>
#include <string.h>

/* As errors.GENERATED in lua/neap. */
#define GENERATED "=(neap)"

/* The stack of a hang's `flag`. */
enum {
    FLAG_TABLE_AT = 1,
    SANDBOXED_AT = 2
};

/* A call of hang_call. The watchdog takes it for a system's body. */
typedef struct timed_call {
    guard guard; /* first, so that the guard is the call too */
    guarded_body body;
    lua_vm *vm;
    interruption interruption;
} timed_call;

/* The timed call that this thread is in, unless that has gone on into a step. */
static timed_call *innermost_call(void) {
    guard *guard = guard_current();
    return guard && guard->may_block ? (timed_call *)guard : NULL;
}

void hang_find_home(lua_vm *vm, lua_State *lua, int function_at) {
    lua_Debug function;
    lua_pushvalue(lua, function_at);
    lua_getinfo(lua, ">S", &function);
    vm->hang.home = function.source;
    vm->hang.home_length = strlen(function.source);
    for (size_t i = 0; function.source[i]; i++)
        if (strchr("/\\", function.source[i])) vm->hang.home_length = i + 1;
}

static bool is_scripts(const hang *hang, const lua_Debug *frame) {
    return strcmp(frame->what, "C") != 0 && frame->currentline >= 0 &&
           strcmp(frame->source, GENERATED) != 0 &&
           strncmp(frame->source, hang->home, hang->home_length) != 0;
}

/* The first call of a run is the one that counts. `text` holds the place. */
static void fail(lua_vm *vm, neap_error *text) {
    const context *context = vm_context(vm);
    const uint32_t row = vm_row(vm);
    watchdog_describe_hang(context->watchdog, &vm->running->guarded, text);
    run_fail_as(&vm->running->run, context->slice.first + row,
                row < context->batch.count ? context_key(context, row) : 0, FAILURE_HANG,
                text->message);
}

/* It allocates nothing, as the slot is there. */
static void set_flag(const hang *hang, bool on) {
    lua_pushboolean(hang->flag, on);
    lua_rawseti(hang->flag, FLAG_TABLE_AT, 0);
}

static void on_instruction(lua_State *lua, lua_Debug *frame);

/* All coroutines of a Lua state share one hook. */
static void interrupt(const hang *hang, interruption *interruption) {
    lua_State *lua = hang->flag;
    interruption->raised = true;
    set_flag(hang, true);
    const int mask = lua_gethookmask(lua), count = lua_gethookcount(lua);
    const lua_Hook hook = lua_gethook(lua);
    if (hook == on_instruction) return;
    interruption->hook = hook;
    interruption->mask = mask;
    interruption->count = count;
    interruption->hooked = true;
    lua_sethook(lua, on_instruction, LUA_MASKCOUNT, 1);
}

static void withdraw(const hang *hang, interruption *interruption) {
    atomic_signal_fence(memory_order_seq_cst);
    if (!interruption->raised) return;
    set_flag(hang, false);
    if (interruption->hooked)
        lua_sethook(hang->flag, interruption->hook, interruption->mask, interruption->count);
    interruption->raised = interruption->hooked = false;
}

/* The VM whose code this thread is running, and the interruption that would stop it. What has hung
 * may be stepping another world, whose systems are not to blame. */
static lua_vm *running_vm(interruption **interruption) {
    timed_call *call = innermost_call();
    lua_vm *vm = call              ? call->vm
                 : guard_current() ? context_of_guard(guard_current())->world->host
                                   : NULL;
    if (vm) *interruption = call ? &call->interruption : &vm->hang.interruption;
    return vm;
}

static bool is_sandboxed(const hang *hang, lua_State *lua, lua_Debug *frame) {
    lua_getinfo(lua, "f", frame);
    lua_getfenv(lua, -1);
    lua_xmove(lua, hang->flag, 1);
    lua_rawget(hang->flag, SANDBOXED_AT);
    const bool is_listed = lua_toboolean(hang->flag, -1);
    lua_pop(hang->flag, 1);
    lua_pop(lua, 1);
    return is_listed;
}

/* The game's own code goes on, whatever the heap holds. */
static bool is_to_blame(const hang *hang, interruption *interruption, lua_State *lua,
                        lua_Debug *frame) {
    if (interruption->is_late || interruption->is_full) return true;
    interruption->is_full = is_sandboxed(hang, lua, frame) && heap_watch_is_full(&hang->heap, lua);
    if (interruption->is_full) return true;
    withdraw(hang, interruption);
    if (interruption->is_late) interrupt(hang, interruption);
    return false;
}

static void on_instruction(lua_State *lua, lua_Debug *frame) {
    interruption *interruption;
    lua_vm *vm = running_vm(&interruption);
    if (!vm || !interruption->raised || !lua_getinfo(lua, "Sl", frame) ||
        !is_scripts(&vm->hang, frame) || !is_to_blame(&vm->hang, interruption, lua, frame))
        return;
    neap_error text;
    error_set(&text, NEAP_FAILED,
              "%s:%d: ", *frame->source == '@' ? frame->source + 1 : frame->short_src,
              frame->currentline);
    if (interruption->is_full)
        error_append(&text,
                     "a sandboxed pack has taken Lua's heap past %.0f MiB; have it keep less, or "
                     "raise sandbox_memory",
                     (double)vm->hang.heap.limit / (1 << 20));
    else if (innermost_call())
        watchdog_describe_hang(vm_context(vm)->watchdog, &innermost_call()->body, &text);
    else
        fail(vm, &text);
    lua_pushstring(lua, text.message);
    lua_error(lua);
}

/* Neap's own Lua isn't written to run out of memory, so the allocation is allowed. */
static bool on_excess(heap_watch *watch) {
    interruption *interruption;
    const lua_vm *vm = running_vm(&interruption);
    if (vm && &vm->hang.heap == watch) interrupt(&vm->hang, interruption);
    return true;
}

void hang_limit_heap(hang *hang, size_t bytes) {
    hang->heap.limit = bytes;
    hang->heap.on_excess = on_excess;
}

static void interrupt_late(const hang *hang, interruption *interruption) {
    interruption->is_late = true;
    interrupt(hang, interruption);
}

void hang_interrupt(guard *guard) {
    hang *hang = &vm_main(context_of_guard(guard)->world)->hang;
    if (hang->in_body) interrupt_late(hang, &hang->interruption);
}

void hang_begin(lua_vm *vm) {
    vm->hang.body_watches = heap_watch_begin(&vm->hang.heap, vm->hang.flag);
    vm->hang.in_body = true;
}

void hang_end(lua_vm *vm) {
    vm->hang.in_body = false;
    if (vm->hang.body_watches) heap_watch_end(&vm->hang.heap);
    withdraw(&vm->hang, &vm->hang.interruption);
    const bool is_late = vm->hang.interruption.is_late;
    vm->hang.interruption.is_late = vm->hang.interruption.is_full = false;
    if (!is_late) return;
    /* For a body that came to its end, late, without another instruction of the script's. */
    const char *source = vm->running->declaration.source;
    neap_error *text = &vm_context(vm)->error;
    error_set(text, NEAP_FAILED, "%s%s", source ? source : "", source ? ": " : "");
    fail(vm, text);
}

static void interrupt_call(guard *guard) {
    timed_call *call = (timed_call *)guard;
    if (call == innermost_call())
        interrupt_late(&call->vm->hang, &call->interruption);
    else
        guard_note_progress(&call->guard);
}

void hang_note_progress(void) {
    timed_call *call = innermost_call();
    if (call) guard_note_progress(&call->guard);
}

/* False if it has no deadline, or memory ran out. */
static bool start_watching(neap_world *world, timed_call *call) {
    watchdog *watchdog = &world->supervisor.watchdog;
    if (!world->supervisor.armed || isinf(call->body.deadline) ||
        !watchdog_follow(watchdog, &world_store(world)->memory, &call->guard))
        return false;
    watchdog_count_jobs(watchdog, 1);
    watchdog_wake(watchdog);
    return true;
}

int hang_call(lua_vm *vm, lua_State *lua, int arguments, double deadlines) {
    neap_world *world = vm->bridge.world;
    timed_call call = {.vm = vm};
    watchdog *watchdog = &world->supervisor.watchdog;
    call.body = (guarded_body){"(between ticks)", deadlines * watchdog->deadline, interrupt_call};
    call.guard = (guard){.body = &call.body,
                         .progress = (const int32_t *)&world_store(world)->entities.slots.count,
                         .may_block = true,
                         .thread = os_thread_self()};
    const bool watched = start_watching(world, &call);
    guard_push(&call.guard);
    guard_begin_body(&call.guard);
    const bool watches_heap = heap_watch_begin(&vm->hang.heap, vm->hang.flag);
    const int status = lua_pcall(lua, arguments, LUA_MULTRET, 0);
    if (watches_heap) heap_watch_end(&vm->hang.heap);
    guard_end_body(&call.guard);
    guard_pop(&call.guard);
    /* The call may have closed the world. */
    if (watched && vm->bridge.world) {
        watchdog_unfollow(watchdog, &call.guard);
        watchdog_count_jobs(watchdog, -1);
    }
    withdraw(&vm->hang, &call.interruption);
    hang_note_progress();
    return status;
}
