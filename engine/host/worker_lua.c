#include "host/worker_lua.h"

#include "async/named_thread.h"
#include "base/critical_section.h"
#include "host/dispatch.h"
#include "kernel/host.h"

#include <lauxlib.h>
#include <luajit.h>
#include <lualib.h>
#include <string.h>

/* A worker Lua state's stack holds only its dispatcher. */
enum {
    WORKER_DISPATCHER_AT = 1
};

static int open_lua(lua_State *lua) {
    lua_vm *vm = lua_touserdata(lua, 1);
    const worker_luas *worker_luas = &vm_main(vm->bridge.world)->worker_luas;
    luaL_openlibs(lua);
    if (vm->bridge.world->debug.interprets)
        luaJIT_setmode(lua, 0, LUAJIT_MODE_ENGINE | LUAJIT_MODE_OFF);
    lua_getglobal(lua, "package");
    lua_pushstring(lua, (const char *)worker_luas->path.items);
    lua_setfield(lua, -2, "path");
    lua_pushstring(lua, (const char *)worker_luas->cpath.items);
    lua_setfield(lua, -2, "cpath");
    lua_getglobal(lua, "require");
    lua_pushliteral(lua, "neap.parallel.worker");
    lua_call(lua, 1, 1);
    lua_pushlightuserdata(lua, vm);
    lua_call(lua, 1, 1);
    return 1;
}

static void close_lua(lua_vm *vm) {
    if (vm->lua) lua_close(vm->lua);
    vm_release(vm);
    memory_free(&vm_store(vm)->memory, vm);
}

/* Opening takes locks in the C library and the loader, so a hang can't be allowed to cut it short.
 */
static lua_vm *make_lua(neap_world *world, context *context) {
    lua_vm *vm = memory_alloc(&world_store(world)->memory, sizeof *vm);
    if (!vm) return FAIL_MEMORY_NULL(&context->error);
    vm->bridge = (neap_bridge){.world = world, .profiling = world->options.profile};
    vm->context = context;
    vm->error = &context->error;
    vm->is_worker_lua = true;
    lua_State *lua = vm->lua = luaL_newstate();
    if (lua) {
        lua_pushcfunction(lua, open_lua);
        lua_pushlightuserdata(lua, vm);
        if (lua_pcall(lua, 1, 1, 0) == 0) return vm;
    }
    error_set(&context->error, NEAP_LIMIT, "can't start a Lua state for a thread: %s",
              lua ? lua_tostring(lua, -1) : "out of memory");
    close_lua(vm);
    return NULL;
}

/* Its code has no polls to interrupt it by, so the allocation is refused. */
static bool on_excess(heap_watch *watch) {
    return !((lua_vm *)((char *)watch - offsetof(lua_vm, hang.heap)))->bridge.is_sandboxed;
}

static void dispatch_watched(lua_vm *vm, struct system *system) {
    heap_watch *heap = &vm->hang.heap;
    heap->limit = atomic_load_explicit(&vm_main(vm->bridge.world)->worker_luas.heap_limit,
                                       memory_order_relaxed);
    heap->on_excess = on_excess;
    const bool watches = heap_watch_begin(heap, vm->lua);
    dispatch_system(vm, system, WORKER_DISPATCHER_AT);
    if (watches) heap_watch_end(heap);
}

void worker_lua_run(context *context, struct system *system) {
    if (!context->worker_lua) {
        /* Reading Neap's modules from a slow disk is no part of the body's deadline. */
        guard_end_body(&context->guard);
        critical_section_enter();
        context->worker_lua = make_lua(context->world, context);
        critical_section_leave();
        guard_begin_body(&context->guard);
    }
    if (context->worker_lua)
        dispatch_watched(context->worker_lua, system);
    else
        context_fail(context, NO_ROW);
    guard_follow_counter(&context->guard, NULL);
}

void worker_lua_drive(neap_world *world, struct system *system) {
    (void)world;
    worker_lua_run(&named_thread_of(system)->workers->context, system);
}

static void run_slice(const neap_batch *batch) {
    worker_lua_run(host_context(batch), system_of_run(host_context(batch)->run));
}

const neap_kernel worker_lua_kernel = {.name = "parallel", .run = run_slice};

void worker_lua_close(context *context) {
    if (context->worker_lua) close_lua(context->worker_lua);
    context->worker_lua = NULL;
}

void worker_lua_abandon(context *context) {
    lua_vm *vm = context->worker_lua;
    guard_follow_counter(&context->guard, NULL);
    if (vm) vm->lua = NULL;
    worker_lua_close(context);
}

static bool keep_text(memory *memory, bytes *kept, const char *text, size_t size) {
    kept->count = 0;
    return bytes_append(memory, kept, text, size) != NULL;
}

/* Only once, as an asynchronous job may be reading them. */
bool worker_lua_set_paths(lua_vm *main, const char *path, const char *cpath) {
    memory *memory = &vm_store(main)->memory;
    worker_luas *worker_luas = &main->worker_luas;
    return worker_luas->cpath.count ||
           (keep_text(memory, &worker_luas->path, path, strlen(path) + 1) &&
            keep_text(memory, &worker_luas->cpath, cpath, strlen(cpath) + 1)) ||
           FAIL_MEMORY(main->error);
}

bool worker_lua_set_blob(lua_vm *main, uint32_t number, const char *text, size_t size) {
    memory *memory = &vm_store(main)->memory;
    worker_luas *worker_luas = &main->worker_luas;
    /* A system's two come together, as its second may be set while workers read other blobs. */
    if (!VECTOR_EXTEND(memory, &worker_luas->blobs, (number | 1) + 1))
        return FAIL_MEMORY(main->error);
    blob *changed = &worker_luas->blobs.items[number];
    if (!text) VECTOR_FREE(memory, &changed->text);
    if (text && !keep_text(memory, &changed->text, text, size)) return FAIL_MEMORY(main->error);
    changed->version = text ? ++worker_luas->last_version : 0;
    return true;
}

void worker_lua_free(lua_vm *main) {
    memory *memory = &vm_store(main)->memory;
    worker_luas *worker_luas = &main->worker_luas;
    neap_world *world = main->bridge.world;
    for (uint32_t i = 0; i < world->options.threads; i++) worker_lua_close(&world->contexts[i]);
    VECTOR_EACH (blob, &worker_luas->blobs) VECTOR_FREE(memory, &blob->text);
    VECTOR_FREE(memory, &worker_luas->blobs);
    VECTOR_FREE(memory, &worker_luas->path);
    VECTOR_FREE(memory, &worker_luas->cpath);
}
