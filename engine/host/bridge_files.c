#include "host/bridge_files.h"

#include "base/hash.h"
#include "os/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

int32_t neap_bridge_lock(const char *path) {
    const int descriptor = open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0666);
    if (descriptor < 0) return NEAP_LOCK_FAILED;
    if (lock_file(descriptor, path)) return descriptor;
    const int cause = errno;
    close(descriptor);
    errno = cause;
    return cause == EWOULDBLOCK ? NEAP_LOCK_TAKEN : NEAP_LOCK_FAILED;
}

void neap_bridge_unlock(int32_t lock) {
    close(lock);
}

bool neap_bridge_digest_file(const char *path, char *hex) {
    FILE *file = fopen(path, "rbe");
    if (!file) return false;
    XXH3_state_t state;
    XXH3_64bits_reset(&state);
    char block[1 << 16];
    while (!feof(file) && !ferror(file))
        XXH3_64bits_update(&state, block, fread(block, 1, sizeof block, file));
    const bool read = !ferror(file);
    fclose(file);
    snprintf(hex, 17, "%016" PRIx64, XXH3_64bits_digest(&state));
    return read;
}
