#include "schedule/declaration.h"

const char *use_name(unsigned uses) {
    static const char *const names[] = {
        "read",    "write",      "with",    "without", "optional", "lookup", "edit",   "added",
        "changed", "emit",       "consume", "reduce",  "when",     "up",     "order",  "indexed",
        "sorted",  "accumulate", "any",     "removed", "on",       "where",  "changed"};
    return names[__builtin_ctz(uses_as_given(uses))];
}

static term *find(const declaration *declaration, const schema *schema) {
    VECTOR_EACH (term, &declaration->terms)
        if (term->schema == schema) return term;
    return NULL;
}

unsigned declaration_uses(const declaration *declaration, const schema *schema) {
    const term *found = find(declaration, schema);
    return found ? found->uses : 0;
}

bool declaration_add(store *store, declaration *declaration, schema *schema, unsigned uses) {
    term *found = find(declaration, schema);
    if (found) found->uses |= uses;
    return found ||
           VECTOR_PUSH(&store->memory, &declaration->terms,
                       (term){.schema = schema, .uses = uses}) ||
           FAIL_MEMORY(&store->error);
}

void declaration_blame(const declaration *declaration, neap_error *error) {
    error_prefix(error, "system \"%s\": ", declaration->name);
    if (declaration->source) error_prefix(error, "%s: ", declaration->source);
}
