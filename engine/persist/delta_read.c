/* delta.h: reading a delta. Nothing in it is trusted, and no code runs for it. */
#include "persist/delta.h"

#include <string.h>
#include <zstd.h>

#define REMEDY "apply each delta once and in order, or restore a snapshot's bytes"
#define DAMAGED(error, flaw)                                                                       \
    (error_set(error, NEAP_FILE, "it is damaged: " flaw "; ask for it again"), false)

static const char *const SUBJECTS[] = {
    "seed or random draws", "entities", "resources or grids", "links", "events", "strings or lists",
    "variables or objects"};
_Static_assert(sizeof SUBJECTS / sizeof *SUBJECTS == SUBJECT_COUNT - 1, "one for each digest");

typedef struct cursor {
    const uint8_t *at;
    size_t left;
} cursor;

/* After the first failure the `take` functions give zeros or NULL. */
typedef struct patcher {
    memory *memory;
    neap_error *error;
    const neap_snapshot *old;
    VECTOR(const stretch *) sources;
    size_t next_source;
    cursor packed;
    size_t room; /* that streams and the prefix may still take */
    bytes streams[STREAM_COUNT];
    cursor unread[STREAM_COUNT];
    bytes prefix, scratch;
    bool failed;
} patcher;

typedef struct step {
    size_t plain, size;
    unsigned flags;
    const stretch *source; /* or NULL */
    uint32_t numbered;
} step;

static bool expect(patcher *self, bool fine) {
    self->failed = self->failed || !(fine || DAMAGED(self->error, "its changes make no sense"));
    return !self->failed;
}

static bool has_room(patcher *self, bool fine) {
    self->failed = self->failed || !(fine || FAIL_MEMORY(self->error));
    return !self->failed;
}

static const uint8_t *take(patcher *self, cursor *from, size_t size) {
    if (!expect(self, size <= from->left)) return NULL;
    from->left -= size;
    from->at += size;
    return from->at - size;
}

/* It is below 2^56, so sums and multiples of a few can't overflow. */
static uint64_t take_number(patcher *self, enum delta_stream stream) {
    uint64_t number = 0;
    for (unsigned shift = 0; expect(self, shift < 56); shift += 7) {
        const uint8_t *digit = take(self, &self->unread[stream], 1);
        if (!digit) break;
        number |= (uint64_t)(*digit & 0x7f) << shift;
        if (*digit < 0x80) return number;
    }
    return 0;
}

static uint64_t take_change(patcher *self, uint64_t from) {
    const uint64_t change = take_number(self, STREAM_STEPS), by = (change + 1) / 2;
    if (change % 2 == 0) return from + by;
    return expect(self, by <= from) ? from - by : 0;
}

static step take_step(patcher *self) {
    step step = {.plain = take_number(self, STREAM_STEPS) * WORD};
    const uint64_t flags = take_number(self, STREAM_STEPS);
    expect(self, flags < 2 * (uint64_t)STEP_NUMBERED && (flags & STEP_METHOD) <= STEP_MATCHED);
    step.flags = (unsigned)flags;
    if (flags & STEP_HAS_SOURCE) {
        const uint64_t place = take_change(self, self->next_source);
        if (expect(self, place < self->sources.count)) step.source = self->sources.items[place];
        self->next_source = place + 1;
    }
    step.size = take_change(self, step.source ? step.source->size / WORD : 0) * WORD;
    expect(self, step.size > 0);
    if (flags & STEP_NUMBERED)
        step.numbered = (uint32_t)take_change(self, step.source ? step.source->numbered : 0);
    return step;
}

static bool spend(patcher *self, uint64_t size) {
    if (!expect(self, size <= self->room)) return false;
    self->room -= size;
    return true;
}

