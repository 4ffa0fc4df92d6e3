/* Lists: the values of list fields, which have any length. A field holds a handle, so rows and
 * records move as plain bytes; 0 is the empty list. Which handle a list gets depends on timing, so
 * nothing may order or hash by handle. Unused lists are collected by tick/collector.h.
 *
 * A list is either owned by the one place that holds its handle, which changes it in place, or
 * frozen. Whoever copies a handle freezes its list first, and a write to a frozen list gives that
 * place a new one. The new list goes on using the old one's buffer for as long as it only grows at
 * the end or shrinks, so a log or a queue is not copied however often it is frozen.
 *
 * Any thread may make, read and freeze lists, and write those that its places hold. `struct list`
 * and list_find are in compiled.h. */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/vector.h"
#include "os/thread.h"

#include <neap/compiled.h>

typedef struct list_pool {
    list_pages table;
    void *blocks[LIST_PAGES]; /* that the pages lie in */
    os_mutex lock;            /* held to add a page */
    /* A thread takes 64 handles at a time, and uses those that the last collection left free. */
    atomic_uint next_group;
    bytes kept;              /* a bit for each handle that the last collection kept */
    uint64_t epoch;          /* unique in the process, and new after each collection */
    atomic_size_t debt;      /* bytes taken since the last collection */
    map interned[NEAP_LIST]; /* by element type, and then by content */
} list_pool;

void lists_init(list_pool *lists);

/* One past the highest handle; 0 until the first list is made. */
static inline uint32_t lists_limit(const list_pool *lists) {
    return list_pages_limit(&lists->table);
}

/* Replaces `removed` elements from `at` on with `added` new ones, and returns those for the caller
 * to fill. The ones that take an old element's place keep its value, and the rest have the kind's
 * `initial`, as has any gap between the list's end and `at`. The result is good until the list is
 * next written. NULL with the error set, and then the list is as it was. */
void *list_splice(memory *memory, list_pool *lists, const list_kind *kind, neap_list *place,
                  list_edit edit, neap_error *error);

/* Changes no element, but after this the same list_splice can't fail. */
bool list_prepare(memory *memory, list_pool *lists, const list_kind *kind, neap_list *place,
                  list_edit edit, neap_error *error);

/* Lets the handle be copied. */
static inline void list_freeze(const list_pool *lists, neap_list handle) {
    list *found = list_at(&lists->table, handle);
    if (found && list_guarded(found) != LIST_FROZEN)
        atomic_store_explicit(&found->guarded, LIST_FROZEN, memory_order_relaxed);
}

/* Replaces the handle with the one that all interned lists of this content have. Only the stepping
 * thread, between runs. False if memory ran out. */
bool list_intern(memory *memory, list_pool *lists, neap_type type, neap_list *place);

/* Whether the contents differ, counting all NaNs as one. */
bool lists_differ(const list_pool *lists, neap_type type, neap_list a, neap_list b);

/* Frees every list whose bit is not set. It takes `marks`, which has a bit for each handle. */
void lists_keep_marked(memory *memory, list_pool *lists, bytes *marks);
void lists_free(memory *memory, list_pool *lists);
