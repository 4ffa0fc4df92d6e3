/* What ISO C lacks for files. A call that fails leaves its cause in errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum {
    PATH_BYTES = 4096 /* the longest path, with its 0 */
};

typedef struct file_status {
    bool is_regular; /* not a folder, a pipe or a device */
    uint64_t size;
    uint64_t identity; /* differs once another file has taken its name */
    uint64_t changed;  /* when it was last written or replaced, on os_file_clock's scale */
} file_status;

bool os_file_status(const char *path, file_status *status);

/* Nanoseconds on the clock that files are stamped by. */
uint64_t os_file_clock(void);

/* Opens a file to read. Unlike fopen, it doesn't wait for a pipe's writer. NULL on failure. */
FILE *os_file_open(const char *path, file_status *status);

/* Each writes up to PATH_BYTES: an absolute path with no links or dots. */
bool os_real_path(const char *path, char *real);
bool os_program_path(char *real);

/* Each makes a private folder or empty file, and replaces the pattern's last six X's to name it. */
bool os_make_unique_folder(char *pattern);
bool os_make_unique_file(char *pattern);

/* Removes a folder's files whose names match a glob pattern, and that were last written at least so
 * many seconds ago. With 0, their times don't count. */
void os_remove_files(const char *folder, const char *pattern, int32_t age);

/* Locks a file, which it makes if need be, until the unlock or the end of the process. Returns what
 * the unlock takes, or -1; `*taken` then says whether that is because another holds the lock. */
int32_t os_file_lock(const char *path, bool *taken);
void os_file_unlock(int32_t lock);

/* A temporary file that will replace another in one step, so that a crash leaves either the old
 * file or the whole new one. */
typedef struct file_draft {
    FILE *file;
    const char *target;
    char real[PATH_BYTES];
    char temporary[PATH_BYTES + 32];
} file_draft;

/* Also removes the drafts of this path that killed processes left. The path is borrowed. */
bool draft_open(file_draft *draft, const char *path);

/* One of these must follow an open that worked. A commit that fails discards the draft. */
bool draft_commit(file_draft *draft);
void draft_discard(file_draft *draft);
