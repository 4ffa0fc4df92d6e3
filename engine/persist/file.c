#include "persist/file.h"

#include "base/hash.h"
#include "os/file.h"
#include "os/machine.h"
#include "persist/capture.h"
#include "persist/load.h"

#include <errno.h>
#include <stdio.h>
#include <zstd.h>

#define MAGIC "\x89NEAP\r\n\x1a"
#define NOT_A_FILE "it is a folder or a device; name a file"
#define FAIL_SYSTEM(error) (error_set(error, NEAP_FILE, "%s", strerror(errno)), false)
#define FAIL_FILE(error, ...) (error_set(error, NEAP_FILE, __VA_ARGS__), false)

enum {
    MAGIC_LETTERS = 5, /* the part that a conversion of line ends leaves alone */
    LEVEL = 1,
    BLOCK_BYTES = 1 << 17,
    GROWTH = 7,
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
    FILE *file; /* if it is NULL, the frames gather in `frame` */
    ZSTD_CCtx *zstd;
    bytes frame;
    file_header header;
} packer;

static bool pack_frame(void *user, const bytes *body) {
    packer *packer = user;
    bytes *frame = &packer->frame;
    if (!VECTOR_RESERVE(packer->memory, frame, ZSTD_compressBound(body->count)))
        return FAIL_MEMORY(packer->error);
    uint8_t *to = frame->items + frame->count;
    const size_t size = ZSTD_compressCCtx(packer->zstd, to, frame->capacity - frame->count,
                                          body->items, body->count, LEVEL);
    if (ZSTD_isError(size)) return FAIL_MEMORY(packer->error);
    XXH3_64bits_update(&packer->checksum, to, size);
    packer->header.body_size += body->count;
    packer->header.packed_size += size;
    if (packer->file) return fwrite(to, size, 1, packer->file) == 1 || FAIL_SYSTEM(packer->error);
    frame->count += size;
    return true;
}

static bool finish(packer *packer) {
    file_header *header = &packer->header;
    memcpy(header->magic, MAGIC, sizeof header->magic);
    header->format = SAVE_FORMAT;
    header->packed_checksum = XXH3_64bits_digest(&packer->checksum);
    header->checksum = checksum_of(header);
    if (!packer->file) return memcpy(packer->frame.items, header, sizeof *header);
    return (fseek(packer->file, 0, SEEK_SET) == 0 &&
            fwrite(header, sizeof *header, 1, packer->file) == 1) ||
           FAIL_SYSTEM(packer->error);
}

/* The frames end where a writer that drains would end them. */
bool file_pack(memory *memory, const bytes *body, bytes *packed) {
    neap_error error;
    packer packer = {.memory = memory, .error = &error, .zstd = ZSTD_createCCtx()};
    XXH3_64bits_reset(&packer.checksum);
    VECTOR_FREE(memory, packed);
    bool fine = packer.zstd && bytes_append(memory, &packer.frame, NULL, sizeof(file_header));
    bytes part = {.items = body->items};
    while (fine && part.items + part.count < body->items + body->count) {
        const section_header *section = (const section_header *)(part.items + part.count);
        part.count += sizeof *section + section->size;
        if (part.count < DRAIN_BYTES) continue;
        fine = pack_frame(&packer, &part);
        part = (bytes){.items = part.items + part.count};
    }
    fine = fine && pack_frame(&packer, &part) && finish(&packer);
    ZSTD_freeCCtx(packer.zstd);
    *packed = packer.frame;
    return fine;
}

