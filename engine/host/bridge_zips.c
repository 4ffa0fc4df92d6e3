#include "host/bridge_zips.h"

#include <unzip.h>

/* On Windows, minizip's own wouldn't take the path as UTF-8. */
static void *open_file(void *user, const void *path, int mode) {
    (void)user, (void)mode;
    return fopen(path, "rbe");
}

void *neap_bridge_zip_open(const char *path) {
    zlib_filefunc64_def calls;
    fill_fopen64_filefunc(&calls);
    calls.zopen64_file = open_file;
    return unzOpen2_64(path, &calls);
}

void neap_bridge_zip_close(void *zip) {
    unzClose(zip);
}

int32_t neap_bridge_zip_next(void *zip, bool is_first, neap_zip_entry *entry) {
    const int moved = is_first ? unzGoToFirstFile(zip) : unzGoToNextFile(zip);
    if (moved == UNZ_END_OF_LIST_OF_FILE) return 0;
    unz_file_info64 info;
    if (moved != UNZ_OK || unzGetCurrentFileInfo64(zip, &info, entry->name, sizeof entry->name,
                                                   NULL, 0, NULL, 0) != UNZ_OK)
        return -1;
    entry->size = (double)info.uncompressed_size;
    entry->mode = (uint32_t)(info.external_fa >> 16);
    entry->name_length = (uint32_t)info.size_filename;
    entry->is_encrypted = info.flag & 1;
    entry->is_readable = info.compression_method == 0 || info.compression_method == Z_DEFLATED;
    return 1;
}

int32_t neap_bridge_zip_read(void *zip, bool is_first, char *bytes, uint32_t room) {
    if (is_first && unzOpenCurrentFile(zip) != UNZ_OK) return -1;
    const int count = unzReadCurrentFile(zip, bytes, room);
    if (count > 0) return count;
    /* Closing is what tests the checksum. */
    return unzCloseCurrentFile(zip) == UNZ_OK && count == 0 ? 0 : -1;
}
