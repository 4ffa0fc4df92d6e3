/* The bridge to minizip, for packs that are zips: see lua/neap/packs/zips.lua, and bridge.h. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

typedef struct neap_zip_entry {
    double size;          /* unpacked; no more than this is ever read */
    uint32_t mode;        /* as st_mode, or 0 if the zip has none */
    uint32_t name_length; /* which may be more than `name` has room for */
    bool is_encrypted;
    bool is_readable; /* it is stored, or compressed by deflate */
    char name[1024];
} neap_zip_entry;

/* NULL if the file is no zip. */
void *neap_bridge_zip_open(const char *path);
void neap_bridge_zip_close(void *zip);

/* Moves to the first entry, or the next. Returns 1, or 0 past the last, or -1 if it is damaged. */
int32_t neap_bridge_zip_next(void *zip, bool is_first, neap_zip_entry *entry);

/* Reads more of that entry. Returns the count of bytes, or 0 at its end, or -1 if it is damaged. */
int32_t neap_bridge_zip_read(void *zip, bool is_first, char *bytes, uint32_t room);

#pragma GCC visibility pop
