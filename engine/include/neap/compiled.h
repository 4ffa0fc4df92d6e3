/* What the engine shares with the C that it generates from Lua bodies: the storage records that
 * such a body reads to look an entity up, and the state of its run.
 *
 * This is not an interface for packs, and it may change in any release. A compiled body is built
 * again whenever this file differs from the one that it was built with. */
#pragma once

#include <neap/kernel.h>

/* ---- Storage. None of it moves while a system runs. ---- */

/* An id is a generation above the number of a slot. */
enum {
    SLOT_BITS = 28,
    GENERATION_BITS = 18,
    ROW_BITS = 14,
    ENTITY_LIMIT = (1 << SLOT_BITS) - 1
};

/* Set in `chunk` when the slot has no row; the rest is then the next free slot, or 0. */
#define SLOT_VACANT 0x80000000U

/* Where an entity's row is. */
typedef struct slot {
    uint32_t chunk;
    uint32_t state; /* the generation above the row */
} slot;

static inline uint32_t entity_slot(neap_entity entity) {
    return (uint32_t)entity & ENTITY_LIMIT;
}

/* False for a placeholder, which is greater than every id. */
static inline bool entity_is_id(neap_entity entity) {
    return !(entity >> (SLOT_BITS + GENERATION_BITS));
}

static inline uint32_t slot_row(const slot *slot) {
    return slot->state & ((1U << ROW_BITS) - 1);
}

/* Whether the entity, which has this slot's number, is alive. */
static inline bool slot_holds(const slot *slot, neap_entity entity) {
    return !(slot->chunk & SLOT_VACANT) && slot->state >> ROW_BITS == entity >> SLOT_BITS;
}

typedef struct column_slot {
    uint16_t id;
    uint16_t first_column; /* 0 if the slot is empty */
} column_slot;

/* Finds a table's columns by a component's id. It is the first member of a table. */
typedef struct column_map {
    column_slot *slots; /* by an id's low bits, in which no two of the components are alike */
    uint32_t id_mask;   /* those bits */
} column_map;

/* The column of the component's first field, or 0 if the table lacks it. */
static inline uint32_t column_map_find(const column_map *map, uint32_t id) {
    const column_slot slot = map->slots[id & map->id_mask];
    return slot.id == id ? slot.first_column : 0;
}

/* Some rows of a table, with an array for each column. */
typedef struct chunk {
    struct table *table;
    uint32_t id;
    uint32_t count;
    uint32_t capacity;
    uint32_t first_row; /* in its table */
    void *block;        /* NULL if its arrays lie in the block of an earlier chunk of the table */
    uint8_t *end, *block_end; /* of its arrays, and of the block that they lie in */
    _Atomic unsigned *latest; /* for each column of stamps, no less than the largest in it */
    uint8_t *columns[];
} chunk;

enum {
    SPARSE_PAGE = 256, /* slots */
    SPARSE_FIELDS = 3  /* the column of the first field, in the table of a sparse component */
};

/* For each slot, 1 + the row of its entity in the table of a sparse component, or 0. */
typedef struct sparse_map {
    uint32_t **pages; /* NULL where no slot has needed one */
    size_t page_count;
} sparse_map;

/* NULL if the entity's slot has no page. */
static inline uint32_t *sparse_map_entry(const sparse_map *map, neap_entity entity) {
    const uint32_t page = entity_slot(entity) / SPARSE_PAGE;
    return page < map->page_count && map->pages[page] ? map->pages[page] + entity % SPARSE_PAGE
                                                      : NULL;
}

/* For an entity that is alive, or 0. */
static inline uint32_t sparse_map_find(const sparse_map *map, neap_entity entity) {
    const uint32_t *entry = sparse_map_entry(map, entity);
    return entry ? *entry : 0;
}

/* The table of a sparse component, as one run finds it. */
typedef struct sparse_view {
    sparse_map map;
    chunk *const *chunks;
    uint32_t chunk_shift;
} sparse_view;

enum {
    DENSE_PART_LIMIT = 3
};

