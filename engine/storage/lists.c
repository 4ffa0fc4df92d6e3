#include "storage/lists.h"

#include "base/critical_section.h"
#include "storage/value.h"

enum {
    GROUP = 64,         /* handles */
    DEBT_STEP = 1 << 15 /* bytes */
};

typedef struct list_buffer {
    atomic_uint users; /* the lists whose items lie in it */
    uint32_t capacity;
    uint64_t items[];
} list_buffer;

/* The handles that this thread has taken, and not yet used. */
static _Thread_local struct {
    uint64_t epoch;
    uint64_t unused; /* a bit for each */
    neap_list first;
    size_t debt; /* not yet added to the pool's, which all threads would fight over */
} taken;

/* Relaxed, as are `debt` and `next_group`: they are tallies, and publish nothing. */
static uint64_t new_epoch(void) {
    static atomic_uint_least64_t last;
    return atomic_fetch_add_explicit(&last, 1, memory_order_relaxed) + 1;
}

static void add_debt(list_pool *lists, size_t size) {
    taken.debt += size;
    if (taken.debt < DEBT_STEP) return;
    atomic_fetch_add_explicit(&lists->debt, taken.debt, memory_order_relaxed);
    taken.debt = 0;
}

void lists_init(list_pool *lists) {
    lists->epoch = new_epoch();
}

/* Relaxed: only a list's owner uses its room, but for thaw, where one thread wins it. */
static void set_bounds(list *list, uint32_t guarded, uint32_t room) {
    atomic_store_explicit(&list->guarded, guarded, memory_order_relaxed);
    atomic_store_explicit(&list->room, room, memory_order_relaxed);
}

static uint32_t less(uint32_t number, uint32_t by) {
    return number > by ? number - by : 0;
}

/* ---- Handles ---- */

/* Each page is twice as long as the last, and never moves. */
static bool add_pages(memory *memory, list_pool *lists, neap_list first) {
    list_pages *table = &lists->table;
    os_mutex_lock(&lists->lock);
    uint32_t limit = lists_limit(lists);
    while (limit <= first) {
        const uint32_t count = limit + GROUP;
        const uint32_t page = list_page(limit);
        if (page == LIST_PAGES - 1) break;
        lists->blocks[page] = memory_alloc(memory, sizeof(list) * count + CACHE_LINE);
        if (!lists->blocks[page]) break;
        table->pages[page] = align_to_line(lists->blocks[page]);
        /* Release: pairs with the acquire in list_pages_limit. */
        atomic_store_explicit(&table->limit, limit += count, memory_order_release);
    }
    os_mutex_unlock(&lists->lock);
    return limit > first;
}

static uint64_t group_bits(const bytes *bits, size_t group) {
    uint64_t word = 0;
    if (group * sizeof word < bits->count)
        memcpy(&word, bits->items + group * sizeof word, sizeof word);
    return word;
}

static bool take_group(memory *memory, list_pool *lists) {
    uint32_t group = atomic_load_explicit(&lists->next_group, memory_order_relaxed);
    do {
        if (group * GROUP >= lists_limit(lists) && !add_pages(memory, lists, group * GROUP))
            return false;
    } while (!atomic_compare_exchange_weak_explicit(&lists->next_group, &group, group + 1,
                                                    memory_order_relaxed, memory_order_relaxed));
    taken.epoch = lists->epoch;
    taken.first = group * GROUP;
    taken.unused = ~group_bits(&lists->kept, group) & (group ? UINT64_MAX : UINT64_MAX - 1);
    add_debt(lists, sizeof(list) * (size_t)__builtin_popcountll(taken.unused));
    return true;
}

/* An empty list for one place to own, or 0. */
static neap_list new_list(memory *memory, list_pool *lists, neap_type type) {
    while (taken.epoch != lists->epoch || !taken.unused)
        if (!take_group(memory, lists)) return 0;
    const neap_list handle = taken.first + (uint32_t)__builtin_ctzll(taken.unused);
    taken.unused &= taken.unused - 1;
    list *made = list_at(&lists->table, handle);
    made->items = made->inside;
    made->count = 0;
    made->type = (uint8_t)type;
    made->size = (uint8_t)type_size(type);
    set_bounds(made, 0, (uint32_t)sizeof made->inside / made->size);
    list_set_settled(made, 0);
    return handle;
}

/* ---- Buffers ---- */

/* Acquire and release: pair with each other and with is_alone, so that a list's last reads come
 * before another's writes. */
static void leave_buffer(memory *memory, list_buffer *buffer) {
    if (buffer && atomic_fetch_sub_explicit(&buffer->users, 1, memory_order_acq_rel) == 1)
        memory_free(memory, buffer);
}

static bool is_alone(const list *list) {
    return !list->buffer || atomic_load_explicit(&list->buffer->users, memory_order_acquire) == 1;
}

static uint8_t *start_of(list *list) {
    return list->buffer ? (uint8_t *)list->buffer->items : list->inside;
}

static uint32_t capacity_of(const list *list) {
    if (list->buffer) return list->buffer->capacity;
    return list->size ? (uint32_t)sizeof list->inside / list->size : 0;
}

