/* Interned strings. Any thread may intern and read. Which handle a string gets depends on timing,
 * so nothing may order or hash by handle. Unused strings are collected by tick/collector.h. */
#pragma once

#include "base/map.h"
#include "base/vector.h"
#include "os/thread.h"

enum {
    STRING_PAGES = 32
};

typedef struct strings {
    os_mutex lock; /* held to intern; reading takes no lock */
    map by_text;
    /* Page p holds the handles from 2^p up to 2^(p+1), and never moves. */
    struct string **pages[STRING_PAGES];
    atomic_uint limit; /* one past the highest handle */
    VECTOR(neap_string) free;
    size_t count;
    size_t debt; /* bytes interned since the last collection */

    /* Freeing is spread over several ticks. A string below `unswept` goes unless it has a bit in
     * `kept`, which interning it sets. */
    neap_string unswept;
    bytes kept;
    size_t made; /* since the last sweep */
} strings;

void strings_init(strings *strings);
bool strings_intern(memory *memory, strings *strings, const char *text, size_t length,
                    neap_string *handle);

/* An unknown handle reads as "". */
const char *strings_text(const strings *strings, neap_string handle, size_t *length);
uint64_t strings_hash(const strings *strings, neap_string handle);
int strings_compare(const strings *strings, neap_string a, neap_string b);

/* One past the highest handle. */
uint32_t strings_limit(const strings *strings);

/* Starts to free every string whose bit is not set. It takes `marks`, which has a bit for each
 * handle. */
void strings_keep_marked(memory *memory, strings *strings, bytes *marks);

/* Frees some more of them. Call this often, between runs. */
void strings_sweep(memory *memory, strings *strings);
void strings_free(memory *memory, strings *strings);
