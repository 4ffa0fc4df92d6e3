/* Putting a body's state in place of a world's.
 *
 * First every section is read and checked, and room is made for all of it; any of that can fail,
 * and the world is then as it was. Only then is it put in place, which can't fail. */
#pragma once

#include "persist/format.h"
#include "tick/world.h"

typedef struct load_source {
    const uint8_t *body; /* aligned to 8 */
    size_t size;
    bool trusted; /* this process wrote it, so its rows need no checking */
    bool whole;   /* as its writer was */
    bool purges;  /* what nothing declares is dropped, and not carried */
    bool retries; /* systems are switched as the code now says, unless the run had switched them */
    bytes *facts; /* unless NULL, receives the systems' state in the world's memory: see dump.h */
} load_source;

/* `left` is the size of the body from the header on. */
bool section_is_in_shape(const section_header *section, size_t left);
bool load_knows(const section_header *section);

/* False with the store's error set. If its status is NEAP_FAILED, the state is in place but an
 * observer failed, or there was no room for some work in flight. */
bool load_body(neap_world *world, load_source source);

/* Loads what capture_whole wrote, and calls no observer. */
bool load_whole(neap_world *world, const bytes *body, bool purges);

/* Drops all that earlier loads have carried along. */
bool load_purge(neap_world *world);
