/* A world's systems: adding, finding, replacing and removing them, and planning their order. */
#pragma once

#include "schedule/plan.h"
#include "tick/system.h"

typedef struct system_registry {
    system_list all; /* in the order declared, with the observers */
    system_list observers;
    system_names names;
    phases phases;
    plan plan;
    bool planned; /* the plan is up to date */
    uint64_t plans_made;
} system_registry;

/* These return false or NULL with the store's error set. */

/* Whether a new system may have this name. */
bool systems_check_name(neap_world *world, const char *name);

struct system *systems_add(neap_world *world, const neap_system_def *def, system_body body);

/* By its full name. The second sets no error. */
struct system *systems_find(neap_world *world, const char *name);
struct system *systems_get(const neap_world *world, const char *name);

/* An observer's `exit` is first called for all that it has entered. */
bool systems_remove(neap_world *world, struct system *system);

/* Remaking gives a replacement of the same name. That is then either swapped in, which can't fail,
 * or freed with system_free. Patching does both steps. */
struct system *systems_remake(neap_world *world, const struct system *old,
                              const neap_system_def *def, system_body body);
void systems_swap(neap_world *world, struct system *old, struct system *replacement);
bool systems_patch(neap_world *world, const neap_system_def *def, system_body body);

/* Brings the plan up to date. */
bool systems_plan(neap_world *world);
