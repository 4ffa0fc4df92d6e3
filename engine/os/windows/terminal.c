#include "os/terminal.h"

#include "os/windows/console.h"
#include "os/windows/win32.h"

#include <fcntl.h>
#include <io.h>

enum {
    LINE_LENGTH = 4096
};

static HANDLE handle_of(FILE *stream) {
    return (HANDLE)_get_osfhandle(_fileno(stream));
}

/* isatty would say so of NUL too. */
bool terminal_is_attached(FILE *stream) {
    return GetConsoleMode(handle_of(stream), &(DWORD){0});
}

int32_t terminal_width(void) {
    CONSOLE_SCREEN_BUFFER_INFO screen;
    if (!GetConsoleScreenBufferInfo(handle_of(stderr), &screen)) return 0;
    return screen.srWindow.Right - screen.srWindow.Left + 1;
}

static UINT earlier_code_page;

/* The console outlives the process. */
static void restore_code_page(void) {
    fflush(NULL);
    SetConsoleOutputCP(earlier_code_page);
}

void terminal_prepare(void) {
    _fmode = _O_BINARY;
    FILE *const streams[] = {stdin, stdout, stderr};
    for (size_t i = 0; i < ARRAYSIZE(streams); i++) {
        DWORD mode;
        if (!GetConsoleMode(handle_of(streams[i]), &mode))
            _setmode(_fileno(streams[i]), _O_BINARY);
        else if (streams[i] != stdin)
            SetConsoleMode(handle_of(streams[i]), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
    }
    setvbuf(stderr, NULL, _IONBF, 0);
    earlier_code_page = GetConsoleOutputCP();
    if (SetConsoleOutputCP(CP_UTF8)) atexit(restore_code_page);
}

/* The console is read as UTF-16. */
void terminal_use_utf8(void) {
}

const char *console_read_line(bool *cancelled) {
    static wchar_t wide[LINE_LENGTH];
    static char line[3 * LINE_LENGTH];
    const wchar_t end_of_input = 0x1a; /* Ctrl-Z */
    const HANDLE console = handle_of(stdin);
    DWORD length = 0;
    windows_ignore_ctrl_c(true);
    const bool worked = ReadConsoleW(console, wide, LINE_LENGTH - 1, &length, NULL);
    *cancelled = !length && (worked || GetLastError() == ERROR_OPERATION_ABORTED);
    /* The read ends first, and then Windows starts the thread that tells of Ctrl-C. */
    if (*cancelled) WaitForSingleObject(windows_signal_event(), windows_milliseconds(1));
    windows_ignore_ctrl_c(false);
    if (!length || wide[0] == end_of_input) return NULL;
    if (length > 1 && wide[length - 2] == L'\r') wide[--length - 1] = L'\n';
    wide[length] = 0;
    return windows_narrow(wide, line, sizeof line) ? line : NULL;
}

int32_t terminal_divert_stdout(bool discards) {
    fflush(stdout);
    const int real = _dup(_fileno(stdout));
    SetHandleInformation((HANDLE)_get_osfhandle(real), HANDLE_FLAG_INHERIT, 0);
    const int nowhere = discards ? _open("NUL", _O_WRONLY | _O_NOINHERIT) : -1;
    _dup2(nowhere < 0 ? _fileno(stderr) : nowhere, _fileno(stdout));
    if (nowhere >= 0) _close(nowhere);
    setvbuf(stdout, NULL, _IONBF, 0);
    return real;
}

bool terminal_write(int32_t handle, const char *text, size_t length) {
    const size_t most = 1 << 20;
    while (length) {
        DWORD written;
        if (!WriteFile((HANDLE)_get_osfhandle(handle), text, (DWORD)(length < most ? length : most),
                       &written, NULL))
            return windows_failed();
        text += written;
        length -= written;
    }
    return true;
}
