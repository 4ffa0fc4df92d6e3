/* The part of a world's state that a scripting host holds: its scripts' variables, and the values
 * in object fields. The core sees that as bytes, and an object as a handle.
 *
 * A world with no such host keeps the bytes that it loaded, and saves them again. */
#pragma once

#include "base/vector.h"

#include <neap/neap.h>

/* Marks a template: the handle of an object in a default or a prefab. The host gives each entity a
 * copy. */
#define OBJECT_TEMPLATE 0x80000000U

/* An object field that is not nil. When saving, `key` numbers these from 1. When hashing, it is
 * derived from where the field is. */
typedef struct object_use {
    double key;
    uint32_t handle;
} object_use;

typedef VECTOR(object_use) object_uses;

typedef struct saved_script {
    const uint8_t *data; /* NULL if the save has none */
    size_t size;
    uint64_t seed;
    size_t most_objects; /* that the rest of the save has room for */
    bool is_checked;     /* the rest of the save is known to be sound */
} saved_script;

/* What a load gives each of a save's keys: a handle, or 0 if the value could not be saved. */
typedef struct loaded_objects {
    const uint32_t *handles;
    size_t count;
    bool needs_check; /* reading them would run a module, so they must be read again once checked */
} loaded_objects;

/* Those that return false have set the store's error. */
typedef struct script_hooks {
    /* Appends the variables and the objects in `uses`, serialized. When `hashing`, it may append
     * nothing. */
    bool (*write)(neap_world *world, const object_uses *uses, bool hashing, memory *memory,
                  bytes *out);
    /* Checks and decodes a save's bytes, without changing the world. */
    bool (*read)(neap_world *world, const saved_script *saved, loaded_objects *objects);
    /* Puts what `read` decoded into the world. A load calls it before the observers' `enter`, and
     * with `again` set after it. */
    void (*place)(neap_world *world, bool again);
    /* Whether a save can hold the value. */
    bool (*can_save)(neap_world *world, uint32_t handle);
    /* Gives entities their own copies of templates. Called once commands have been applied, if the
     * world `has_templates`. */
    void (*settle)(neap_world *world);
    /* Called after `write`. Appends the same without what another process in this state may lack,
     * and with only the first `count` uses; or nothing, if that would make no difference. */
    bool (*share)(neap_world *world, const object_uses *uses, size_t count, memory *memory,
                  bytes *out);
} script_hooks;

typedef struct script_data {
    const script_hooks *hooks; /* NULL without a scripting host */
    bytes carried;             /* without one, the bytes that were loaded */
    bytes origin;              /* how the world was declared: see docs/formats.md */
    memory origin_memory;      /* apart, so that a world at its limit can still be saved */
    bool has_templates;        /* some default or prefab has an object that each entity copies */
} script_data;
