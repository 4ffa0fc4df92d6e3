#include "tick/system_make.h"

#include "tick/world.h"

static bool keep_definition(struct system *system, const neap_system_def *given) {
    const neap_system_def *def = &system->def;
    if (!definition_copy(&system->arena, given, &system->def)) return false;
    system->declaration.name = def->name;
    system->declaration.pack = def->pack;
    system_set_stream(system, false);
    system->declaration.source = def->source;
    system->declaration.phase_name = def->phase     ? def->phase
                                     : def->members ? PHASE_MANUAL
                                                    : "update";
    system->declaration.is_schedule = def->members != NULL;
    system->declaration.before = def->before;
    system->declaration.after = def->after;
    system->traits.pack_name = def->pack;
    system->guarded = (guarded_body){def->name, def->deadline,
                                     system->body.drive ? system->body.interrupt : NULL};
    return true;
}

static bool check_groups(store *store, const neap_constraint *constraint) {
    for (; constraint && constraint->name; constraint++)
        if ((unsigned)constraint->group > NEAP_READERS_OF)
            return FAIL(&store->error, "the constraint on \"%s\" has no valid group",
                        constraint->name);
    return true;
}

static bool check_timing(store *store, const struct system *system, const neap_system_def *def) {
    const bool ordered =
        (def->before && def->before->name) || (def->after && def->after->name) || def->every > 1;
    if (system->body.observes &&
        (ordered || def->phase || def->when || def->when_all || def->order))
        return FAIL(&store->error, "an observer runs after each sync point, so it takes no phase, "
                                   "before, after, every, when or order");
    if (def->on && (system->body.observes || system->traits.manual || def->every > 1 || def->order))
        return FAIL(&store->error, "an `on` system is called for each event as it comes due, so it "
                                   "is not manual or an observer, and takes no every or order");
    if (def->change && !system->body.observes)
        return FAIL(&store->error, "only an observer has a change function; use changed");
    if (def->on && def->over)
        return FAIL(&store->error,
                    "an `on` system has no rows, so it can't be over %s; put that under lookup or "
                    "edit, and call ctx:cell",
                    def->over);
    if (system->traits.manual && def->every > 1)
        return FAIL(&store->error, "a manual system runs when asked, so it takes no every");
    return check_groups(store, def->before) && check_groups(store, def->after);
}

static bool check_schedule(store *store, const neap_system_def *def) {
    const void *const others[] = {
        def->kernel,   def->body,    def->read,   def->write,  def->with,       def->without,
        def->optional, def->lookup,  def->edit,   def->added,  def->changed,    def->emit,
        def->consume,  def->up,      def->reduce, def->before, def->after,      def->when,
        def->when_all, def->order,   def->thread, def->over,   def->accumulate, def->on,
        def->any,      def->removed, def->where};
    bool is_bare = !def->phase || strcmp(def->phase, PHASE_MANUAL) == 0;
    for (size_t i = 0; i < sizeof others / sizeof *others; i++) is_bare &= !others[i];
    return is_bare || FAIL(&store->error,
                           "a schedule has only a name and members; give its other keys to those");
}

static bool has_f64_fields(store *store, const neap_column *columns, const neap_bind *binds) {
    item item;
    for (; columns && columns->name; columns++)
        if (columns->type == NEAP_F64) return item_resolve(store, columns, binds, KIND_ANY, &item);
    return false;
}

/* A standard kernel gives way to its form `NAME_f64` if the world's fields are of that type. */
static const neap_kernel *choose_form(store *store, const pack *pack, const neap_kernel *kernel,
                                      const neap_bind *binds) {
    const size_t length = strlen(kernel->name);
    for (size_t i = 0; pack->standard && i < pack->kernel_count; i++) {
        const neap_kernel *form = &pack->kernels[i];
        if (strncmp(form->name, kernel->name, length) == 0 &&
            strcmp(form->name + length, "_f64") == 0 &&
            (has_f64_fields(store, form->columns, binds) ||
             has_f64_fields(store, form->lookups, binds) ||
             (form->bundles && has_f64_fields(store, form->bundles->fields, binds))))
            return form;
    }
    return kernel;
}

