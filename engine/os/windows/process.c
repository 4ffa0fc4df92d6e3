#include "os/process.h"

#include "os/signals.h"
#include "os/windows/win32.h"

#include <errno.h>
#include <io.h>
#include <signal.h>

enum {
    COMMAND_LENGTH = 32767, /* Windows' limit */
    MOST_CHILDREN = 4096,
    /* A wait takes only so many handles, so with more children it looks again this often. */
    WAITED_CHILDREN = MAXIMUM_WAIT_OBJECTS - 1,
    POLL_MILLISECONDS = 10
};

/* Windows doesn't reuse a process's id while there is a handle on it. */
typedef struct child {
    int32_t id;
    HANDLE process;
    HANDLE job; /* which holds its children too, or NULL */
} child;

static os_mutex lock;
static child children[MOST_CHILDREN];
static size_t child_count;

/* Quotes a word as the C library unquotes it: backslashes are doubled only before a quote. */
static char *put_word(char *to, const char *word) {
    if (*word && !strpbrk(word, " \t\n\v\"")) return stpcpy(to, word);
    *to++ = '"';
    for (size_t slashes = 0;; word++) {
        if (*word == '"' || !*word)
            for (slashes += *word == '"'; slashes; slashes--) *to++ = '\\';
        if (!*word) return stpcpy(to, "\"");
        slashes = *word == '\\' ? slashes + 1 : 0;
        *to++ = *word;
    }
}

static bool join_words(const char *const *words, wchar_t *command) {
    size_t size = 1;
    for (const char *const *word = words; *word; word++) size += 2 * strlen(*word) + 3;
    char *const line = malloc(size), *end = line;
    if (!line) return false;
    for (const char *const *word = words; *word; word++)
        end = put_word(word == words ? end : stpcpy(end, " "), *word);
    const bool fits = windows_widen(line, command, COMMAND_LENGTH);
    free(line);
    if (!fits) errno = E2BIG;
    return fits;
}

/* Windows' own search would take a program from the current folder first. A batch file is never
 * found, as it would be run by a shell. */
static bool find_program(const char *name, wchar_t *program, wchar_t *folders) {
    wchar_t wide[WIDE_PATH_LENGTH];
    const bool is_path = strpbrk(name, "/\\");
    if (is_path ? !windows_path(name, wide) : !windows_widen(name, wide, WIDE_PATH_LENGTH))
        return false;
    const size_t length = wcslen(wide);
    if (length < 4 || _wcsicmp(wide + length - 4, L".exe") != 0)
        wcscat_s(wide, WIDE_PATH_LENGTH, L".exe");
    if (is_path) return wcscpy(program, wide);
    errno = ENOENT;
    return GetEnvironmentVariableW(L"PATH", folders, COMMAND_LENGTH) &&
           SearchPathW(folders, wide, NULL, WIDE_PATH_LENGTH, program, NULL) - 1 <
               WIDE_PATH_LENGTH - 1;
}

