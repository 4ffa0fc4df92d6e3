/* Making a system from its definition. */
#pragma once

#include "tick/system.h"

/* Checks a definition and makes its system, which the world does not list yet. NULL with the
 * store's error set. */
struct system *system_make(neap_world *world, const neap_system_def *def, system_body body);
