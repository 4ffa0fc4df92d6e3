/* asin, acos, atan and atan2. Each finds a small angle, and adds it to or takes it from a whole
 * number of quarter turns. */
#include "base/elementary.h"
#include "base/elementary/tables.h"

/* Sides from 1 / WIDE to WIDE can be divided in two doubles with no overflow or underflow. */
#define WIDE 0x1p400

/* An angle is `quarters` quarter turns, plus `sign` times the small angle. A table gives these
 * without a branch, which would be mispredicted for scattered directions. */
typedef struct octant {
    int quarters;
    double sign;
} octant;

/* For y >= 0. The small angle is from the nearest axis. */
ALWAYS_INLINE octant octant_of(double y, double x) {
    static const octant octants[] = {{0, 1}, {1, -1}, {2, -1}, {1, 1}};
    return octants[(bits_of(x) >> 63) * 2 + (y > __builtin_fabs(x))];
}

/* The small angle is tabled + rest, where `tabled` is a multiple of 2^-50. */
ALWAYS_INLINE double unfold(octant octant, double tabled, pair rest) {
    const pair axis = elementary_arcs.quarter_turns[octant.quarters];
    const pair sum = exact_sum(axis.high + octant.sign * tabled, octant.sign * rest.high);
    return sum.high + ((sum.low + axis.low) + octant.sign * rest.low);
}

/* The small angle is atan(q), for a slope q from 0 to 1. With c as the nearest slope in the table,
 * that is atan(c) + atan(t), where t = (q - c) / (1 + c q). Only the small difference between t and
 * q - c goes through the division, so its rounding errors hardly count. */
ALWAYS_INLINE double angle_of_slope(octant octant, pair slope) {
    const double rounded = slope.high + ROUNDER / ATAN_STEPS;
    const double nearest = rounded - ROUNDER / ATAN_STEPS;
    const pair tabled = elementary_arcs.atan[(uint32_t)bits_of(rounded)];
    const double gap = slope.high - nearest, product = nearest * (slope.high + slope.low);
    const double change = slope.low - (gap + slope.low) * product / (1 + product);
    const double t = gap + change, square = t * t;
    const double curve = t * square * polynomial3(elementary_arcs.atan_series, square);
    return unfold(octant, tabled.high, (pair){gap, (tabled.low + change) + curve});
}

ALWAYS_INLINE double angle_of_sides(octant octant, double shorter, double longer) {
    const double reciprocal = 1 / longer, upper = upper_half(longer);
    const double high = upper_half(shorter * reciprocal);
    const double remainder = (shorter - high * upper) - high * (longer - upper);
    return angle_of_slope(octant, (pair){high, remainder * reciprocal});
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
