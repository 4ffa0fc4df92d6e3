/* Capturing all of a world's state as a body: the bytes of a snapshot, or of a save before it is
 * compressed. Capturing changes nothing that a tick depends on. */
#pragma once

#include "persist/writer.h"

/* Appends to the writer's body. False with the store's error set. */
bool capture_world(writer *writer);

/* Appends a body that only this process can load, with load_whole. It has transient data, the
 * last step's events, and objects by their handles, but no observers' queues. */
bool capture_whole(neap_world *world, memory *memory, bytes *body);

/* Parts of capture_world: the state of systems and observers, with their waiting commands; and the
 * pending state of async work. */
void capture_systems(writer *writer);
void capture_timers(writer *writer, const schema_list *in_order);
void capture_async(writer *writer);

/* How far the members of one sparse component have been written. */
typedef struct sparse_cursor {
    const schema *schema;
    const query *query;
    size_t next; /* of its spans */
} sparse_cursor;

/* The first gives a list for the caller to free. Call the second for each chunk, in row order. */
sparse_cursor *capture_sparse_begin(writer *writer);
void capture_sparse(writer *writer, sparse_cursor *cursors, const chunk *chunk);