static bool bind_kernel(neap_world *world, struct system *system, const neap_system_def *def) {
    store *store = world_store(world);
    const neap_kernel *kernel = def->body;
    if (def->members) return check_schedule(store, def);
    if (system->body.drive) return true;
    if (!def->kernel == !def->body)
        return FAIL(&store->error, "it needs one body: a kernel's name, or a kernel");
    if (def->kernel) {
        const pack *pack;
        if (!registry_find(store, &world->registry, def->kernel, &pack, &kernel)) return false;
        kernel = choose_form(store, pack, kernel, system->def.bind);
        if (!arena_text(&system->arena, pack->name, &system->traits.pack_name))
            return FAIL_MEMORY(&store->error);
        system->traits.predates_grids = pack->entry->batch_size <= offsetof(neap_batch, grids);
        if (world->debug.kernel_wrapper && !pack->standard)
            system->traits.wrapped = (wrapped_kernel){kernel, &system->run.binding};
    }
    system->traits.kernel =
        system->traits.wrapped.kernel ? world->debug.kernel_wrapper : kernel->run;
    if (!kernel->run && !system->body.observes)
        return FAIL(&store->error, "its kernel needs a .run");
    if (binding_make(&world->structure, &system->arena, kernel, def->params, system->def.bind,
                     &system->run.binding) &&
        (system->body.scripted || binding_check_strings(store, &system->run.binding)))
        return true;
    if (def->kernel) error_prefix(&store->error, "kernel \"%s\": ", def->kernel);
    return false;
}

static bool make_query(store *store, struct system *system) {
    query_terms terms = {0};
    bool listed = true;
    if (system->rows.cells.grid) return true;
    bool has_rows = system->body.observes || (system->body.scripted && !system->body.once);
    VECTOR_EACH (term, &system->declaration.terms) {
        if (term->schema->kind != KIND_COMPONENT) continue;
        has_rows |= (term->uses & (USES_MATCHING | USE_WITHOUT | USE_OPTIONAL | USE_UP)) != 0;
        if (term->uses & USE_UP)
            listed &= VECTOR_PUSH(&store->memory, &system->rows.hierarchy.components, term->schema);
        system->rows.hierarchy.waits |= term->uses & USE_UP && term->uses & USE_WRITE;
        if (term->schema->sparse &&
            term->uses & (USE_READ | USE_WRITE | USE_OPTIONAL | USE_ADDED | USE_CHANGED |
                          (system->body.scripted ? USE_WHERE : 0)))
            listed &= VECTOR_PUSH(&store->memory, &system->rows.sparse, term->schema);
        if (term->uses & USE_ANY) listed &= VECTOR_PUSH(&store->memory, &terms.any, term->schema);
        /* Under `removed` too, a component need not be there to be under `added` or `changed`. */
        if (term->uses & USES_MATCHING && !(term->uses & USE_REMOVED))
            listed &= VECTOR_PUSH(&store->memory, &terms.with, term->schema);
        if (term->uses & USE_WITHOUT)
            listed &= VECTOR_PUSH(&store->memory, &terms.without, term->schema);
    }
    system->rows.query = query_find(store, &terms, listed && has_rows);
    if (!listed) return FAIL_MEMORY(&store->error);
    if (!has_rows && system->def.order) return FAIL(&store->error, "it has no rows to order");
    return !has_rows || system->rows.query;
}

