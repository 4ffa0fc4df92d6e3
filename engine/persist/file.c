#include "persist/file.h"

#include "base/hash.h"
#include "base/lock.h"
#include "persist/capture.h"
#include "persist/load.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#define MAGIC "\x89NEAP\r\n\x1a"
#define FAIL_SYSTEM(error) (error_set(error, NEAP_FILE, "%s", strerror(errno)), false)
#define FAIL_FILE(error, ...) (error_set(error, NEAP_FILE, __VA_ARGS__), false)

enum {
    MAGIC_LETTERS = 5, /* the part that a conversion of line ends leaves alone */
    LEVEL = 1,
    BLOCK_BYTES = 1 << 17,
    /* A zstd block of 4 bytes unpacks to at most 128 KiB. */
    GREATEST_RATIO = 1 << 15
};

typedef struct file_header {
    char magic[8];
    uint64_t format;
    uint64_t body_size;
    uint64_t packed_size;
    uint64_t packed_checksum;
    uint64_t checksum; /* of the members above */
} file_header;

static uint64_t checksum_of(const file_header *header) {
    return XXH3_64bits(header, offsetof(file_header, checksum));
}

typedef struct packer {
    XXH3_state_t checksum;
    memory *memory;
    neap_error *error;
    FILE *file;
    ZSTD_CCtx *zstd;
    bytes frame;
    file_header header;
} packer;

static bool pack_frame(void *user, const bytes *body) {
    packer *packer = user;
    bytes *frame = &packer->frame;
    if (!VECTOR_RESERVE(packer->memory, frame, ZSTD_compressBound(body->count)))
        return FAIL_MEMORY(packer->error);
    const size_t size = ZSTD_compressCCtx(packer->zstd, frame->items, frame->capacity, body->items,
                                          body->count, LEVEL);
    if (ZSTD_isError(size)) return FAIL_MEMORY(packer->error);
    XXH3_64bits_update(&packer->checksum, frame->items, size);
    packer->header.body_size += body->count;
    packer->header.packed_size += size;
    return fwrite(frame->items, size, 1, packer->file) == 1 || FAIL_SYSTEM(packer->error);
}

static bool finish(packer *packer) {
    file_header *header = &packer->header;
    memcpy(header->magic, MAGIC, sizeof header->magic);
    header->format = SAVE_FORMAT;
    header->packed_checksum = XXH3_64bits_digest(&packer->checksum);
    header->checksum = checksum_of(header);
    return (fseek(packer->file, 0, SEEK_SET) == 0 &&
            fwrite(header, sizeof *header, 1, packer->file) == 1 && fflush(packer->file) == 0 &&
            fsync(fileno(packer->file)) == 0) ||
           FAIL_SYSTEM(packer->error);
}

/* Its memory is apart from the world's, so that a world at its limit can still be saved. */
static bool write_world(neap_world *world, FILE *file) {
    store *store = world_store(world);
    memory memory;
    memory_init(&memory, store->memory.allocator, 0);
    packer packer = {
        .memory = &memory, .error = &store->error, .file = file, .zstd = ZSTD_createCCtx()};
    XXH3_64bits_reset(&packer.checksum);
    bytes body = {0};
    writer writer = {
        .world = world, .memory = &memory, .body = &body, .drain = pack_frame, .user = &packer};
    const bool written =
        (packer.zstd || FAIL_MEMORY(&store->error)) &&
        (fseek(file, sizeof(file_header), SEEK_SET) == 0 || FAIL_SYSTEM(&store->error)) &&
        capture_world(&writer) && pack_frame(&packer, &body) && finish(&packer);
    ZSTD_freeCCtx(packer.zstd);
    VECTOR_FREE(&memory, &packer.frame);
    VECTOR_FREE(&memory, &body);
    return written;
}

/* Makes the renaming last. Not every folder can be synced, and the save is whole either way. */
static void sync_folder(char *path) {
    const int folder = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return;
    fsync(folder);
    close(folder);
}

/* A writer locks its temporary file, so one that can be locked was left by a killed process.
 * False if there is no such file. */
static bool remove_if_stale(const char *temporary) {
    const int descriptor = open(temporary, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0) return false;
    if (lock_file(descriptor, temporary)) unlink(temporary);
    close(descriptor);
    return true;
}

