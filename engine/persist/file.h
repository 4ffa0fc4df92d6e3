/* Save files: a header, then the body in zstd frames. A call that fails sets the error. */
#pragma once

#include "persist/load.h"

/* At every moment the path holds either what it did or the whole new save. */
bool file_save(neap_world *world, const char *path);

/* As load_body, once the file is checked and unpacked. `listener` may be NULL. */
bool file_load(neap_world *world, const char *path, const load_listener *listener);

/* Reads only a save's first section, which no checksum has vouched for yet. */
bool file_peek(memory *memory, const char *path, bytes *start, neap_error *error);

/* Replaces `packed` with what a file of this body would hold. False if memory ran out. */
bool file_pack(memory *memory, const bytes *body, bytes *packed);

/* Checks such bytes, and appends their body, unless it is longer than `most`. */
bool file_unpack(memory *memory, const void *data, size_t size, size_t most, bytes *body,
                 neap_error *error);
