/* What the files of this folder share. Outside it, text is UTF-8 and causes are in errno. */
#pragma once

#define WIN32_LEAN_AND_MEAN
#include "os/faults.h"
#include "os/file.h"

#include <windows.h>

enum {
    /* With room for a prefix, and a draft's ending. */
    WIDE_PATH_LENGTH = PATH_BYTES + 64,
    SHARE_ALL = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE
};

/* Sets errno from GetLastError, and returns false. */
bool windows_failed(void);

/* Text that isn't UTF-8 is taken to be in the user's code page, as a host's arguments may be. */
bool windows_widen(const char *text, wchar_t *wide, size_t length);
bool windows_narrow(const wchar_t *wide, char *text, size_t size);

/* Writes up to WIDE_PATH_LENGTH: an absolute path, in the form that may be longer than MAX_PATH if
 * it needs that. */
bool windows_path(const char *path, wchar_t *wide);

/* Writes up to PATH_BYTES, ending with a slash. */
bool windows_temporary_folder(char *path);

/* CreateFile, for a folder too. NULL on failure. */
HANDLE windows_open(const char *path, DWORD access, DWORD sharing, DWORD disposition);

/* Takes the handle, even if it fails. */
FILE *windows_stream(HANDLE file, const char *mode);

/* Leaves errno and GetLastError as they were. */
void windows_close(HANDLE handle);

/* A handle has 32 bits that count, even in a 64-bit process. */
static inline int32_t windows_number(HANDLE handle) {
    return (int32_t)(intptr_t)handle;
}

static inline HANDLE windows_handle(int32_t number) {
    return (HANDLE)(intptr_t)number;
}

/* Rounds up, and stays below INFINITE. */
DWORD windows_milliseconds(double seconds);

HANDLE windows_thread_handle(os_thread thread);

/* What Windows has in place of sending a signal: stops another thread, and calls the function with
 * that thread's registers and thread-local variables. It returns whether it changed the registers.
 * Like a signal handler, it must not allocate or lock. */
void windows_stop_thread(os_thread thread, bool (*function)(CONTEXT *registers, void *user),
                         void *user);

/* An event that is set by Ctrl-C and its like, and reset by the wait that it ends. */
HANDLE windows_signal_event(void);

/* Meanwhile, Ctrl-C only sets that event. */
void windows_ignore_ctrl_c(bool ignores);

/* Leaves the calling thread's body as one that called abort, if it can be left. */
void windows_before_abort(void);

/* False for an exception that is no crash, such as one of C++ or Lua. */
bool windows_find_fault(const EXCEPTION_RECORD *record, fault *fault, uintptr_t *address);