/* Opens the first PATH.N.tmp that no writer has. Counting from 1 finds the stale ones with no need
 * to list the folder. NULL with errno set. */
static FILE *open_temporary(const char *path, char *temporary, size_t size) {
    unsigned number = 1;
    do snprintf(temporary, size, "%s.%u.tmp", path, number++);
    while (remove_if_stale(temporary));
    for (number = 1;; number++) {
        snprintf(temporary, size, "%s.%u.tmp", path, number);
        FILE *file = fopen(temporary, "wbxe");
        if (!file && errno != EEXIST) return NULL;
        if (!file) continue;
        if (lock_file(fileno(file), temporary) || errno != EWOULDBLOCK) return file;
        fclose(file);
    }
}

static bool replace(neap_world *world, const char *path) {
    neap_error *error = &world_store(world)->error;
    char real[PATH_MAX];
    char temporary[PATH_MAX + 32];
    struct stat old;
    const bool exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode))
        return FAIL_FILE(error, "it is a folder or a device; name a file");
    if (exists && realpath(path, real)) path = real;
    FILE *file = open_temporary(path, temporary, sizeof temporary);
    if (!file) return FAIL_SYSTEM(error);
    if (exists) fchmod(fileno(file), old.st_mode & ACCESSPERMS);
    const bool saved =
        write_world(world, file) && (rename(temporary, path) == 0 || FAIL_SYSTEM(error));
    if (saved)
        sync_folder(temporary);
    else
        unlink(temporary);
    /* Last, as it ends the lock. A file that was saved has been synced, so this can lose nothing.
     */
    fclose(file);
    return saved;
}

bool file_save(neap_world *world, const char *path) {
    if (replace(world, path)) return true;
    error_prefix(&world_store(world)->error, "can't save to '%s': ", path);
    return false;
}

static bool check_header(const file_header *header, uint64_t size, neap_error *error) {
    const char *advice = "use another copy";
    if (!size) return FAIL_FILE(error, "it is empty; %s", advice);
    if (memcmp(header->magic, MAGIC, size < MAGIC_LETTERS ? size : MAGIC_LETTERS) != 0)
        return FAIL_FILE(error, "it is not a Neap save; name a file that world:save wrote");
    if (size < sizeof *header) return FAIL_FILE(error, "it is cut short; %s", advice);
    if (memcmp(header->magic, MAGIC, sizeof header->magic) != 0)
        return FAIL_FILE(error, "it is damaged, as if its line ends were converted; copy it as "
                                "binary, not as text");
    if (header->checksum != checksum_of(header) || !header->format)
        return FAIL_FILE(error, "it is damaged: the header's checksum is wrong; %s", advice);
    if (header->format > SAVE_FORMAT)
        return FAIL_FILE(error,
                         "it is in format %llu, and Neap %s reads up to %d; use a later Neap",
                         (unsigned long long)header->format, NEAP_VERSION, SAVE_FORMAT);
    size -= sizeof *header;
    if (size < header->packed_size)
        return FAIL_FILE(error, "it is cut short, by %llu bytes; %s",
                         (unsigned long long)(header->packed_size - size), advice);
    if (size > header->packed_size)
        return FAIL_FILE(error, "it is damaged: it goes on past its end; %s", advice);
    return header->body_size / GREATEST_RATIO <= size ||
           FAIL_FILE(error, "it is damaged: it claims to hold %llu bytes, which it can't; %s",
                     (unsigned long long)header->body_size, advice);
}

/* Reads on after a fault in unpacking, as a wrong checksum is the better explanation. */
static bool unpack(const file_header *header, FILE *file, ZSTD_DCtx *zstd, uint8_t *block,
                   bytes *body, neap_error *error) {
    XXH3_state_t checksum;
    XXH3_64bits_reset(&checksum);
    ZSTD_outBuffer out = {body->items, header->body_size, 0};
    size_t wanted = 0;
    for (size_t size; !feof(file) && (size = fread(block, 1, BLOCK_BYTES, file));) {
        XXH3_64bits_update(&checksum, block, size);
        for (ZSTD_inBuffer in = {block, size, 0}; in.pos < size && !ZSTD_isError(wanted);)
            wanted = ZSTD_decompressStream(zstd, &out, &in);
        if (ferror(file)) break;
    }
    if (ferror(file)) return FAIL_SYSTEM(error);
    if (XXH3_64bits_digest(&checksum) != header->packed_checksum)
        return FAIL_FILE(error, "it is damaged: its checksum is wrong; use another copy");
    if (wanted || out.pos != out.size)
        return FAIL_FILE(error, "it is damaged: it doesn't unpack (%s); use another copy",
                         ZSTD_isError(wanted) ? ZSTD_getErrorName(wanted) : "the size is wrong");
    body->count = out.pos;
    return true;
}

