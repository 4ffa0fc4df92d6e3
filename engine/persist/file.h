/* Save files: a header, then the body in zstd frames. Each returns false with the error set.
 */
#pragma once

#include "tick/world.h"

/* At every moment the path holds either what it did or the whole new save. */
bool file_save(neap_world *world, const char *path);

/* As load_body, once the file is checked and unpacked. */
bool file_load(neap_world *world, const char *path, bytes *facts);

/* Reads only a save's first section, which no checksum has vouched for yet. */
bool file_peek(memory *memory, const char *path, bytes *start, neap_error *error);