static bool move_to_buffer(memory *memory, list_pool *lists, list *list, uint32_t capacity) {
    const size_t size = (size_t)capacity * list->size;
    list_buffer *buffer = NULL, *old = list->buffer;
    if (size > sizeof list->inside) {
        buffer = memory_resize(memory, NULL, sizeof *buffer + size);
        if (!buffer) return false;
        atomic_init(&buffer->users, 1);
        buffer->capacity = capacity;
        add_debt(lists, size);
    }
    list->buffer = buffer;
    list->items = memmove(start_of(list), list->items, (size_t)list->count * list->size);
    set_bounds(list, 0, capacity_of(list));
    leave_buffer(memory, old);
    return true;
}

/* Of all the copies of a frozen list, the first gets the room after its end. */
static void thaw(list *copy, list *frozen) {
    copy->count = frozen->count;
    list_set_settled(copy, list_settled(frozen));
    if (!frozen->buffer) {
        memcpy(copy->inside, frozen->items, (size_t)frozen->count * frozen->size);
        return;
    }
    /* Relaxed: the frozen list keeps the buffer alive meanwhile. */
    atomic_fetch_add_explicit(&frozen->buffer->users, 1, memory_order_relaxed);
    copy->buffer = frozen->buffer;
    copy->items = frozen->items;
    set_bounds(copy, copy->count, atomic_exchange_explicit(&frozen->room, 0, memory_order_relaxed));
}

/* Lets the owner write from element `first` on, up to a length of `count`. A queue moves back to
 * the start of its buffer only if that leaves half of it free, so each move is paid for. */
static bool make_room(memory *memory, list_pool *lists, list *list, uint32_t first,
                      uint32_t count) {
    if (count < list->count) count = list->count;
    if (first >= list_guarded(list) && count <= list_room(list)) return true;
    if (list->size && is_alone(list)) {
        const uint32_t capacity = capacity_of(list);
        uint32_t skipped = (uint32_t)((size_t)(list->items - start_of(list)) / list->size);
        if (count > capacity - skipped && count <= (list->buffer ? capacity / 2 : capacity)) {
            list->items = memmove(start_of(list), list->items, (size_t)list->count * list->size);
            skipped = 0;
        }
        set_bounds(list, 0, capacity - skipped);
        if (count <= capacity - skipped) return true;
    }
    const uint32_t twice = list->count < NEAP_LIST_LIMIT / 2 ? list->count * 2 : NEAP_LIST_LIMIT;
    return move_to_buffer(memory, lists, list,
                          count > list->count && count < twice ? twice : count);
}

/* ---- Writing ---- */

static list_edit clip(list_edit edit, uint32_t count) {
    if (edit.removed > less(count, edit.at)) edit.removed = less(count, edit.at);
    if (!edit.removed && !edit.added) edit.at = 0;
    return edit;
}

static uint64_t count_after(list_edit edit, uint32_t count) {
    return (uint64_t)(edit.at > count ? edit.at : count) - edit.removed + edit.added;
}

static bool only_trims(list_edit edit, uint32_t count) {
    return !edit.added && (!edit.at || edit.at + edit.removed == count);
}

bool list_prepare(memory *memory, list_pool *lists, const list_kind *kind, neap_list *place,
                  list_edit edit, neap_error *error) {
    list *now = (list *)list_find(&lists->table, *place, kind->type);
    const uint32_t count = now->count;
    edit = clip(edit, count);
    const uint64_t after = count_after(edit, count);
    if (after > NEAP_LIST_LIMIT)
        return FAIL_LIMIT(error, "%s would have over %d elements, which no list can; split it",
                          kind->name, NEAP_LIST_LIMIT);
    if (!after || !(edit.removed || edit.added)) return true;
    critical_section_enter();
    if (list_guarded(now) == LIST_FROZEN) {
        const neap_list handle = new_list(memory, lists, kind->type);
        list *copy = handle ? list_at(&lists->table, handle) : NULL;
        if (copy && count) thaw(copy, now);
        if (copy) *place = handle;
        now = copy;
    }
    const bool ready =
        now && (only_trims(edit, count) ||
                make_room(memory, lists, now, edit.at < count ? edit.at : count, (uint32_t)after));
    critical_section_leave();
    return ready || FAIL_MEMORY(error);
}

/* The room that a list gives up at its end may still be another's elements. */
static void trim(memory *memory, list_pool *lists, list *list, list_edit edit) {
    const uint32_t skipped = edit.at || edit.removed == list->count ? 0 : edit.removed;
    const uint32_t guarded = less(list_guarded(list), skipped);
    list->items += (size_t)skipped * list->size;
    list->count -= edit.removed;
    set_bounds(list, guarded, list->count < guarded ? 0 : less(list_room(list), skipped));
    list_set_settled(list, less(list_settled(list), skipped));
    if ((size_t)capacity_of(list) * list->size > SMALL_LIST && list->count < capacity_of(list) / 8)
        (void)move_to_buffer(memory, lists, list, list->count * 2);
}

