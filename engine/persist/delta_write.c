/* delta.h: making a delta. Each stretch of the new body is compared with the source of the same
 * key.
 */
#include "persist/delta.h"

#include <string.h>
#include <zstd.h>

enum {
    LEVEL = 1,
    BLOCK_CELLS = 64,      /* that are compared at once */
    GAP_CELLS = 4,         /* so many equal cells end a run */
    SHIFTED_SHARE = 16,    /* if one cell in so many differs, items have probably moved */
    LONG_PREFIX = 1 << 14, /* zstd's usual tables forget the start of a longer one */
    SHORTEST_LONG_MATCH = 32
};

/* After the first failure every call does nothing. */
typedef struct differ {
    memory *memory;
    const neap_snapshot *old, *new;
    VECTOR(const stretch *) sources;
    map by_key; /* gives a place in `sources` */
    size_t next_source;
    bytes streams[STREAM_COUNT];
    bytes prefix;
    bytes old_cells, new_cells;
    bool failed;
} differ;

static void *append(differ *self, bytes *to, const void *from, size_t size) {
    void *added = self->failed ? NULL : bytes_append(self->memory, to, from, size);
    self->failed = !added;
    return added;
}

static void put_number(differ *self, enum delta_stream stream, uint64_t number) {
    uint8_t digits[10];
    size_t count = 0;
    for (; number >= 0x80; number >>= 7) digits[count++] = (uint8_t)(number | 0x80);
    digits[count++] = (uint8_t)number;
    append(self, &self->streams[stream], digits, count);
}

static void put_change(differ *self, size_t from, size_t to) {
    put_number(self, STREAM_STEPS, to >= from ? (to - from) * 2 : (from - to) * 2 - 1);
}

/* A source goes on with zeros. */
static uint32_t difference(cell_array old, cell_array new, size_t at) {
    return new.items[at] - (at < old.count ? old.items[at] : 0);
}

static size_t skip_equal(cell_array old, cell_array new, size_t at) {
    const size_t both = old.count < new.count ? old.count : new.count;
    while (at + BLOCK_CELLS <= both &&
           !memcmp(old.items + at, new.items + at, BLOCK_CELLS * sizeof(uint32_t)))
        at += BLOCK_CELLS;
    while (at < new.count && !difference(old, new, at)) at++;
    return at;
}

static void put_runs(differ *self, cell_array old, cell_array new, size_t first) {
    size_t done = 0;
    for (size_t at = first; at < new.count; at = skip_equal(old, new, done)) {
        size_t end = at + 1;
        for (size_t i = end; i < new.count &&i < end + GAP_CELLS; i++)
            if (difference(old, new, i)) end = i + 1;
        put_number(self, STREAM_RUNS, end - at);
        put_number(self, STREAM_RUNS, at - done);
        uint32_t *to =
            append(self, &self->streams[STREAM_DIFFERENCES], NULL, (end - at) * sizeof *to);
        for (size_t i = at; to && i < end; i++) *to++ = difference(old, new, i);
        done = end;
    }
    put_number(self, STREAM_RUNS, 0);
}

static bool has_shifted(cell_array old, cell_array new, size_t first) {
    size_t left = new.count / SHIFTED_SHARE + 1;
    for (size_t at = first; at < new.count &&left; left--) at = skip_equal(old, new, at + 1);
    return !left;
}

static void put_stretch(differ *self, const stretch *target, size_t plain) {
    const stretch **source = map_get(&self->by_key, &target->key, sizeof target->key);
    const cell_array old =
        source ? delta_cells(self->old, *source, self->memory, &self->old_cells) : (cell_array){0};
    const cell_array new = delta_cells(self->new, target, self->memory, &self->new_cells);
    self->failed |= !new.items || (source && !old.items);
    if (self->failed) return;
    const size_t first = skip_equal(old, new, 0);
    const unsigned method = first == new.count                              ? STEP_SAME
                            : target->shifts &&has_shifted(old, new, first) ? STEP_MATCHED
                                                                            : STEP_ALIGNED;
    put_number(self, STREAM_STEPS, plain / WORD);
    put_number(self, STREAM_STEPS,
               method | (source ? STEP_HAS_SOURCE : 0) |
                   (stretch_is_numbered(target) ? STEP_NUMBERED : 0));
    if (source) {
        put_change(self, self->next_source, (size_t)(source - self->sources.items));
        self->next_source = (size_t)(source - self->sources.items) + 1;
    }
    put_change(self, source ? (*source)->size / WORD : 0, target->size / WORD);
    if (stretch_is_numbered(target))
        put_change(self, source ? (*source)->numbered : 0, target->numbered);
    if (method == STEP_ALIGNED) put_runs(self, old, new, first);
    if (method != STEP_MATCHED) return;
    append(self, &self->streams[STREAM_MATCHED], new.items, target->size);
    if (source) append(self, &self->prefix, old.items, (*source)->size);
}

