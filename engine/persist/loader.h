/* The internals of load.h, shared by the load_*.c files. Each has `read_` steps, which check a
 * section and make room, and `place_` steps, which can't fail.
 *
 * After the first failure the `take_` functions give zeros or NULL, so a reader needs a check only
 * before it follows a pointer. */
#pragma once

#include "async/pending_state.h"
#include "persist/format.h"
#include "persist/load.h"

#include <string.h>

/* A field as the body describes it, and where its values go. */
typedef struct saved_field {
    const char *name;
    neap_type type;
    bool is_array;
    uint32_t count;
    uint32_t size;
    const char **values; /* an enum's, ended by NULL */
    uint32_t value_count;
    const uint8_t *defaults;
    const char *was; /* its earlier names, or NULL */
    bool kept;       /* the body has columns of it */
    bool is_merged;  /* it is the result of a merge: see load_fields.c */

    const field *now; /* where its values go; NULL if they are dropped */
    /* Into an enum: for each value or string, its number and then whether it has one. NULL if
     * they keep their numbers. */
    uint16_t *renumber;
    uint32_t first_text; /* of an enum: where its names are among the strings, if they are */
    atomic_bool altered; /* some value didn't fit */

    /* For a list, whose values are numbers among the loader's `lists`. */
    struct saved_field *element;
    const char *records;
    struct element_map *element_maps; /* see load_lists.c */
} saved_field;

/* One list of the body, or one that a merge has made. */
typedef struct saved_list {
    const uint8_t *items;
    uint32_t count;
    neap_type type;
} saved_list;

/* The type of a field's values or, for a list, of its elements. */
#define ELEMENT_TYPE(field) ((field)->element ? (field)->element->type : (field)->type)

/* A schema as the body describes it, how it maps to the world's, and its data outside tables. */
typedef struct saved_schema {
    const char *name;
    schema_kind kind;
    uint64_t flags;
    struct saved_schema *within;
    const char *was;
    uint32_t clock;
    saved_field *fields;
    uint32_t field_count;

    schema *now;           /* the world's; NULL if it is dropped */
    saved_field **sources; /* for each field of `now`; NULL where it takes its default */
    saved_field **merged;  /* likewise, where a merge's column takes the place of that */
    struct merge *merges;
    struct saved_schema *carried_fields, *next_carried; /* a list */
    bool is_merged;                                     /* it is among its owner's carried fields */
    struct saved_schema *replaced;                      /* see carry_replaced */
    schema *displaced; /* was carried under the name that `now` has taken */
    bool is_read;      /* its resource, events or links have been read */
    bool ruled_out;    /* the rules took it from some entity */

    /* As columns: a resource's value and its last stamped value, the events, or the links'
     * payloads. */
    const uint8_t **columns, **noted;
    uint32_t stamp;
    uint64_t count, fresh, resolved;
    uint64_t shown, shown_earlier; /* how many events the last step had, and before its last tick */
    const neap_entity *ends;       /* of `count` links */
    const uint32_t *link_rows;     /* of a carried field: its link for each of its owner's */
    relation links;
    neap_grid shape;            /* of a grid, whose cells are its `columns` */
    struct saved_schema *front; /* if it is a backdrop: see load_grids.c */
    bool lost_step_events;      /* the report has said so */
} saved_schema;

/* One component of a section of rows. */
typedef struct saved_part {
    saved_schema *schema;
    const uint32_t *stamps[2]; /* changed and added; NULL unless it was watched */
    const uint8_t **columns;
    bool is_shared; /* they have one value for all the rows */
} saved_part;

/* The members of a sparse component among a section's rows. */
typedef struct saved_members {
    saved_part part;
    const uint32_t *rows; /* ascending */
    size_t count;
    size_t next; /* the first that has not been given a piece */
} saved_members;

/* Consecutive rows of a section that all go to one table. */
typedef struct piece {
    const neap_entity *ids;
    const saved_part *parts;
    uint32_t part_count;
    uint32_t begin, count;
    table *table;
    uint32_t first; /* its first row there */
} piece;

