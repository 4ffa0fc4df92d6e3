#include "os/file.h"

#include "os/machine.h"
#include "os/windows/win32.h"

#include <errno.h>
#include <io.h>
#include <wchar.h>

enum {
    UNIQUE_LETTERS = 6,
    /* A virus scanner or an indexer keeps a file open for a moment after it is written. */
    RENAME_TRIES = 50,
    RENAME_PAUSE_MILLISECONDS = 20
};

/* Windows counts in 100 ns from 1601. */
static uint64_t nanoseconds_of(uint64_t time) {
    const uint64_t start_of_1970 = 116444736000000000;
    return time > start_of_1970 ? (time - start_of_1970) * 100 : 0;
}

static uint64_t join(DWORD high, DWORD low) {
    return (uint64_t)high << 32 | low;
}

static bool read_status(HANDLE file, file_status *status) {
    BY_HANDLE_FILE_INFORMATION about;
    FILE_BASIC_INFO times;
    *status = (file_status){0};
    if (GetFileType(file) != FILE_TYPE_DISK) return true;
    if (!GetFileInformationByHandle(file, &about) ||
        !GetFileInformationByHandleEx(file, FileBasicInfo, &times, sizeof times))
        return windows_failed();
    /* FAT has no time of change. */
    const LARGE_INTEGER changed =
        times.ChangeTime.QuadPart ? times.ChangeTime : times.LastWriteTime;
    *status = (file_status){!(about.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY),
                            join(about.nFileSizeHigh, about.nFileSizeLow),
                            join(about.nFileIndexHigh, about.nFileIndexLow),
                            nanoseconds_of((uint64_t)changed.QuadPart)};
    return true;
}

bool os_file_status(const char *path, file_status *status) {
    const HANDLE file = windows_open(path, FILE_READ_ATTRIBUTES, SHARE_ALL, OPEN_EXISTING);
    if (!file) return false;
    const bool known = read_status(file, status);
    windows_close(file);
    return known;
}

uint64_t os_file_clock(void) {
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    return nanoseconds_of(join(now.dwHighDateTime, now.dwLowDateTime));
}

FILE *os_file_open(const char *path, file_status *status) {
    const HANDLE file = windows_open(path, GENERIC_READ, SHARE_ALL, OPEN_EXISTING);
    if (!file) return NULL;
    if (read_status(file, status)) return windows_stream(file, "rb");
    windows_close(file);
    return NULL;
}

/* A path is given out as C:/folder/file or //server/share/file. */
static bool narrow_path(wchar_t *wide, DWORD length, char *path) {
    if (!length) return windows_failed();
    if (length >= WIDE_PATH_LENGTH) {
        errno = ENAMETOOLONG;
        return false;
    }
    for (wchar_t *slash = wide; (slash = wcschr(slash, L'\\'));) *slash = L'/';
    if (wcsncmp(wide, L"//?/UNC/", 8) == 0)
        *(wide += 6) = L'/';
    else if (wcsncmp(wide, L"//?/", 4) == 0)
        wide += 4;
    return windows_narrow(wide, path, PATH_BYTES);
}

bool os_real_path(const char *path, char *real) {
    wchar_t wide[WIDE_PATH_LENGTH];
    const HANDLE file = windows_open(path, FILE_READ_ATTRIBUTES, SHARE_ALL, OPEN_EXISTING);
    if (!file) return false;
    const DWORD length = GetFinalPathNameByHandleW(file, wide, WIDE_PATH_LENGTH, 0);
    CloseHandle(file);
    /* Some drives, such as those in memory, can't say. They have no links. */
    if (!length) return windows_path(path, wide) && narrow_path(wide, (DWORD)wcslen(wide), real);
    return narrow_path(wide, length, real);
}

bool os_program_path(char *real) {
    wchar_t wide[WIDE_PATH_LENGTH];
    char given[PATH_BYTES];
    return narrow_path(wide, GetModuleFileNameW(NULL, wide, WIDE_PATH_LENGTH), given) &&
           os_real_path(given, real);
}

bool windows_temporary_folder(char *path) {
    wchar_t wide[WIDE_PATH_LENGTH];
    return narrow_path(wide, GetTempPathW(WIDE_PATH_LENGTH, wide), path);
}

static bool make_folder(const char *path) {
    wchar_t wide[WIDE_PATH_LENGTH];
    return windows_path(path, wide) && (CreateDirectoryW(wide, NULL) || windows_failed());
}

static bool make_file(const char *path) {
    const HANDLE file = windows_open(path, GENERIC_WRITE, SHARE_ALL, CREATE_NEW);
    return file && CloseHandle(file);
}

/* Windows' names ignore case. What is made takes its permissions from its folder. */
static bool make_unique(char *pattern, bool (*make)(const char *)) {
    static const char LETTERS[] = "abcdefghijklmnopqrstuvwxyz0123456789";
    char *const end = pattern + strlen(pattern) - UNIQUE_LETTERS;
    uint8_t random[UNIQUE_LETTERS];
    do {
        if (!machine_random(random, sizeof random)) return windows_failed();
        for (size_t i = 0; i < sizeof random; i++)
            end[i] = LETTERS[random[i] % (sizeof LETTERS - 1)];
        if (make(pattern)) return true;
    } while (errno == EEXIST);
    return false;
}

bool os_make_unique_folder(char *pattern) {
    return make_unique(pattern, make_folder);
}

bool os_make_unique_file(char *pattern) {
    return make_unique(pattern, make_file);
}

