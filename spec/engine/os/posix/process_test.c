/* Starting, waiting for and killing programs. */
#include "support.h"

#include "os/file.h"
#include "os/process.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void arguments_reach_the_program_unchanged_and_its_output_a_file(void **state) {
    (void)state;
    char path[] = "/tmp/neap-process.XXXXXX", text[32] = "";
    assert_true(os_make_unique_file(path));
    const char *words[] = {"sh", "-c", "echo \"$0\"; echo b >&2; exit 3", "$a *'", NULL};
    process_exit exit;
    assert_true(process_wait(process_start(words, (process_options){.output = path}), true, &exit));
    FILE *file = fopen(path, "r");
    assert_int_equal(fread(text, 1, sizeof text - 1, file), 8);
    fclose(file);
    remove(path);
    assert_string_equal(text, "$a *'\nb\n");
    assert_int_equal(exit.code, 3);
}

static void a_missing_program_does_not_start(void **state) {
    (void)state;
    /* qemu turns vfork into fork, so posix_spawn can't learn that the child's exec failed. */
    const char *port = getenv("NEAP_PORT");
    if (port && strcmp(port, "arm64") == 0) skip();
    assert_int_equal(process_start((const char *[]){"/no/such", NULL}, (process_options){0}), -1);
    assert_int_equal(errno, ENOENT);
}

/* The pipe closes only once the child's own child has ended too. */
static void killing_a_group_ends_its_children(void **state) {
    (void)state;
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    char output[32], byte;
    snprintf(output, sizeof output, "/dev/fd/%d", ends[1]);
    const int32_t id =
        process_start((const char *[]){"sh", "-c", "sleep 60 & echo; wait", NULL},
                      (process_options){.output = output, .own_group = true, .low_priority = true});
    close(ends[1]);
    assert_int_equal(read(ends[0], &byte, 1), 1);
    assert_false(process_wait(id, false, &(process_exit){0}));
    process_kill(id);
    assert_int_equal(poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, 30000), 1);
    close(ends[0]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arguments_reach_the_program_unchanged_and_its_output_a_file),
        cmocka_unit_test(a_missing_program_does_not_start),
        cmocka_unit_test(killing_a_group_ends_its_children),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