/* The saved state of a system that the world has. */
typedef struct saved_system {
    struct system *now;
    bool enabled;
    switcher switched_by;
    const uint64_t *watches, *readers; /* pairs of a schema's number and a count */
    size_t watch_count, reader_count;
    uint64_t lookups_seen;
    bool has_full_stream;
    bool commanded;
    uint64_t repeats;
} saved_system;

/* The saved news of a `removed` filter that the world has. */
typedef struct saved_removed {
    removed_set *now;
    const neap_entity *ids;
    size_t count;
} saved_removed;

/* The saved queue of an observer that the world has. */
typedef struct saved_observer {
    struct system *now;
    const neap_entity *unentered; /* matches that it had not been told of */
    size_t unentered_count;
    observer_queue observed; /* only its log, and what that keeps */
} saved_observer;

/* The saved contents of a timer heap that the world has. */
typedef struct saved_heap {
    timer_heap *now;
    timer_heap *held; /* if that is an inbox's `due` */
    bool is_consumers;
    const saved_schema *schema;
    const saved_timer *timers;
    const uint8_t **columns;
    size_t count;
    struct saved_heap *next;
} saved_heap;

/* One load in progress. */
typedef struct loader {
    neap_world *world;
    store *store;
    load_source source;
    arena arena;
    bool failed;
    bool is_first; /* the world has had no tick */
    bytes report;

    const char *tag; /* of the section being read */
    const uint8_t *at, *end;

    uint64_t tick, seed, draws, manual_runs, tags, placeholder_offset;
    double dt;
    saved_heap *heaps; /* a list */
    bytes origin;
    VECTOR(neap_string) strings; /* by their numbers */
    VECTOR(saved_list) lists;    /* by their numbers, less one */
    map list_columns;            /* see prepare_lists */
    VECTOR(saved_schema *) schemas;
    size_t described; /* how many of those are the body's; the loader has made the rest */
    map schema_names;
    map claims; /* for each of the world's schemas, the first saved one that goes to it */

    const neap_entity *free_ids, *retired_slots;
    size_t free_count, retired_count, row_count;
    atomic_uint *generations; /* by slot, unless it is trusted: 1 + that of the living entity */
    VECTOR(piece) pieces;
    VECTOR(part) parts;
    VECTOR(saved_part) saved_parts;
    VECTOR(saved_members) members; /* of the section of rows that is being read */
    size_t sparse_sections;        /* read with their rows, and not yet met by themselves */

    map system_names; /* those of the world's systems that the body has by their full names */
    map bare_packs;   /* the packs with a system that it has by a bare name which no other has */
    VECTOR(saved_system) systems;
    VECTOR(saved_removed) removed;
    VECTOR(saved_observer) observers;
    system_list proxies; /* own the waiting commands: see load_commands.c */
    command_buffer buffer;
    VECTOR(item) items;
    size_t spawns;

    VECTOR(pending_step) steps;
    VECTOR(pending_result) results;
    VECTOR(pending_event) step_events;
    size_t step_events_read;
    map result_counts;  /* by task */
    size_t async_bytes; /* at least what placing those will take */

    const uint8_t *script_data; /* NULL if the body has none */
    size_t script_size;
    loaded_objects objects;
    bytes carried; /* a copy, for a world with no scripting host */
} loader;

/* ---- loader.c ---- */

/* If `fine` is false, these fail the load: as damaged, for want of memory, or with the error that
 * the store already has. They return whether the load is still going. */
bool loader_expect(loader *loader, bool fine, const char *flaw);
bool loader_has_room(loader *loader, bool fine);
bool loader_check(loader *loader, bool fine);

/* Likewise, if the body came as a string and `count` things of `size` bytes are over its max_size.
 */
bool loader_allows(loader *loader, uint64_t count, size_t size, const char *things);

/* Zeroed, and kept until the load ends. */
void *loader_alloc(loader *loader, size_t count, size_t size);

