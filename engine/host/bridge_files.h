/* The bridge to os/file.h, for what Lua's own libraries lack; see bridge.h. A call that fails
 * leaves its cause in errno. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

/* Writes up to 4,096 bytes: the path with no links or dots. False if there is no such file. */
bool neap_bridge_real_path(const char *path, char *real);

/* As os_make_unique_folder and os_make_unique_file. */
bool neap_bridge_private_folder(char *pattern);
bool neap_bridge_private_file(char *pattern);

enum {
    NEAP_LOCK_FAILED = -1,
    NEAP_LOCK_TAKEN = -2
};

/* Locks a file, which it makes if need be, until the unlock or the end of the process. Returns what
 * the unlock takes, or one of the above. */
int32_t neap_bridge_lock(const char *path);
void neap_bridge_unlock(int32_t lock);

/* Writes to `stamp` a text that changes whenever the file is written or replaced, or "" if there is
 * no such file. Returns the time of that change, in the seconds of neap_bridge_file_now, or else 0.
 */
double neap_bridge_file_stamp(const char *path, char *stamp, size_t size);
double neap_bridge_file_now(void);

/* Hashes a text. Writes 16 hex digits and a 0 to `hex`. */
void neap_bridge_digest(const char *text, size_t length, char *hex);

/* Writes 16 hex digits that no one can guess, and a 0. */
bool neap_bridge_secret(char *hex);

/* As neap_bridge_digest of all that a file holds, in constant memory. */
bool neap_bridge_digest_file(const char *path, char *hex);

#pragma GCC visibility pop
