/* Listing what a system reads and writes, from its definition and its kernel, and refusing
 * combinations that are ambiguous. */
#pragma once

#include "tick/system.h"

bool terms_gather(store *store, struct system *system, const neap_system_def *def);
