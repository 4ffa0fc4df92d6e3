#include "tools/drawing.h"

#include <math.h>
#include <string.h>

enum {
    RUN_BYTES = 3 * 16
};

typedef struct box {
    int32_t left, top, right, bottom; /* the last two are one past the end */
} box;

/* Added to a place in pixels, since on a tie rounding could part two neighbours. */
static const double OFF_TIE = 1e-6;

static bool is_drawable(const neap_mark *mark) {
    return isfinite(mark->x) && isfinite(mark->y) && isfinite(mark->size) && mark->size >= 0;
}

/* A NaN gives `low`. In this form it compiles to no branch. */
static double clamp(double value, double low, double high) {
    const double raised = value > low ? value : low;
    return raised < high ? raised : high;
}

void neap_canvas_clear(const neap_canvas *canvas, const uint8_t *color) {
    const size_t row_size = 3 * (size_t)canvas->width;
    for (size_t at = 0; at < row_size; at += 3) memcpy(canvas->pixels + at, color, 3);
    for (size_t row = 1; row < (size_t)canvas->height; row++)
        memcpy(canvas->pixels + row * row_size, canvas->pixels, row_size);
}

static void widen(double *low, double *high, double middle, double reach) {
    if (middle - reach < *low) *low = middle - reach;
    if (middle + reach > *high) *high = middle + reach;
}

void neap_extent_widen(neap_extent *extent, const neap_mark *marks, size_t count) {
    neap_extent wider = *extent;
    for (const neap_mark *mark = marks; mark < marks + count; mark++) {
        if (!is_drawable(mark)) continue;
        widen(&wider.left, &wider.right, mark->x, mark->size / 2.0);
        widen(&wider.bottom, &wider.top, mark->y, mark->size / 2.0);
        if (isfinite(mark->value)) widen(&wider.low, &wider.high, mark->value, 0);
    }
    *extent = wider;
}

static uint8_t *pixel_at(const neap_canvas *canvas, int32_t x, int32_t y) {
    return canvas->pixels + 3 * ((size_t)y * (size_t)canvas->width + (size_t)x);
}

static void blend(const neap_canvas *canvas, int32_t x, int32_t y, const uint8_t *color,
                  double opacity) {
    uint8_t *pixel = pixel_at(canvas, x, y);
    const int weight = (int)(256 * opacity);
    for (int i = 0; i < 3; i++)
        pixel[i] = (uint8_t)((color[i] * weight + pixel[i] * (256 - weight) + 128) >> 8);
}

void canvas_blend(const neap_canvas *canvas, int32_t x, int32_t y, const uint8_t *color,
                  double opacity) {
    if (x >= 0 && y >= 0 && x < canvas->width && y < canvas->height)
        blend(canvas, x, y, color, opacity);
}

/* The pixels whose middles are in a square, so that the cells of a grid meet with no seam. */
static box covered(const neap_canvas *canvas, double x, double y, double reach) {
    const double edge = 0.5 + OFF_TIE;
    return (box){(int32_t)clamp(x - reach + edge, 0, canvas->width),
                 (int32_t)clamp(y - reach + edge, 0, canvas->height),
                 (int32_t)clamp(x + reach + edge, 0, canvas->width),
                 (int32_t)clamp(y + reach + edge, 0, canvas->height)};
}

