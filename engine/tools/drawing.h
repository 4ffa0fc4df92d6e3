/* Drawing discs, squares and lines on a canvas whose memory the caller owns. Each mark is blended
 * over those before it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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

void neap_canvas_clear(const neap_canvas *canvas, const uint8_t *color);

/* Widens the extent to hold the marks. Both calls pass over a mark with no finite place or size. */
void neap_extent_widen(neap_extent *extent, const neap_mark *marks, size_t count);
void neap_canvas_draw(const neap_canvas *canvas, const neap_brush *brush, const neap_mark *marks,
                      size_t count);

/* Drops the marks that are more than `margin` pixels outside, and returns how many are left. */
size_t neap_canvas_cull(const neap_canvas *canvas, neap_mark *marks, size_t count, double margin);

/* Moves the runs of 16 pixels that are not all `background` to the start of the canvas, and returns
 * their bytes. The last run may be shorter. Each run has a bit in `kept`, from the lowest of the
 * first byte, which must come zeroed. */
size_t neap_canvas_pack(const neap_canvas *canvas, const uint8_t *background, uint8_t *kept);

/* Joins the first mark to the second, the third to the fourth, and so on. A line has the size and
 * the value of its first mark. */
void neap_canvas_draw_lines(const neap_canvas *canvas, const neap_brush *brush,
                            const neap_mark *marks, size_t count);

#pragma GCC visibility pop

/* Does nothing if the pixel is outside the canvas. */
void canvas_blend(const neap_canvas *canvas, int32_t x, int32_t y, const uint8_t *color,
                  double opacity);
