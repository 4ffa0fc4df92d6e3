#include "schedule/names.h"

#include <string.h>

enum {
    MOST_CHOICES = 8
};

const char *names_bare(const declaration *system) {
    const size_t length = system->pack ? strlen(system->pack) : 0;
    const bool is_prefixed =
        length && strncmp(system->name, system->pack, length) == 0 && system->name[length] == '/';
    return is_prefixed ? system->name + length + 1 : system->name;
}

void names_offer(nearest *nearest, const declaration *system) {
    nearest_offer(nearest, strchr(nearest->wanted, '/') ? system->name : names_bare(system));
}

static const char *bare_of(const namesake *entry) {
    return entry->name + entry->pack_length + 1;
}

declaration *names_get(const system_names *names, const char *name) {
    return map_get_text(&names->full, name);
}

const namesake *names_namesakes(const system_names *names, const char *bare) {
    return map_get_text(&names->bare, bare);
}

static bool add_bare(memory *memory, system_names *names, const char *name, const char *bare) {
    const size_t size = strlen(name) + 1, length = strlen(bare);
    namesake *made = memory_alloc(memory, sizeof *made + size);
    if (!made) return false;
    made->next = map_get(&names->bare, bare, length);
    made->pack_length = (size_t)(bare - name) - 1;
    memcpy(made->name, name, size);
    if (made->next) map_replace(&names->bare, bare_of(made), length, made);
    if (made->next || map_put(memory, &names->bare, bare_of(made), length, made)) return true;
    memory_free(memory, made);
    return false;
}

bool names_add(memory *memory, system_names *names, declaration *system) {
    const char *name = system->name, *bare = names_bare(system);
    if (!map_put_text(memory, &names->full, name, system)) return false;
    if (bare == name || add_bare(memory, names, name, bare)) return true;
    map_remove_text(&names->full, name);
    return false;
}

void names_remove(memory *memory, system_names *names, const declaration *system) {
    const char *bare = names_bare(system);
    const size_t length = strlen(bare);
    map_remove_text(&names->full, system->name);
    if (bare == system->name) return;
    namesake *first = map_get(&names->bare, bare, length), **link = &first;
    while (strcmp((*link)->name, system->name) != 0) link = &(*link)->next;
    namesake *gone = *link;
    *link = gone->next;
    if (first)
        map_replace(&names->bare, bare_of(first), length, first);
    else
        map_remove(&names->bare, bare, length);
    memory_free(memory, gone);
}

void names_free(memory *memory, system_names *names) {
    map_free(memory, &names->full);
    map_free(memory, &names->bare);
}

static bool is_of(const namesake *entry, const char *pack) {
    return pack && strncmp(entry->name, pack, entry->pack_length) == 0 && !pack[entry->pack_length];
}

static bool is_excepted(const namesake *entry, const declaration *except) {
    return except && strcmp(entry->name, except->name) == 0;
}

/* They are listed by name, so that the message doesn't depend on the order of the packs. */
static void list_choices(const namesake *first, const declaration *except, size_t count,
                         neap_error *error) {
    error_set(error, NEAP_INVALID, "\"%s\" names %zu systems; write one of", bare_of(first), count);
    const char *last = "";
    for (size_t i = 0; i < count && i < MOST_CHOICES; i++) {
        const char *least = NULL;
        for (const namesake *each = first; each; each = each->next)
            if (!is_excepted(each, except) && strcmp(each->name, last) > 0 &&
                (!least || strcmp(each->name, least) < 0))
                least = each->name;
        if (!least) break;
        error_append(error, "%s \"%s\"", i ? "," : "", last = least);
    }
    if (count > MOST_CHOICES) error_append(error, ", and %zu more", count - MOST_CHOICES);
}

meaning names_resolve(const system_names *names, const char *name, const char *pack,
                      const declaration *except, neap_error *error) {
    size_t length = strlen(name), count = 0;
    length -= length && name[length - 1] == '?';
    const namesake *first = map_get(&names->bare, name, length), *last = NULL;
    for (const namesake *each = first; each; each = each->next) {
        if (is_excepted(each, except)) continue;
        if (is_of(each, pack)) return (meaning){names_get(names, each->name), false};
        last = each;
        count++;
    }
    declaration *exact = map_get(&names->full, name, length);
    if (!exact && *name == '/') exact = map_get(&names->full, name + 1, length - 1);
    if (exact || !last) return (meaning){exact, false};
    if (count == 1) return (meaning){names_get(names, last->name), false};
    list_choices(first, except, count, error);
    return (meaning){NULL, true};
}
