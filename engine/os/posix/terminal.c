#include "os/terminal.h"

#include <fcntl.h>
#include <locale.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    DEFAULT_WIDTH = 80
};

void terminal_prepare(void) {
}

bool terminal_is_attached(FILE *stream) {
    return isatty(fileno(stream));
}

int32_t terminal_width(void) {
    struct winsize size;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0) return 0;
    return size.ws_col ? size.ws_col : DEFAULT_WIDTH;
}

void terminal_use_utf8(void) {
    setlocale(LC_CTYPE, "C.UTF-8");
}

int32_t terminal_divert_stdout(bool discards) {
    fflush(stdout);
    const int real = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    const int nowhere = discards ? open("/dev/null", O_WRONLY | O_CLOEXEC) : -1;
    dup2(nowhere < 0 ? STDERR_FILENO : nowhere, STDOUT_FILENO);
    if (nowhere >= 0) close(nowhere);
    setvbuf(stdout, NULL, _IONBF, 0);
    return real;
}

bool terminal_write(int32_t handle, const char *text, size_t length) {
    while (length) {
        const ssize_t written = write(handle, text, length);
        if (written < 0) return false;
        text += written;
        length -= (size_t)written;
    }
    return true;
}
