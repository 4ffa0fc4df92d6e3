/* Working out what a system touches, from its definition and its kernel, and refusing the mixes
 * that have no one meaning. */
#pragma once

#include "tick/system.h"

bool terms_gather(store *store, struct system *system, const neap_system_def *def);
