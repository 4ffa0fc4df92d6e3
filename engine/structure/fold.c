#include "structure/fold.h"

#include "structure/move.h"
#include "structure/structure.h"
#include "structure/summary.h"

enum {
    FEWEST_SPAWNS = 16, /* that repay working out a chain */
    GRAIN = 2048,       /* spawns */
    MOST_STEPS = 64,    /* commands in a chain */
    CHAIN_BITS = 9,
    MOST_CHAINS = 1 << (CHAIN_BITS - 1) /* so that their hash table stays half empty */
};

/* Where a field's last value is: in which command of a chain, and which member of its bundle. */
typedef struct source {
    uint32_t step, member, offset, size;
} source;

/* A spawn, and some commands that follow it, known by their keys. */
typedef struct chain {
    const struct chain *before; /* without the last command; NULL for the spawn alone */
    uint32_t key, step;         /* of the last command */
    const bundle *given;        /* by that command */
    table *table;               /* where the entity is then, or NULL if this can't be folded */
    struct chain *latest;       /* the last that was found to extend it, which is tried first */

    /* Worked out when a chain first ends here. */
    const bundle *whole;
    source *sources; /* for each member of `whole` */
    staging *staging;
} chain;

/* One thread's state, while it folds the ranges of one command buffer. */
typedef struct folder {
    structure *structure;
    command_buffer *buffer;
    const command_range *resumed;
    arena arena;
    chain *latest; /* as a chain's, for spawns */
    bool met_new;  /* a spawn or a move whose table is not known */
    uint32_t count;
    chain *chains[1 << CHAIN_BITS];
} folder;

/* Its size is 0 if no command gives the field. */
static source find_source(const chain *chain, const field *field) {
    for (; chain; chain = chain->before)
        for (uint32_t i = 0; i < chain->given->member_count; i++)
            if (chain->given->members[i].field == field)
                return (source){chain->step, i, chain->given->members[i].offset, field->size};
    return (source){0};
}

/* If the rules take a component away, its values must not come back with a later add. */
static table *table_after_spawn(folder *folder, const bundle *given) {
    if (given->layout_version != folder->structure->store.layout_version) {
        folder->met_new = true;
        return NULL;
    }
    for (uint32_t i = 0; given->prefab && i < given->prefab->part_count; i++) {
        const schema *schema = given->prefab->parts[i].schema;
        if (!schema->sparse && !table_column(given->table, schema)) return NULL;
    }
    return move_missing(given->table, given) ? NULL : given->table;
}

static table *table_after_change(folder *folder, const chain *before, command_kind kind,
                                 const bundle *given) {
    const structure *structure = folder->structure;
    /* A bad placeholder is an error even if it is overwritten. */
    for (const member *m = given->members; m < given->members + given->member_count; m++)
        if (field_holds_entities(m->field) && find_source(before, m->field).size) return NULL;
    table *from = before->table;
    if (!move_missing(from, given)) return from;
    if (kind == COMMAND_SET || given->has_sparse || rules_go_by_entity(structure, given))
        return NULL;
    table *to = shape_known(structure, from, CHANGE_ADD, given);
    folder->met_new |= !to;
    if (!to || !rules_table_is_final(structure, to)) return NULL;
    /* An observer that the entity has yet to enter can't tell a move from a spawn. */
    const bool has_entered = observer_queue_notices(structure, NULL, from);
    return has_entered && observer_queue_notices(structure, from, to) ? NULL : to;
}

static chain *make_chain(folder *folder, const chain *before, uint32_t key) {
    structure *structure = folder->structure;
    chain *made = folder->count < MOST_CHAINS ? arena_alloc(&folder->arena, sizeof *made) : NULL;
    if (!made) return NULL;
    folder->count++;
    os_mutex_lock(&structure->bundle_lock);
    const bundle *given = structure->bundles.items[key_bundle(key)];
    os_mutex_unlock(&structure->bundle_lock);
    *made = (chain){before, key, before ? before->step + 1 : 0, .given = given};
    if (!given->gives_shared && made->step < MOST_STEPS)
        made->table = before ? table_after_change(folder, before, key_kind(key), given)
                             : table_after_spawn(folder, given);
    return made;
}

static __attribute__((noinline)) chain *find_chain(folder *folder, const chain *before,
                                                   uint32_t key) {
    size_t at = ((uintptr_t)before + key) * UINT64_C(0x9E3779B97F4A7C15) >> (64 - CHAIN_BITS);
    chain *found;
    while ((found = folder->chains[at]) && (found->before != before || found->key != key))
        at = (at + 1) % (1 << CHAIN_BITS);
    if (!found) found = folder->chains[at] = make_chain(folder, before, key);
    return found;
}

/* The chain with one more command, or NULL if that can't be folded. */
static inline chain *extend(folder *folder, chain *before, const command *next) {
    chain **latest = before ? &before->latest : &folder->latest, *found = *latest;
    if (!found || found->key != command_key(next))
        found = *latest = find_chain(folder, before, command_key(next));
    return found && found->table ? found : NULL;
}

