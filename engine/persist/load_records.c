/* loader.h: the data that is not in tables: resources, events and relations. */
#include "persist/loader.h"

#include <string.h>

void read_resource(loader *loader) {
    saved_schema *saved = take_schema_once(loader, KIND_RESOURCE);
    if (!saved) return;
    saved->stamp = (uint32_t)take_up_to(loader, UINT32_MAX);
    saved->columns = take_columns(loader, saved, 1);
    if (saved->flags & SAVED_WATCHED) saved->noted = take_columns(loader, saved, 1);
}

void carry_columns(loader *loader, saved_schema *carried_field, const uint8_t **columns,
                   void *user) {
    (void)loader, (void)user;
    carried_field->columns = columns;
    carried_field->is_read = true;
}

void merge_resources(loader *loader) {
    for (size_t i = 0; i < loader->described; i++) {
        saved_schema *saved = loader->schemas.items[i];
        if (saved->kind == KIND_RESOURCE && saved->is_read)
            merge_fields(loader, saved, saved->columns, 1, false, carry_columns, NULL);
    }
}

void read_events(loader *loader) {
    saved_schema *saved = take_schema_once(loader, KIND_EVENT);
    if (!saved) return;
    saved->count = take_up_to(loader, UINT32_MAX);
    loader_allows(loader, saved->count, WORD * WORD, "events");
    saved->fresh = take_up_to(loader, saved->count);
    saved->resolved = take_up_to(loader, saved->count);
    saved->columns = take_columns(loader, saved, saved->count);
    if (loader->source.whole) {
        saved->shown = take_up_to(loader, saved->fresh);
        saved->shown_earlier = take_up_to(loader, saved->shown);
    }
    if (loader->failed || !saved->now) return;
    event_queue *queue = events_queue(&loader->world->structure, saved->now);
    const size_t size = saved->count * saved->now->size + 1;
    if (loader_check(loader, queue != NULL) && size > queue->records.capacity)
        loader_has_room(loader, VECTOR_RESERVE(&loader->store->memory, &queue->records,
                                               size - queue->records.count));
}

static void add_link(loader *loader, saved_schema *saved, const neap_entity *ends, size_t number) {
    structure *structure = &loader->world->structure;
    relation *links = &saved->links;
    if (!loader_expect(
            loader, loader_is_alive(loader, ends[SOURCE]) && loader_is_alive(loader, ends[TARGET]),
            "a link has a dead end") ||
        !loader_expect(loader, !relation_would_loop(structure, links, ends[SOURCE], ends[TARGET]),
                       "an entity is its own ancestor"))
        return;
    const uint32_t link = relation_join(structure, links, ends[SOURCE], ends[TARGET]);
    if (!loader_check(loader, link != 0) || !saved->now->field_count) return;
    convert_records(loader, saved, saved->columns, number, relation_payload(links, link), 1);
    relation_mirror_payload(links, link);
}

void read_links(loader *loader) {
    saved_schema *saved = take_schema_once(loader, KIND_RELATION);
    if (!saved) return;
    saved->count = take_count(loader);
    saved->ends = take_array(loader, saved->count, sizeof(neap_entity) * 2);
    saved->columns = take_columns(loader, saved, saved->count);
}

static void align_links(loader *loader, const saved_schema *owner, saved_schema *carried_field) {
    const size_t size = sizeof(neap_entity) * 2;
    map links = {0};
    for (size_t i = 0; !loader->failed && i < carried_field->count; i++) {
        neap_entity *ends = (neap_entity *)carried_field->ends + i * 2;
        if (loader_expect(loader, !map_get(&links, ends, size), "it is there twice"))
            loader_has_room(loader, map_put(&loader->store->memory, &links, ends, size, ends));
    }
    uint32_t *rows = loader_alloc(loader, owner->count, sizeof *rows);
    for (size_t i = 0; rows && i < owner->count; i++) {
        const neap_entity *ends = map_get(&links, owner->ends + i * 2, size);
        rows[i] = ends ? (uint32_t)((ends - carried_field->ends) / 2) : NO_LINK_ROW;
    }
    carried_field->link_rows = rows;
    map_free(&loader->store->memory, &links);
}

static void carry_links(loader *loader, saved_schema *carried_field, const uint8_t **columns,
                        void *user) {
    carry_columns(loader, carried_field, columns, user);
    carried_field->ends = carried_field->within->ends;
    carried_field->count = carried_field->within->count;
}

static bool lacks_a_link(const saved_schema *saved) {
    for (const neap_entity *ends = saved->ends; ends < saved->ends + saved->count * 2; ends += 2)
        if (!relation_find(&saved->links, ends[SOURCE], ends[TARGET])) return true;
    return false;
}

/* The links are made in a relation of the loader's own, which later changes places with the real.
 */
