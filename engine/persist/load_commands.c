/* loader.h: the commands that wait for the next sync point.
 *
 * The system that issued them may have been removed since, so each list gets a proxy: a retired
 * observer with only a name, a command queue, and the terms in which its placeholders may lie. */
#include "persist/loader.h"

#include <string.h>

enum {
    /* What a sync point needs for each spawn: its id and row, its slot, and its place in a table.
     */
    SPAWN_BYTES = 28
};

typedef struct saved_member {
    saved_field *field;
    const uint8_t *column;
} saved_member;

static void add_item(loader *loader, item item) {
    loader_has_room(loader, VECTOR_PUSH(&loader->store->memory, &loader->items, item));
}

static const prefab *take_prefab(loader *loader) {
    const char *name = take_name(loader);
    const prefab *found = map_get_text(&loader->world->structure.prefab_names, name);
    if (*name && !found)
        loader_note(loader, "dropped: a waiting spawn's prefab \"%s\", which nothing declares",
                    name);
    return found;
}

/* Lists the fields that are still there as items, and returns where their values are. */
static saved_member *take_members(loader *loader, schema_kind kind, uint64_t rows) {
    const size_t count = take_count(loader);
    saved_member *members = loader_alloc(loader, count, sizeof *members);
    saved_member *next = members;
    for (size_t i = 0; !loader->failed && i < count; i++) {
        const saved_schema *schema = take_schema(loader, kind);
        const uint64_t index = take_number(loader);
        if (!schema || !loader_expect(loader, index < schema->field_count, "a field is unknown"))
            break;
        saved_field *field = &schema->fields[index];
        const uint8_t *column = field->kept ? take_array(loader, rows, field->size) : NULL;
        if (!field->now) continue;
        add_item(loader, (item){schema->now, field->now});
        *next++ = (saved_member){field, column};
    }
    return members;
}

static bool push(loader *loader, command command, const bundle *bundle, neap_entity target) {
    memory *memory = &loader->store->memory;
    stream *changes = &loader->buffer.changes;
    if (command.kind == COMMAND_SPAWN) {
        loader->spawns += command.entity;
        return memory_allows(memory, loader->spawns * SPAWN_BYTES) &&
               command_buffer_spawn(memory, &loader->buffer, command.row, bundle, command.entity);
    }
    command.bundle = bundle->id;
    return (!command_has_target(&command) ||
            bytes_append(memory, &changes->values, &target, sizeof target)) &&
           stream_push(memory, changes, command, bundle->defaults, bundle->size);
}

static void read_with_bundle(loader *loader, command command) {
    const bool links = command_has_target(&command);
    const schema_kind kind = links ? KIND_RELATION : KIND_COMPONENT;
    const uint64_t rows = command.kind == COMMAND_SPAWN ? command.entity : 1;
    const neap_entity target = links ? take_number(loader) : 0;
    const prefab *prefab = take_prefab(loader);
    loader->items.count = 0;
    for (size_t left = take_count(loader); left && !loader->failed; left--) {
        const saved_schema *schema = take_schema(loader, kind);
        if (schema && schema->now) add_item(loader, (item){schema->now, NULL});
    }
    const saved_member *members = take_members(loader, kind, rows);
    if (loader->failed || (links && !loader->items.count)) return;
    neap_error *error = &loader->store->error;
    const bundle *bundle = bundle_find(&loader->world->structure, loader->items.items,
                                       (uint32_t)loader->items.count, prefab, error);
    loader_expect(loader, bundle || error->status != NEAP_INVALID, "a command makes no sense");
    if (!loader_check(loader, bundle != NULL) || !bundle ||
        !loader_has_room(loader, push(loader, command, bundle, target)))
        return;
    const stream *changes = &loader->buffer.changes;
    const struct command *pushed = &changes->commands.items[changes->commands.count - 1];
    for (uint32_t i = 0; i < bundle->member_count; i++) {
        const field *to = bundle->members[i].field;
        uint8_t *values = command_values(&loader->buffer, changes, pushed, bundle, i);
        convert_column(loader, members[i].field, members[i].column, 0, to,
                       (strided){values, to->size, rows});
    }
}

