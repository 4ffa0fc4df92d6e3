#include "host/bridge_files.h"

#include "base/hash.h"
#include "os/file.h"
#include "os/machine.h"

#include <inttypes.h>
#include <stdio.h>

bool neap_bridge_real_path(const char *path, char *real) {
    return os_real_path(path, real);
}

bool neap_bridge_private_folder(char *pattern) {
    return os_make_unique_folder(pattern);
}

bool neap_bridge_private_file(char *pattern) {
    return os_make_unique_file(pattern);
}

int32_t neap_bridge_lock(const char *path) {
    bool taken;
    const int32_t lock = os_file_lock(path, &taken);
    return taken ? NEAP_LOCK_TAKEN : lock;
}

void neap_bridge_unlock(int32_t lock) {
    os_file_unlock(lock);
}

double neap_bridge_file_stamp(const char *path, char *stamp, size_t size) {
    file_status file;
    *stamp = 0;
    if (!os_file_status(path, &file)) return 0;
    snprintf(stamp, size, "%" PRIu64 " %" PRIu64 " %" PRIu64, file.size, file.identity,
             file.changed);
    return (double)file.changed * 1e-9;
}

double neap_bridge_file_now(void) {
    return (double)os_file_clock() * 1e-9;
}

void neap_bridge_digest(const char *text, size_t length, char *hex) {
    snprintf(hex, 17, "%016" PRIx64, XXH3_64bits(text, length));
}

bool neap_bridge_secret(char *hex) {
    uint64_t bits;
    if (!machine_random(&bits, sizeof bits)) return false;
    snprintf(hex, 17, "%016" PRIx64, bits);
    return true;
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
