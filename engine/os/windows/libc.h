/* The calls of the C library that Windows lacks or does otherwise. The build puts this at the top
 * of each of the engine's files. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void qsort_r(void *items, size_t count, size_t size,
             int (*compare)(const void *a, const void *b, void *user), void *user);
char *stpcpy(char *to, const char *from);

/* The engine has mingw's printf, which follows C99. gcc would check formats against the system's.
 */
#define __printf__ __MINGW_PRINTF_FORMAT

/* These take UTF-8 paths of any length. A file is never opened as text, nor inherited. */
FILE *fopen(const char *path, const char *mode) __asm__("windows_fopen");
int remove(const char *path) __asm__("windows_remove");