static HANDLE open_inherited(const char *path, DWORD access, DWORD disposition) {
    const HANDLE file = windows_open(path, access, SHARE_ALL, disposition);
    if (file) SetHandleInformation(file, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    return file;
}

/* A program with a window may have no stderr. */
static HANDLE open_output(const char *path, DWORD stream) {
    HANDLE copy;
    if (path) return open_inherited(path, GENERIC_WRITE, CREATE_ALWAYS);
    return DuplicateHandle(GetCurrentProcess(), GetStdHandle(stream), GetCurrentProcess(), &copy, 0,
                           TRUE, DUPLICATE_SAME_ACCESS)
               ? copy
               : open_inherited("NUL", GENERIC_WRITE, OPEN_EXISTING);
}

/* The process inherits only its streams, and has not begun to run. */
static bool create(const wchar_t *program, wchar_t *command, HANDLE streams[3], DWORD flags,
                   PROCESS_INFORMATION *made) {
    uint64_t attributes[32];
    STARTUPINFOEXW start = {{.cb = sizeof start,
                             .dwFlags = STARTF_USESTDHANDLES,
                             .hStdInput = streams[0],
                             .hStdOutput = streams[1],
                             .hStdError = streams[2]},
                            (void *)attributes};
    if (!GetConsoleCP()) flags |= CREATE_NO_WINDOW;
    InitializeProcThreadAttributeList(start.lpAttributeList, 1, 0, &(SIZE_T){sizeof attributes});
    UpdateProcThreadAttribute(start.lpAttributeList, 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST, streams,
                              (streams[1] == streams[2] ? 2 : 3) * sizeof *streams, NULL, NULL);
    const bool created = CreateProcessW(program, command, NULL, NULL, TRUE,
                                        flags | CREATE_SUSPENDED | EXTENDED_STARTUPINFO_PRESENT,
                                        NULL, NULL, &start.StartupInfo, made) ||
                         windows_failed();
    DeleteProcThreadAttributeList(start.lpAttributeList);
    return created;
}

/* The job's only handle is closed as this process ends. The child's own children stay outside. */
static void tie(HANDLE process) {
    static HANDLE job; /* under the lock */
    if (!job) {
        JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits = {.BasicLimitInformation.LimitFlags =
                                                           JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE |
                                                           JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK};
        job = CreateJobObjectW(NULL, NULL);
        SetInformationJobObject(job, JobObjectExtendedLimitInformation, &limits, sizeof limits);
    }
    AssignProcessToJobObject(job, process);
}

static bool start(const char *const *words, process_options options, child *started) {
    static wchar_t command[COMMAND_LENGTH]; /* under the lock */
    wchar_t program[WIDE_PATH_LENGTH];
    if (!find_program(words[0], program, command) || !join_words(words, command)) return false;
    const HANDLE errors = open_output(options.output, STD_ERROR_HANDLE);
    HANDLE streams[] = {open_inherited("NUL", GENERIC_READ, OPEN_EXISTING),
                        options.shares_stdout ? open_output(NULL, STD_OUTPUT_HANDLE) : errors,
                        errors};
    const DWORD flags = (options.own_group ? CREATE_NEW_PROCESS_GROUP : 0) |
                        (options.low_priority ? BELOW_NORMAL_PRIORITY_CLASS : 0);
    PROCESS_INFORMATION made;
    const bool created =
        streams[0] && streams[1] && errors && create(program, command, streams, flags, &made);
    for (size_t i = 0; i < ARRAYSIZE(streams); i++)
        if (streams[i] && (i == 0 || streams[i] != streams[i - 1])) CloseHandle(streams[i]);
    if (!created) return false;
    *started = (child){(int32_t)made.dwProcessId, made.hProcess,
                       options.own_group ? CreateJobObjectW(NULL, NULL) : NULL};
    if (started->job) AssignProcessToJobObject(started->job, made.hProcess);
    if (options.is_tied) tie(made.hProcess);
    ResumeThread(made.hThread);
    CloseHandle(made.hThread);
    return true;
}

int32_t process_start(const char *const *words, process_options options) {
    os_mutex_lock(&lock);
    errno = EAGAIN;
    const bool started =
        child_count < MOST_CHILDREN && start(words, options, &children[child_count]);
    const int32_t id = started ? children[child_count++].id : -1;
    os_mutex_unlock(&lock);
    return id;
}

/* Its `process` is NULL if there is no such child. */
static child find_child(int32_t id, bool removes) {
    child found = {0};
    os_mutex_lock(&lock);
    for (size_t i = 0; i < child_count && !found.process; i++) {
        if (children[i].id != id) continue;
        found = children[i];
        if (removes) children[i] = children[--child_count];
    }
    os_mutex_unlock(&lock);
    return found;
}

/* A process that an exception ends has that as its code. */
static int32_t signal_of(DWORD code) {
    switch (code) {
    case STATUS_CONTROL_C_EXIT: return SIGINT;
    case EXCEPTION_ACCESS_VIOLATION:
    case EXCEPTION_STACK_OVERFLOW: return SIGSEGV;
    case EXCEPTION_ILLEGAL_INSTRUCTION: return SIGILL;
    case EXCEPTION_INT_DIVIDE_BY_ZERO: return SIGFPE;
    default: return code > INT32_MAX ? SIGABRT : 0;
    }
}

bool process_wait(int32_t id, bool blocks, process_exit *exit) {
    const child child = find_child(id, false);
    if (child.process && WaitForSingleObject(child.process, blocks ? INFINITE : 0) == WAIT_TIMEOUT)
        return false;
    *exit = (process_exit){id, -1, 0};
    if (!child.process) return true;
    DWORD code = 0;
    GetExitCodeProcess(child.process, &code);
    *exit = (process_exit){id, signal_of(code) ? 0 : (int32_t)code, signal_of(code)};
    find_child(id, true);
    CloseHandle(child.process);
    if (child.job) CloseHandle(child.job);
    return true;
}

void process_kill(int32_t id) {
    const child child = find_child(id, false);
    if (!child.process) return;
    if (child.job) TerminateJobObject(child.job, EXIT_FAILURE);
    TerminateProcess(child.process, EXIT_FAILURE);
    process_wait(id, true, &(process_exit){0});
}

void process_keep_children(void) {
}

void process_supervise(void) {
    signals_catch_stop(NULL);
}

int32_t process_wait_stop(double seconds) {
    if (!signals_stop_received())
        WaitForSingleObject(windows_signal_event(), windows_milliseconds(seconds));
    return signals_stop_received();
}

static process_exit reap_any(void) {
    process_exit exit = {.signal = signals_stop_received()};
    for (size_t i = 0; !exit.signal && i < child_count; i++)
        if (process_wait(children[i].id, false, &exit)) break;
    return exit;
}

process_exit process_wait_any(double seconds) {
    const process_exit exit = reap_any();
    if (exit.signal || exit.id) return exit;
    HANDLE waited[MAXIMUM_WAIT_OBJECTS] = {windows_signal_event()};
    const size_t count = child_count < WAITED_CHILDREN ? child_count : WAITED_CHILDREN;
    for (size_t i = 0; i < count; i++) waited[i + 1] = children[i].process;
    DWORD wait = windows_milliseconds(seconds);
    if (count < child_count && wait > POLL_MILLISECONDS) wait = POLL_MILLISECONDS;
    WaitForMultipleObjects((DWORD)count + 1, waited, FALSE, wait);
    return reap_any();
}

int32_t process_fork(const char *log) {
    (void)log;
    errno = ENOSYS;
    return -1;
}

void process_leave(int32_t code) {
    _exit(code);
}
