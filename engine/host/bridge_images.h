/* The bridge for putting a canvas in a PNG or GIF file; see bridge.h. The calls return NULL, or why
 * they failed. */
#pragma once

#include "host/bridge_drawing.h"

#pragma GCC visibility push(default)

const char *neap_bridge_write_png(const neap_canvas *canvas, const char *path);

/* A looping GIF of canvases of this size, in the nearest of up to 255 colours. A film that opened
 * must be closed. */
typedef struct neap_film neap_film;
const char *neap_bridge_open_film(neap_film **opened, const neap_canvas *canvas, const char *path,
                                  const uint8_t *colors, int32_t color_count);
const char *neap_bridge_add_frame(neap_film *film, const neap_canvas *canvas, int32_t hundredths);
const char *neap_bridge_close_film(neap_film *film);

/* Frames wait in memory from the hold on, until the release writes or drops them. */
const char *neap_bridge_hold_frames(neap_film *film);
const char *neap_bridge_release_frames(neap_film *film, bool keep);

#pragma GCC visibility pop
