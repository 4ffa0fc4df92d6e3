/* The save dump: a world's state as facts for people to read and compare. A fact is a key and a
 * value, each ended by a 0. A key is a topic, a subject and perhaps a detail, with tabs between. */
#pragma once

#include "persist/load.h"

/* Starts the value of an object field that is not nil. The rest is its handle in decimal, as only
 * the scripting host can read the object. */
#define DUMP_OBJECT "@"

typedef struct dump {
    store *store;
    bytes *facts; /* in the store's memory */
    bool failed;  /* memory ran out */
} dump;

/* For a load: adds facts about the systems and tasks in the save. */
load_listener dump_listener(dump *dump);

/* Adds facts about all but the entities' values. Only `in_full` lists each link, event and command.
 */
void dump_world(dump *dump, neap_world *world, bool in_full);

/* Adds a fact for each of an entity's fields and tags that is not transient; none if it is dead. */
void dump_entity(dump *dump, neap_entity entity);

/* Adds a fact for each of the first `most` cells in which a grid's field differs from the other
 * store's. */
void dump_differing_cells(dump *dump, store *other, size_t most);

/* Counts the entities that are in only one of the stores, or have other facts in each, and lists
 * the first `most` of them by slot. Object fields are not compared. */
size_t dump_differing(const store *a, const store *b, neap_entity *listed, size_t most);
