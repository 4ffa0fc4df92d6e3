/* One session that touches every feature of neap.h, as a list of steps of one call each.
 *
 * To cover a new feature, add a line to `scenario_steps`, and to `scenario_check` whatever must
 * hold of it after any tick. A step may be tried twice, or after earlier ones have failed. */
#pragma once

#include "support.h"

typedef struct scene {
    neap_world *world;
    uint32_t bundle;    /* the last that was resolved */
    neap_entity entity; /* the last that was spawned alone */
    neap_entity other;  /* what `entity` is related to */
    neap_string string; /* the last that was interned */
    int enters, exits;
} scene;

typedef struct step {
    const char *name;
    neap_status (*call)(scene *scene, const void *argument);
    const void *argument;
    bool runs_systems; /* so it may fail half done */
} step;

extern const step scenario_steps[];
extern const size_t scenario_length;

/* Checks what holds after every whole tick, whatever went wrong before it. */
void scenario_check(const scene *scene);
