#include "base/error.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append(neap_error *error, const char *format, va_list arguments) {
    const size_t used = strlen(error->message);
    const size_t room = sizeof error->message - used;
    if ((size_t)vsnprintf(error->message + used, room, format, arguments) >= room)
        memcpy(error->message + sizeof error->message - 4, "...", 4);
}

void error_set(neap_error *error, neap_status status, const char *format, ...) {
    error->status = status;
    error->message[0] = 0;
    va_list arguments;
    va_start(arguments, format);
    append(error, format, arguments);
    va_end(arguments);
}

void error_append(neap_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append(error, format, arguments);
    va_end(arguments);
}

void error_prefix(neap_error *error, const char *format, ...) {
    const neap_error rest = *error;
    error->message[0] = 0;
    va_list arguments;
    va_start(arguments, format);
    append(error, format, arguments);
    va_end(arguments);
    error_append(error, "%s", rest.message);
}

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

static bool alike(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Edits between two names, ignoring case; swapping two neighbours counts as one. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    size_t rows[3][NAME_LIMIT + 1] = {{0}};
    for (size_t j = 0; j <= b_length; j++) rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            row[j] = smaller(smaller(above[j], row[j - 1]) + 1,
                             above[j - 1] + !alike(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
                row[j] = smaller(row[j], rows[(i + 1) % 3][j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void nearest_offer(nearest *nearest, const char *candidate) {
    const size_t wanted = strlen(nearest->wanted);
    const size_t offered = strlen(candidate);
    if (wanted > NAME_LIMIT || offered > NAME_LIMIT) return;
    const size_t distance = edit_distance(nearest->wanted, wanted, candidate, offered);
    const size_t longer = wanted > offered ? wanted : offered;
    if (distance > (longer + 1) / 2 || (nearest->best && distance >= nearest->distance)) return;
    nearest->best = candidate;
    nearest->distance = distance;
}

const char *nearest_hint(nearest *nearest, const char *otherwise) {
    if (!nearest->best) return otherwise;
    snprintf(nearest->hint, sizeof nearest->hint, "; did you mean \"%s\"?", nearest->best);
    return nearest->hint;
}
