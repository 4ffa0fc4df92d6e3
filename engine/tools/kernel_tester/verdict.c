/* Ending a kernel's test, and the checks that may end it. */
#include "tools/kernel_tester/state.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void tester_conclude(tester *tester, bool passed, const char *format, ...) {
    neap_error *verdict = &tester->report->verdict;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(verdict->message, sizeof verdict->message, format, arguments);
    va_end(arguments);
    if (!passed) error_append(verdict, "%s", tester->sample.circumstance);
    tester->report->passed = passed;
    tester->report->concluded = true;
    sandbox_leave();
}

void tester_need(tester *tester, bool got) {
    if (!got) tester_conclude(tester, false, "it ran out of memory");
}

void *tester_alloc(tester *tester, size_t size) {
    void *block = memory_alloc(&tester->memory, size + 1);
    tester_need(tester, block != NULL);
    return block;
}

void tester_check_place(tester *tester, const char *list, uint32_t index, uint32_t count) {
    if (index >= count)
        tester_conclude(tester, false, "it uses %s[%u], but lists only %u", list, index, count);
}

void tester_check_role(tester *tester, const char *list, uint32_t index, const char **known,
                       const char *role) {
    if (*known && strcmp(*known, role) != 0)
        tester_conclude(tester, false, "it uses %s[%u] both as %s and as %s; list one for each",
                        list, index, *known, role);
    *known = role;
}