static void index_sources(differ *self) {
    VECTOR_EACH (stretch, &self->old->outline.stretches)
        if (stretch->is_source) self->failed |= !VECTOR_PUSH(self->memory, &self->sources, stretch);
    VECTOR_EACH (source, &self->sources) {
        const uint64_t *key = &(*source)->key;
        if (!map_get(&self->by_key, key, sizeof *key))
            self->failed |= !map_put(self->memory, &self->by_key, key, sizeof *key, (void *)source);
    }
}

static void put_body(differ *self) {
    const bytes *body = &self->new->body;
    bytes *plain = &self->streams[STREAM_PLAIN];
    size_t done = 0;
    VECTOR_EACH (stretch, &self->new->outline.stretches) {
        if (!stretch->is_target) continue;
        append(self, plain, body->items + done, stretch->offset - done);
        put_stretch(self, stretch, stretch->offset - done);
        done = stretch->offset + stretch->size;
    }
    append(self, plain, body->items + done, body->count - done);
}

/* The high bytes of small differences are much alike. */
static void split_bytes(differ *self, bytes *stream) {
    bytes planes = {0};
    const size_t count = stream->count / sizeof(uint32_t);
    uint8_t *to = append(self, &planes, NULL, stream->count);
    const uint32_t *from = (const uint32_t *)stream->items;
    for (size_t plane = 0; to && plane < sizeof(uint32_t); plane++, to += count)
        for (size_t i = 0; i < count; i++) to[i] = (uint8_t)(from[i] >> 8 * plane);
    VECTOR_FREE(self->memory, stream);
    *stream = planes;
}

static void use_prefix(ZSTD_CCtx *zstd, const bytes *prefix, size_t size) {
    const ZSTD_bounds bounds = ZSTD_cParam_getBounds(ZSTD_c_windowLog);
    int bits = bounds.lowerBound;
    while (bits < bounds.upperBound && (prefix->count + size) >> bits) bits++;
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_windowLog, bits);
    if (prefix->count >= LONG_PREFIX) {
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_enableLongDistanceMatching, 1);
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_ldmMinMatch, SHORTEST_LONG_MATCH);
    }
    ZSTD_CCtx_refPrefix(zstd, prefix->items, prefix->count);
}

static void pack_streams(differ *self, memory *memory, bytes *out) {
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    self->failed |= !zstd;
    for (int i = 0; !self->failed && i < STREAM_COUNT; i++) {
        const bytes *stream = &self->streams[i];
        self->failed = !VECTOR_RESERVE(memory, out, ZSTD_compressBound(stream->count));
        if (self->failed) break;
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, LEVEL);
        if (i == STREAM_MATCHED) use_prefix(zstd, &self->prefix, stream->count);
        const size_t size =
            ZSTD_compress2(zstd, out->items + out->count, out->capacity - out->count, stream->items,
                           stream->count);
        self->failed = ZSTD_isError(size);
        out->count += self->failed ? 0 : size;
    }
    ZSTD_freeCCtx(zstd);
}

static bool compare(neap_snapshot *old, neap_snapshot *new) {
    differ self = {.memory = &new->memory, .old = old, .new = new};
    delta_header header = {.format = DELTA_FORMAT, .body_size = new->body.count};
    memcpy(header.magic, DELTA_MAGIC, sizeof header.magic);
    bytes *out = &old->packed;
    out->count = 0;
    self.failed = !delta_describe(old, self.memory, &self.old_cells, &header) ||
                  !bytes_append(&old->memory, out, &header, sizeof header);
    index_sources(&self);
    put_body(&self);
    split_bytes(&self, &self.streams[STREAM_DIFFERENCES]);
    pack_streams(&self, &old->memory, out);
    if (!self.failed)
        ((delta_header *)out->items)->checksum = delta_checksum(out->items, out->count);
    for (int i = 0; i < STREAM_COUNT; i++) VECTOR_FREE(self.memory, &self.streams[i]);
    VECTOR_FREE(self.memory, &self.sources);
    VECTOR_FREE(self.memory, &self.prefix);
    VECTOR_FREE(self.memory, &self.old_cells);
    VECTOR_FREE(self.memory, &self.new_cells);
    map_free(self.memory, &self.by_key);
    return !self.failed;
}

bool delta_write(neap_world *world, neap_snapshot *since) {
    store *store = world_store(world);
    neap_snapshot *now = snapshot_check(store, since) ? snapshot_new(store) : NULL;
    const bool done = now && snapshot_take(world, now, true) &&
                      (compare(since, now) || FAIL_MEMORY(&store->error));
    snapshot_free(now);
    return done;
}
