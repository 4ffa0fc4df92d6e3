#include "host/bridge_images.h"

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

struct neap_film {
    FILE *file;
    FILE *held; /* takes the frames in place of the file, while they are held back */
    char *held_bytes;
    size_t held_size;
    GifFileType *gif;
    GifColorType colors[256];
    int32_t color_count;
    uint8_t nearest[1 << 3 * KEY_BITS]; /* for the high bits of a colour; UNCHANGED until asked */
    uint8_t pixels[];                   /* what the film shows so far, then room for one row */
};

/* Neither library reports every failed write, so the stream is asked. */
static const char *close_file(FILE *file) {
    const bool failed = ferror(file);
    return fclose(file) != 0 || failed ? strerror(errno) : NULL;
}

static void put_png(void *file, void *bytes, int count) {
    (void)fwrite(bytes, 1, (size_t)count, file);
}

const char *neap_bridge_write_png(const neap_canvas *canvas, const char *path) {
    FILE *file = fopen(path, "wbe");
    if (!file) return strerror(errno);
    const bool encoded =
        stbi_write_png_to_func(put_png, file, canvas->width, canvas->height, 3, canvas->pixels, 0);
    const char *problem = close_file(file);
    return encoded ? problem : strerror(ENOMEM);
}

static int put_gif(GifFileType *gif, const GifByteType *bytes, int count) {
    const neap_film *film = gif->UserData;
    return (int)fwrite(bytes, 1, (size_t)count, film->held ? film->held : film->file);
}

static size_t key_of(const uint8_t *color) {
    size_t key = 0;
    for (int i = 0; i < 3; i++) key = key << KEY_BITS | color[i] >> (8 - KEY_BITS);
    return key;
}

static uint8_t nearest_color(neap_film *film, const uint8_t *color) {
    uint8_t *nearest = &film->nearest[key_of(color)];
    if (*nearest != UNCHANGED) return *nearest;
    int least = INT_MAX;
    for (int32_t i = 0; i < film->color_count; i++) {
        const int red = film->colors[i].Red - color[0], green = film->colors[i].Green - color[1],
                  blue = film->colors[i].Blue - color[2];
        const int distance = red * red + green * green + blue * blue;
        if (distance >= least) continue;
        least = distance;
        *nearest = (uint8_t)i;
    }
    return *nearest;
}

static bool put_header(neap_film *film, const neap_canvas *canvas) {
    const ColorMapObject map = {.ColorCount = 256, .BitsPerPixel = 8, .Colors = film->colors};
    EGifSetGifVersion(film->gif, true);
    return EGifPutScreenDesc(film->gif, canvas->width, canvas->height, 8, 0, &map) &&
           EGifPutExtensionLeader(film->gif, APPLICATION_EXT_FUNC_CODE) &&
           EGifPutExtensionBlock(film->gif, 11, "NETSCAPE2.0") &&
           EGifPutExtensionBlock(film->gif, 3, (const uint8_t[]){1, 0, 0}) && /* loop for ever */
           EGifPutExtensionTrailer(film->gif);
}

const char *neap_bridge_open_film(neap_film **opened, const neap_canvas *canvas, const char *path,
                                  const uint8_t *colors, int32_t color_count) {
    const size_t pixels = (size_t)canvas->width * ((size_t)canvas->height + 1);
    neap_film *film = calloc(1, sizeof *film + pixels);
    if (!film) return strerror(ENOMEM);
    memset(film->nearest, UNCHANGED, sizeof film->nearest);
    memset(film->pixels, UNCHANGED, pixels);
    film->color_count = color_count;
    /* Backwards, so that of two colours with one key the earlier is shown exactly. */
    for (size_t i = (size_t)color_count; i-- > 0;) {
        film->colors[i] = (GifColorType){colors[3 * i], colors[3 * i + 1], colors[3 * i + 2]};
        film->nearest[key_of(colors + 3 * i)] = (uint8_t)i;
    }
    film->file = fopen(path, "wbe");
    if (film->file) film->gif = EGifOpen(film, put_gif, NULL);
    if (film->gif && put_header(film, canvas)) {
        *opened = film;
        return NULL;
    }
    const int cause = errno;
    (void)neap_bridge_close_film(film);
    return strerror(cause);
}

/* A pixel that stays as it was is left transparent, which makes a still background cost little. */
const char *neap_bridge_add_frame(neap_film *film, const neap_canvas *canvas, int32_t hundredths) {
    const size_t width = (size_t)canvas->width, height = (size_t)canvas->height;
    GifByteType control[4];
    EGifGCBToExtension(&(GraphicsControlBlock){DISPOSE_DO_NOT, false, hundredths, UNCHANGED},
                       control);
    bool written = EGifPutExtension(film->gif, GRAPHICS_EXT_FUNC_CODE, sizeof control, control) &&
                   EGifPutImageDesc(film->gif, 0, 0, canvas->width, canvas->height, false, NULL);
    uint8_t *line = film->pixels + width * height;
    for (size_t row = 0; written && row < height; row++) {
        uint8_t *shown = film->pixels + row * width;
        for (size_t x = 0; x < width; x++) {
            const uint8_t color = nearest_color(film, canvas->pixels + 3 * (row * width + x));
            line[x] = color == shown[x] ? UNCHANGED : color;
            shown[x] = color;
        }
        written = EGifPutLine(film->gif, line, canvas->width);
    }
    return written && fflush(film->file) == 0 ? NULL : strerror(errno);
}

const char *neap_bridge_hold_frames(neap_film *film) {
    if (!film->held) film->held = open_memstream(&film->held_bytes, &film->held_size);
    return film->held ? NULL : strerror(errno);
}

const char *neap_bridge_release_frames(neap_film *film, bool keep) {
    if (!film->held) return NULL;
    const char *problem = close_file(film->held);
    film->held = NULL;
    if (keep && !problem &&
        (fwrite(film->held_bytes, 1, film->held_size, film->file) < film->held_size ||
         fflush(film->file) != 0))
        problem = strerror(errno);
    free(film->held_bytes);
    /* The next frame can't build on those that were dropped. */
    if (!keep)
        memset(film->pixels, UNCHANGED, (size_t)film->gif->SWidth * (size_t)film->gif->SHeight);
    return problem;
}

const char *neap_bridge_close_film(neap_film *film) {
    const char *unreleased = neap_bridge_release_frames(film, true);
    if (film->gif) (void)EGifCloseFile(film->gif, NULL);
    const char *problem = film->file ? close_file(film->file) : NULL;
    free(film);
    return unreleased ? unreleased : problem;
}
