/* system_make.h: what a system may do with grids, and making one that is over a grid. */
#include "tick/system_make.h"

enum {
    USES_ROWS = USES_MATCHING | USE_WITHOUT | USE_OPTIONAL | USE_UP | USE_ANY | USE_REMOVED
};

static bool find_grid(store *store, struct system *system) {
    const bound_list *columns = &system->run.binding.columns;
    schema *over = NULL;
    if (system->def.over) {
        over = schema_find(store, system->def.over, KIND_GRID);
        if (!over) error_prefix(&store->error, "over: ");
        if (!over) return false;
    }
    for (uint32_t i = 0; !over && i < columns->count; i++)
        if (columns->items[i].schema->grid) over = columns->items[i].schema;
    if (!over) return true;
    system->rows.cells.grid = over->grid;
    return declaration_uses(&system->declaration, over) ||
           declaration_add(store, &system->declaration, over, USE_READ);
}

static bool check_grid(neap_error *error, const struct system *system, const term *term) {
    const grid *over = system->rows.cells.grid;
    const char *name = term->schema->name;
    const unsigned uses = term->uses & USES_ROWS;
    if (uses & ~(USE_READ | USE_WRITE | USE_WHERE))
        return FAIL(error, "the grid %s can't be under %s; read it or write it", name,
                    use_name(uses & ~(USE_READ | USE_WRITE | USE_WHERE)));
    if (uses & USE_WHERE && !(over && grid_is_same_size(over, term->schema->grid)))
        return FAIL(error,
                    "the grid %s is under where, but the rows are not its cells; put it under "
                    "lookup, and test ctx:cell with an `if`",
                    name);
    unsigned all = 0;
    VECTOR_EACH (other, &system->declaration.terms) all |= other->uses;
    if (uses & USE_WHERE && all & USE_LOOKUP_CHANGED && !(term->uses & USE_LOOKUP_CHANGED))
        return FAIL(error,
                    "a cell that where skips would miss its change, as cells keep no news; add %s "
                    "to changed",
                    name);
    if (uses && !over)
        return FAIL(error,
                    "the grid %s is under %s, but the rows are not its cells; move it to %s = {…} "
                    "and use ctx:cell, or give an `each` body over = \"%s\"",
                    name, uses & USE_WRITE ? "write" : "read", uses & USE_WRITE ? "edit" : "lookup",
                    name);
    if (uses && !grid_is_same_size(over, term->schema->grid))
        return FAIL(error,
                    "the grid %s is under %s, but is not the size of %s; move it to %s = {…} and "
                    "use ctx:cell",
                    name, uses & USE_WRITE ? "write" : "read", over->schema->name,
                    uses & USE_WRITE ? "edit" : "lookup");
    return true;
}

static bool check_terms(neap_error *error, const struct system *system) {
    const grid *over = system->rows.cells.grid;
    VECTOR_EACH (term, &system->declaration.terms) {
        if (term->schema->grid && !check_grid(error, system, term)) return false;
        if (over && term->schema->kind == KIND_COMPONENT && term->uses & USES_ROWS)
            return FAIL(error,
                        "its rows are the cells of %s, which have no components, so %s can't be "
                        "under %s; move it to lookup or edit",
                        over->schema->name, term->schema->name, use_name(term->uses & USES_ROWS));
    }
    return true;
}

static bool check_body(neap_error *error, const struct system *system) {
    const char *name = system->rows.cells.grid->schema->name;
    if (system->body.once)
        return FAIL(error,
                    "a `run` body has no rows, so it can't be over %s; use `each`, or put the grid "
                    "under lookup or edit and call ctx:each",
                    name);
    if (system->body.observes)
        return FAIL(error, "an observer sees entities, so it can't be over %s; use lookup or edit",
                    name);
    if (system->def.tail)
        return FAIL(error, "a tail copies rows of entities, so it can't be over %s; drop tail",
                    name);
    if (system->traits.predates_grids)
        return FAIL(error, "its pack was built before there were grids; build it again");
    return !system->rows.ordering.index ||
           FAIL(error, "the cells of %s are in no index, so their only order is \"shuffle\"", name);
}

static bool is_looked_up(const bound_list *lookups, const field *field) {
    for (uint32_t i = 0; i < lookups->count; i++)
        if (lookups->items[i].field == field) return true;
    return false;
}

static bool list_buffered(store *store, struct system *system) {
    cells *cells = &system->rows.cells;
    const binding *binding = &system->run.binding;
    size_t most = 0;
    VECTOR_EACH (term, &system->declaration.terms)
        if (system_buffers(system, term->schema)) most += term->schema->field_count;
    cells->buffered = arena_alloc(&system->arena, sizeof *cells->buffered * most);
    cells->columns = arena_alloc(&system->arena, sizeof *cells->columns * binding->columns.count);
    if (!cells->buffered || !cells->columns) return FAIL_MEMORY(&store->error);
    for (uint32_t i = 0; i < binding->columns.count; i++) {
        const bound *b = &binding->columns.items[i];
        if (b->access == NEAP_WRITE && b->field && system_buffers(system, b->schema) &&
            is_looked_up(&binding->lookups, b->field))
            cells_buffer(cells, b->field, b->replaces && !system->rows.where.tests.count);
    }
    return true;
}

bool grid_terms_gather(store *store, struct system *system) {
    if (!find_grid(store, system)) return false;
    if (!system->rows.cells.grid) return check_terms(&store->error, system);
    return check_body(&store->error, system) && check_terms(&store->error, system) &&
           list_buffered(store, system);
}
