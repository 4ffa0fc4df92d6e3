/* `changed` on what a system looks up: a component, an index or a grid. If any has changed since
 * the system last ran, all of its rows are news.
 *
 * A component has changed if a row's stamp is new to its watch, or if another number of entities
 * have it. An index or a grid has changed if the digest of its content has. */
#pragma once

#include "kernel/binding.h"
#include "storage/changes.h"

typedef struct watched_lookup {
    const schema *schema;
    const watch *watch;   /* a component's */
    uint64_t digest;      /* an index's, as it was frozen */
    uint64_t fingerprint; /* of the frozen buckets then */
} watched_lookup;

typedef struct lookup_changes {
    watched_lookup *items;
    uint32_t count;
    uint64_t seen, now; /* digests of them all; `seen` is 0 before the first run */
    bool has_news;      /* for the present run */
} lookup_changes;

/* Call when the system's indexes have been frozen. `carried` is a kernel's lookups, or NULL. */
void lookup_changes_freeze(const store *store, lookup_changes *changes, const bound_list *carried);

/* Sets `now`, and returns whether anything has changed. */
bool lookup_changes_test(lookup_changes *changes);
