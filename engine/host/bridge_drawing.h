/* The bridge for pictures: marks on a canvas, and the canvas in a PNG or GIF file. Lua owns the
 * memory of all but a film. See bridge.h for the rules. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

typedef struct neap_canvas {
    uint8_t *pixels; /* red, green and blue, in rows from the top */
    int32_t width, height;
    double left, top; /* the world's point at the first corner; y grows upwards */
    double scale;     /* pixels to a unit of the world */
} neap_canvas;

typedef struct neap_mark {
    double x, y;
    float size, value;
} neap_mark;

typedef struct neap_brush {
    uint8_t *colors; /* red, green and blue, for values evenly spaced from `low` to `high` */
    int32_t color_count;
    double low, high;
    double least_pixels; /* no mark is narrower */
    double opacity;
    bool square;
} neap_brush;

typedef struct neap_extent {
    double left, bottom, right, top;
    double low, high; /* of the values */
} neap_extent;

void neap_bridge_clear_canvas(const neap_canvas *canvas, const uint8_t *color);

/* Widens the extent to hold the marks. Both calls pass over a mark with no finite place or size. */
void neap_bridge_extend(neap_extent *extent, const neap_mark *marks, size_t count);
void neap_bridge_draw(const neap_canvas *canvas, const neap_brush *brush, const neap_mark *marks,
                      size_t count);

/* The calls below return NULL, or why they failed. */
const char *neap_bridge_write_png(const neap_canvas *canvas, const char *path);

/* A looping GIF of canvases of this size, in the nearest of up to 255 colours. A film that opened
 * must be closed. */
typedef struct neap_film neap_film;
const char *neap_bridge_open_film(neap_film **opened, const neap_canvas *canvas, const char *path,
                                  const uint8_t *colors, int32_t color_count);
const char *neap_bridge_add_frame(neap_film *film, const neap_canvas *canvas, int32_t hundredths);
const char *neap_bridge_close_film(neap_film *film);

#pragma GCC visibility pop