static void draw_square(const neap_canvas *canvas, double x, double y, double radius,
                        const uint8_t *color, double opacity) {
    const box box = covered(canvas, x, y, radius);
    const uint8_t solid[3] = {color[0], color[1], color[2]};
    for (int32_t row = box.top; row < box.bottom; row++)
        for (int32_t column = box.left; column < box.right; column++)
            if (opacity == 1)
                memcpy(pixel_at(canvas, column, row), solid, 3);
            else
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

typedef struct point {
    double x, y; /* in pixels */
} point;

/* Walks the longer axis, so that the time is in the part of the line that the canvas shows. */
static void draw_line(const neap_canvas *canvas, point from, point to, double radius,
                      const uint8_t *color, double opacity) {
    const bool steep = fabs(to.y - from.y) > fabs(to.x - from.x);
    if (steep) {
        from = (point){from.y, from.x};
        to = (point){to.y, to.x};
    }
    const double dx = to.x - from.x, dy = to.y - from.y, square = dx * dx + dy * dy;
    if (!isfinite(square)) return;
    const double length = steep ? canvas->height : canvas->width;
    const double breadth = steep ? canvas->width : canvas->height;
    const double slope = dx != 0 ? dy / dx : 0, reach = (radius + 0.5) * sqrt(1 + slope * slope);
    const int32_t end = (int32_t)clamp(fmax(from.x, to.x) + radius + 1, 0, length);
    for (int32_t i = (int32_t)clamp(fmin(from.x, to.x) - radius, 0, length); i < end; i++) {
        const double x = i + 0.5 - from.x, middle = from.y + slope * x;
        const int32_t stop = (int32_t)clamp(middle + reach + 0.5, 0, breadth);
        for (int32_t j = (int32_t)clamp(middle - reach + 0.5, 0, breadth); j < stop; j++) {
            const double y = j + 0.5 - from.y, along = clamp((x * dx + y * dy) / square, 0, 1);
            const double off_x = x - along * dx, off_y = y - along * dy;
            const double share = clamp(radius + 0.5 - sqrt(off_x * off_x + off_y * off_y), 0, 1);
            blend(canvas, steep ? j : i, steep ? i : j, color, opacity * share);
        }
    }
}

static point place_of(const neap_canvas *canvas, const neap_mark *mark) {
    return (point){(mark->x - canvas->left) * canvas->scale,
                   (canvas->top - mark->y) * canvas->scale};
}

static double radius_of(const neap_canvas *canvas, const neap_brush *brush, const neap_mark *mark) {
    return clamp(mark->size * canvas->scale, brush->least_pixels, INFINITY) / 2;
}

static const uint8_t *color_of(const neap_brush *brush, const neap_mark *mark) {
    const double last = brush->color_count - 1, span = brush->high - brush->low;
    const double along = span != 0 ? (mark->value - brush->low) / span : 1;
    return brush->colors + 3 * (size_t)clamp(along * last + 0.5, 0, last);
}

/* A square of one pixel, as nearly all of a crowd are. */
static void draw_dot(const neap_canvas *canvas, point at, const uint8_t *color, double opacity) {
    const double x = at.x + OFF_TIE, y = at.y + OFF_TIE;
    if (x >= 0 && x < canvas->width && y >= 0 && y < canvas->height)
        blend(canvas, (int32_t)x, (int32_t)y, color, opacity);
}

void neap_canvas_draw(const neap_canvas *canvas, const neap_brush *brush, const neap_mark *marks,
                      size_t count) {
    /* Copies, which the compiler knows that no store to a pixel changes. */
    const neap_canvas own_canvas = *canvas;
    const neap_brush own_brush = *brush;
    for (const neap_mark *mark = marks; mark < marks + count; mark++) {
        if (!is_drawable(mark)) continue;
        const point at = place_of(&own_canvas, mark);
        const double radius = radius_of(&own_canvas, &own_brush, mark);
        const uint8_t *color = color_of(&own_brush, mark);
        if (radius == 0.5)
            draw_dot(&own_canvas, at, color, own_brush.opacity);
        else if (own_brush.square || radius < 0.5)
            draw_square(&own_canvas, at.x, at.y, radius, color, own_brush.opacity);
        else
            draw_disc(canvas, at.x, at.y, radius, color, own_brush.opacity);
    }
}

size_t neap_canvas_cull(const neap_canvas *canvas, neap_mark *marks, size_t count, double margin) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        const point at = place_of(canvas, &marks[i]);
        const double reach = marks[i].size * canvas->scale / 2 + margin;
        marks[kept] = marks[i];
        kept += (at.x > -reach) & (at.x < canvas->width + reach) & (at.y > -reach) &
                (at.y < canvas->height + reach);
    }
    return kept;
}

size_t neap_canvas_pack(const neap_canvas *canvas, const uint8_t *background, uint8_t *kept) {
    uint8_t blank[RUN_BYTES], *pixels = canvas->pixels;
    for (size_t at = 0; at < RUN_BYTES; at += 3) memcpy(blank + at, background, 3);
    const size_t size = 3 * (size_t)canvas->width * (size_t)canvas->height;
    size_t packed = 0, run = 0;
    for (; run < size / RUN_BYTES; run++) {
        uint8_t own[RUN_BYTES], difference = 0;
        memcpy(own, pixels + run * RUN_BYTES, RUN_BYTES);
        for (size_t i = 0; i < RUN_BYTES; i++) difference |= own[i] ^ blank[i];
        if (!difference) continue;
        memcpy(pixels + packed, own, RUN_BYTES);
        packed += RUN_BYTES;
        kept[run / 8] |= (uint8_t)(1 << run % 8);
    }
    memmove(pixels + packed, pixels + run * RUN_BYTES, size % RUN_BYTES);
    kept[run / 8] |= (uint8_t)(1 << run % 8);
    return packed + size % RUN_BYTES;
}

void neap_canvas_draw_lines(const neap_canvas *canvas, const neap_brush *brush,
                            const neap_mark *marks, size_t count) {
    for (size_t i = 0; i + 1 < count; i += 2) {
        const neap_mark *from = &marks[i], *to = &marks[i + 1];
        if (!is_drawable(from) || !is_drawable(to)) continue;
        draw_line(canvas, place_of(canvas, from), place_of(canvas, to),
                  radius_of(canvas, brush, from), color_of(brush, from), brush->opacity);
    }
}