static bool read_open(memory *memory, FILE *file, bytes *body, neap_error *error) {
    struct stat status;
    file_header header = {0};
    if (fstat(fileno(file), &status) != 0) return FAIL_SYSTEM(error);
    if (!S_ISREG(status.st_mode))
        return FAIL_FILE(error, "it is a folder or a device; name a file");
    if (fread(&header, 1, sizeof header, file) < sizeof header && ferror(file))
        return FAIL_SYSTEM(error);
    if (!check_header(&header, (uint64_t)status.st_size, error)) return false;
    if (!VECTOR_RESERVE(memory, body, header.body_size + 1)) {
        error_set(error, NEAP_NO_MEMORY,
                  "out of memory for the %llu bytes that it unpacks to; raise max_memory",
                  (unsigned long long)header.body_size);
        return false;
    }
    /* Fresh memory costs a fault for each page, which for a large body is much of the load. */
    memory_prefer_huge_pages(body->items, body->capacity);
    uint8_t *block = memory_resize(memory, NULL, BLOCK_BYTES);
    ZSTD_DCtx *zstd = ZSTD_createDCtx();
    const bool done =
        block && zstd ? unpack(&header, file, zstd, block, body, error) : FAIL_MEMORY(error);
    ZSTD_freeDCtx(zstd);
    memory_free(memory, block);
    return done;
}

/* NULL with errno set. A plain fopen of a pipe would wait for its writer. */
static FILE *open_to_read(const char *path) {
    const int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "rb");
    if (!file && descriptor >= 0) close(descriptor);
    return file;
}

static bool read_body(memory *memory, const char *path, bytes *body, neap_error *error) {
    FILE *file = open_to_read(path);
    if (!file) return FAIL_SYSTEM(error);
    const bool done = read_open(memory, file, body, error);
    fclose(file);
    return done;
}

/* The body is held apart from the world's memory, under a limit of the same size. */
bool file_load(neap_world *world, const char *path, bytes *facts) {
    store *store = world_store(world);
    memory memory;
    memory_init(&memory, store->memory.allocator, store->memory.limit);
    bytes body = {0};
    const bool loaded =
        read_body(&memory, path, &body, &store->error) &&
        load_body(world, (load_source){.body = body.items, .size = body.count, .facts = facts});
    VECTOR_FREE(&memory, &body);
    if (!loaded && store->error.status != NEAP_FAILED)
        error_prefix(&store->error, "can't load '%s': ", path);
    return loaded;
}

static bool unpack_start(FILE *file, ZSTD_outBuffer *out) {
    ZSTD_DCtx *zstd = ZSTD_createDCtx();
    uint8_t block[4096];
    bool fine = zstd && fseek(file, sizeof(file_header), SEEK_SET) == 0;
    while (fine && out->pos < out->size && !feof(file) && !ferror(file)) {
        ZSTD_inBuffer in = {block, fread(block, 1, sizeof block, file), 0};
        while (fine && in.pos < in.size && out->pos < out->size)
            fine = !ZSTD_isError(ZSTD_decompressStream(zstd, out, &in));
    }
    ZSTD_freeDCtx(zstd);
    return out->pos == out->size;
}

/* WRLD comes first. After its header are the version, as a text, the tick and the seed. */
bool file_peek_seed(const char *path, uint64_t *seed) {
    enum {
        WORDS = 16,
        VERSION_AT = sizeof(section_header) / WORD
    };
    uint64_t words[WORDS];
    FILE *file = open_to_read(path);
    if (!file) return false;
    const bool read = unpack_start(file, &(ZSTD_outBuffer){words, sizeof words, 0});
    fclose(file);
    if (!read || memcmp(words, "WRLD", 4) != 0 || words[VERSION_AT] / WORD >= WORDS - 5)
        return false;
    *seed = words[VERSION_AT + 1 + words[VERSION_AT] / WORD + 1 + 1];
    return true;
}