static void unpack_stream(patcher *self, ZSTD_DCtx *zstd, enum delta_stream which) {
    const cursor in = self->packed;
    const uint32_t magic = ZSTD_MAGICNUMBER;
    if (!expect(self, in.left >= sizeof magic && !memcmp(in.at, &magic, sizeof magic))) return;
    const size_t packed = ZSTD_findFrameCompressedSize(in.at, in.left);
    const uint64_t size = ZSTD_getFrameContentSize(in.at, in.left);
    bytes *out = &self->streams[which];
    if (!take(self, &self->packed, packed) || !spend(self, size) ||
        !has_room(self, VECTOR_RESERVE(self->memory, out, size + 1)))
        return;
    if (which == STREAM_MATCHED) ZSTD_DCtx_refPrefix(zstd, self->prefix.items, self->prefix.count);
    out->count = size;
    if (expect(self, ZSTD_decompressDCtx(zstd, out->items, size, in.at, packed) == size))
        self->unread[which] = (cursor){out->items, size};
}

/* Also checks that the steps make a body of that size. Working on a source is paid for as if it
 * were unpacked, so that steps can't go over one for ever. */
static void gather_prefix(patcher *self, uint64_t body_size) {
    const cursor steps = self->unread[STREAM_STEPS];
    uint64_t plain = self->streams[STREAM_PLAIN].count, size = plain;
    while (!self->failed && self->unread[STREAM_STEPS].left) {
        const step step = take_step(self);
        size += step.size;
        if (!expect(self, step.plain <= plain && size <= body_size)) return;
        plain -= step.plain;
        if (!step.source || !spend(self, step.source->size) ||
            (step.flags & STEP_METHOD) != STEP_MATCHED)
            continue;
        const cell_array old = delta_cells(self->old, step.source, self->memory, &self->scratch);
        has_room(self, old.items &&
                           bytes_append(self->memory, &self->prefix, old.items, step.source->size));
    }
    expect(self, size == body_size);
    self->unread[STREAM_STEPS] = steps;
    self->next_source = 0;
}

static void add_differences(patcher *self, uint32_t *to, size_t left) {
    const size_t plane = self->streams[STREAM_DIFFERENCES].count / sizeof *to;
    for (size_t count; (count = take_number(self, STREAM_RUNS));) {
        const size_t gap = take_number(self, STREAM_RUNS);
        const uint8_t *from = take(self, &self->unread[STREAM_DIFFERENCES], count);
        if (!expect(self, gap + count <= left)) return;
        to += gap;
        left -= gap + count;
        for (const uint8_t *end = from + count; from < end; from++)
            *to++ += from[0] | (uint32_t)from[plane] << 8 | (uint32_t)from[2 * plane] << 16 |
                     (uint32_t)from[3 * plane] << 24;
    }
}

static uint8_t *copy(patcher *self, enum delta_stream stream, uint8_t *to, size_t size) {
    const uint8_t *from = take(self, &self->unread[stream], size);
    if (from) memcpy(to, from, size);
    return to + size;
}

static void put_stretch(patcher *self, const step *step, uint8_t *to) {
    const size_t count = step->size / sizeof(uint32_t);
    if ((step->flags & STEP_METHOD) == STEP_MATCHED) {
        copy(self, STREAM_MATCHED, to, step->size);
    } else {
        const cell_array old =
            step->source ? delta_cells(self->old, step->source, self->memory, &self->scratch)
                         : (cell_array){0};
        if (!has_room(self, old.items || !step->source)) return;
        const size_t kept = (old.count < count ? old.count : count) * sizeof(uint32_t);
        if (old.items) memcpy(to, old.items, kept);
        memset(to + kept, 0, step->size - kept);
        if ((step->flags & STEP_METHOD) == STEP_ALIGNED)
            add_differences(self, (uint32_t *)to, count);
    }
    if (step->flags & STEP_NUMBERED && !self->failed)
        delta_unfold((uint32_t *)to, count, step->numbered);
}

static void put_body(patcher *self, uint8_t *to) {
    self->unread[STREAM_DIFFERENCES].left /= sizeof(uint32_t);
    while (!self->failed && self->unread[STREAM_STEPS].left) {
        const step step = take_step(self);
        to = copy(self, STREAM_PLAIN, to, step.plain);
        put_stretch(self, &step, to);
        to += step.size;
    }
    copy(self, STREAM_PLAIN, to, self->unread[STREAM_PLAIN].left);
}

