/* The bridge for what the command line needs of files that Lua lacks. See bridge.h. A call that
 * fails leaves its cause in errno. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

enum {
    NEAP_LOCK_FAILED = -1,
    NEAP_LOCK_TAKEN = -2
};

/* Locks a file, which it makes if need be, until the unlock or the end of the process. Returns what
 * the unlock takes, or one of the above. */
int32_t neap_bridge_lock(const char *path);
void neap_bridge_unlock(int32_t lock);

/* As neap_bridge_digest of all that a file holds, in constant memory. */
bool neap_bridge_digest_file(const char *path, char *hex);

#pragma GCC visibility pop
