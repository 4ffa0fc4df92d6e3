/* Cursors over the rows of a query, an event's queue and an entity's links. Each is a local
 * variable of the kernel, small enough to stay in registers. */

typedef struct row_cursor {
    const span *spans;
    size_t spans_left;
    const chunk *chunk;
    const neap_entity *entities;
    size_t row, end;               /* in the chunk */
    size_t scalar_end, scalar_run; /* for a loop with a vector form: see scalar_end in groups.h */
} row_cursor;

static inline row_cursor rows_begin(const sequence_view *view) {
    return (row_cursor){.spans = view->items, .spans_left = view->count, .scalar_run = 4};
}

static inline int rows_next_span(row_cursor *cursor) {
    if (!cursor->spans_left) return 0;
    const span *span = cursor->spans++;
    cursor->spans_left--;
    cursor->chunk = span->chunk;
    cursor->entities = (const neap_entity *)span->chunk->columns[0];
    cursor->row = span->begin;
    cursor->scalar_end = 0;
    cursor->end = (size_t)span->begin + span->count;
    return 1;
}

typedef struct event_cursor {
    const uint8_t *records;
    size_t size, at, count;
} event_cursor;

static inline event_cursor events_begin(const sequence_view *view) {
    return (event_cursor){view->items, view->size, 0, view->count};
}

/* `end` is 0 to follow the links of a source, and 1 those of a target. */
typedef struct link_cursor {
    const relation_link *links;
    uint32_t first, next; /* `next` is 0 after the last */
    uint32_t taken;
    uint32_t behind; /* goes round the ring the other way */
} link_cursor;

static inline link_cursor links_begin(const sequence_view *view, int is_alive, neap_entity id,
                                      int end) {
    const size_t slot = entity_slot(id);
    const uint32_t first =
        is_alive && !IS_EARLY(id) && slot < view->ring_count ? view->rings[slot].first[end] : 0;
    return (link_cursor){view->links, first, first, 0, first};
}

/* A ring's links are scattered, and each is found only from its neighbour. Prefetching from both
 * ends halves the wait for memory. */
static inline neap_entity links_take(link_cursor *cursor, int end) {
    const relation_link *link = &cursor->links[cursor->next - 1];
    cursor->taken = cursor->next;
    cursor->next = link->next[end] == cursor->first ? 0 : link->next[end];
    cursor->behind = cursor->links[cursor->behind - 1].previous[end];
    __builtin_prefetch(&cursor->links[link->next[end] - 1].ends[!end]);
    __builtin_prefetch(&cursor->links[link->next[end] - 1].next[end]);
    __builtin_prefetch(&cursor->links[cursor->behind - 1].ends[!end]);
    __builtin_prefetch(&cursor->links[cursor->behind - 1].previous[end]);
    return link->ends[!end];
}

/* Skips the links to entities that this run has despawned. */
static inline int links_more(const compiled_thread *thread, link_cursor *cursor, int end) {
    while (cursor->next && !is_there(thread, cursor->links[cursor->next - 1].ends[!end]))
        links_take(cursor, end);
    return cursor->next != 0;
}

static inline const uint8_t *link_payload(const sequence_view *view, uint32_t link) {
    return (const uint8_t *)view->items + (link - 1) * view->size;
}