static void classify(struct system *system) {
    system->traits.plain = !system->def.change;
    system->run.writes_untracked = system->run.live_indexes.count && !system->rows.cells.grid &&
                                   system->run.binding.columns.count && !system->body.scripted;
    if (system->def.order) system->traits.serial = "it has an order";
    VECTOR_EACH (term, &system->declaration.terms) {
        const bool writes_resource = term->schema->kind == KIND_RESOURCE && term->uses & USE_WRITE;
        if (writes_resource) system->traits.serial = "it writes a resource";
        if (term->uses & USE_EDIT)
            system->traits.serial =
                term->schema->grid ? "it edits a grid" : "it edits other entities";
        system->run.edits |= (term->uses & USE_EDIT) != 0;
        system->traits.emits |= (term->uses & USE_EMIT) != 0;
        system->traits.writes |= (term->uses & USES_WRITING) != 0;
        if (writes_resource ||
            term->uses & (USE_ADDED | USE_CHANGED | USE_EMIT | USE_CONSUME | USE_REDUCE |
                          USE_ACCUMULATE | USE_REMOVED | USE_LOOKUP_CHANGED))
            system->traits.plain = false;
    }
    if (!selection_has_rows(&system->rows) && !system->traits.serial)
        system->traits.serial = "it runs once, with no rows";
}

static bool start_watches(store *store, struct system *system, schema_kind kind, unsigned uses) {
    VECTOR_EACH (term, &system->declaration.terms) {
        if (term->schema->kind != kind || !(term->uses & uses)) continue;
        watch *next = &system->rows.watches[system->rows.watch_count];
        /* Adding counts as a change, so `changed` covers both. */
        *next = (watch){term->schema,
                        (term->uses & uses) == USE_ADDED ? ADDED_COLUMN : CHANGED_COLUMN, 0};
        if (!watch_start(store, next)) return false;
        system->rows.watch_count++;
    }
    return true;
}

static bool start_lookup_changes(store *store, struct system *system) {
    selection *rows = &system->rows;
    const watch *next = rows->watch_count ? &rows->watches[rows->watch_count] : rows->watches;
    if (!start_watches(store, system, KIND_COMPONENT, USE_LOOKUP_CHANGED)) return false;
    VECTOR_EACH (term, &system->declaration.terms) {
        if (!(term->uses & USE_LOOKUP_CHANGED)) continue;
        if (!rows->lookups.items)
            rows->lookups.items = arena_alloc(&system->arena, sizeof(watched_lookup) *
                                                                  system->declaration.terms.count);
        if (!rows->lookups.items) return FAIL_MEMORY(&store->error);
        rows->lookups.items[rows->lookups.count++] = (watched_lookup){
            .schema = term->schema, .watch = term->schema->kind == KIND_COMPONENT ? next++ : NULL};
    }
    return true;
}

static bool start_removed_sets(store *store, struct system *system) {
    selection *rows = &system->rows;
    VECTOR_EACH (term, &system->declaration.terms) {
        if (!(term->uses & (system->def.change ? USE_OPTIONAL : USE_REMOVED))) continue;
        if (!rows->removed)
            rows->removed =
                arena_alloc(&system->arena, sizeof(removed_set) * system->declaration.terms.count);
        if (!rows->removed) return FAIL_MEMORY(&store->error);
        rows->removed[rows->removed_count].schema = term->schema;
        if (!removed_start(store, &rows->removed[rows->removed_count])) return false;
        rows->removed_count++;
    }
    return true;
}

static bool start_observer_queue(structure *structure, struct system *system) {
    observer_queue *observed = &system->observed;
    observed->query = system->rows.query;
    VECTOR_EACH (term, &system->declaration.terms)
        if (term->schema->kind == KIND_COMPONENT &&
            term->uses & (USE_READ | USE_WRITE | USE_OPTIONAL) &&
            !VECTOR_PUSH(&structure->store.memory, &observed->keeps, term->schema))
            return FAIL_MEMORY(&structure->store.error);
    return observer_queue_start(structure, observed);
}