static void read_command(loader *loader) {
    command command = {0};
    command.kind = take_up_to(loader, COMMAND_UNRELATE);
    command.row = (uint32_t)take_up_to(loader, UINT32_MAX);
    command.entity = take_up_to(loader, command.kind == COMMAND_SPAWN ? ENTITY_LIMIT : UINT64_MAX);
    if (!loader_expect(loader,
                       command.kind != COMMAND_EMIT &&
                           (command.kind != COMMAND_SPAWN || command.entity),
                       "a command makes no sense"))
        return;
    if (command.kind == COMMAND_DESPAWN)
        loader_has_room(
            loader, stream_push(&loader->store->memory, &loader->buffer.changes, command, NULL, 0));
    else
        read_with_bundle(loader, command);
}

static struct system *add_proxy(loader *loader, const char *name) {
    neap_world *world = loader->world;
    memory *memory = &loader->store->memory;
    const size_t most = world->systems.all.count + loader->proxies.count + 2;
    struct system *made = NULL;
    if (VECTOR_RESERVE(memory, &loader->proxies, 1) &&
        VECTOR_RESERVE(memory, &world->sync_queue.systems, most) &&
        VECTOR_RESERVE(memory, &world->sync_queue.retired, most))
        made = memory_alloc(memory, sizeof *made);
    loader_has_room(loader, made != NULL);
    if (!made) return NULL;
    loader->proxies.items[loader->proxies.count++] = made;
    made->arena.memory = memory;
    made->body.observes = true;
    made->run.tick = loader->tick;
    loader_has_room(loader, arena_text(&made->arena, name, &made->declaration.name));
    return made;
}

void read_commands(loader *loader) {
    memory *memory = &loader->store->memory;
    struct system *proxy = add_proxy(loader, take_system_name(loader));
    if (!proxy) return;
    command_queue *commands = &proxy->run.commands;
    atomic_init(&proxy->run.failed_row, take_up_to(loader, 1) ? 0 : NO_FAILURE);
    commands->tag = (uint32_t)take_up_to(loader, FIRST_TAG + TAG_COUNT - 1);
    commands->offset = loader->placeholder_offset;
    commands->call_bits = (uint32_t)take_up_to(loader, PLACEHOLDER_BITS);
    loader_expect(loader, commands->tag >= FIRST_TAG, "a number is out of range");
    for (size_t left = take_count(loader); left && !loader->failed; left--) {
        const saved_schema *written = take_schema(loader, KIND_ANY);
        if (written && written->now)
            loader_has_room(loader, VECTOR_PUSH(memory, &proxy->declaration.terms,
                                                (term){.schema = written->now, .uses = USE_WRITE}));
    }
    command_range range = {.buffer = &loader->world->contexts[0].buffer,
                           .changes.begin = loader->buffer.changes.commands.count};
    const size_t spawns = loader->spawns;
    for (size_t left = take_count(loader); left && !loader->failed; left--) read_command(loader);
    range.changes.end = loader->buffer.changes.commands.count;
    range.spawns = loader->spawns - spawns;
    loader_has_room(loader, VECTOR_PUSH(memory, &commands->ranges, range));
}

void place_commands(loader *loader) {
    neap_world *world = loader->world;
    if (!loader->proxies.count) return;
    SWAP(world->contexts[0].buffer, loader->buffer);
    VECTOR_EACH (proxy, &loader->proxies) {
        (*proxy)->sync_position = world->sync_queue.systems.count;
        world->sync_queue.systems.items[world->sync_queue.systems.count++] = *proxy;
        world->sync_queue.retired.items[world->sync_queue.retired.count++] = *proxy;
    }
    loader->proxies.count = 0;
}
