#include "os/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

_Static_assert(PATH_BYTES >= PATH_MAX, "realpath may write that many");

static uint64_t nanoseconds_of(struct timespec time) {
    return (uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec;
}

static file_status status_of(const struct stat *native) {
    return (file_status){S_ISREG(native->st_mode), (uint64_t)native->st_size, native->st_ino,
                         nanoseconds_of(native->st_ctim)};
}

bool os_file_status(const char *path, file_status *status) {
    struct stat native;
    if (stat(path, &native) != 0) return false;
    *status = status_of(&native);
    return true;
}

static void close_keeping_errno(int descriptor) {
    const int cause = errno;
    close(descriptor);
    errno = cause;
}

FILE *os_file_open(const char *path, file_status *status) {
    const int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0) return NULL;
    struct stat native;
    FILE *file = fstat(descriptor, &native) == 0 ? fdopen(descriptor, "rb") : NULL;
    if (file)
        *status = status_of(&native);
    else
        close_keeping_errno(descriptor);
    return file;
}

bool os_real_path(const char *path, char *real) {
    return realpath(path, real) != NULL;
}

bool os_make_unique_folder(char *pattern) {
    return mkdtemp(pattern) != NULL;
}

bool os_make_unique_file(char *pattern) {
    const int file = mkostemp(pattern, O_CLOEXEC);
    return file >= 0 && close(file) == 0;
}

void os_remove_files(const char *folder, const char *pattern, int32_t age) {
    DIR *listing = opendir(folder);
    if (!listing) return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        struct stat native;
        if (fnmatch(pattern, entry->d_name, 0) == 0 &&
            fstatat(dirfd(listing), entry->d_name, &native, AT_SYMLINK_NOFOLLOW) == 0 &&
            (age == 0 || time(NULL) - native.st_mtime >= age))
            unlinkat(dirfd(listing), entry->d_name, 0);
    }
    closedir(listing);
}

/* Locks the open file that `path` names, until it is closed. False with EWOULDBLOCK if another has
 * it, or has since renamed or removed it; with another errno if its file system has no locks. */
static bool try_lock(int descriptor, const char *path) {
    struct stat held, named;
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 || fstat(descriptor, &held) != 0) return false;
    if (stat(path, &named) == 0 && named.st_dev == held.st_dev && named.st_ino == held.st_ino)
        return true;
    errno = EWOULDBLOCK;
    return false;
}

int32_t os_file_lock(const char *path, bool *taken) {
    *taken = false;
    const int descriptor = open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0666);
    if (descriptor < 0 || try_lock(descriptor, path)) return descriptor;
    *taken = errno == EWOULDBLOCK;
    close_keeping_errno(descriptor);
    return -1;
}

void os_file_unlock(int32_t lock) {
    close(lock);
}

/* A writer locks its draft, so one that can be locked was left by a killed process. False if there
 * is no such file. */
static bool remove_if_stale(const char *temporary) {
    const int descriptor = open(temporary, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0) return false;
    if (try_lock(descriptor, temporary)) unlink(temporary);
    close(descriptor);
    return true;
}

/* Opens the first PATH.N.tmp that no writer has. Counting from 1 finds the stale ones with no need
 * to list the folder. */
static FILE *open_temporary(const char *path, char *temporary, size_t size) {
    unsigned number = 1;
    do snprintf(temporary, size, "%s.%u.tmp", path, number++);
    while (remove_if_stale(temporary));
    for (number = 1;; number++) {
        snprintf(temporary, size, "%s.%u.tmp", path, number);
        FILE *file = fopen(temporary, "wbxe");
        if (!file && errno != EEXIST) return NULL;
        if (!file) continue;
        if (try_lock(fileno(file), temporary) || errno != EWOULDBLOCK) return file;
        fclose(file);
    }
}

bool draft_open(file_draft *draft, const char *path) {
    struct stat old;
    const bool exists = stat(path, &old) == 0;
    draft->target = exists && realpath(path, draft->real) ? draft->real : path;
    draft->file = open_temporary(draft->target, draft->temporary, sizeof draft->temporary);
    if (draft->file && exists) fchmod(fileno(draft->file), old.st_mode & 0777);
    return draft->file != NULL;
}

/* Makes a renaming survive a power cut. Not every folder can be synced, and the file is whole
 * either way. */
static void sync_folder(char *path) {
    const int folder = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return;
    fsync(folder);
    close(folder);
}

/* Here and below, closing comes last because it ends the lock. */
bool draft_commit(file_draft *draft) {
    if (fflush(draft->file) != 0 || fsync(fileno(draft->file)) != 0 ||
        rename(draft->temporary, draft->target) != 0) {
        draft_discard(draft);
        return false;
    }
    sync_folder(draft->temporary);
    fclose(draft->file);
    return true;
}

void draft_discard(file_draft *draft) {
    const int cause = errno;
    unlink(draft->temporary);
    fclose(draft->file);
    errno = cause;
}
