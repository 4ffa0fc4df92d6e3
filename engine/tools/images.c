#include "tools/images.h"

#include "base/vector.h"
#include "os/machine.h"

#include <errno.h>
#include <gif_lib.h>
#include <limits.h>
#include <stb_image_write.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    UNCHANGED = 255,
    KEY_BITS = 6
};

struct neap_gif {
    FILE *file;
    bool is_holding;
    bytes held; /* takes the frames in place of the file, while they are held back */
    memory memory;
    GifFileType *encoder;
    GifColorType colors[256];
    int32_t color_count;
    uint8_t nearest[1 << 3 * KEY_BITS]; /* for the high bits of a colour; UNCHANGED until asked */
    uint8_t pixels[];                   /* what the GIF shows so far, then room for one row */
};

/* Neither library reports every failed write, so the stream is asked. */
static const char *close_file(FILE *file) {
    const bool failed = ferror(file);
    return fclose(file) != 0 || failed ? strerror(errno) : NULL;
}

static void put_png(void *file, void *data, int count) {
    (void)fwrite(data, 1, (size_t)count, file);
}

const char *neap_canvas_write_png(const neap_canvas *canvas, const char *path) {
    FILE *file = fopen(path, "wbe");
    if (!file) return strerror(errno);
    const bool encoded =
        stbi_write_png_to_func(put_png, file, canvas->width, canvas->height, 3, canvas->pixels, 0);
    const char *problem = close_file(file);
    return encoded ? problem : strerror(ENOMEM);
}

static int put_gif(GifFileType *encoder, const GifByteType *data, int count) {
    neap_gif *gif = encoder->UserData;
    if (!gif->is_holding) return (int)fwrite(data, 1, (size_t)count, gif->file);
    if (bytes_append(&gif->memory, &gif->held, data, (size_t)count)) return count;
    errno = ENOMEM;
    return 0;
}

static size_t key_of(const uint8_t *color) {
    size_t key = 0;
    for (int i = 0; i < 3; i++) key = key << KEY_BITS | color[i] >> (8 - KEY_BITS);
    return key;
}

static uint8_t nearest_color(neap_gif *gif, const uint8_t *color) {
    uint8_t *nearest = &gif->nearest[key_of(color)];
    if (*nearest != UNCHANGED) return *nearest;
    int least = INT_MAX;
    for (int32_t i = 0; i < gif->color_count; i++) {
        const int red = gif->colors[i].Red - color[0], green = gif->colors[i].Green - color[1],
                  blue = gif->colors[i].Blue - color[2];
        const int distance = red * red + green * green + blue * blue;
        if (distance >= least) continue;
        least = distance;
        *nearest = (uint8_t)i;
    }
    return *nearest;
}

static bool put_header(neap_gif *gif, const neap_canvas *canvas) {
    const ColorMapObject map = {.ColorCount = 256, .BitsPerPixel = 8, .Colors = gif->colors};
    EGifSetGifVersion(gif->encoder, true);
    return EGifPutScreenDesc(gif->encoder, canvas->width, canvas->height, 8, 0, &map) &&
           EGifPutExtensionLeader(gif->encoder, APPLICATION_EXT_FUNC_CODE) &&
           EGifPutExtensionBlock(gif->encoder, 11, "NETSCAPE2.0") &&
           EGifPutExtensionBlock(gif->encoder, 3, (const uint8_t[]){1, 0, 0}) && /* loop for ever */
           EGifPutExtensionTrailer(gif->encoder);
}

const char *neap_gif_open(neap_gif **opened, const neap_canvas *canvas, const char *path,
                          const uint8_t *colors, int32_t color_count) {
    const size_t pixels = (size_t)canvas->width * ((size_t)canvas->height + 1);
    neap_gif *gif = calloc(1, sizeof *gif + pixels);
    if (!gif) return strerror(ENOMEM);
    memset(gif->nearest, UNCHANGED, sizeof gif->nearest);
    memset(gif->pixels, UNCHANGED, pixels);
    gif->color_count = color_count;
    memory_init(&gif->memory, (neap_allocator){0}, machine_memory());
    /* Backwards, so that of two colours with one key the earlier is shown exactly. */
    for (size_t i = (size_t)color_count; i-- > 0;) {
        gif->colors[i] = (GifColorType){colors[3 * i], colors[3 * i + 1], colors[3 * i + 2]};
        gif->nearest[key_of(colors + 3 * i)] = (uint8_t)i;
    }
    gif->file = fopen(path, "wbe");
    if (gif->file) gif->encoder = EGifOpen(gif, put_gif, NULL);
    if (gif->encoder && put_header(gif, canvas)) {
        *opened = gif;
        return NULL;
    }
    const int cause = errno;
    (void)neap_gif_close(gif);
    return strerror(cause);
}

/* A pixel that stays as it was is left transparent, which makes a still background cost little. */
const char *neap_gif_add_frame(neap_gif *gif, const neap_canvas *canvas, int32_t hundredths) {
    const size_t width = (size_t)canvas->width, height = (size_t)canvas->height;
    GifByteType control[4];
    EGifGCBToExtension(&(GraphicsControlBlock){DISPOSE_DO_NOT, false, hundredths, UNCHANGED},
                       control);
    bool written =
        EGifPutExtension(gif->encoder, GRAPHICS_EXT_FUNC_CODE, sizeof control, control) &&
        EGifPutImageDesc(gif->encoder, 0, 0, canvas->width, canvas->height, false, NULL);
    uint8_t *line = gif->pixels + width * height;
    for (size_t row = 0; written && row < height; row++) {
        uint8_t *shown = gif->pixels + row * width;
        for (size_t x = 0; x < width; x++) {
            const uint8_t color = nearest_color(gif, canvas->pixels + 3 * (row * width + x));
            line[x] = color == shown[x] ? UNCHANGED : color;
            shown[x] = color;
        }
        written = EGifPutLine(gif->encoder, line, canvas->width);
    }
    return written && fflush(gif->file) == 0 ? NULL : strerror(errno);
}

void neap_gif_hold_frames(neap_gif *gif) {
    gif->is_holding = true;
}

const char *neap_gif_release_frames(neap_gif *gif, bool keep) {
    if (!gif->is_holding) return NULL;
    gif->is_holding = false;
    const bool failed =
        keep && gif->held.count &&
        (fwrite(gif->held.items, gif->held.count, 1, gif->file) != 1 || fflush(gif->file) != 0);
    const char *problem = failed ? strerror(errno) : NULL;
    VECTOR_FREE(&gif->memory, &gif->held);
    /* The next frame can't build on those that were dropped. */
    if (!keep)
        memset(gif->pixels, UNCHANGED,
               (size_t)gif->encoder->SWidth * (size_t)gif->encoder->SHeight);
    return problem;
}

const char *neap_gif_close(neap_gif *gif) {
    const char *unreleased = neap_gif_release_frames(gif, true);
    if (gif->encoder) (void)EGifCloseFile(gif->encoder, NULL);
    const char *problem = gif->file ? close_file(gif->file) : NULL;
    free(gif);
    return unreleased ? unreleased : problem;
}
