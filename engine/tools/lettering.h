/* A line of text on a canvas, in a TrueType font. */
#pragma once

#include "tools/drawing.h"

#pragma GCC visibility push(default)

typedef struct neap_lettering {
    const uint8_t *font; /* the whole of a file that is trusted */
    const int32_t *code_points;
    int32_t count;
    double size; /* of the em, in the canvas's units */
    bool upwards;
} neap_lettering;

double neap_lettering_width(const neap_lettering *text);

/* The baseline starts at the point. */
void neap_canvas_draw_text(const neap_canvas *canvas, const neap_lettering *text, double x,
                           double y, const uint8_t *color);

#pragma GCC visibility pop
