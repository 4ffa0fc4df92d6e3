/* Loading: replacing a world's state with that of a body, which capture.h writes.
 *
 * First every section is read and checked, and room is made for all of it; any of that can fail,
 * and the world is then as it was. Only then is it put in place, which can't fail. */
#pragma once

#include "async/pending_state.h"
#include "persist/format.h"
#include "tick/world.h"

/* Hears of the saved state of systems and tasks, which a world that lacks them would not keep. */
typedef struct load_listener {
    void *user;
    /* One number about a system, and about a schema unless that is NULL. */
    void (*system)(void *user, const char *name, const char *what, const char *schema,
                   uint64_t number);
    void (*step)(void *user, const pending_step *step);
    void (*result)(void *user, const pending_result *result, uint64_t saved_tick);
    void (*event)(void *user, const pending_event *event);
} load_listener;

/* What a load drops, and doesn't carry: see purge.h. */
typedef struct purge_list {
    bool has_all;
    map names;
} purge_list;

/* A body, and how to load it. */
typedef struct load_source {
    const uint8_t *body; /* aligned to 8 */
    size_t size;
    bool trusted;             /* this process wrote it, so its rows need no checking */
    bool whole;               /* capture_whole wrote it */
    bool retries;             /* systems are enabled as now declared, unless switched at run time */
    const purge_list *purged; /* or NULL */
    const load_listener *listener; /* or NULL */
    size_t max_size; /* if it came as a string: this also bounds what it may make the world hold */
    bool is_checked; /* a load has found it sound, but for the script's data */
} load_source;

/* Whether a header is well formed and its section fits. `left` is the size of the body from the
 * header on. */
bool section_is_in_shape(const section_header *section, size_t left);

/* Whether this release knows the section's tag. */
bool load_knows(const section_header *section);

/* False with the store's error set. If its status is NEAP_FAILED, the state is in place but an
 * observer failed, or there was no room for some pending async results. */
bool load_body(neap_world *world, load_source source);

/* Loads what capture_whole wrote, and calls no observer. */
bool load_whole(neap_world *world, const bytes *body, const purge_list *purged);
