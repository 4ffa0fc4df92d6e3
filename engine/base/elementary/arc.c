/* asin, acos, atan and atan2. */
#include "base/elementary/arc.h"

#include "base/elementary.h"

/* For y >= 0. The small angle is from the nearest axis. The table spares a branch, which would be
 * mispredicted for scattered directions. */
ALWAYS_INLINE octant octant_of(double y, double x) {
    static const octant octants[] = {{0, 1}, {1, -1}, {2, -1}, {1, 1}};
    return octants[(bits_of(x) >> 63) * 2 + (y > __builtin_fabs(x))];
}

OUT_OF_LINE double unusual_atan2(double y, double x) {
    if (x != x || y != y) return QUIET_NAN;
    const double across = __builtin_fabs(x), up = __builtin_fabs(y);
    const double shorter = up < across ? up : across, longer = up < across ? across : up;
    const octant octant = octant_of(up, x);
    const double slope = shorter == 0 ? 0 : shorter == longer ? 1 : shorter / longer;
    const double scale = longer > 1 ? 0x1p-700 : 0x1p700;
    const double angle = slope < 0x1p-60 ? unfold(octant, 0, (pair){slope, 0})
                         : shorter == longer
                             ? angle_of_slope(octant, (pair){1, 0})
                             : angle_of_sides(octant, shorter * scale, longer * scale);
    return __builtin_copysign(angle, y);
}

double elementary_atan2(double y, double x) {
    const double across = __builtin_fabs(x), up = __builtin_fabs(y);
    if (RARELY(!is_within(across, 1 / WIDE, WIDE) || !is_within(up, 1 / WIDE, WIDE)))
        return unusual_atan2(y, x);
    const double shorter = up < across ? up : across, longer = across < up ? up : across;
    return __builtin_copysign(angle_of_sides(octant_of(up, x), shorter, longer), y);
}

double elementary_atan(double x) {
    const double size = __builtin_fabs(x);
    if (RARELY(!is_within(size, 1 / WIDE, WIDE))) return unusual_atan2(x, 1);
    const double angle = size <= 1 ? angle_of_slope((octant){0, 1}, (pair){size, 0})
                                   : angle_of_sides((octant){1, -1}, 1, size);
    return __builtin_copysign(angle, x);
}

/* asin(x) - x, for |x| <= 1/2. */
ALWAYS_INLINE double asin_curve(double x, double square) {
    return x * square * polynomial13(elementary_arcs.asin_series, square);
}

/* acos(size) for a size from 1/2 to 1, which is 2 asin(sqrt((1 - size) / 2)). */
ALWAYS_INLINE pair acos_near_one(double size) {
    if (RARELY(size == 1)) return (pair){0, 0};
    const double square = 0.5 * (1 - size), root = __builtin_sqrt(square), upper = upper_half(root);
    const double lower = (square - upper * upper) / (root + upper);
    return (pair){2 * upper, 2 * (lower + asin_curve(root, square))};
}

double elementary_asin(double x) {
    const double size = __builtin_fabs(x);
    if (RARELY(!(size <= 1))) return QUIET_NAN;
    if (size <= 0.5) return x + asin_curve(x, x * x);
    return __builtin_copysign(unfold((octant){1, -1}, 0, acos_near_one(size)), x);
}

double elementary_acos(double x) {
    const double size = __builtin_fabs(x);
    if (RARELY(!(size <= 1))) return QUIET_NAN;
    if (size <= 0.5) return unfold((octant){1, -1}, 0, (pair){x, asin_curve(x, x * x)});
    return unfold(octant_of(0, x), 0, acos_near_one(size));
}