static void patch(patcher *self, uint64_t body_size, neap_snapshot *into) {
    VECTOR_EACH (stretch, &self->old->outline.stretches)
        if (stretch->is_source) has_room(self, VECTOR_PUSH(self->memory, &self->sources, stretch));
    ZSTD_DCtx *zstd = ZSTD_createDCtx();
    has_room(self, zstd != NULL);
    for (int i = 0; !self->failed && i < STREAM_COUNT; i++) {
        if (i == STREAM_MATCHED) gather_prefix(self, body_size);
        unpack_stream(self, zstd, (enum delta_stream)i);
    }
    ZSTD_freeDCtx(zstd);
    if (!expect(self, !self->packed.left && body_size && body_size % WORD == 0) ||
        !has_room(self, snapshot_reserve(into, body_size)))
        return;
    put_body(self, into->body.items);
    if (!self->failed) into->body.count = body_size;
}

static bool check_header(const uint8_t *data, size_t size, uint64_t tick, delta_header *header,
                         neap_error *error) {
    memcpy(header, data, size < sizeof *header ? size : sizeof *header);
    if (memcmp(header->magic, DELTA_MAGIC, sizeof header->magic) != 0) {
        error_set(
            error, NEAP_FILE,
            "it is not a delta; give what world:delta gave, or a snapshot's bytes to restore");
        return false;
    }
    if (size < sizeof *header || !header->format) return DAMAGED(error, "its start makes no sense");
    if (header->format > DELTA_FORMAT) {
        error_set(error, NEAP_FILE, "it is in format %llu, and Neap %s reads %d; use a later Neap",
                  (unsigned long long)header->format, NEAP_VERSION, DELTA_FORMAT);
        return false;
    }
    if (header->checksum != delta_checksum(data, size))
        return DAMAGED(error, "it is cut short, or its checksum is wrong");
    return header->tick == tick ||
           FAIL(error, "it starts from tick %llu, and this world is at tick %llu; " REMEDY,
                (unsigned long long)header->tick, (unsigned long long)tick);
}

static bool check_state(patcher *self, const delta_header *header, size_t most) {
    delta_header own;
    if (!has_room(self, delta_describe(self->old, self->memory, &self->scratch, &own)))
        return false;
    for (int i = 0; i < SUBJECT_COUNT - 1; i++)
        if (own.digests[i] != header->digests[i])
            return FAIL(
                self->error,
                "it starts from another state of tick %llu: this world's %s differ; " REMEDY,
                (unsigned long long)own.tick, SUBJECTS[i]);
    return header->body_size <= most ||
           FAIL_LIMIT(self->error,
                      "it unpacks to %llu bytes, over the limit of %zu; if you trust it, raise "
                      "max_size",
                      (unsigned long long)header->body_size, most);
}

static bool read_changes(neap_world *world, const delta_header *header, cursor packed, size_t most,
                         neap_snapshot *into) {
    store *store = world_store(world);
    neap_snapshot *old = snapshot_new(store);
    if (!old) return false;
    patcher self = {.memory = &old->memory, .error = &store->error, .old = old, .packed = packed};
    self.failed = !snapshot_take(world, old, false);
    into->max_size = snapshot_limit(most) + (most ? 0 : old->body.count);
    self.failed = self.failed || !check_state(&self, header, into->max_size);
    /* No honest delta needs more: steps and runs are shorter than what they give. */
    self.room = 3 * header->body_size + old->body.capacity;
    if (!self.failed) patch(&self, header->body_size, into);
    for (int i = 0; i < STREAM_COUNT; i++) VECTOR_FREE(self.memory, &self.streams[i]);
    VECTOR_FREE(self.memory, &self.sources);
    VECTOR_FREE(self.memory, &self.prefix);
    VECTOR_FREE(self.memory, &self.scratch);
    snapshot_free(old);
    return !self.failed;
}

bool delta_read(neap_world *world, const void *data, size_t size, size_t most,
                neap_snapshot *into) {
    neap_error *error = &world_store(world)->error;
    delta_header header = {0};
    into->failure = "can't apply the delta";
    if (check_header(data, size, world->time.tick, &header, error) &&
        read_changes(world, &header,
                     (cursor){(const uint8_t *)data + sizeof header, size - sizeof header}, most,
                     into))
        return true;
    error_prefix(error, "%s: ", into->failure);
    return false;
}