static void replace(list *list, list_edit edit, double initial) {
    const size_t size = list->size;
    const uint32_t count = list->count, end = edit.at + edit.added;
    if (edit.added != edit.removed && edit.at + edit.removed < count)
        memmove(list->items + end * size, list->items + (edit.at + edit.removed) * size,
                (count - edit.at - edit.removed) * size);
    const uint32_t fresh = edit.at < count ? edit.at + edit.removed : count;
    if (fresh < end) {
        uint64_t value;
        value_store(list->type, &value, initial);
        values_fill(list->items + fresh * size, &value, list->size, end - fresh);
    }
    list->count = (uint32_t)count_after(edit, count);
    if (edit.at < list_settled(list)) list_set_settled(list, edit.at);
}

void *list_splice(memory *memory, list_pool *lists, const list_kind *kind, neap_list *place,
                  list_edit edit, neap_error *error) {
    list *now = (list *)list_find(&lists->table, *place, kind->type);
    if (edit.removed == 1 && !edit.added && list_remove_in_place(now, edit.at, now->size))
        return place;
    void *appended = edit.added == 1 && edit.at == now->count
                         ? list_write_in_place(now, edit.at, now->size)
                         : NULL;
    if (appended) {
        value_store(kind->type, appended, kind->initial);
        return appended;
    }
    if (!list_prepare(memory, lists, kind, place, edit, error)) return NULL;
    now = (list *)list_find(&lists->table, *place, kind->type);
    edit = clip(edit, now->count);
    if (!edit.removed && !edit.added) return place;
    if (list_guarded(now) == LIST_FROZEN) {
        *place = 0;
        return place;
    }
    critical_section_enter();
    if (only_trims(edit, now->count))
        trim(memory, lists, now, edit);
    else
        replace(now, edit, kind->initial);
    if (list_settled(now) > now->count) list_set_settled(now, now->count);
    critical_section_leave();
    return edit.added ? now->items + (size_t)edit.at * now->size : (void *)place;
}

/* ---- Comparing ---- */

static size_t bytes_of(const list *list) {
    return (size_t)list->count * list->size;
}

bool lists_differ(const list_pool *lists, neap_type type, neap_list a, neap_list b) {
    if (a == b) return false;
    const list *left = list_find(&lists->table, a, type),
               *right = list_find(&lists->table, b, type);
    return left->count != right->count ||
           (left->count && left->items != right->items &&
            values_differ(type, left->items, right->items, (uint32_t)bytes_of(left)));
}

/* The map's values are handles. Its keys are the items of the interned lists, which are frozen. */
bool list_intern(memory *memory, list_pool *lists, neap_type type, neap_list *place) {
    const list *given = list_find(&lists->table, *place, type);
    if (!given->count) *place = 0;
    if (!given->count || given->is_interned) return true;
    map *known = &lists->interned[type];
    uintptr_t handle = (uintptr_t)map_get(known, given->items, bytes_of(given));
    if (!handle) {
        const neap_list made = new_list(memory, lists, type);
        list *copy = made ? list_at(&lists->table, made) : NULL;
        if (!copy || !move_to_buffer(memory, lists, copy, given->count)) return false;
        copy->count = given->count;
        values_canonicalise(type, memcpy(copy->items, given->items, bytes_of(given)), copy->count);
        list_freeze(lists, made);
        handle = (uintptr_t)map_get(known, copy->items, bytes_of(copy));
        if (!handle &&
            !map_put(memory, known, copy->items, bytes_of(copy), (void *)(uintptr_t)made))
            return false;
        copy->is_interned = !handle;
        if (!handle) handle = made;
    }
    *place = (neap_list)handle;
    return true;
}

/* ---- Freeing ---- */

void lists_keep_marked(memory *memory, list_pool *lists, bytes *marks) {
    const uint32_t groups_taken = atomic_load_explicit(&lists->next_group, memory_order_relaxed);
    for (uint32_t group = 0; group < lists_limit(lists) / GROUP; group++) {
        const uint64_t used = group < groups_taken ? UINT64_MAX : group_bits(&lists->kept, group);
        list *first = list_at(&lists->table, group * GROUP);
        for (uint64_t left = used & ~group_bits(marks, group); left; left &= left - 1) {
            list *unused = first + __builtin_ctzll(left);
            if (unused->is_interned)
                map_remove(&lists->interned[unused->type], unused->items, bytes_of(unused));
            leave_buffer(memory, unused->buffer);
            unused->buffer = NULL;
            unused->type = NEAP_TAG;
            unused->is_interned = false;
        }
    }
    SWAP(lists->kept, *marks);
    VECTOR_FREE(memory, marks);
    atomic_store_explicit(&lists->next_group, 0, memory_order_relaxed);
    atomic_store_explicit(&lists->debt, 0, memory_order_relaxed);
    lists->epoch = new_epoch();
}

void lists_free(memory *memory, list_pool *lists) {
    lists_keep_marked(memory, lists, &(bytes){0});
    for (unsigned page = 0; page < LIST_PAGES; page++) memory_free(memory, lists->blocks[page]);
    for (unsigned type = 0; type < NEAP_LIST; type++) map_free(memory, &lists->interned[type]);
}