/* Whether the load drops a carried schema; and the string with this number, if an enum lacks it. */
bool loader_purges(const loader *loader, const char *name);
bool loader_purges_value(loader *loader, const field *field, size_t number);

/* Adds a line to the report. */
PRINTF_LIKE(2) void loader_note(loader *loader, const char *format, ...);

const void *take_array(loader *loader, uint64_t count, size_t size);
uint64_t take_number(loader *loader);
uint64_t take_up_to(loader *loader, uint64_t most);

/* Reads a count of things that each take at least a word of what is left. */
size_t take_count(loader *loader);
const char *take_text(loader *loader, size_t *length);

/* Never NULL. */
const char *take_name(loader *loader);
saved_schema *take_schema(loader *loader, unsigned kinds);

/* For a section that a schema has only one of. */
saved_schema *take_schema_once(loader *loader, schema_kind kind);

static inline neap_string loader_string(const loader *loader, size_t number) {
    return number < loader->strings.count ? loader->strings.items[number] : 0;
}

/* For each field a column of `count` values, or NULL if it is not kept; and then room for a merged
 * column for each field of `schema->now`. */
const uint8_t **take_columns(loader *loader, const saved_schema *schema, uint64_t count);

/* The packs' things that a bare name in a body may stand for: format 1 has only such names. It does
 * if `count` ends as 1. Those of the packs that the body is known to have had shut out the rest. */
typedef struct candidates {
    const char *name;
    size_t count;
    bool is_known;
} candidates;

void candidates_offer(const loader *loader, candidates *candidates, const char *name,
                      size_t pack_length);

/* ---- load_schemas.c ---- */

void read_schema(loader *loader);

/* Reports what was found not to fit while values were converted. */
void note_losses(loader *loader);

/* ---- load_carry.c ---- */

#define NAME_JOINT "\xc2\xb7" /* a middle dot */

/* Joins two names into a valid one, with NAME_JOINT between them. */
const char *loader_derived_name(loader *loader, const char *stem, const char *suffix);

/* The saved schema with this name, or NULL. */
saved_schema *loader_find_saved(const loader *loader, const char *name);

/* Sends a saved schema's data to one of the world's schemas. */
void loader_claim(loader *loader, saved_schema *saved, schema *now);

/* The first saved schema that claimed this one of the world's, or NULL. */
const saved_schema *loader_saved_as(const loader *loader, const schema *now);

/* Declares a saved schema as carried, under that name or, if it is taken, one derived from it. */
void carry_schema(loader *loader, saved_schema *saved, const char *name);

/* After a failure, gives the displaced schemas their names back. */
void restore_displaced(loader *loader);

/* Undeclares the carried schemas that this load has no use for. */
void place_schemas(loader *loader);

/* ---- load_names.c ---- */

void match_schemas(loader *loader);

/* A schema of the loader's own with the same description, and no data. */
saved_schema *loader_copy_schema(loader *loader, const saved_schema *saved);

/* Makes a carried copy of a component, for the entities on which a renamed one takes its place. */
saved_schema *carry_replaced(loader *loader, saved_schema *saved);

/* ---- load_fields.c ---- */

#define NO_LINK_ROW UINT32_MAX

void match_fields(loader *loader, saved_schema *saved);

/* After the fields of all the schemas have been matched. */
void map_merges(loader *loader);

typedef void carry_rows(loader *loader, saved_schema *carried_field, const uint8_t **columns,
                        void *user);

/* Adds the merged columns to `columns`, and calls `carry` for each carried field that the rows
 * need. The `columns` of the schema's own carried fields must be those of the same rows, or NULL.
 */
void merge_fields(loader *loader, saved_schema *saved, const uint8_t **columns, size_t rows,
                  bool is_shared, carry_rows *carry, void *user);

/* ---- load_elements.c ---- */

/* Maps a saved field to one of the world's. A string field needs the second call too, once no more
 * strings will be added. */
void loader_map_field(loader *loader, saved_field *from, const field *to);
void loader_map_texts(loader *loader, saved_field *from);