/* Windows' own matching would also try short names, and let ? match nothing. */
static bool matches(const char *pattern, const char *name) {
    if (*pattern == '*') return matches(pattern + 1, name) || (*name && matches(pattern, name + 1));
    if (!*pattern || !*name) return *pattern == *name;
    return (*pattern == '?' || *pattern == *name) && matches(pattern + 1, name + 1);
}

void os_remove_files(const char *folder, const char *pattern, int32_t age) {
    wchar_t wide[WIDE_PATH_LENGTH];
    char name[3 * MAX_PATH], path[PATH_BYTES + sizeof name];
    WIN32_FIND_DATAW entry;
    snprintf(path, sizeof path, "%s/*", folder);
    if (!windows_path(path, wide)) return;
    const HANDLE listing = FindFirstFileW(wide, &entry);
    if (listing == INVALID_HANDLE_VALUE) return;
    const uint64_t newest = os_file_clock() - (uint64_t)age * 1000000000;
    do {
        const FILETIME time = entry.ftLastWriteTime;
        if (!windows_narrow(entry.cFileName, name, sizeof name) || !matches(pattern, name) ||
            (age && nanoseconds_of(join(time.dwHighDateTime, time.dwLowDateTime)) > newest))
            continue;
        snprintf(path, sizeof path, "%s/%s", folder, name);
        if (windows_path(path, wide)) DeleteFileW(wide);
    } while (FindNextFileW(listing, &entry));
    FindClose(listing);
}

/* No one else can read or write what is locked, so that is a byte far past the file's end. */
int32_t os_file_lock(const char *path, bool *taken) {
    *taken = false;
    const HANDLE file = windows_open(path, GENERIC_WRITE, SHARE_ALL, OPEN_ALWAYS);
    if (!file) return -1;
    if (LockFileEx(file, LOCKFILE_EXCLUSIVE_LOCK | LOCKFILE_FAIL_IMMEDIATELY, 0, 1, 0,
                   &(OVERLAPPED){.OffsetHigh = INT32_MAX}))
        return windows_number(file);
    *taken = GetLastError() == ERROR_LOCK_VIOLATION;
    windows_failed();
    CloseHandle(file);
    return -1;
}

void os_file_unlock(int32_t lock) {
    UnlockFileEx(windows_handle(lock), 0, 1, 0, &(OVERLAPPED){.OffsetHigh = INT32_MAX});
    CloseHandle(windows_handle(lock));
}

/* A writer lets no one else remove its draft, so one that can be removed was left by a killed
 * process. False if there is no such file. */
static bool remove_if_stale(const char *temporary) {
    wchar_t wide[WIDE_PATH_LENGTH];
    return windows_path(temporary, wide) &&
           (DeleteFileW(wide) || GetLastError() == ERROR_SHARING_VIOLATION);
}

/* Opens the first PATH.N.tmp that no writer has. */
static FILE *open_temporary(const char *path, char *temporary, size_t size) {
    unsigned number = 1;
    do snprintf(temporary, size, "%s.%u.tmp", path, number++);
    while (remove_if_stale(temporary));
    for (number = 1;; number++) {
        snprintf(temporary, size, "%s.%u.tmp", path, number);
        const HANDLE file =
            windows_open(temporary, GENERIC_WRITE | DELETE, FILE_SHARE_READ, CREATE_NEW);
        if (file) return windows_stream(file, "wb");
        if (errno != EEXIST && errno != EBUSY) return NULL;
    }
}

bool draft_open(file_draft *draft, const char *path) {
    draft->target = os_real_path(path, draft->real) ? draft->real : path;
    draft->file = open_temporary(draft->target, draft->temporary, sizeof draft->temporary);
    return draft->file != NULL;
}

static HANDLE handle_of(const file_draft *draft) {
    return (HANDLE)_get_osfhandle(_fileno(draft->file));
}

/* The newer call can replace a file that is being read, but only on NTFS. */
static bool rename_open_file(HANDLE file, const char *target) {
    enum {
        RENAME_WITH_FLAGS = 22,
        REPLACE = 1,
        EVEN_IF_OPEN = 2
    };
    /* As FILE_RENAME_INFO. */
    struct {
        DWORD flags;
        HANDLE folder;
        DWORD name_bytes;
        wchar_t name[WIDE_PATH_LENGTH];
    } request = {0};
    if (!windows_path(target, request.name)) return false;
    request.name_bytes = (DWORD)(wcslen(request.name) * sizeof(wchar_t));
    for (int tries = 1;; tries++) {
        request.flags = REPLACE | EVEN_IF_OPEN;
        if (SetFileInformationByHandle(file, (FILE_INFO_BY_HANDLE_CLASS)RENAME_WITH_FLAGS, &request,
                                       sizeof request))
            return true;
        request.flags = REPLACE;
        if (SetFileInformationByHandle(file, FileRenameInfo, &request, sizeof request)) return true;
        windows_failed();
        if ((errno != EACCES && errno != EBUSY) || tries == RENAME_TRIES) return false;
        Sleep(RENAME_PAUSE_MILLISECONDS);
    }
}

/* The second flush makes the renaming survive a power cut. Closing comes last, as it lets others
 * remove the draft. */
bool draft_commit(file_draft *draft) {
    if (fflush(draft->file) != 0 || !(FlushFileBuffers(handle_of(draft)) || windows_failed()) ||
        !rename_open_file(handle_of(draft), draft->target)) {
        draft_discard(draft);
        return false;
    }
    FlushFileBuffers(handle_of(draft));
    fclose(draft->file);
    return true;
}

void draft_discard(file_draft *draft) {
    const int cause = errno;
    fclose(draft->file);
    remove_if_stale(draft->temporary);
    errno = cause;
}