static bool start(structure *structure, struct system *system) {
    store *store = &structure->store;
    run *run = &system->run;
    if (!system->traits.plain) {
        const size_t most = system->declaration.terms.count;
        system->rows.watches = arena_alloc(&system->arena, sizeof(watch) * most);
        run->readers = arena_alloc(&system->arena, sizeof(reader) * most);
        if (!system->rows.watches || !run->readers) return FAIL_MEMORY(&store->error);
    }
    const unsigned watched =
        system->def.change ? USE_READ | USE_WRITE | USE_OPTIONAL : USE_ADDED | USE_CHANGED;
    if (!start_watches(store, system, KIND_COMPONENT, watched)) return false;
    if (system->def.change && !system->rows.watch_count)
        return FAIL(
            &store->error,
            "it reads no component, so its change would never be called; list one under read");
    system->rows.row_watch_count = system->rows.watch_count;
    if (!start_lookup_changes(store, system) ||
        !start_watches(store, system, KIND_RESOURCE, USE_CHANGED) ||
        !start_removed_sets(store, system) ||
        !selection_start_where(store, &system->arena, &system->rows, system->traits.manual))
        return false;
    VECTOR_EACH (term, &system->declaration.terms)
        if (term->uses & USE_CONSUME &&
            !reader_start(structure, &run->readers[run->reader_count++], term->schema,
                          system->def.name, system->traits.conditions.count > 0))
            return false;
    VECTOR_EACH (term, &system->declaration.terms)
        if (term->uses & USE_ON &&
            !inbox_start(structure, &system->inbox, term->schema, system->def.name))
            return false;
    system_mark_commanded(system, false);
    return !system->body.observes || start_observer_queue(structure, system);
}

static bool build(neap_world *world, struct system *system, const neap_system_def *def) {
    store *store = world_store(world);
    if (!keep_definition(system, def) ||
        !VECTOR_RESERVE(&store->memory, &system->run.commands.ranges, 1))
        return FAIL_MEMORY(&store->error);
    system->traits.manual = strcmp(system->declaration.phase_name, PHASE_MANUAL) == 0;
    if (!check_timing(store, system, def) || !bind_kernel(world, system, def) ||
        !conditions_parse(store, &system->arena, def, &system->traits.conditions) ||
        !conditions_parse_where(store, &system->arena, def->where, &system->rows.where.tests) ||
        !ordering_parse(store, def->order, &system->rows.ordering) ||
        !sequences_bind(store, &system->arena, system->body.sequences, &system->sequences) ||
        !terms_gather(store, system, def) || !make_query(store, system))
        return false;
    classify(system);
    if (!world->addon_hooks->admit_system(world, system)) return false;
    system->declaration.main_thread |= system->declaration.handles;
    system->declaration.fusable =
        world->options.fuses && !system->declaration.main_thread && !system->traits.serial &&
        !system->rows.cells.grid && !system->rows.hierarchy.components.count &&
        !selection_has_sparse(&system->rows) && !system->body.interpreted && !system->body.prints;
    if (!start(&world->structure, system)) return false;
    /* A mask is made before the stage runs. */
    system->declaration.fusable &= !system->rows.where.has_mask;
    return true;
}

struct system *system_make(neap_world *world, const neap_system_def *def, system_body body) {
    store *store = world_store(world);
    struct system *made = memory_alloc(&store->memory, sizeof *made);
    if (!made) return FAIL_MEMORY_NULL(&store->error);
    made->arena.memory = &store->memory;
    made->declaration.main_thread = def->main_thread || body.drive || body.observes || body.once ||
                                    sequences_need_main_thread(body.sequences);
    made->declaration.handles = def->on != NULL;
    made->declaration.follows_main = body.follows_main || body.prints;
    made->body = body;
    made->state.enabled = true;
    made->traits.every = def->every ? def->every : 1;
    made->stats.row_cost = -1;
    if (build(world, made, def) && supervisor_admit_system(&world->supervisor, def->deadline))
        return made;
    error_prefix(&store->error, "%s \"%s\": ", body.observes ? "observer" : "system", def->name);
    system_free(&world->structure, made);
    return NULL;
}
