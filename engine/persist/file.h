/* Save files: a header, then the body in zstd frames. Both return false with the store's error set.
 */
#pragma once

#include "exec/world.h"

/* At every moment the path holds either what it did or the whole new save. */
bool file_save(neap_world *world, const char *path);

/* As load_body, once the file is checked and unpacked. */
bool file_load(neap_world *world, const char *path, bytes *facts);

/* Reads only the start of a save. False if that is not as a release writes it; a load says why. */
bool file_peek_seed(const char *path, uint64_t *seed);
