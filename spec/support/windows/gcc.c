/* The gcc.exe, g++.exe and sh.exe of the specs under wine. Debian has no compiler that runs on
 * Windows, so this hands its arguments to Linux's TOOL, with their paths as Linux names them. Wine
 * can't wait for a program of Linux's, so that leaves its output and its exit code in files. */
#include <stdio.h>
#include <windows.h>

#define SCRIPT                                                                                     \
    L"for word; do shift; case $word in [A-Z]:/*) "                                                \
    "word=$WINEPREFIX/dosdevices/$(echo ${word%%%%:*} | tr A-Z a-z):${word#?:};; esac; "           \
    "set -- \\\"$@\\\" \\\"$word\\\"; done; " TOOL                                                 \
    " \\\"$@\\\" >$0.log 2>&1; echo $? >$0.tmp; mv $0.tmp $0.code"

static const wchar_t *after_program(const wchar_t *command) {
    const wchar_t *end = *command == '"' ? wcschr(command + 1, '"') : wcschr(command, ' ');
    return end ? end + 1 : L"";
}

int main(void) {
    static wchar_t command[32767];
    char stem[64], log[80], result[80];
    snprintf(stem, sizeof stem, "/tmp/neap-gcc.%lu.%llu", GetCurrentProcessId(), GetTickCount64());
    snprintf(log, sizeof log, "Z:%s.log", stem);
    snprintf(result, sizeof result, "Z:%s.code", stem);
    _snwprintf(command, ARRAYSIZE(command) - 1, L"sh -c \"" SCRIPT L"\" %hs %ls", stem,
               after_program(GetCommandLineW()));
    if (!CreateProcessW(L"Z:\\bin\\sh", command, NULL, NULL, FALSE, 0, NULL, NULL,
                        &(STARTUPINFOW){.cb = sizeof(STARTUPINFOW)}, &(PROCESS_INFORMATION){0}))
        return 127;
    FILE *file;
    while (!(file = fopen(result, "rb"))) Sleep(10);
    const int code = fgetc(file) != '0';
    fclose(file);
    if ((file = fopen(log, "rb"))) {
        for (int letter; (letter = fgetc(file)) != EOF;) fputc(letter, stderr);
        fclose(file);
    }
    remove(result);
    remove(log);
    return code;
}
