/* Starting, waiting for and killing programs. With arguments, this program is the child. */
#include "support.h"

#include "os/file.h"
#include "os/machine.h"
#include "os/process.h"
#include "os/terminal.h"

#include <errno.h>
#include <signal.h>

static char self[PATH_BYTES];
static char path[] = "/tmp/neap process.XXXXXX";

static int32_t start_self(const char *job, const char *word, process_options options) {
    return process_start((const char *[]){self, job, word, NULL}, options);
}

static bool is_locked(void) {
    bool taken;
    const int32_t lock = os_file_lock(path, &taken);
    if (lock >= 0) os_file_unlock(lock);
    return taken;
}

static bool comes_to_be_locked(bool wanted) {
    for (int i = 0; i < 3000 && is_locked() != wanted; i++) clock_sleep(0.01);
    return is_locked() == wanted;
}

static int be_child(const char *job, const char *word) {
    terminal_prepare();
    if (strcmp(job, "echo") == 0) {
        printf("[%s]\n", word);
        return 3;
    }
    if (strcmp(job, "crash") == 0) __builtin_trap();
    if (strcmp(job, "hold") == 0)
        while (os_file_lock(word, &(bool){0}) < 0) clock_sleep(0.01);
    else
        start_self("hold", word, (process_options){.is_tied = strcmp(job, "tie") == 0});
    clock_sleep(60);
    return 0;
}

static void arguments_reach_the_program_unchanged_and_its_output_a_file(void **state) {
    (void)state;
    static const char *const WORDS[] = {
        "",       "two words", "\"", "a\\\"b\\\\ c\\",      "C:\\a\\",
        "%PATH%", "*",         "\t", "caf\u00e9 \u4e16 & ^"};
    for (size_t i = 0; i < COUNT(WORDS); i++) {
        char text[64] = "", wanted[64];
        process_exit exit;
        const int32_t id = start_self("echo", WORDS[i], (process_options){.output = path});
        assert_true(process_wait(id, true, &exit));
        assert_int_equal(exit.code, 3);
        FILE *file = fopen(path, "r");
        fread(text, 1, sizeof text - 1, file);
        fclose(file);
        snprintf(wanted, sizeof wanted, "[%s]\n", WORDS[i]);
        assert_string_equal(text, wanted);
    }
}

static void a_missing_program_does_not_start(void **state) {
    (void)state;
    for (const char *const *name = NAMES("/no/such", "no-such"); *name; name++) {
        assert_int_equal(process_start(NAMES(*name), (process_options){0}), -1);
        assert_int_equal(errno, ENOENT);
    }
}

static void a_crash_is_told_as_a_signal(void **state) {
    (void)state;
    const int32_t id = start_self("crash", "", (process_options){.output = path});
    const process_exit exit = process_wait_any(60);
    assert_int_equal(exit.id, id);
    assert_int_equal(exit.signal, SIGILL);
}

static void assert_killing_ends_the_grandchild(const char *job, process_options options) {
    const int32_t id = start_self(job, path, options);
    assert_true(comes_to_be_locked(true));
    assert_false(process_wait(id, false, &(process_exit){0}));
    process_kill(id);
    assert_true(comes_to_be_locked(false));
}

static void killing_a_group_ends_its_children(void **state) {
    (void)state;
    assert_killing_ends_the_grandchild("start", (process_options){.own_group = true});
}

static void a_tied_child_dies_with_its_parent(void **state) {
    (void)state;
    assert_killing_ends_the_grandchild("tie", (process_options){0});
}

int main(int count, char **arguments) {
    if (!os_program_path(self)) return EXIT_FAILURE;
    if (count == 3) return be_child(arguments[1], arguments[2]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arguments_reach_the_program_unchanged_and_its_output_a_file),
        cmocka_unit_test(a_missing_program_does_not_start),
        cmocka_unit_test(a_crash_is_told_as_a_signal),
        cmocka_unit_test(killing_a_group_ends_its_children),
        cmocka_unit_test(a_tied_child_dies_with_its_parent),
    };
    if (!os_make_unique_file(path)) return EXIT_FAILURE;
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    remove(path);
    return failures;
}