/* An index whose whole-number keys lie so close together that each within their bounds has a bucket
 * to itself. */
typedef struct board {
    const neap_entity *firsts; /* each bucket's first entity, or 0 */
    int64_t low[DENSE_PART_LIMIT];
    uint64_t sides[DENSE_PART_LIMIT]; /* 0 if the index is no board */
} board;

/* Consecutive rows of a chunk. `first` is the number of the first among all the rows of a run. */
typedef struct span {
    chunk *chunk;
    uint32_t begin;
    uint32_t count;
    uint32_t first;
} span;

/* Where a component of a row's nearest ancestor is. */
typedef struct ancestor {
    uint32_t chunk;
    uint16_t column; /* of its first field; 0 if no ancestor has it */
    uint16_t row;    /* 0 if it is shared */
} ancestor;

/* A body that exports `neap_any_order` only reads and writes fields, and can't fail, so it may be
 * given its rows in any order that has parents first. A slice may then hold a row and its parent.
 * Each NEAP_UP column is an array of `ancestor`, through which it reads the values as it goes. */

/* Links are numbered from 1, so that 0 is none. Each pair has the source's first. */
typedef struct relation_link {
    neap_entity ends[2];
    uint32_t next[2], previous[2];
    uint32_t chain; /* the next with its hash, or the next free */
} relation_link;

/* An entity's oldest link as a source, and as a target. `next` leads round a ring from each. */
typedef struct rings {
    uint32_t first[2];
} rings;

/* ---- Lists: see engine/storage/lists.h ---- */

#define LIST_FROZEN UINT32_MAX

enum {
    LIST_PAGES = 26,
    SMALL_LIST = 4096 /* bytes that a list keeps, however short it becomes */
};

/* The atomics are relaxed. Threads that share a list only freeze it, take its room, or store the
 * same `settled`, and none of that publishes anything. */
typedef struct list {
    uint8_t *items;
    uint32_t count;
    /* Its owner may write the elements from `guarded` up to `room`. */
    _Atomic uint32_t guarded, room;
    _Atomic uint32_t settled; /* no element before this one is a placeholder */
    uint8_t type, size;       /* of an element; NEAP_TAG if the handle is free */
    bool is_interned;
    struct list_buffer *buffer; /* NULL if the items lie inside */
    _Alignas(8) uint8_t inside[24];
} list;

typedef struct list_pages {
    list *pages[LIST_PAGES];
    _Atomic uint32_t limit; /* of the handles that have a page */
} list_pages;

/* What the lists of one field have in common. */
typedef struct list_kind {
    const char *name; /* for messages */
    neap_type type;
    double initial; /* the default of an element */
} list_kind;

typedef struct list_edit {
    uint32_t at, removed, added;
} list_edit;

#define LIST_LOAD(member, order) __atomic_load_n((const uint32_t *)&(member), __ATOMIC_##order)

static inline uint32_t list_guarded(const list *list) {
    return LIST_LOAD(list->guarded, RELAXED);
}

static inline uint32_t list_room(const list *list) {
    return LIST_LOAD(list->room, RELAXED);
}

static inline uint32_t list_settled(const list *list) {
    return LIST_LOAD(list->settled, RELAXED);
}

static inline void list_set_settled(const list *list, uint32_t count) {
    __atomic_store_n((uint32_t *)&list->settled, count, __ATOMIC_RELAXED);
}

/* Acquire: pairs with the release in add_pages, which has set the page by then. */
static inline uint32_t list_pages_limit(const list_pages *table) {
    return LIST_LOAD(table->limit, ACQUIRE);
}

/* Page p has 64 << p handles. */
static inline uint32_t list_page(neap_list handle) {
    return 25U - (uint32_t)__builtin_clz(handle + 64);
}

/* NULL if there is no such handle. */
static inline list *list_at(const list_pages *table, neap_list handle) {
    if (handle >= list_pages_limit(table)) return NULL;
    return table->pages[list_page(handle)] + (handle + 64 - (64U << list_page(handle)));
}

