/* List fields, and the views of their records: see list_elements.lua and list_records.lua. */

/* A handle stands for the same struct throughout a run, so a loop needs to find it only once. */
static PURE __attribute__((noinline, unused)) const list *
list_of(const list_pages *pages, neap_list handle, neap_type type) {
    return list_find(pages, handle, type);
}

#define LIST_OF(handle, type) list_of(run->lists, (neap_list)(handle), NEAP_##type)

/* The element at a place from 0, or `initial` past the end. */
#define LIST_GET(ctype, type, handle, at, initial)                                                 \
    ({                                                                                             \
        const list *list_ = LIST_OF(handle, type);                                                 \
        const uint32_t at_ = (uint32_t)(at);                                                       \
        __builtin_expect(at_ < list_->count, 1) ? (double)((const ctype *)list_->items)[at_]       \
                                                : (initial);                                       \
    })

/* As list_freeze. */
static inline neap_list list_copy(const compiled_run *run, neap_list handle) {
    list *found = list_at(run->lists, handle);
    if (found && list_guarded(found) != LIST_FROZEN)
        __atomic_store_n((uint32_t *)&found->guarded, LIST_FROZEN, __ATOMIC_RELAXED);
    return handle;
}

/* ---- The views of records, as in access/list_records.lua ---- */

enum {
    RING = 4096,
    STILL_THERE = -1,
    TOO_OLD = -2
};

/* The cells of a view, on the heap. */
enum {
    VIEW_INDEX,
    VIEW_PLACE,
    VIEW_EDITS,
    VIEW_BORN,
    VIEW_CELLS
};

/* The cells of an edit. The last are one for each column: the record that has gone, or the handles
 * of all of them. */
enum {
    EDIT_PLACE,
    EDIT_AT,
    EDIT_REMOVED,
    EDIT_ADDED,
    EDIT_IS_WHOLE,
    EDIT_GONE
};

typedef struct record_log {
    size_t columns;
    double count, copied, written;
    double *ring;
} record_log;

static inline double *record_edit(const record_log *log, double number) {
    return log->ring + whole(number) % RING * (EDIT_GONE + log->columns);
}

/* `log` is NULL if no view of this list is used after an edit. */
static inline double record_view(heap *heap, const record_log *log, double index, double place) {
    const size_t view = heap_take(heap, VIEW_CELLS);
    if (!view) return 0;
    heap->cells[view + VIEW_INDEX] = index;
    heap->cells[view + VIEW_PLACE] = place;
    heap->cells[view + VIEW_EDITS] = log ? log->count : 0;
    heap->cells[view + VIEW_BORN] = log ? log->copied : 0;
    return (double)(int64_t)view;
}

/* False if memory ran out. */
static inline bool record_note(const neap_batch *batch, record_log *log, const double *edit) {
    const size_t size = sizeof(double) * (EDIT_GONE + log->columns);
    if (!log->ring) log->ring = neap_scratch(batch, size * RING);
    if (log->ring) __builtin_memcpy(record_edit(log, ++log->count), edit, size);
    return log->ring != NULL;
}

/* Brings a view's index up to date. If its record has left the list, gives the edit by which. */
static inline double record_catch_up(const record_log *log, double *view) {
    if (log->count - view[VIEW_EDITS] > RING) return TOO_OLD;
    for (; view[VIEW_EDITS] < log->count; view[VIEW_EDITS]++) {
        const double *edit = record_edit(log, view[VIEW_EDITS] + 1);
        if (edit[EDIT_PLACE] != view[VIEW_PLACE] || view[VIEW_INDEX] < edit[EDIT_AT]) continue;
        if (view[VIEW_INDEX] < edit[EDIT_AT] + edit[EDIT_REMOVED]) return view[VIEW_EDITS] + 1;
        view[VIEW_INDEX] += edit[EDIT_ADDED] - edit[EDIT_REMOVED];
    }
    return STILL_THERE;
}
