#include "tools/lettering.h"

#include <math.h>
#include <stb_truetype.h>

static float advance(const stbtt_fontinfo *font, int32_t code_point) {
    int units = 0;
    stbtt_GetCodepointHMetrics(font, code_point, &units, NULL);
    return (float)units;
}

double neap_lettering_width(const neap_lettering *text) {
    stbtt_fontinfo font = {0};
    if (!stbtt_InitFont(&font, text->font, 0)) return 0;
    float units = 0;
    for (int32_t i = 0; i < text->count; i++) units += advance(&font, text->code_points[i]);
    return units * stbtt_ScaleForMappingEmToPixels(&font, (float)text->size);
}

void neap_canvas_draw_text(const neap_canvas *canvas, const neap_lettering *text, double x,
                           double y, const uint8_t *color) {
    stbtt_fontinfo font = {0};
    if (!stbtt_InitFont(&font, text->font, 0)) return;
    const float scale = stbtt_ScaleForMappingEmToPixels(&font, (float)(text->size * canvas->scale));
    const int32_t column = (int32_t)lround((x - canvas->left) * canvas->scale);
    const int32_t row = (int32_t)lround((canvas->top - y) * canvas->scale);
    float pen = 0;
    for (int32_t i = 0; i < text->count; i++) {
        int width = 0, height = 0, left = 0, top = 0;
        uint8_t *shares =
            stbtt_GetCodepointBitmapSubpixel(&font, scale, scale, pen - floorf(pen), 0,
                                             text->code_points[i], &width, &height, &left, &top);
        for (int32_t at = 0; shares && at < width * height; at++) {
            const int32_t along = (int32_t)pen + left + at % width, down = top + at / width;
            canvas_blend(canvas, column + (text->upwards ? down : along),
                         row + (text->upwards ? -along : down), color, shares[at] / 255.0);
        }
        stbtt_FreeBitmap(shares, NULL);
        pen += scale * advance(&font, text->code_points[i]);
    }
}