static const list EMPTY_LIST = {.items = (uint8_t *)EMPTY_LIST.inside, .guarded = LIST_FROZEN};

/* Any number is a list: one that is no handle of a list of this type is the empty one. */
static inline const list *list_find(const list_pages *table, neap_list handle, neap_type type) {
    const list *found = list_at(table, handle);
    return found && found->type == type && type != NEAP_TAG ? found : &EMPTY_LIST;
}

static inline const list *list_of_any_type(const list_pages *table, neap_list handle) {
    const list *found = list_at(table, handle);
    return found && found->type != NEAP_TAG ? found : &EMPTY_LIST;
}

/* Where to write an element, or to append one. NULL if that takes list_splice. */
static inline void *list_write_in_place(const list *found, uint32_t at, size_t size) {
    if (at < list_guarded(found) || at >= list_room(found) || at > found->count) return NULL;
    ((list *)found)->count += at == found->count;
    if (at < list_settled(found)) list_set_settled(found, at);
    return found->items + at * size;
}

/* Removes the first or the last element of a small list. False if that takes list_splice. */
static inline bool list_remove_in_place(const list *found, uint32_t at, size_t size) {
    list *own = (list *)found;
    if (list_guarded(own) || list_room(own) * size > SMALL_LIST || at >= own->count ||
        (at && at + 1 < own->count))
        return false;
    if (at < list_settled(own)) list_set_settled(own, list_settled(own) - 1);
    if (at == --own->count) return true;
    own->items += size;
    __atomic_store_n((uint32_t *)&own->room, list_room(own) - 1, __ATOMIC_RELAXED);
    return true;
}

/* ---- Sequences: the rows, events and links that a body loops over or counts ---- */

typedef enum sequence_kind {
    SEQUENCE_END, /* of a list of definitions */
    SEQUENCE_ROWS,
    SEQUENCE_COUNT, /* rows that are only counted */
    SEQUENCE_EVENTS,
    SEQUENCE_LINKS,
    SEQUENCE_CELLS, /* the numbers of a grid's cells that pass a `where` */
    SEQUENCE_SHUFFLED_CELLS
} sequence_kind;

/* A body that has any exports a list of these as `neap_sequences`. */
typedef struct sequence_def {
    sequence_kind kind;
    const char *name; /* of the event, relation or grid; for rows, their order or NULL */
    const char *const *with, *const *without; /* a query's components, each list ending with NULL */
    const char *const *any, *const *where;
} sequence_def;

/* A sequence as one run finds it. */
typedef struct sequence_view {
    const void *items; /* spans of rows, cells' numbers, events' records or links' payloads */
    size_t count;      /* of the spans, cells or events; for SEQUENCE_COUNT, of the rows */
    size_t size;       /* of a record or a payload */
    const struct relation *relation;
    const relation_link *links;
    const rings *rings; /* by slot */
    size_t ring_count;
} sequence_view;

/* ---- Grids ----
 *
 * A compiled body sees a grid as any kernel does: `batch->grids` has each looked-up field as the
 * run began. But its slices may go on from one line into the next. A written column is a second
 * array exactly if its field is also among the lookups and its grid is not under `edit`. That array
 * starts as a copy of the slice under NEAP_WRITE, and as rubbish under NEAP_REPLACE. A Lua body
 * that fails leaves such a grid as it was, so a compiled body that can fail must look up each field
 * that it writes.
 *
 * Under `edit` a slice has many cells, which the body lets act in turn. If they are also shuffled,
 * `rows` of compiled_thread may have their numbers. Then the columns start at cell 0, `has_cells`
 * is false, and each of `entities` is one more than a cell's number, which keys its draws. */

/* ---- Commands: see engine/structure/commands.h ---- */

typedef enum command_kind {
    COMMAND_SPAWN,
    COMMAND_DESPAWN,
    COMMAND_ADD,
    COMMAND_SET,
    COMMAND_REMOVE,
    COMMAND_EMIT,
    COMMAND_RELATE, /* for these two, the target lies just before the values */
    COMMAND_UNRELATE,
    COMMAND_CANCEL /* of delayed events; it is recorded among the events */
} command_kind;