/* Puts an enum's names among the strings. */
void loader_add_texts(loader *loader, saved_field *field);

/* The number of the string that names an enum's value. */
uint32_t text_of(const saved_field *from, const uint8_t *value);

/* Converts an element to its own type or a wider one, as a body would hold it. */
void put_element(const saved_field *from, const uint8_t *value, neap_type type, uint8_t *to);

/* Whether both are numbers or bools, and some values of the first may not fit the second. */
bool may_narrow(neap_type from, neap_type to);

/* Whether another numeric type holds each of `count` values exactly. */
bool numbers_fit(neap_type from, const uint8_t *values, size_t count, neap_type to);

/* Whether a number is still what a carried one was converted to, so that it stands in for that. */
bool is_narrowed_from(neap_type type, const uint8_t *value, neap_type carried, const uint8_t *kept);

/* Converts one element to the type of `field->now`. `to` holds its default. */
void convert_one(const loader *loader, saved_field *field, const uint8_t *from, uint8_t *to);

/* ---- load_values.c ---- */

/* The column that gives a field of `schema->now` its values, or NULL, and what describes it. */
static inline const uint8_t *column_for(const saved_schema *schema, const uint8_t *const *columns,
                                        const field *to, saved_field **from) {
    const uint8_t *merged = columns[schema->field_count + to->index];
    *from = merged ? schema->merged[to->index] : schema->sources[to->index];
    return merged || !*from ? merged : columns[*from - schema->fields];
}

/* Where values go: `count` of them, `stride` apart. */
typedef struct strided {
    uint8_t *at;
    size_t stride;
    size_t count;
} strided;

/* Converts a column, from its value number `first`. With no `from` or `column`, writes defaults. */
void convert_column(const loader *loader, saved_field *from, const uint8_t *column, size_t first,
                    const field *to, strided cells);

/* The same for one field of `schema->now`, from among the schema's columns. */
void convert_field(const loader *loader, const saved_schema *schema, const uint8_t *const *columns,
                   size_t first, const field *to, strided cells);

/* The same for an object field that may hold what the script has made. Where the body has no value
 * for it, that stays. */
void restore_objects(const loader *loader, const saved_schema *schema,
                     const uint8_t *const *columns, size_t first, const field *to, strided cells);

/* Writes whole records of `schema->now`. */
void convert_records(const loader *loader, const saved_schema *schema,
                     const uint8_t *const *columns, size_t first, uint8_t *records, size_t count);

/* ---- load_lists.c ---- */

void read_lists(loader *loader);

/* The elements of one value of any field. */
saved_list loader_elements(loader *loader, const saved_field *field, const uint8_t *value);

/* Describes the elements of `from` as going to those of `to`. NULL if the load has failed. */
saved_field *loader_map_elements(loader *loader, saved_field *from, const field *to);

/* As convert_column, where either field is a list. It may fail the load. */
void convert_lists(loader *loader, saved_field *from, const uint8_t *column, size_t first,
                   const field *to, strided cells);

/* As convert_field, where either field is a list. It may fail the load, but for the columns that
 * prepare_lists has done: those of rows, resources and events. */
void convert_list_field(loader *loader, const saved_schema *schema, const uint8_t *const *columns,
                        size_t first, const field *to, strided cells);
void prepare_lists(loader *loader);

/* ---- load_list_merges.c ---- */

/* Whether some values may have no place in `to`, where either field is a list. */
bool list_may_not_fit(const saved_field *from, const field *to);

/* Makes a merge's shape, which has the type of the elements, a list of them. */
void shape_list(loader *loader, saved_field *shape, const saved_field *first);

/* The number of a new list of this type: a value, with what a carried field has kept of it.
 * `carried` may be NULL. */
uint32_t merge_lists(loader *loader, neap_type type, const saved_field *field, const uint8_t *value,
                     const saved_field *carried, const uint8_t *kept);

/* A column with the lists of a merged one that don't fit `shape->now`; NULL if all do. */
const uint8_t *list_leftovers(loader *loader, saved_field *shape, const uint8_t *column,
                              size_t rows);

