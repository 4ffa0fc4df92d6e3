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
    const bool updates = strchr(mode, '+');
    const DWORD access = (*mode == 'r' || updates ? GENERIC_READ : 0) |
                         (*mode != 'r' || updates ? GENERIC_WRITE : 0);
    const DWORD disposition = *mode == 'r'        ? OPEN_EXISTING
                              : *mode == 'a'      ? OPEN_ALWAYS
                              : strchr(mode, 'x') ? CREATE_NEW
                                                  : CREATE_ALWAYS;
    const HANDLE file = windows_open(path, access, SHARE_ALL, disposition);
    return file ? windows_stream(file, (char[]){*mode, 'b', updates ? '+' : 0, 0}) : NULL;
}

int remove(const char *path) {
    wchar_t wide[WIDE_PATH_LENGTH];
    if (!windows_path(path, wide)) return -1;
    const DWORD attributes = GetFileAttributesW(wide);
    const bool is_folder =
        attributes != INVALID_FILE_ATTRIBUTES && attributes & FILE_ATTRIBUTE_DIRECTORY;
    return (is_folder ? RemoveDirectoryW(wide) : DeleteFileW(wide)) || windows_failed() ? 0 : -1;
}