typedef struct command {
    uint32_t row; /* among all the rows of the run */
    uint32_t kind : 4;
    uint32_t bundle : 28;
    uint64_t entity; /* for a spawn, how many; for an event, the bits of its delay */
    uint64_t data;   /* where its values are in the stream; for a spawn, its first staged row */
} command;

/* Asks for the memory that later commands will be written to. */
static inline __attribute__((always_inline)) void command_prefetch(const command *next) {
    __builtin_prefetch((const void *)((uintptr_t)next + 32 * sizeof *next), 1);
}

/* Any of the engine's growable arrays. */
typedef struct vector_view {
    void *items;
    size_t count, capacity;
} vector_view;

/* With this a body records commands of one kind and bundle itself, as engine/kernel/record.h does.
 * It is good for the rest of the slice, whose rows must record in order. */
typedef struct recorder {
    vector_view *commands, *values; /* NULL if the body has yet to ask for it */
    uint64_t head; /* the row, kind and bundle of a command for the slice's first row */

    /* For spawns. */
    size_t *staged;             /* the staging's rows, and then its capacity */
    const vector_view *columns; /* the staging's */
    size_t *spawns;             /* how many the batch has made */
    size_t most_spawns;
    uint64_t *calls; /* how many each row has made */
    uint32_t call_bits;
    neap_entity placeholder; /* of the first row's first spawn */
} recorder;

/* ---- A run ---- */

enum {
    /* Reductions fold this many rows at a time. Changing it changes results. */
    BLOCK_ROWS = 256
};

/* Room for what the engine needs to give a search's next page. */
typedef struct saved_search {
    uint64_t words[22];
} saved_search;

/* One call of accumulate. The key is the target's id, or its cell's number. */
typedef struct contribution {
    uint64_t key;
    double value;
} contribution;

/* The room that is left for a thread's contributions to one field. There is always some. */
typedef struct accumulator {
    contribution *next, *end;
} accumulator;

/* Points into the state of the thread that runs a batch. The engine's calls change that state. */
typedef struct compiled_thread {
    const struct compiled_run *run;
    uint8_t *const *gone;      /* a bit for each slot: what a run that edits has despawned */
    const size_t *gone_size;   /* in bytes */
    bool *wants_page;          /* set, it has the next search give only its first page */
    const uint32_t *next_page; /* not 0 if the last search has more to give */
    const void *search;        /* and then its saved_search */
    uint32_t first_row;        /* the number of the batch's first row, among all of the run's */
    /* For a body that edits. */
    const uint32_t
        *rows; /* where each row of the batch is in its columns; NULL if they are in order */
    volatile uint32_t *turn; /* the row that is acting, for the report of a crash or a hang */
    const uint8_t *mask; /* for each row of the batch, whether it passes `where`; NULL if all do */
} compiled_thread;

/* Where a run keeps an entity of its spawn_now. */
typedef struct early_view {
    uint8_t *column; /* as in compiled_run's `columns` */
    uint32_t row;
    bool is_alive;
} early_view;

/* What a compiled body can ask beyond kernel.h. The compiler has checked each `lookup`. A call that
 * returns false has failed the run. */
