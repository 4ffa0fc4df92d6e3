/* Error messages, and finding the name that a user probably meant. */
#pragma once

#include <neap/neap.h>

#define PRINTF_LIKE(format_at) __attribute__((format(__printf__, format_at, (format_at) + 1)))

PRINTF_LIKE(3) void error_set(neap_error *error, neap_status status, const char *format, ...);
PRINTF_LIKE(2) void error_append(neap_error *error, const char *format, ...);
PRINTF_LIKE(2) void error_prefix(neap_error *error, const char *format, ...);

/* Each sets the error and is false, for `return FAIL(…)`. */
#define FAIL(error, ...) (error_set(error, NEAP_INVALID, __VA_ARGS__), false)
#define FAIL_LIMIT(error, ...) (error_set(error, NEAP_LIMIT, __VA_ARGS__), false)
#define FAIL_MEMORY(error) (error_set(error, NEAP_NO_MEMORY, OUT_OF_MEMORY), false)

/* The same for a function that returns a pointer. */
#define FAIL_NULL(error, ...) (error_set(error, NEAP_INVALID, __VA_ARGS__), NULL)
#define FAIL_MEMORY_NULL(error) (error_set(error, NEAP_NO_MEMORY, OUT_OF_MEMORY), NULL)

#define OUT_OF_MEMORY "out of memory; use fewer or smaller entities, or raise max_memory"

enum {
    NAME_LIMIT = 255
};

/* Start as {.wanted = name}, offer each candidate, then take the hint. */
typedef struct nearest {
    const char *wanted;
    const char *best;
    size_t distance;
    char hint[NAME_LIMIT + 32];
} nearest;

void nearest_offer(nearest *nearest, const char *candidate);

/* `; did you mean "x"?`, or `otherwise` if nothing came close. */
const char *nearest_hint(nearest *nearest, const char *otherwise);
