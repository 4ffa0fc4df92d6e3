#include "storage/strings.h"

#include "base/critical_section.h"
#include "base/hash.h"

static const size_t AHEAD = 8;

/* A sweep frees this many strings, and twice as many as have been made since the last. */
static const size_t LEAST_SWEEP = 2048;

typedef struct string {
    uint64_t hash;
    size_t length;
    neap_string handle;
    char text[];
} string;

void strings_init(strings *strings) {
    atomic_init(&strings->limit, 1);
}

/* Acquire: pairs with the release in `add`, which has filled the page by then. */
uint32_t strings_limit(const strings *strings) {
    return atomic_load_explicit(&strings->limit, memory_order_acquire);
}

static unsigned page_of(neap_string handle) {
    return 31U - (unsigned)__builtin_clz(handle);
}

static string **cell(const strings *strings, neap_string handle) {
    return &strings->pages[page_of(handle)][handle - (1U << page_of(handle))];
}

static const string *find(const strings *strings, neap_string handle) {
    return handle && handle < strings_limit(strings) ? *cell(strings, handle) : NULL;
}

static string *add(memory *memory, strings *strings, const char *text, size_t length) {
    const uint32_t limit = strings_limit(strings);
    const neap_string handle =
        strings->free.count ? strings->free.items[strings->free.count - 1] : limit;
    string ***page = &strings->pages[page_of(handle)];
    if (!*page) *page = memory_alloc(memory, sizeof(string *) << page_of(handle));
    /* Room for every handle in `free`, so that freeing a string can't fail. */
    if (!*page || handle == UINT32_MAX || !memory_allows(memory, length) ||
        !VECTOR_RESERVE(memory, &strings->free, limit - strings->free.count))
        return NULL;
    string *made = memory_resize(memory, NULL, sizeof *made + length + 1);
    if (!made) return NULL;
    *made = (string){XXH3_64bits(text, length), length, handle};
    memcpy(made->text, text, length);
    made->text[length] = 0;
    if (!map_put(memory, &strings->by_text, made->text, length, made)) {
        memory_free(memory, made);
        return NULL;
    }
    *cell(strings, handle) = made;
    if (handle == limit)
        atomic_store_explicit(&strings->limit, limit + 1, memory_order_release);
    else
        strings->free.count--;
    strings->count++;
    strings->made++;
    strings->debt += length + CACHE_LINE;
    return made;
}

bool strings_intern(memory *memory, strings *strings, const char *text, size_t length,
                    neap_string *handle) {
    *handle = 0;
    if (length == 0) return true;
    critical_section_enter();
    os_mutex_lock(&strings->lock);
    const string *found = map_get(&strings->by_text, text, length);
    if (!found) found = add(memory, strings, text, length);
    if (found && found->handle < strings->unswept) bits_put(&strings->kept, found->handle, true);
    os_mutex_unlock(&strings->lock);
    critical_section_leave();
    if (found) *handle = found->handle;
    return found != NULL;
}

const char *strings_text(const strings *strings, neap_string handle, size_t *length) {
    const string *found = find(strings, handle);
    if (length) *length = found ? found->length : 0;
    return found ? found->text : "";
}

uint64_t strings_hash(const strings *strings, neap_string handle) {
    const string *found = find(strings, handle);
    return found ? found->hash : 0;
}

int strings_compare(const strings *strings, neap_string a, neap_string b) {
    size_t a_length;
    size_t b_length;
    const char *a_text = strings_text(strings, a, &a_length);
    const char *b_text = strings_text(strings, b, &b_length);
    const int order = memcmp(a_text, b_text, a_length < b_length ? a_length : b_length);
    return order ? order : (a_length > b_length) - (a_length < b_length);
}

/* The strings and their entries in the map lie all over memory, so each is asked for ahead. */
static void sweep(memory *memory, strings *strings, size_t most) {
    const size_t first = strings->free.count;
    while (strings->unswept && strings->free.count - first < most) {
        const neap_string handle = --strings->unswept;
        if (handle && !bits_has(&strings->kept, handle) && *cell(strings, handle))
            strings->free.items[strings->free.count++] = handle;
    }
    const neap_string *handles = strings->free.items;
    for (size_t i = first, end = strings->free.count; i < end; i++) {
        if (i + AHEAD * 2 < end) __builtin_prefetch(*cell(strings, handles[i + AHEAD * 2]));
        if (i + AHEAD < end)
            map_prefetch(&strings->by_text, (*cell(strings, handles[i + AHEAD]))->hash);
        string **unused = cell(strings, handles[i]);
        map_remove(&strings->by_text, (*unused)->text, (*unused)->length);
        memory_free(memory, *unused);
        *unused = NULL;
        strings->count--;
    }
    strings->made = 0;
    if (!strings->unswept) VECTOR_FREE(memory, &strings->kept);
}

void strings_sweep(memory *memory, strings *strings) {
    sweep(memory, strings, LEAST_SWEEP + strings->made * 2);
}

void strings_keep_marked(memory *memory, strings *strings, bytes *marks) {
    sweep(memory, strings, SIZE_MAX);
    SWAP(strings->kept, *marks);
    strings->unswept = strings_limit(strings);
    strings->debt = 0;
    strings_sweep(memory, strings);
}

void strings_free(memory *memory, strings *strings) {
    strings_keep_marked(memory, strings, &(bytes){0});
    sweep(memory, strings, SIZE_MAX);
    for (unsigned page = 0; page < STRING_PAGES; page++) memory_free(memory, strings->pages[page]);
    VECTOR_FREE(memory, &strings->free);
    map_free(memory, &strings->by_text);
}
