/* What an observer has yet to be told: the entities that started or stopped matching its query.
 *
 * An entity is `entered` from when `enter` is due to be called until its exit is logged. Only an
 * entered entity logs an exit, and an entry counts only if the entity still matches when the log is
 * read, so calls come in pairs however an entity comes and goes in between. */
#pragma once

#include "storage/query.h"
#include "structure/bundle.h"

#define SIGHTING_ENTER SIZE_MAX

typedef struct sighting {
    neap_entity entity;
    size_t kept; /* an exit's place in `kept`, or SIGHTING_ENTER */
} sighting;

typedef struct sightings {
    query *query;
    schema_list keeps; /* the components whose last values an exit can read */
    size_t kept_size;
    VECTOR(sighting) log;
    size_t told; /* of the log, in the present run */
    bytes kept; /* for each exit and component: 8 bytes that say if it was there, then its record */
    bytes entered; /* by slot */
} sightings;

/* Logs all present matches as entering. The sightings must stay where they are until stopped. */
bool sightings_start(structure *structure, sightings *sightings);
void sightings_stop(structure *structure, sightings *sightings);

/* Logs every present match as entering, or every entered entity as leaving. */
bool sightings_enter_all(structure *structure, sightings *sightings);
bool sightings_leave_all(structure *structure, sightings *sightings);

/* Forgets the entries that are logged, and keeps the exits. */
void sightings_drop_entries(sightings *sightings);

/* For a move between tables, where NULL is no table: makes room, then logs. The row must still be
 * in `from`. */
bool sightings_reserve(structure *structure, const table *from, const table *to, size_t count);
void sightings_note(structure *structure, neap_entity entity, place from, const table *to);

/* Whether a logged entry still counts. If so, the entity is entered from now on. */
bool sightings_admit(const store *store, sightings *sightings, neap_entity entity);

/* The last value of a component, or NULL if the entity lacked it. */
uint8_t *sighting_record(const sightings *sightings, const sighting *exit, const schema *schema);

/* Marks a component as one that the entity had, and gives its record to fill. NULL if it is not
 * among those kept. */
uint8_t *sighting_keep(sightings *sightings, const sighting *exit, const schema *schema);

/* After sightings_leave_all: whether memory ran out before every exit was told. */
bool sightings_owes_exits(const sightings *sightings);

/* Whether any log would note a move between these tables. NULL is a spawn's or despawn's. */
bool sightings_care(const structure *structure, const table *from, const table *to);
