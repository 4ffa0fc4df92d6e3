/* Reading a cgroup's limits, from files made to look like the kernel's. */
#include "support.h"

#include "os/linux/cgroup.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static char root[32];

static int make_root(void **state) {
    (void)state;
    snprintf(root, sizeof root, "/tmp/neap-cgroup.XXXXXX");
    return mkdtemp(root) ? 0 : -1;
}

static int remove_one(const char *path, const struct stat *file, int kind, struct FTW *walk) {
    (void)file, (void)kind, (void)walk;
    return remove(path);
}

static int remove_root(void **state) {
    (void)state;
    return nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

static void put(const char *name, const char *text) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = strchr(path + strlen(root), '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void expect(uint64_t cores, uint64_t bytes) {
    char membership[PATH_MAX];
    snprintf(membership, sizeof membership, "%s/self", root);
    const cgroup_limits limits = cgroup_read(membership, root);
    assert_int_equal(limits.cores, cores);
    assert_int_equal(limits.bytes, bytes);
}

static void a_container_has_its_limits_at_the_root(void **state) {
    (void)state;
    put("self", "0::/\n");
    put("cpu.max", "250000 100000\n");
    put("memory.max", "536870912\n");
    expect(3, 536870912);
    put("cpu.max", "5000 100000\n");
    expect(1, 536870912);
}

static void the_tightest_ancestor_counts(void **state) {
    (void)state;
    put("self", "0::/slurm/job:7/step\n");
    put("slurm/cpu.max", "800000 100000\n");
    put("slurm/job:7/cpu.max", "200000 100000\n");
    put("slurm/job:7/step/cpu.max", "max 100000\n");
    put("slurm/memory.max", "1000\n");
    put("slurm/job:7/step/memory.max", "2000\n");
    put("other/memory.max", "1\n");
    expect(2, 1000);
}

static void version_1_is_read_though_the_path_is_the_hosts(void **state) {
    (void)state;
    put("self", "9:pids:/docker/abc\n4:cpu,cpuacct:/docker/abc\n3:memory:/docker/abc\n");
    put("cpu,cpuacct/cpu.cfs_quota_us", "400000\n");
    put("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    put("memory/memory.limit_in_bytes", "8589934592\n");
    expect(4, 8589934592);
    put("cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    expect(UINT64_MAX, 8589934592);
}

static void what_is_missing_or_malformed_is_no_limit(void **state) {
    (void)state;
    expect(UINT64_MAX, UINT64_MAX);
    put("self", "nonsense\n\n1:cpu\n0::/\n");
    put("cpu.max", "100000 0\n");
    put("memory.max", "max\n");
    expect(UINT64_MAX, UINT64_MAX);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_container_has_its_limits_at_the_root),
        TEST(the_tightest_ancestor_counts),
        TEST(version_1_is_read_though_the_path_is_the_hosts),
        TEST(what_is_missing_or_malformed_is_no_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
