#include "os/windows/win32.h"

#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <math.h>
#include <wchar.h>

static int errno_of(DWORD code) {
    switch (code) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_BAD_NETPATH:
    case ERROR_BAD_NET_NAME:
    case ERROR_INVALID_NAME:
    case ERROR_BAD_PATHNAME: return ENOENT;
    case ERROR_DIRECTORY: return ENOTDIR;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS: return EEXIST;
    case ERROR_ACCESS_DENIED: return EACCES;
    case ERROR_WRITE_PROTECT: return EROFS;
    case ERROR_SHARING_VIOLATION:
    case ERROR_LOCK_VIOLATION: return EBUSY;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL: return ENOSPC;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY:
    case ERROR_COMMITMENT_LIMIT: return ENOMEM;
    case ERROR_TOO_MANY_OPEN_FILES: return EMFILE;
    case ERROR_FILENAME_EXCED_RANGE:
    case ERROR_INSUFFICIENT_BUFFER: return ENAMETOOLONG;
    case ERROR_DIR_NOT_EMPTY: return ENOTEMPTY;
    case ERROR_BROKEN_PIPE:
    case ERROR_NO_DATA: return EPIPE;
    case ERROR_BAD_EXE_FORMAT: return ENOEXEC;
    case ERROR_INVALID_PARAMETER: return EINVAL;
    default: return EIO;
    }
}

bool windows_failed(void) {
    errno = errno_of(GetLastError());
    return false;
}

bool windows_widen(const char *text, wchar_t *wide, size_t length) {
    return MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, wide, (int)length) ||
           (GetLastError() == ERROR_NO_UNICODE_TRANSLATION &&
            MultiByteToWideChar(CP_ACP, 0, text, -1, wide, (int)length)) ||
           windows_failed();
}

bool windows_narrow(const wchar_t *wide, char *text, size_t size) {
    return WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, (int)size, NULL, NULL) ||
           windows_failed();
}

/* Windows takes a path that starts with \\?\ as it is, so dots and slashes are settled first. */
bool windows_path(const char *path, wchar_t *wide) {
    enum {
        LONGEST_PLAIN_FOLDER = MAX_PATH - 13
    };
    wchar_t given[PATH_BYTES], full[PATH_BYTES];
    if (!windows_widen(path, given, PATH_BYTES)) return false;
    const DWORD length = GetFullPathNameW(given, PATH_BYTES, full, NULL);
    if (!length || length >= PATH_BYTES) {
        errno = length ? ENAMETOOLONG : ENOENT;
        return false;
    }
    const bool is_remote = full[0] == L'\\';
    const bool is_ready = length <= LONGEST_PLAIN_FOLDER || (is_remote && wcschr(L"?.", full[2]));
    wcscpy(wide, is_ready ? L"" : is_remote ? L"\\\\?\\UNC" : L"\\\\?\\");
    wcscat(wide, full + (is_remote && !is_ready));
    return true;
}

HANDLE windows_open(const char *path, DWORD access, DWORD sharing, DWORD disposition) {
    wchar_t wide[WIDE_PATH_LENGTH];
    if (!windows_path(path, wide)) return NULL;
    const DWORD flags = disposition == OPEN_EXISTING ? FILE_FLAG_BACKUP_SEMANTICS : 0;
    const HANDLE file = CreateFileW(wide, access, sharing, NULL, disposition, flags, NULL);
    if (file != INVALID_HANDLE_VALUE) return file;
    windows_failed();
    return NULL;
}

FILE *windows_stream(HANDLE file, const char *mode) {
    const int flags = _O_BINARY | _O_NOINHERIT | (*mode == 'a' ? _O_APPEND : 0);
    const int descriptor = _open_osfhandle((intptr_t)file, flags);
    FILE *stream = descriptor < 0 ? NULL : _fdopen(descriptor, mode);
    if (stream) return stream;
    if (descriptor < 0)
        CloseHandle(file);
    else
        _close(descriptor);
    errno = EMFILE;
    return NULL;
}

void windows_close(HANDLE handle) {
    const DWORD cause = GetLastError();
    CloseHandle(handle);
    SetLastError(cause);
}

DWORD windows_milliseconds(double seconds) {
    return (DWORD)fmax(0, fmin(ceil(seconds * 1e3), INFINITE - 1));
}