/* ---- load_rows.c ---- */

void read_free(loader *loader);

/* Reads one component of some rows. */
void read_part(loader *loader, saved_part *part, size_t rows, bool is_sparse);

/* Finds the tables for rows that all have these components. With `only`, that of a sparse component
 * is the one table. */
void add_rows(loader *loader, const neap_entity *ids, size_t rows, saved_part *parts,
              size_t part_count, table *only);

/* After those: checks the ids, and makes room for the rows. */
void reserve_rows(loader *loader);
bool loader_is_alive(const loader *loader, neap_entity entity);
void place_rows(loader *loader);

/* Writes the rows' values again, after observers may have changed them. It leaves transient data,
 * and objects that could not be saved. */
void replace_values(loader *loader);

/* ---- load_sparse.c ---- */

/* Reads a section of rows, and those of sparse components that follow it. */
void read_rows(loader *loader);

/* Refuses a section of a sparse component that follows no rows. */
void check_sparse(loader *loader);

/* ---- load_records.c ---- */

/* Whether the load writes a field of a resource or a grid. `saved` may be NULL. */
bool loader_sets_field(const loader *loader, const saved_schema *saved, const field *field);

/* A carry_rows for data that has only one set of columns. */
carry_rows carry_columns;

void read_resource(loader *loader);
void merge_resources(loader *loader);
void read_events(loader *loader);
void read_links(loader *loader);
void make_links(loader *loader);
void place_links(loader *loader);

/* The resources, the events and the clocks. Can be repeated. */
void place_records(loader *loader);

/* ---- load_grids.c ---- */

void read_grid_shape(loader *loader, saved_schema *saved);

static inline bool is_resized(const saved_schema *saved, const neap_grid *now) {
    return memcmp(saved->shape.size, now->size, sizeof now->size) != 0;
}

/* The field of a backdrop whose values suit a field of its front, or NULL. */
static inline const saved_field *backdrop_field(const saved_schema *backdrop,
                                                const saved_field *to) {
    for (const saved_field *f = backdrop->fields; f < backdrop->fields + backdrop->field_count;
         f++) {
        bool suits = strcmp(f->name, to->name) == 0 && f->type == to->type &&
                     f->count == to->count && f->kept == to->kept &&
                     f->value_count <= to->value_count;
        for (uint32_t k = 0; suits && k < f->value_count; k++)
            suits = strcmp(f->values[k], to->values[k]) == 0;
        if (suits) return f;
    }
    return NULL;
}

void read_grid(loader *loader);
void fit_grids(loader *loader);

/* Can be repeated. */
void place_grids(const loader *loader);
/* ---- load_timers.c ---- */

void read_timers(loader *loader);
void reserve_inboxes(loader *loader);

/* After place_records. Can be repeated. */
void place_timers(loader *loader);

/* ---- load_systems.c ---- */

void list_system(loader *loader);

/* As take_name, but gives the name that the system has now. */
const char *take_system_name(loader *loader);

void read_system(loader *loader);
void read_removed(loader *loader);
void read_owed(loader *loader);
void read_runs(loader *loader);
void read_observer(loader *loader);
void reserve_observer_queue(loader *loader);

/* After place_records. Can be repeated. */
void place_systems(loader *loader);

/* Enables or disables each system as it is now declared, unless it had been switched at run
 * time. */
void switch_systems(loader *loader);

/* Call `exit` for the old entities, and `enter` for the new, and discard their commands. */
void notify_old_exits(loader *loader);
void notify_new_entries(loader *loader);

/* ---- load_commands.c ---- */

void read_commands(loader *loader);
void place_commands(loader *loader);

/* ---- load_async.c ---- */

void read_step(loader *loader);
void read_result(loader *loader);
void read_step_event(loader *loader);

void check_async_room(loader *loader);

/* The one step that can fail, if the allocator refuses what is within the world's limit; it does
 * the rest all the same. False with the store's error set. */
bool place_async(loader *loader);
