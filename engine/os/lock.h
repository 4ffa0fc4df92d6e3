/* Locks on files, which end with their process however it ends. */
#pragma once

#include <stdbool.h>

/* Locks the open file that `path` names, until it is closed. False with EWOULDBLOCK if another has
 * it, or has since renamed or removed it; with another errno if its file system has no locks. */
bool lock_file(int descriptor, const char *path);
