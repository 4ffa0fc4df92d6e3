#include "host/bridge_compile.h"

#include "host/link.h"
#include "kernel/host.h"
#include "kernel/search.h"
#include "tick/system_make.h"

#include <string.h>

/* A compiled kernel's first params, as lua/neap/compile/prelude.h reads them. Most let it refuse a
 * placeholder itself, and so name the script's line. */
enum {
    FIRST_PLACEHOLDER,
    OWN_BEGIN,
    OWN_END,
    PHASE_BEGIN,
    PHASE_END,
    PHASE_WRAPPED_END,
    CARRIED_IS_CURRENT,
    WATCHING,
    IS_FOLLOWED,
    ENGINE_CALLS,
    SLOTS,
    CHUNKS,
    SLOT_COUNT,
    ENGINE_PARAMS
};

/* ---- What compiled bodies can ask beyond kernel.h. The compiler has checked their lookups. ----
 */

typedef struct engine_calls {
    neap_entity (*first)(const neap_batch *, uint32_t, const double *);
    bool (*edit)(const neap_batch *, uint32_t, neap_entity);
    bool (*touch)(const neap_batch *, neap_entity);
    const neap_found *(*more)(const neap_batch *, uint32_t, void *);
} engine_calls;

static const schema *looked_up(const context *context, uint32_t lookup) {
    return context->run->binding.lookups.items[lookup].schema;
}

static bool end_call(context *context, bool done) {
    host_check(context, 0, done);
    guard_leave_engine(&context->guard);
    return done;
}

static neap_entity first(const neap_batch *batch, uint32_t lookup, const double *key) {
    context *context = host_context(batch);
    guard_enter_engine(&context->guard);
    neap_entity found = 0;
    const bool searched = search_first(context, looked_up(context, lookup)->index, key, &found);
    return end_call(context, searched) ? found : 0;
}

static bool edit(const neap_batch *batch, uint32_t lookup, neap_entity entity) {
    context *context = host_context(batch);
    guard_enter_engine(&context->guard);
    chunk *chunk = store_locate(&context->structure->store, entity).chunk;
    return end_call(context, context_edit(context, chunk, looked_up(context, lookup)));
}

static bool touch(const neap_batch *batch, neap_entity entity) {
    context *context = host_context(batch);
    guard_enter_engine(&context->guard);
    return end_call(context, search_touch(context, entity));
}

static const neap_found *more(const neap_batch *batch, uint32_t lookup, void *rest) {
    context *context = host_context(batch);
    guard_enter_engine(&context->guard);
    const neap_found *found = host_more(batch, lookup, rest);
    guard_leave_engine(&context->guard);
    return found;
}

static const engine_calls calls = {first, edit, touch, more};

const neap_layout_constant *neap_bridge_compiled_layout(void) {
    _Static_assert(sizeof(column_slot) == 4 && sizeof(table){0}.id_mask == 4 &&
                       sizeof(slot){0}.chunk == 4 && sizeof(slot){0}.state == 4 &&
                       sizeof(bytes){0}.count == sizeof(size_t),
                   "prelude.h reads these");
    static const neap_layout_constant constants[] = {
        {"SLOT_BITS", SLOT_BITS},
        {"ROW_BITS", ROW_BITS},
        {"SLOT_VACANT", SLOT_VACANT},
        {"SLOT_SIZE", sizeof(slot)},
        {"SLOT_CHUNK", offsetof(slot, chunk)},
        {"SLOT_STATE", offsetof(slot, state)},
        {"CHUNK_TABLE", offsetof(chunk, table)},
        {"CHUNK_COLUMNS", offsetof(chunk, columns)},
        {"TABLE_ID_MASK", offsetof(table, id_mask)},
        {"TABLE_COLUMN_SLOTS", offsetof(table, column_slots)},
        {"GONE_BITS", offsetof(context, gone.items)},
        {"GONE_SIZE", offsetof(context, gone.count)},
        {"WANTS_PAGE", offsetof(context, wants_page)},
        {"NEXT_PAGE", offsetof(context, found.next)},
        {"SEARCH_REST", offsetof(context, rest)},
        {"SEARCH_REST_SIZE", sizeof(search_rest)},
        {0}};
    return constants;
}

/* ---- Loading and running ---- */

bool neap_bridge_compiled_try(neap_bridge *bridge, const neap_system_def *def) {
    struct system *made = system_make(bridge->world, def, link_body(0, false));
    if (made) system_free(&bridge->world->structure, made);
    return made != NULL;
}

bool neap_bridge_compiled_load(neap_bridge *bridge, const char *path, const char *name) {
    store *store = world_store(bridge->world);
    pack *made = pack_open(store, path);
    if (!made) return false;
    if (strcmp(made->name, name) == 0 && made->kernel_count)
        return registry_enrol(store, &bridge->world->registry, made);
    pack_free(made);
    return FAIL(&store->error, "it holds another pack than \"%s\"", name);
}

static double first_of(uint64_t stamp) {
    return (double)(stamp << PLACEHOLDER_BITS);
}