static void make_relation(loader *loader, saved_schema *saved) {
    structure *structure = &loader->world->structure;
    const size_t count = saved->count;
    const neap_entity *ends = saved->ends;
    for (saved_schema *r = saved->carried_fields; r; r = r->next_carried)
        if (r->is_merged) align_links(loader, saved, r);
    merge_fields(loader, saved, saved->columns, count, false, carry_links, NULL);
    const relation *real = saved->now->relation;
    saved->links = (relation){.schema = saved->now,
                              .exclusive = real->exclusive,
                              .cascade = real->cascade,
                              .symmetric = real->symmetric};
    loader_has_room(loader, relation_reserve(&loader->store->memory, &saved->links, count));
    relation *const child_of = structure->child_of;
    const size_t link_count = structure->link_count;
    if (real == child_of) structure->child_of = &saved->links;
    for (size_t i = 0; !loader->failed && i < count; i++) add_link(loader, saved, ends + i * 2, i);
    structure->child_of = child_of;
    structure->link_count = link_count;
    if (loader->failed) return;
    if (real->symmetric && saved->now->field_count && !(saved->flags & SAVED_SYMMETRIC))
        loader_note(loader,
                    "altered: \"%s\" is now symmetric, so links that went both ways have the later "
                    "one's payload",
                    saved->name);
    if (real->exclusive && lacks_a_link(saved))
        loader_note(loader,
                    "dropped: all but each source's last link of \"%s\", which is exclusive",
                    saved->name);
}

void make_links(loader *loader) {
    for (size_t i = 0; !loader->failed && i < loader->schemas.count; i++) {
        saved_schema *saved = loader->schemas.items[i];
        if (saved->kind == KIND_RELATION && saved->is_read && saved->now)
            make_relation(loader, saved);
    }
}

void place_links(loader *loader) {
    structure *structure = &loader->world->structure;
    VECTOR_EACH (each, &structure->relations) {
        relation *real = *each;
        relation_clear(&loader->store->memory, real);
        real->version++;
    }
    structure->link_count = 0;
    VECTOR_EACH (each, &loader->schemas) {
        relation *links = &(*each)->links;
        if (!links->schema) continue;
        relation *real = links->schema->relation;
        links->version = real->version;
        *real = *links;
        *links = (relation){0};
        structure->link_count += real->count;
    }
}

bool loader_sets_field(const loader *loader, const saved_schema *saved, const field *field) {
    const bool has_value = saved && (saved->sources[field->index] || saved->merged[field->index]);
    if (loader->source.whole) return has_value;
    /* New code may have written to a new field as it declared it. */
    return field->type != NEAP_OBJECT && !field->schema->transient &&
           (has_value || !loader->is_first);
}

/* `saved` is NULL if the body has no value for it. */
static void place_resource(const loader *loader, schema *now, const saved_schema *saved) {
    for (const field *f = now->fields; f < now->fields + now->field_count; f++) {
        const strided value = {now->value + f->offset, f->size, 1};
        const strided noted = {now->noted + f->offset, f->size, 1};
        const bool is_loaded = loader_sets_field(loader, saved, f);
        const bool may_stay = f->type == NEAP_OBJECT && !is_loaded && saved && !now->transient;
        if (may_stay)
            restore_objects(loader, saved, saved->columns, 0, f, value);
        else if (is_loaded && saved)
            convert_field(loader, saved, saved->columns, 0, f, value);
        else if (is_loaded)
            convert_column(loader, NULL, NULL, 0, f, value);
        if (is_loaded && saved && saved->noted)
            convert_field(loader, saved, saved->noted, 0, f, noted);
        else
            memcpy(noted.at, value.at, f->size);
        if (may_stay && saved->noted) restore_objects(loader, saved, saved->noted, 0, f, noted);
    }
    now->stamp = saved && saved->noted ? saved->stamp : 1;
}

static void place_events(const loader *loader, event_queue *queue, const saved_schema *saved) {
    const bool any = saved && saved->count && (loader->source.whole || !queue->schema->transient);
    queue->first = queue->lost.fresh = queue->lost.of_tick = queue->lost.of_step = 0;
    queue->end = any ? saved->count : 0;
    queue->fresh = any ? saved->fresh : 0;
    queue->shown = any ? queue->fresh - saved->shown : 0;
    queue->began = any ? queue->shown + saved->shown_earlier : 0;
    queue->resolved = any ? saved->resolved : 0;
    queue->records.count = queue->end * queue->schema->size;
    if (any) convert_records(loader, saved, saved->columns, 0, queue->records.items, queue->end);
}

void place_records(loader *loader) {
    VECTOR_EACH (each, &loader->store->schemas) {
        schema *now = *each;
        const saved_schema *saved = loader_saved_as(loader, now);
        now->clock = saved ? saved->clock : 1;
        now->raw |= saved && loader->source.trusted && saved->flags & SAVED_RAW;
        now->writes++;
        if (saved && !saved->is_read) saved = NULL;
        if (now->value) place_resource(loader, now, saved);
        if (now->queue) place_events(loader, now->queue, saved);
    }
    VECTOR_EACH (saved, &loader->schemas)
        if ((*saved)->now && (*saved)->clock > (*saved)->now->clock)
            (*saved)->now->clock = (*saved)->clock;
    loader->store->rebase_due = true;
}