typedef struct compiled_calls {
    compiled_thread (*thread)(const neap_batch *batch);
    /* An observer has one kernel for `enter` and `exit`. This says which it is called for. */
    bool (*is_exit)(const neap_batch *batch);
    board (*board)(const neap_batch *batch, uint32_t lookup);
    /* The first entity that neap_find would give, or 0. */
    neap_entity (*first)(const neap_batch *batch, uint32_t lookup, const double *key);
    /* Marks the entity's component as changed. */
    bool (*edit)(const neap_batch *batch, uint32_t lookup, neap_entity entity);
    /* Tells the live indexes that the entity's key may have been written. */
    bool (*touch)(const neap_batch *batch, neap_entity entity);
    /* A search's next page. It moves `search` on. */
    const neap_found *(*more)(const neap_batch *batch, uint32_t lookup, saved_search *search);
    /* What has been folded so far into a reduced resource, in the block that has this row. */
    double *(*partial)(const neap_batch *batch, uint32_t resource, uint32_t row);
    /* The rows of a SEQUENCE_COUNT, without those that the run has despawned. */
    uint32_t (*count)(const neap_batch *batch, uint32_t sequence);
    /* Fills the view of rows that have an order, one to a span. `draw` seeds a shuffle. */
    bool (*order)(const neap_batch *batch, uint32_t sequence, double draw);
    /* The number of the link between two entities, or 0. */
    uint32_t (*link)(const struct relation *relation, neap_entity source, neap_entity target);
    uint32_t (*degree)(const neap_batch *batch, const struct relation *relation,
                       neap_entity entity);
    /* Writes to stdout, in row order. */
    bool (*print)(const neap_batch *batch, uint32_t row, const char *text, size_t length);
    /* For the field at this place in the system's `accumulate`. When a body has filled the room,
     * `flush` gives the start of it again, or NULL. */
    accumulator *(*accumulator)(const neap_batch *batch, uint32_t number);
    contribution *(*flush)(const neap_batch *batch, uint32_t number);
    /* All zero for any other placeholder. `lookup` may be past the last. */
    early_view (*early)(const struct compiled_run *run, neap_entity placeholder, uint32_t lookup);
    /* Fills the view of rows that have no order, with the entities of spawn_now so far. */
    bool (*join_early)(const neap_batch *batch, uint32_t sequence);
    /* Call it after the slice has recorded such a command through kernel.h. */
    recorder (*recorder)(const neap_batch *batch, command_kind kind, uint32_t bundle);
    /* The `lanes` forms of engine/base/elementary.h. */
    void (*sin)(double *), (*cos)(double *), (*tan)(double *), (*exp)(double *);
    void (*log)(double *), (*log2)(double *), (*log10)(double *);
    void (*atan2)(double *, const double *), (*pow)(double *, const double *);
    /* As list_splice. NULL if it has failed the run. */
    void *(*splice)(const neap_batch *batch, const list_kind *kind, neap_list *place,
                    list_edit edit);
    bool (*is_change)(const neap_batch *batch); /* as `is_exit` */
    /* As ctx:pick, with its draw. 0 if there is none. */
    neap_entity (*pick)(const neap_batch *batch, uint32_t lookup, const double *key,
                        neap_entity except, double draw);
    /* Takes back the delayed events that have these values. */
    void (*cancel_events)(const neap_batch *batch, uint32_t row, uint32_t bundle,
                          const void *values);
} compiled_calls;

/* The ids that a spawn may have returned. With these a body refuses another run's placeholder
 * itself, and so can name the script's line. */
typedef struct placeholder_bounds {
    neap_entity first;                  /* of any run */
    neap_entity own_begin, own_end;     /* of this run */
    neap_entity phase_begin, phase_end; /* of this phase's runs */
    neap_entity wrapped_end; /* of those too, from `first`, if their numbers wrap round */
} placeholder_bounds;

/* One run of a compiled body. Each batch's `user` points to it. */
typedef struct compiled_run {
    const double *params; /* all that the body captures */
    const compiled_calls *calls;
    const slot *slots;
    size_t slot_count;
    chunk *const *chunks;
    /* For each chunk, by a slot's `chunk`, a column for each of the kernel's lookups: the field's,
     * or any for a whole component. NULL if the chunk lacks it. */
    uint8_t *const *columns;
    const sparse_view *sparse;      /* by lookup, for those of sparse components */
    const sequence_view *sequences; /* one for each of `neap_sequences` */
    placeholder_bounds placeholders;
    bool carried_is_current; /* what searches carry along is what lookups would give */
    bool is_watching;        /* some system looks for changes, so edits must be marked */
    bool is_followed;        /* a live index may hold an entity that this run writes */
    const uint8_t *event;    /* the record that an `on` system is called for */
    const list_pages *lists;
} compiled_run;