static void bound_placeholders(const command_queue *commands, double *params) {
    const uint64_t end = (uint64_t)commands->tags_before + commands->tags_in_use + 1;
    params[FIRST_PLACEHOLDER] = first_of(FIRST_TAG);
    params[OWN_BEGIN] = first_of(commands->tag);
    params[OWN_END] = first_of(commands->tag + 1);
    params[PHASE_BEGIN] = first_of(FIRST_TAG + commands->tags_before);
    params[PHASE_END] = first_of(FIRST_TAG + end);
    params[PHASE_WRAPPED_END] = first_of(FIRST_TAG + (end > TAG_COUNT ? end - TAG_COUNT : 0));
}

/* Whether each carried field is as its index copied it, and on every entity there. */
static bool carried_is_current(const store *store, const bound_list *lookups) {
    const search_index *index = NULL;
    for (const bound *b = lookups->items; b < lookups->items + lookups->count; b++) {
        if (b->access != NEAP_CARRY) {
            index = b->schema->index;
            continue;
        }
        if (!index || !index_is_current(store, index)) return false;
        VECTOR_EACH (table, &index->query->tables)
            if ((*table)->rows && !table_column(*table, b->schema)) return false;
    }
    return true;
}

/* Whether a live index may hold an entity whose key the run can write. */
static bool is_followed(const struct system *system) {
    VECTOR_EACH (index, &system->run.live_indexes) {
        for (uint32_t i = 0; i < (*index)->part_count; i++)
            if (declaration_uses(&system->declaration, (*index)->fields[i]->schema) & USE_EDIT)
                return true;
        VECTOR_EACH (table, &system->rows.query->tables)
            if ((*table)->rows && query_matches((*index)->query, *table)) return true;
    }
    return false;
}

/* The dispatcher answers true if what the kernel was compiled from has changed. Until the system is
 * declared again, its body then runs as a parallel one does. */
static void read_captures(lua_State *lua, struct system *system) {
    lua_pushvalue(lua, DISPATCHER_AT);
    lua_pushinteger(lua, system->body.number);
    if (lua_pcall(lua, 1, 1, 0) != 0) {
        const char *message = lua_tostring(lua, -1);
        run_fail(&system->run, 0, 0, NEAP_FAILED, message ? message : "its captures can't be read");
    } else if (lua_toboolean(lua, -1)) {
        system->traits.kernel = worker_lua_kernel.run;
        system->body.abandon = worker_lua_abandon;
    }
    lua_pop(lua, 1);
}

static void put_address(double *param, const void *address) {
    memcpy(param, (const void *)&address, sizeof address);
}

static void set_params(neap_world *world, struct system *system) {
    const double *captures = system->def.user;
    double *params = system->run.binding.params;
    bound_placeholders(&system->run.commands, params);
    params[CARRIED_IS_CURRENT] =
        carried_is_current(world_store(world), &system->run.binding.lookups);
    const store *store = world_store(world);
    params[WATCHING] = store->watching;
    params[IS_FOLLOWED] = is_followed(system);
    put_address(params + ENGINE_CALLS, &calls);
    put_address(params + SLOTS, store->entities.slots.items);
    put_address(params + CHUNKS, (const void *)store->chunks.items);
    params[SLOT_COUNT] = (double)store->entities.slots.count;
    memcpy(params + ENGINE_PARAMS, captures + 1, sizeof *params * (size_t)captures[0]);
}

static void prepare(neap_world *world, struct system *system) {
    const lua_link *link = world->host;
    if (system->body.follows_main && link->lua) read_captures(link->lua, system);
    if (!system->declaration.placed) set_params(world, system);
}

bool neap_bridge_compiled_swap(neap_bridge *bridge, const char *name, const char *pack_name,
                               double *captures, bool changing, const char *path,
                               const char *cpath) {
    neap_world *world = bridge->world;
    const struct system *old = systems_find(world, name);
    if (!old || !worker_lua_expect(link_of(bridge), path, cpath)) return false;
    neap_system_def def = old->def;
    def.body = (*registry_slot(&world->registry, pack_name))->kernels;
    def.user = captures;
    const system_body body = {.scripted = true,
                              .number = old->body.number,
                              .prepare = prepare,
                              .begun = set_params,
                              .follows_main = changing};
    return systems_patch(world, &def, body);
}

uint32_t neap_bridge_system_rows(neap_bridge *bridge, const char *name) {
    const struct system *system = systems_find(bridge->world, name);
    uint32_t rows = 0;
    const bool counted = system && system->state.enabled && system->rows.query &&
                         query_count(world_store(bridge->world), system->rows.query, &rows);
    return counted ? rows : 0;
}

bool neap_bridge_index_is_spatial(neap_bridge *bridge, int32_t index) {
    return link_schema(link_of(bridge), index)->index->spatial;
}

int32_t neap_bridge_index_carried(neap_bridge *bridge, int32_t id) {
    const search_index *index = link_schema(link_of(bridge), id)->index;
    return (int32_t)(index->field_count - index->part_count);
}

bool neap_bridge_index_is_sorted(neap_bridge *bridge, int32_t index) {
    return link_schema(link_of(bridge), index)->index->sorted;
}

void neap_bridge_foreign_placeholder(neap_error *error) {
    (void)placeholder_refuse(error);
}
