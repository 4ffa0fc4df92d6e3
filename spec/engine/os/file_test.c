/* Files whose paths are long, and have spaces and letters beyond any one code page. */
#include "support.h"

#include "os/file.h"

#include <errno.h>

enum {
    DEPTH = 8
};

static char folder[PATH_BYTES], path[PATH_BYTES], draft_path[PATH_BYTES];

static int make_folders(void **state) {
    (void)state;
    char *end = stpcpy(folder, "/tmp");
    for (int i = 0; i < DEPTH; i++) {
        end = stpcpy(end, "/neap's caf\u00e9 \u4e16\u754c, with a rather long name.XXXXXX");
        if (!os_make_unique_folder(folder)) return -1;
    }
    stpcpy(stpcpy(path, folder), "/\u00e9t\u00e9 1.neap");
    stpcpy(stpcpy(draft_path, path), ".1.tmp");
    return 0;
}

static int remove_folders(void **state) {
    (void)state;
    os_remove_files(folder, "*", 0);
    for (int i = 0; i < DEPTH; i++) {
        if (remove(folder) != 0) return -1;
        *strrchr(folder, '/') = 0;
    }
    return 0;
}

static void put(const char *to, const char *text) {
    FILE *file = fopen(to, "we");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

static void assert_holds(const char *text) {
    char found[64] = "";
    file_status status;
    FILE *file = os_file_open(path, &status);
    assert_non_null(file);
    assert_int_equal(fread(found, 1, sizeof found - 1, file), status.size);
    fclose(file);
    assert_string_equal(found, text);
}

static bool exists(const char *name) {
    return os_file_status(name, &(file_status){0});
}

static void bytes_are_kept_as_they_are(void **state) {
    (void)state;
    put(path, "a\nb\r\n\032c");
    assert_holds("a\nb\r\n\032c");
}

static void a_draft_replaces_its_file_only_when_it_is_committed(void **state) {
    (void)state;
    file_draft kept, dropped;
    file_status before, after;
    put(path, "old");
    assert_true(os_file_status(path, &before));
    assert_true(draft_open(&kept, path));
    assert_true(draft_open(&dropped, path));
    fputs("new\n", kept.file);
    fputs("other", dropped.file);
    draft_discard(&dropped);
    assert_holds("old");
    assert_true(draft_commit(&kept));
    assert_holds("new\n");
    assert_true(os_file_status(path, &after));
    assert_int_not_equal(before.identity, after.identity);
    assert_false(exists(draft_path) || exists(dropped.temporary));
}

static void a_draft_that_a_killed_process_left_is_removed(void **state) {
    (void)state;
    file_draft draft;
    put(draft_path, "half");
    assert_true(draft_open(&draft, path));
    assert_true(draft_commit(&draft));
    assert_holds("");
    assert_false(exists(draft_path));
}

static void a_lock_has_one_holder_and_leaves_its_file_readable(void **state) {
    (void)state;
    bool taken;
    put(path, "text");
    const int32_t first = os_file_lock(path, &taken);
    assert_true(first >= 0);
    assert_int_equal(os_file_lock(path, &taken), -1);
    assert_true(taken);
    assert_holds("text");
    os_file_unlock(first);
    const int32_t second = os_file_lock(path, &taken);
    assert_true(second >= 0);
    os_file_unlock(second);
}

static void a_real_path_has_no_dots_and_only_forward_slashes(void **state) {
    (void)state;
    char roundabout[PATH_BYTES], real[PATH_BYTES];
    file_status status;
    put(path, "");
    stpcpy(stpcpy(stpcpy(roundabout, folder), "/./.."), path + (strrchr(folder, '/') - folder));
    assert_true(os_real_path(roundabout, real));
    assert_string_equal(strstr(real, "/neap's"), strstr(path, "/neap's"));
    assert_true(os_file_status(folder, &status));
    assert_false(status.is_regular);
    assert_false(os_real_path(draft_path, real));
    assert_int_equal(errno, ENOENT);
}

static void files_are_removed_by_name_and_age(void **state) {
    (void)state;
    put(path, "");
    put(draft_path, "");
    os_remove_files(folder, "*", 3600);
    os_remove_files(folder, "*.neap?", 0);
    assert_true(exists(path) && exists(draft_path));
    os_remove_files(folder, "*.?.tmp", 0);
    assert_true(exists(path) && !exists(draft_path));
}

#define FOLDER_TEST(test) cmocka_unit_test_setup_teardown(test, make_folders, remove_folders)

int main(void) {
    const struct CMUnitTest tests[] = {
        FOLDER_TEST(bytes_are_kept_as_they_are),
        FOLDER_TEST(a_draft_replaces_its_file_only_when_it_is_committed),
        FOLDER_TEST(a_draft_that_a_killed_process_left_is_removed),
        FOLDER_TEST(a_lock_has_one_holder_and_leaves_its_file_readable),
        FOLDER_TEST(a_real_path_has_no_dots_and_only_forward_slashes),
        FOLDER_TEST(files_are_removed_by_name_and_age),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
