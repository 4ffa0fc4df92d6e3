#include "storage/strings.h"

#include "base/critical_section.h"
#include "base/hash.h"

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

void strings_keep_marked(memory *memory, strings *strings, const bytes *marks) {
    for (neap_string handle = strings_limit(strings) - 1; handle > 0; handle--) {
        string **unused = cell(strings, handle);
        if (!*unused || bits_has(marks, handle)) continue;
        map_remove(&strings->by_text, (*unused)->text, (*unused)->length);
        memory_free(memory, *unused);
        *unused = NULL;
        strings->free.items[strings->free.count++] = handle;
        strings->count--;
    }
    strings->debt = 0;
}

void strings_free(memory *memory, strings *strings) {
    strings_keep_marked(memory, strings, &(bytes){0});
    for (unsigned page = 0; page < STRING_PAGES; page++) memory_free(memory, strings->pages[page]);
    VECTOR_FREE(memory, &strings->free);
    map_free(memory, &strings->by_text);
}
