#include "persist/reshape.h"

#include "persist/capture.h"
#include "persist/load.h"
#include "persist/snapshot.h"
#include "persist/transfer.h"
#include "storage/index.h"
#include "tick/sync.h"

#include <string.h>

bool reshape_remove_entities(neap_world *world) {
    if (!store_entity_count(world_store(world))) return true;
    memory memory = store_memory_apart(world_store(world));
    arena arena = {.memory = &memory};
    bytes rest = {0};
    const bool done = transfer_capture_rest(world, &arena, &rest) && load_whole(world, &rest, NULL);
    VECTOR_FREE(&memory, &rest);
    arena_free(&arena);
    if (done) world_reclaim(world);
    return done;
}

/* Whether nothing in the world can hold a value of the schema, as is usual while packs declare. */
static bool is_unused(neap_world *world, const schema *schema) {
    if (schema->kind != KIND_COMPONENT || schema->sparse || schema->tables.count ||
        schema->is_owner || world->sync_queue.systems.count || world->addon)
        return false;
    VECTOR_EACH (observed, &world->structure.observed)
        if ((*observed)->log.count) return false;
    return true;
}

neap_snapshot *reshape_begin(neap_world *world, const schema *schema) {
    store *store = world_store(world);
    neap_snapshot *self = snapshot_new(store);
    if (!self || is_unused(world, schema)) return self;
    /* Unlike capture_whole, this has what observers have yet to be told. */
    writer writer = {.world = world, .memory = &self->memory, .body = &self->body, .whole = true};
    if (!capture_world(&writer) || !reshape_remove_entities(world)) {
        snapshot_free(self);
        return NULL;
    }
    sync_discard(world);
    pending_state_clear(world);
    tables_drop_from(store, 0);
    return self;
}

/* The field that takes the place of one that the schema had, or NULL. Any other stays itself. */
static const field *successor(const schema *schema, const field *was) {
    return was->schema == schema ? schema_field(schema->store, schema, was->name) : was;
}

static void update_prefab(prefab *prefab, const schema *schema) {
    for (part *p = prefab->parts; p < prefab->parts + prefab->part_count; p++)
        if (p->schema == schema) p->shared = schema->defaults;
}

static void update_bundle(bundle *bundle, const schema *schema) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < bundle->member_count; i++) {
        member member = bundle->members[i];
        member.field = successor(schema, member.field);
        if (member.field) bundle->members[kept++] = member;
    }
    bundle->member_count = kept;
    bundle->is_uneven = true;
    bundle_take_defaults(bundle);
}

/* False if a part of its key is gone, which happens only to an index that is being undeclared. */
static bool update_index(search_index *index, const schema *schema) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < index->field_count; i++) {
        const field *now = successor(schema, index->fields[i]);
        if (!now && i < index->part_count) return false;
        if (now) index->fields[kept++] = now;
    }
    index->field_count = kept;
    index->frozen.fingerprint = index->live.fingerprint = index->ordered.fingerprint = 0;
    index->followed_version = 0;
    return true;
}

static void drop_events(event_queue *queue) {
    queue->records.count = 0;
    queue->first = queue->fresh = queue->shown = queue->began = queue->resolved = queue->end;
    for (size_t i = 0; i < events_heap_count(queue); i++) timer_heap_clear(events_heap(queue, i));
    cancels_clear(&queue->schema->store->memory, &queue->cancels);
}

bool reshape_schema(neap_world *world, schema *schema, const neap_field_def *fields) {
    structure *structure = &world->structure;
    store *store = &structure->store;
    uint8_t *old_value = schema->value;
    const size_t old_size = schema->size;
    if (!schema_set_fields(store, schema, fields)) return false;
    /* A script may still have a view of it, which must find no list that has since been freed. */
    if (old_value) memset(old_value, 0, old_size);
    store->layout_version++;
    store->rows_version++;
    VECTOR_EACH (prefab, &structure->prefabs) update_prefab(*prefab, schema);
    VECTOR_EACH (bundle, &structure->bundles) update_bundle(*bundle, schema);
    VECTOR_EACH (observed, &structure->observed) observer_queue_reset(*observed);
    for (search_index **link = &store->indexes; *link;)
        if (update_index(*link, schema))
            link = &(*link)->next;
        else
            *link = (*link)->next;
    if (schema->queue) drop_events(schema->queue);
    return true;
}

bool reshape_finish(const neap_snapshot *self, neap_world *world) {
    if (!self->body.count || load_whole(world, &self->body, NULL)) return true;
    /* A load that fails leaves the tables that it has made. */
    tables_drop_from(world_store(world), 0);
    return false;
}
