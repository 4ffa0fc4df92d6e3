/* system_make.h: copying a definition. */
#include "tick/system_make.h"

#include <string.h>

/* Every list of a definition has items that start with a name, and ends at a NULL one. `list`
 * points at the list's pointer; the first `texts` members of each item are strings. */
static bool copy_list(arena *arena, void *list, size_t item_size, size_t texts) {
    const char *given;
    memcpy(&given, list, sizeof given);
    if (!given) return true;
    size_t count = 0;
    while (*(const char *const *)(given + count * item_size)) count++;
    char *made = arena_alloc(arena, item_size * (count + 1));
    if (!made) return false;
    memcpy(made, given, item_size * count);
    memcpy(list, &made, sizeof made);
    for (size_t i = 0; i < count * texts; i++) {
        const char **text = (const char **)(made + i / texts * item_size) + i % texts;
        if (!arena_text(arena, *text ? *text : "", text)) return false;
    }
    return true;
}

bool definition_copy(arena *arena, const neap_system_def *def, neap_system_def *copy) {
    *copy = *def;
    const char **texts[] = {&copy->name,   &copy->kernel, &copy->phase,  &copy->when, &copy->order,
                            &copy->source, &copy->pack,   &copy->thread, &copy->over, &copy->on};
    const char *const **names[] = {&copy->read,     &copy->write,   &copy->with,    &copy->without,
                                   &copy->optional, &copy->lookup,  &copy->edit,    &copy->added,
                                   &copy->changed,  &copy->emit,    &copy->consume, &copy->up,
                                   &copy->when_all, &copy->members, &copy->where,   &copy->any,
                                   &copy->removed};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        if (!arena_text(arena, *texts[i], texts[i])) return false;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (!copy_list(arena, names[i], sizeof(char *), 1)) return false;
    return copy_list(arena, &copy->reduce, sizeof(neap_column), 1) &&
           copy_list(arena, &copy->accumulate, sizeof(neap_column), 1) &&
           copy_list(arena, &copy->before, sizeof(neap_constraint), 1) &&
           copy_list(arena, &copy->after, sizeof(neap_constraint), 1) &&
           copy_list(arena, &copy->params, sizeof(neap_param), 1) &&
           copy_list(arena, &copy->bind, sizeof(neap_bind), 2);
}