static bool write_world(neap_world *world, FILE *file) {
    store *store = world_store(world);
    memory memory = store_memory_apart(store);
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

static bool replace(neap_world *world, const char *path) {
    neap_error *error = &world_store(world)->error;
    file_status old;
    if (os_file_status(path, &old) && !old.is_regular) return FAIL_FILE(error, NOT_A_FILE);
    file_draft draft;
    if (!draft_open(&draft, path)) return FAIL_SYSTEM(error);
    if (write_world(world, draft.file)) return draft_commit(&draft) || FAIL_SYSTEM(error);
    draft_discard(&draft);
    return false;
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

/* A body as it is unpacked. Room is made only for sections that are in shape, and known. */
typedef struct unpacker {
    XXH3_state_t checksum;
    const file_header *header;
    memory *memory;
    neap_error *error;
    FILE *file; /* if it is NULL, `in` has all the input from the start */
    ZSTD_DCtx *zstd;
    uint8_t *block, *skipped;
    ZSTD_inBuffer in;
    size_t wanted; /* what zstd last returned */
    uint64_t done;
} unpacker;

static bool refill(unpacker *u) {
    if (!u->file) return false;
    u->in = (ZSTD_inBuffer){u->block, 0, 0};
    if (!feof(u->file) && !ferror(u->file)) u->in.size = fread(u->block, 1, BLOCK_BYTES, u->file);
    XXH3_64bits_update(&u->checksum, u->block, u->in.size);
    return u->in.size > 0;
}

/* False if there are not that many. */
static bool unpack_bytes(unpacker *u, void *to, size_t size) {
    ZSTD_outBuffer out = {to, size, 0};
    for (bool has_more = true; out.pos < size && has_more && !ZSTD_isError(u->wanted);) {
        const size_t before = out.pos;
        const bool has_input = u->in.pos < u->in.size || refill(u);
        if (has_input || u->wanted) u->wanted = ZSTD_decompressStream(u->zstd, &out, &u->in);
        has_more = has_input || out.pos > before;
    }
    u->done += out.pos;
    return out.pos == size;
}

/* It grows with what has been unpacked, and not with what is claimed. */
static bool make_room(unpacker *u, bytes *body, size_t size) {
    if (body->capacity - body->count >= size) return true;
    const size_t left = u->header->body_size - u->done + sizeof(section_header);
    const size_t more = GROWTH * (body->count + BLOCK_BYTES);
    if (!VECTOR_RESERVE(u->memory, body, more < left ? more : left)) {
        error_set(u->error, NEAP_NO_MEMORY,
                  "out of memory for the %llu bytes that it unpacks to; raise max_memory",
                  (unsigned long long)u->header->body_size);
        return false;
    }
    /* Fresh memory costs a fault for each page, which for a large body is much of the load. */
    machine_prefer_huge_pages(body->items, body->capacity);
    return true;
}

static bool fail_to_unpack(const unpacker *u) {
    return FAIL_FILE(u->error, "it is damaged: it doesn't unpack (%s); use another copy",
                     ZSTD_isError(u->wanted) ? ZSTD_getErrorName(u->wanted) : "the size is wrong");
}

static bool unpack_section(unpacker *u, bytes *body) {
    section_header section;
    const uint64_t left = u->header->body_size - u->done;
    if (left >= sizeof section && !unpack_bytes(u, &section, sizeof section))
        return fail_to_unpack(u);
    if (left < sizeof section || !section_is_in_shape(&section, left))
        return FAIL_FILE(u->error, "it is damaged: a section is out of shape; use another copy");
    const bool is_kept = load_knows(&section);
    uint64_t rest = section.size;
    if (!is_kept) section.size = 0;
    if (!make_room(u, body, sizeof section)) return false;
    memcpy(body->items + body->count, &section, sizeof section);
    body->count += sizeof section;
    while (rest) {
        const size_t size = rest < BLOCK_BYTES ? rest : BLOCK_BYTES;
        if (is_kept && !make_room(u, body, size)) return false;
        if (!unpack_bytes(u, is_kept ? body->items + body->count : u->skipped, size))
            return fail_to_unpack(u);
        body->count += is_kept ? size : 0;
        rest -= size;
    }
    return true;
}

/* Reads on after a fault in unpacking, as a wrong checksum is the better explanation. */
static bool unpack(unpacker *u, bytes *body, bool only_first) {
    XXH3_64bits_reset(&u->checksum);
    XXH3_64bits_update(&u->checksum, u->in.src, u->in.size);
    bool fine = true;
    while (fine && u->done < u->header->body_size && !(only_first && u->done))
        fine = unpack_section(u, body);
    if (fine && only_first) return true;
    if (fine && (unpack_bytes(u, u->skipped, 1) || u->wanted)) fine = fail_to_unpack(u);
    while (refill(u)) continue;
    if (u->file && ferror(u->file)) return FAIL_SYSTEM(u->error);
    if (XXH3_64bits_digest(&u->checksum) != u->header->packed_checksum)
        return FAIL_FILE(u->error, "it is damaged: its checksum is wrong; use another copy");
    return fine;
}

static bool run_unpacker(unpacker *u, bytes *body, bool only_first) {
    u->block = memory_resize(u->memory, NULL, (size_t)2 * BLOCK_BYTES);
    u->skipped = u->block ? u->block + BLOCK_BYTES : NULL;
    u->zstd = ZSTD_createDCtx();
    const bool done = u->block && u->zstd ? unpack(u, body, only_first) : FAIL_MEMORY(u->error);
    ZSTD_freeDCtx(u->zstd);
    memory_free(u->memory, u->block);
    return done;
}

static bool read_open(memory *memory, FILE *file, uint64_t size, bytes *body, bool only_first,
                      neap_error *error) {
    file_header header = {0};
    if (fread(&header, 1, sizeof header, file) < sizeof header && ferror(file))
        return FAIL_SYSTEM(error);
    unpacker u = {.header = &header, .memory = memory, .error = error, .file = file};
    return check_header(&header, size, error) && run_unpacker(&u, body, only_first);
}

bool file_unpack(memory *memory, const void *data, size_t size, size_t most, bytes *body,
                 neap_error *error) {
    file_header header = {0};
    memcpy(&header, data, size < sizeof header ? size : sizeof header);
    if (!check_header(&header, size, error)) return false;
    if (header.body_size > most)
        return FAIL_LIMIT(error,
                          "it unpacks to %llu bytes, over the limit of %zu; if you trust it, raise "
                          "max_size",
                          (unsigned long long)header.body_size, most);
    unpacker u = {.header = &header, .memory = memory, .error = error};
    u.in = (ZSTD_inBuffer){(const uint8_t *)data + sizeof header, header.packed_size, 0};
    return run_unpacker(&u, body, false);
}

static bool read_body(memory *memory, const char *path, bytes *body, bool only_first,
                      neap_error *error) {
    file_status status;
    FILE *file = os_file_open(path, &status);
    if (!file) return FAIL_SYSTEM(error);
    const bool done = status.is_regular
                          ? read_open(memory, file, status.size, body, only_first, error)
                          : FAIL_FILE(error, NOT_A_FILE);
    fclose(file);
    return done;
}

/* The body is held apart from the world's memory, under a limit of the same size. */
bool file_load(neap_world *world, const char *path, const load_listener *listener) {
    store *store = world_store(world);
    memory memory;
    memory_init(&memory, store->memory.allocator, store->memory.limit);
    bytes body = {0};
    const bool loaded = read_body(&memory, path, &body, false, &store->error) &&
                        load_body(world, (load_source){.body = body.items,
                                                       .size = body.count,
                                                       .retries = !listener,
                                                       .listener = listener});
    VECTOR_FREE(&memory, &body);
    if (!loaded && store->error.status != NEAP_FAILED)
        error_prefix(&store->error, "can't load '%s': ", path);
    return loaded;
}

/* The first section is WRLD, which describes the world. */
bool file_peek(memory *memory, const char *path, bytes *start, neap_error *error) {
    if (read_body(memory, path, start, true, error)) return true;
    error_prefix(error, "can't load '%s': ", path);
    return false;
}