/* The bundle lists the whole table, so spawning it makes no other on the way. */
static bool find_whole(folder *folder, chain *chain, const prefab *prefab) {
    const table *table = chain->table;
    item *items = arena_alloc(&folder->arena, sizeof *items * table->column_count);
    source *sources = arena_alloc(&folder->arena, sizeof *sources * table->column_count);
    if (!items || !sources) return false;
    uint32_t count = 0, members = 0;
    for (const part *part = table->parts; part < table->parts + table->part_count; part++) {
        schema *schema = part->schema;
        items[count++] = (item){schema, NULL};
        for (const field *f = schema->fields; f < schema->fields + schema->field_count; f++) {
            sources[members] = find_source(chain, f);
            if (!sources[members].size) continue;
            items[count++] = (item){schema, f};
            members++;
        }
    }
    neap_error ignored;
    chain->whole = bundle_find(folder->structure, items, count, prefab, &ignored);
    chain->sources = sources;
    return chain->whole != NULL;
}

static __attribute__((noinline)) bool make_room(folder *folder, chain *chain,
                                                const prefab *prefab) {
    chain->staging =
        chain->whole || find_whole(folder, chain, prefab)
            ? command_buffer_reserve(folder->arena.memory, folder->buffer, chain->whole, 1)
            : NULL;
    if (!chain->staging) chain->table = NULL;
    return chain->staging != NULL;
}

/* Writes the one command for a spawn and what follows it, and returns how many that replaces. */
static inline uint32_t fold_one(folder *folder, const command *spawn, const command *end,
                                neap_entity placeholder, command *folded) {
    chain *first = extend(folder, NULL, spawn);
    chain *last = NULL;
    for (const command *next = spawn + 1; first && next < end && next->entity == placeholder &&
                                          (next->kind == COMMAND_SET || next->kind == COMMAND_ADD);
         next++) {
        chain *longer = extend(folder, last ? last : first, next);
        if (!longer) break;
        last = longer;
    }
    if (!last || ((!last->staging || last->staging->rows == last->staging->capacity) &&
                  !make_room(folder, last, first->given->prefab))) {
        *folded = *spawn;
        return 1;
    }
    const bytes *staged = folder->buffer->stagings.items[spawn->bundle]->columns;
    const uint8_t *values = folder->buffer->changes.values.items;
    const bytes *column = last->staging->columns;
    const size_t row = last->staging->rows++;
    for (const source *s = last->sources, *stop = s + last->whole->member_count; s < stop;
         s++, column++)
        value_copy(column->items + row * s->size,
                   s->step ? values + spawn[s->step].data + s->offset
                           : staged[s->member].items + spawn->data * s->size,
                   s->size);
    *folded = (command){spawn->row, COMMAND_SPAWN, last->whole->id, 1, row};
    return last->step + 1;
}

static void fold_range(folder *folder, const command_queue *commands, command_range *range) {
    command *const all = range->buffer->changes.commands.items, *kept = all + range->changes.begin;
    const command *const end = all + range->changes.end;
    uint32_t row = 0;
    uint64_t calls = 0; /* the spawns of that row so far */
    if (range == folder->resumed) {
        const uint32_t *rows = folder->structure->new_rows.items + commands->first_id;
        row = rows[range->spawns_before];
        for (size_t i = range->spawns_before; i && rows[i - 1] == row; i--) calls++;
    }
    for (const command *next = kept; next < end; kept++) {
        if (next->kind == COMMAND_SPAWN) {
            calls = (next->row == row ? calls : 0) + next->entity;
            row = next->row;
        }
        command_prefetch(next);
        if (next->kind == COMMAND_SPAWN && next->entity == 1)
            next += fold_one(folder, next, end, command_queue_placeholder(commands, row, calls - 1),
                             kept);
        else
            *kept = *next++;
    }
    if (kept == end) return;
    range->changes.end = (size_t)(kept - all);
    if (range->has_summary) summary_redo(range);
}

typedef struct fold_job {
    structure *structure;
    const command_queue *commands;
    const command_range *resumed;
    VECTOR(command_buffer *) buffers;
    atomic_bool met_new; /* relaxed: read after the fence */
} fold_job;

/* The ranges of a buffer share its stagings, so one thread folds them all. */
static void fold_buffers(void *user, uint32_t part, size_t begin, size_t end) {
    fold_job *job = user;
    (void)part;
    for (; begin < end; begin++) {
        folder folder = {job->structure, job->buffers.items[begin], job->resumed,
                         .arena = {.memory = &job->structure->store.memory}};
        VECTOR_EACH (range, &job->commands->ranges)
            if (range->buffer == folder.buffer && range->spawns)
                fold_range(&folder, job->commands, range);
        if (folder.met_new) atomic_store_explicit(&job->met_new, true, memory_order_relaxed);
        arena_free(&folder.arena);
    }
}

bool fold_spawns(structure *structure, const command_queue *commands,
                 const command_range *resumed) {
    if (commands->spawns < FEWEST_SPAWNS) return false;
    store *store = &structure->store;
    fold_job job = {.structure = structure, .commands = commands, .resumed = resumed};
    VECTOR_EACH (range, &commands->ranges) {
        if (!range->changes_spawns) continue;
        VECTOR_REMOVE(&job.buffers, range->buffer);
        if (!VECTOR_PUSH(&store->memory, &job.buffers, range->buffer)) break;
    }
    if (!job.buffers.count) return false;
    const uint32_t parts = parallel_parts(&store->pool, commands->spawns, GRAIN);
    parallel_for(&store->pool, job.buffers.count,
                 parts < job.buffers.count ? parts : (uint32_t)job.buffers.count, fold_buffers,
                 &job);
    VECTOR_FREE(&store->memory, &job.buffers);
    return atomic_load_explicit(&job.met_new, memory_order_relaxed);
}
