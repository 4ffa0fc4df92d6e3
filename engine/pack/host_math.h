/* The entries that every host table shares: the elementary functions. They touch no state and can't
 * fail, so they need no batch and no guard. */
#pragma once

#include "base/elementary.h"

#define HOST_MATH_ENTRY(name) .math_##name = elementary_##name

/* For a neap_host's initialiser. */
#define HOST_MATH_ENTRIES ELEMENTARY_FUNCTIONS(HOST_MATH_ENTRY, HOST_MATH_ENTRY)
