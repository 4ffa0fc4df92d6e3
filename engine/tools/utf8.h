/* Telling well-formed UTF-8. A text must be followed by a 0. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The bytes in the character that a text starts with, or 0 if it starts with none. */
static inline size_t utf8_size(const unsigned char *c) {
    if (*c < 0x80) return 1;
    const size_t size = *c < 0xc2 ? 0 : *c < 0xe0 ? 2 : *c < 0xf0 ? 3 : *c < 0xf5 ? 4 : 0;
    const unsigned low = *c == 0xe0 ? 0xa0 : *c == 0xf0 ? 0x90 : 0x80;
    const unsigned high = *c == 0xed ? 0x9f : *c == 0xf4 ? 0x8f : 0xbf;
    if (c[1] < low || c[1] > high) return 0;
    for (size_t i = 2; i < size; i++)
        if ((c[i] & 0xc0) != 0x80) return 0;
    return size;
}

static inline bool utf8_is_valid(const char *text, size_t length) {
    for (size_t at = 0, size; at < length; at += size)
        if (!(size = utf8_size((const unsigned char *)text + at))) return false;
    return true;
}
