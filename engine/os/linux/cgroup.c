#include "os/linux/cgroup.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The word at a place in a file's first line, if it is a positive number; otherwise 0. */
static uint64_t read_number(const char *folder, const char *name, int place) {
    char path[PATH_MAX];
    char line[64];
    if ((size_t)snprintf(path, sizeof path, "%s/%s", folder, name) >= sizeof path) return 0;
    FILE *file = fopen(path, "re");
    if (!file) return 0;
    const char *word = fgets(line, sizeof line, file);
    fclose(file);
    if (word && place) word = strchr(word, ' ');
    const long long number = word ? strtoll(word, NULL, 10) : 0;
    return number > 0 ? (uint64_t)number : 0;
}

static void tighten(uint64_t *limit, uint64_t to) {
    if (to && to < *limit) *limit = to;
}

static void tighten_cores(cgroup_limits *limits, uint64_t quota, uint64_t period) {
    if (period) tighten(&limits->cores, (quota + period - 1) / period);
}

static void read_group(cgroup_limits *limits, const char *folder) {
    tighten_cores(limits, read_number(folder, "cpu.max", 0), read_number(folder, "cpu.max", 1));
    tighten_cores(limits, read_number(folder, "cpu.cfs_quota_us", 0),
                  read_number(folder, "cpu.cfs_period_us", 0));
    tighten(&limits->bytes, read_number(folder, "memory.max", 0));
    tighten(&limits->bytes, read_number(folder, "memory.limit_in_bytes", 0));
}

/* A line is "ID:CONTROLLERS:PATH", with no controllers in version 2. A container may be shown the
 * host's path while its own group is mounted as the root, so the walk passes missing folders. */
static void read_hierarchy(cgroup_limits *limits, const char *mount, char *line) {
    strsep(&line, ":");
    const char *controllers = strsep(&line, ":");
    const char *path = strsep(&line, "\n");
    char folder[PATH_MAX];
    if (!path || (*controllers && !strstr(controllers, "cpu") && !strstr(controllers, "memory")))
        return;
    if ((size_t)snprintf(folder, sizeof folder, "%s/%s%s", mount, controllers, path) >=
        sizeof folder)
        return;
    char *root_end = folder + strlen(folder) - strlen(path);
    for (char *end = root_end + strlen(path); end; end = strrchr(root_end, '/')) {
        *end = 0;
        read_group(limits, folder);
    }
}

cgroup_limits cgroup_read(const char *membership, const char *mount) {
    cgroup_limits limits = {UINT64_MAX, UINT64_MAX};
    FILE *file = fopen(membership, "re");
    if (!file) return limits;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) read_hierarchy(&limits, mount, line);
    fclose(file);
    return limits;
}

static cgroup_limits own;

static void read_own(void) {
    own = cgroup_read("/proc/self/cgroup", "/sys/fs/cgroup");
}

cgroup_limits cgroup_own(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_own);
    return own;
}
