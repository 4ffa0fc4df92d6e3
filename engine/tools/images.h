/* Writing a canvas to a PNG or GIF file. Each call returns NULL, or why it failed. */
#pragma once

#include "tools/drawing.h"

#pragma GCC visibility push(default)

const char *neap_canvas_write_png(const neap_canvas *canvas, const char *path);

/* A looping GIF of canvases of this size, in the nearest of up to 255 colours. A GIF that opened
 * must be closed. */
typedef struct neap_gif neap_gif;
const char *neap_gif_open(neap_gif **opened, const neap_canvas *canvas, const char *path,
                          const uint8_t *colors, int32_t color_count);
const char *neap_gif_add_frame(neap_gif *gif, const neap_canvas *canvas, int32_t hundredths);
const char *neap_gif_close(neap_gif *gif);

/* Frames wait in memory from the hold on, until the release writes or drops them. */
void neap_gif_hold_frames(neap_gif *gif);
const char *neap_gif_release_frames(neap_gif *gif, bool keep);

#pragma GCC visibility pop
