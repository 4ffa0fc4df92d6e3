/* The part of `neap_core` that tells what a save holds, to a script that has not declared it. */
#include "host/module.h"

#include "host/vm.h"
#include "os/machine.h"
#include "persist/file.h"
#include "storage/grid.h"

#include <lauxlib.h>

/* peek(path) gives the save's first section; or nil and the message. */
static int peek(lua_State *lua) {
    const char *path = luaL_checkstring(lua, 1);
    memory memory;
    memory_init(&memory, (neap_allocator){0}, machine_memory());
    bytes start = {0};
    neap_error error;
    const bool done = file_peek(&memory, path, &start, &error);
    if (done) {
        lua_pushlstring(lua, (const char *)start.items, start.count);
    } else {
        lua_pushnil(lua);
        lua_pushstring(lua, error.message);
    }
    VECTOR_FREE(&memory, &start);
    return done ? 1 : 2;
}

static void set_text(lua_State *lua, const char *key, const char *text) {
    lua_pushstring(lua, text);
    lua_setfield(lua, -2, key);
}

/* As a declaration has it. */
static void push_field(lua_State *lua, const field *field) {
    lua_newtable(lua);
    if (field->element) {
        lua_pushstring(lua, "list");
        lua_rawseti(lua, -2, 1);
        push_field(lua, field->element);
        lua_setfield(lua, -2, "of");
        set_text(lua, "records", field->records);
        return;
    }
    for (uint32_t i = 0; i <= field->value_count; i++) {
        lua_pushstring(lua, i ? field->values[i - 1] : type_name(field->type));
        lua_rawseti(lua, -2, (int)i + 1);
    }
    if (!field->is_array) return;
    lua_pushnumber(lua, field->count);
    lua_setfield(lua, -2, "count");
}

static void set_grid_options(lua_State *lua, const neap_grid *shape) {
    lua_newtable(lua);
    lua_pushboolean(lua, shape->wrap);
    lua_setfield(lua, -2, "wrap");
    lua_newtable(lua);
    for (uint32_t axis = 0; axis < shape->axes; axis++) {
        lua_pushnumber(lua, shape->size[axis]);
        lua_rawseti(lua, -2, (int)axis + 1);
    }
    lua_setfield(lua, -2, "size");
    lua_setfield(lua, -2, "options");
}

/* describe(vm) gives `{ kind =, fields =, options =, owner =, transient = }` for each carried name.
 */
static int describe(lua_State *lua) {
    lua_vm *vm = lua_touserdata(lua, 1);
    lua_newtable(lua);
    VECTOR_EACH (each, &vm_store(vm)->schemas) {
        const schema *schema = *each;
        if (!schema->carried) continue;
        lua_newtable(lua);
        set_text(lua, "kind", schema_kind_name(schema->kind));
        set_text(lua, "owner", schema->owner ? schema->owner->name : NULL);
        lua_pushboolean(lua, schema->transient && !schema->saves_values);
        lua_setfield(lua, -2, "transient");
        if (schema->grid) set_grid_options(lua, &schema->grid->shape);
        lua_newtable(lua);
        for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++) {
            push_field(lua, f);
            lua_setfield(lua, -2, f->name);
        }
        lua_setfield(lua, -2, "fields");
        lua_setfield(lua, -2, schema->name);
    }
    return 1;
}

void module_add_saves(lua_State *lua) {
    lua_pushcfunction(lua, peek);
    lua_setfield(lua, -2, "peek");
    lua_pushcfunction(lua, describe);
    lua_setfield(lua, -2, "describe");
}
