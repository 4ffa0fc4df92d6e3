#include "tools/drawing.h"

#include <math.h>
#include <string.h>

typedef struct box {
    int32_t left, top, right, bottom; /* the last two are one past the end */
} box;

static bool is_drawable(const neap_mark *mark) {
    return isfinite(mark->x) && isfinite(mark->y) && isfinite(mark->size) && mark->size >= 0;
}

/* A NaN gives `low`. */
static double clamp(double value, double low, double high) {
    if (value > high) return high;
    return value > low ? value : low;
}

void neap_canvas_clear(const neap_canvas *canvas, const uint8_t *color) {
    for (size_t i = 0; i < (size_t)canvas->width * (size_t)canvas->height; i++)
        memcpy(canvas->pixels + 3 * i, color, 3);
}

static void widen(double *low, double *high, double middle, double reach) {
    if (middle - reach < *low) *low = middle - reach;
    if (middle + reach > *high) *high = middle + reach;
}

void neap_extent_widen(neap_extent *extent, const neap_mark *marks, size_t count) {
    for (const neap_mark *mark = marks; mark < marks + count; mark++) {
        if (!is_drawable(mark)) continue;
        widen(&extent->left, &extent->right, mark->x, mark->size / 2.0);
        widen(&extent->bottom, &extent->top, mark->y, mark->size / 2.0);
        if (isfinite(mark->value)) widen(&extent->low, &extent->high, mark->value, 0);
    }
}

static void blend(const neap_canvas *canvas, int32_t x, int32_t y, const uint8_t *color,
                  double opacity) {
    uint8_t *pixel = canvas->pixels + 3 * ((size_t)y * (size_t)canvas->width + (size_t)x);
    const int weight = (int)(256 * opacity);
    for (int i = 0; i < 3; i++)
        pixel[i] = (uint8_t)((color[i] * weight + pixel[i] * (256 - weight) + 128) >> 8);
}

/* The pixels whose middles are in a square, so that the cells of a grid meet with no seam. */
static box covered(const neap_canvas *canvas, double x, double y, double reach) {
    const double edge = 0.5 + 1e-6; /* off the tie, where rounding could part two neighbours */
    return (box){(int32_t)clamp(x - reach + edge, 0, canvas->width),
                 (int32_t)clamp(y - reach + edge, 0, canvas->height),
                 (int32_t)clamp(x + reach + edge, 0, canvas->width),
                 (int32_t)clamp(y + reach + edge, 0, canvas->height)};
}

static void draw_square(const neap_canvas *canvas, double x, double y, double radius,
                        const uint8_t *color, double opacity) {
    const box box = covered(canvas, x, y, radius);
    for (int32_t row = box.top; row < box.bottom; row++)
        for (int32_t column = box.left; column < box.right; column++)
            blend(canvas, column, row, color, opacity);
}

static void draw_disc(const neap_canvas *canvas, double x, double y, double radius,
                      const uint8_t *color, double opacity) {
    const box box = covered(canvas, x, y, radius + 0.5);
    for (int32_t row = box.top; row < box.bottom; row++)
        for (int32_t column = box.left; column < box.right; column++) {
            const double dx = column + 0.5 - x, dy = row + 0.5 - y;
            const double share = clamp(radius + 0.5 - sqrt(dx * dx + dy * dy), 0, 1);
            blend(canvas, column, row, color, opacity * share);
        }
}

void neap_canvas_draw(const neap_canvas *canvas, const neap_brush *brush, const neap_mark *marks,
                      size_t count) {
    const double last = brush->color_count - 1, span = brush->high - brush->low;
    for (const neap_mark *mark = marks; mark < marks + count; mark++) {
        if (!is_drawable(mark)) continue;
        const double along = span != 0 ? (mark->value - brush->low) / span : 1;
        const uint8_t *color = brush->colors + 3 * (size_t)clamp(along * last + 0.5, 0, last);
        const double x = (mark->x - canvas->left) * canvas->scale;
        const double y = (canvas->top - mark->y) * canvas->scale;
        const double radius = clamp(mark->size * canvas->scale, brush->least_pixels, INFINITY) / 2;
        if (brush->square || radius <= 0.5)
            draw_square(canvas, x, y, radius, color, brush->opacity);
        else
            draw_disc(canvas, x, y, radius, color, brush->opacity);
    }
}
