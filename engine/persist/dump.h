/* A world's state as facts for people to read and compare. A fact is a key and a value, each ended
 * by a 0. A key is a topic, a subject and perhaps a detail, with tabs between. */
#pragma once

#include "tick/world.h"

/* Starts the value of an object field that is not nil. The rest is its handle in decimal, as only
 * the scripting host can read the object. */
#define DUMP_OBJECT "@"

typedef struct dump {
    store *store;
    bytes *facts; /* in the store's memory */
    bool failed;  /* memory ran out */
} dump;

PRINTF_LIKE(2) void dump_key(dump *dump, const char *format, ...);

/* A value is what is added, up to and with dump_value or dump_record. */
PRINTF_LIKE(2) void dump_add(dump *dump, const char *format, ...);
PRINTF_LIKE(2) void dump_value(dump *dump, const char *format, ...);
void dump_record(dump *dump, const schema *schema, const uint8_t *record);

/* All but the entities' values. Only `in_full` lists each link, event and command. */
void dump_world(dump *dump, neap_world *world, bool in_full);

/* A fact for each field and tag that is not transient; none if it is dead. */
void dump_entity(dump *dump, neap_entity entity);

/* Counts the entities that are in only one of the stores, or have other facts in each, and lists
 * the first `most` of them by slot. Object fields are not compared. */
size_t dump_differing(const store *a, const store *b, neap_entity *listed, size_t most);
