/* A shared library, loaded from a private copy: whatever happens to the file afterwards, the
 * loaded code stays as it was, and no two loads share static data. */
#pragma once

#include <neap/neap.h>

enum {
    LIBRARY_LIMIT = 1 << 30 /* bytes in the file */
};

typedef struct library {
    void *handle;         /* NULL if there is none */
    int copy;             /* kept open, so that a debugger or a profiler can read the symbols */
    const uint8_t *bytes; /* of the copy */
    size_t size;
} library;

/* Both leave the calling thread's floating-point mode as it was. */
bool library_open(library *library, const char *path, neap_error *error);
void library_close(library *library);

/* NULL if it exports no such name. */
const void *library_symbol(const library *library, const char *name);

/* The bytes from an address in the library to the end of the variable that holds it. SIZE_MAX if
 * that is unknown, as it is with no library or a stripped one. */
size_t library_room(const library *library, const void *address);
