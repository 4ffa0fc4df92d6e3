/* The limits that Linux's control groups put on a process, as in a container or a batch job. */
#pragma once

#include <stdint.h>

/* UINT64_MAX is no limit. */
typedef struct cgroup_limits {
    uint64_t cores; /* the CPU quota, rounded up */
    uint64_t bytes;
} cgroup_limits;

/* The tightest limits of the groups that the file `membership` lists and of their ancestors, for
 * either version of the hierarchy under the folder `mount`. A file that can't be read is no limit.
 */
cgroup_limits cgroup_read(const char *membership, const char *mount);

/* This process's, read once. */
cgroup_limits cgroup_own(void);
