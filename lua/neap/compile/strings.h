/* A compiled body's strings. One that the body or its captured data has is known by an id from 1
 * up. Any other is on the heap, and is known by minus its offset. So equal strings have equal ids,
 * unless both are on the heap.
 *
 * A string is a cell with its length, and then its bytes and a zero. `texts` is laid out by
 * image.lua: the count of ids, the size of the hash table, where each id's string is, and the hash
 * table. */

typedef struct text {
    const char *bytes;
    size_t length;
} text;

static inline text string_text(const heap *heap, double id) {
    const double *cell =
        id < 0 ? heap->cells + whole(-id) : heap->texts + whole(heap->texts[1 + whole(id)]);
    return (text){(const char *)(cell + 1), whole(*cell)};
}

static inline uint32_t text_hash(text text) {
    uint32_t hash = 0;
    for (size_t i = 0; i < text.length; i++) hash = hash * 65599 + (uint8_t)text.bytes[i];
    return hash;
}

static inline int text_compare(text a, text b) {
    const int order = __builtin_memcmp(a.bytes, b.bytes, a.length < b.length ? a.length : b.length);
    return order ? order : (a.length > b.length) - (a.length < b.length);
}

static inline int string_compare(const heap *heap, double a, double b) {
    return a == b ? 0 : text_compare(string_text(heap, a), string_text(heap, b));
}

static inline int string_equal(const heap *heap, double a, double b) {
    return a == b || (a < 0 && b < 0 && string_compare(heap, a, b) == 0);
}

/* Most texts are too short to be worth a call of memcmp. */
static inline bool text_equal(text a, text b) {
    if (a.length != b.length) return false;
    size_t same = 0;
    while (same < a.length && a.bytes[same] == b.bytes[same]) same++;
    return same == a.length;
}

/* The id of a text that has one, or else 0. */
static inline double string_find(const heap *heap, text wanted) {
    const double *table = heap->texts + 2 + whole(heap->texts[0]);
    const uint32_t size = (uint32_t)whole(heap->texts[1]);
    uint32_t at = text_hash(wanted) % size;
    while (table[at] != 0 && !text_equal(string_text(heap, table[at]), wanted))
        at = at + 1 == size ? 0 : at + 1;
    return table[at];
}

static inline void copy_bytes(char *to, text from) {
    if (from.length == 1)
        *to = *from.bytes;
    else
        __builtin_memcpy(to, from.bytes, from.length);
}

/* A string is built at the top of the heap: begun, appended to, and ended. A move of the heap
 * leaves its old cells as they were, so what is appended may lie in it. */
static inline size_t string_begin(heap *heap) {
    const size_t start = heap_take(heap, 2);
    if (start) heap->cells[start] = 0;
    return start;
}

static inline void string_append(heap *heap, size_t start, text more) {
    if (heap->failed) return;
    const size_t length = whole(heap->cells[start]);
    if (!heap_take(heap, (length + more.length) / 8 - length / 8)) return;
    copy_bytes((char *)(heap->cells + start + 1) + length, more);
    heap->cells[start] = (double)(length + more.length);
}

static inline double string_end(heap *heap, size_t start) {
    if (heap->failed) return 0;
    const text made = string_text(heap, -(double)start);
    ((char *)made.bytes)[made.length] = 0;
    const double id = string_find(heap, made);
    if (id != 0) heap->used = start;
    return id != 0 ? id : -(double)start;
}

/* For a text that has no id. */
static inline double string_copy(heap *heap, text text) {
    const size_t start = heap_take(heap, 2 + text.length / 8);
    if (!start) return 0;
    heap->cells[start] = (double)(int64_t)text.length;
    char *bytes = (char *)(heap->cells + start + 1);
    copy_bytes(bytes, text);
    bytes[text.length] = 0;
    return -(double)(int64_t)start;
}

static inline double string_from(heap *heap, text text) {
    const double id = string_find(heap, text);
    return id != 0 ? id : string_copy(heap, text);
}

/* Releases the heap down to a mark, but for some strings, which move down and get new ids. An id
 * may be left over in a table that this row never made, so no length or overlap is trusted. */
static inline void release_but_strings(heap *heap, size_t mark, double *const *ids, size_t count) {
    const size_t top = heap->used;
    heap->used = mark;
    for (size_t last = mark - 1, done = mark;;) {
        size_t from = top;
        for (size_t i = 0; i < count; i++)
            if (-*ids[i] > (double)last && -*ids[i] < (double)from) from = whole(-*ids[i]);
        if (from == top || from == last) return;
        if (done < from) done = from;
        const size_t to = heap->used - (done - from);
        const double length = heap->cells[from < done ? to : from];
        const bool fits = length >= 0 && length / 8 + 1 < (double)(top - from);
        const size_t end = fits ? from + 2 + whole(length) / 8 : top;
        if (end > done) {
            if (to != from)
                __builtin_memmove(heap->cells + heap->used, heap->cells + done,
                                  (end - done) * sizeof(double));
            heap->used += end - done;
            done = end;
        }
        for (size_t i = 0; i < count; i++)
            if (*ids[i] == -(double)from) *ids[i] = -(double)to;
        last = from;
    }
}

/* From and to the handles that string fields hold. */
static inline text text_of_handle(const heap *heap, neap_string handle) {
    text text;
    text.bytes = neap_text(heap->batch, handle, &text.length);
    return text;
}

/* A batch caches the ids of the handles that it has met. An entry has the handle plus 1 above the
 * id, so one that is 0 matches none. */
enum {
    CACHED_IDS = 128,
    ID_BITS = 31
};

static __attribute__((noinline, unused)) uint64_t id_entry(const heap *heap, neap_string handle) {
    return (handle + 1ULL) << ID_BITS | whole(string_find(heap, text_of_handle(heap, handle)));
}

/* The id of a handle's text, or 0 if it has none. */
static inline int32_t id_of_handle(const heap *heap, uint64_t *cache, neap_string handle) {
    uint64_t *entry = &cache[handle % CACHED_IDS];
    if (RARELY(*entry >> ID_BITS != handle + 1ULL)) *entry = id_entry(heap, handle);
    return *entry & INT32_MAX;
}

/* It caches the other way too, with the id above the handle. The id 0 gives the handle 0. */
static __attribute__((noinline, unused)) uint64_t handle_entry(const heap *heap, int64_t id) {
    if (!id) return 0;
    const text text = string_text(heap, (double)id);
    return (uint64_t)id << 32 | neap_intern(heap->batch, text.bytes, text.length);
}

static inline double string_handle(const heap *heap, uint64_t *cache, int64_t id) {
    if (id < 0) return (neap_string)handle_entry(heap, id);
    uint64_t *entry = &cache[id % CACHED_IDS];
    if (RARELY(*entry >> 32 != (uint64_t)id)) *entry = handle_entry(heap, id);
    return (neap_string)*entry;
}
