#include "os/windows/libc.h"

#include "os/windows/win32.h"

typedef struct comparison {
    int (*compare)(const void *a, const void *b, void *user);
    void *user;
} comparison;

static int compare_with_user_first(void *user, const void *a, const void *b) {
    const comparison *given = user;
    return given->compare(a, b, given->user);
}

void qsort_r(void *items, size_t count, size_t size,
             int (*compare)(const void *a, const void *b, void *user), void *user) {
    if (count) qsort_s(items, count, size, compare_with_user_first, &(comparison){compare, user});
}

char *stpcpy(char *to, const char *from) {
    const size_t length = strlen(from);
    return (char *)memcpy(to, from, length + 1) + length;
}

FILE *fopen(const char *path, const char *mode) {
    wchar_t wide[WIDE_PATH_LENGTH];
    wchar_t wide_mode[] = {(wchar_t)mode[0], L'b', L'N', 0, 0};
    if (strchr(mode, '+')) wide_mode[3] = L'+';
    return windows_path(path, wide) ? _wfopen(wide, wide_mode) : NULL;
}

int remove(const char *path) {
    wchar_t wide[WIDE_PATH_LENGTH];
    if (!windows_path(path, wide)) return -1;
    const DWORD attributes = GetFileAttributesW(wide);
    const bool is_folder =
        attributes != INVALID_FILE_ATTRIBUTES && attributes & FILE_ATTRIBUTE_DIRECTORY;
    return (is_folder ? RemoveDirectoryW(wide) : DeleteFileW(wide)) || windows_failed() ? 0 : -1;
}
