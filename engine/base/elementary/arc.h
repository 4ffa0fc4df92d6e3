/* Angles, for asin, acos, atan and atan2. Each finds a small angle, and adds it to or takes it from
 * a whole number of quarter turns. */
#pragma once

#include "base/elementary/tables.h"

/* Sides from 1 / WIDE to WIDE can be divided in two doubles with no overflow or underflow. */
#define WIDE 0x1p400

/* An angle is `quarters` quarter turns, plus `sign` times the small angle. */
typedef struct octant {
    word quarters;
    real sign;
} octant;

/* The small angle is tabled + rest, where `tabled` is a multiple of 2^-50. */
ALWAYS_INLINE real unfold(octant octant, real tabled, pair rest) {
    const table_pair *axes = elementary_arcs.quarter_turns;
    const pair axis = {LOOK_UP(axes, octant.quarters, high), LOOK_UP(axes, octant.quarters, low)};
    const pair sum = exact_sum(axis.high + octant.sign * tabled, octant.sign * rest.high);
    return sum.high + ((sum.low + axis.low) + octant.sign * rest.low);
}

/* The small angle is atan(q), for a slope q from 0 to 1. With c as the nearest slope in the table,
 * that is atan(c) + atan(t), where t = (q - c) / (1 + c q). Only the small difference between t and
 * q - c goes through the division, so its rounding errors hardly count. */
ALWAYS_INLINE real angle_of_slope(octant octant, pair slope) {
    const real rounded = slope.high + ROUNDER / ATAN_STEPS;
    const real nearest = rounded - ROUNDER / ATAN_STEPS;
    const word row = bits_of(rounded) & UINT32_MAX;
    const pair tabled = {LOOK_UP(elementary_arcs.atan, row, high),
                         LOOK_UP(elementary_arcs.atan, row, low)};
    const real gap = slope.high - nearest, product = nearest * (slope.high + slope.low);
    const real change = slope.low - (gap + slope.low) * product / (1 + product);
    const real t = gap + change, square = t * t;
    const real curve = t * square * polynomial3(elementary_arcs.atan_series, square);
    return unfold(octant, tabled.high, (pair){gap, (tabled.low + change) + curve});
}

ALWAYS_INLINE real angle_of_sides(octant octant, real shorter, real longer) {
    const real reciprocal = 1 / longer, upper = upper_half(longer);
    const real high = upper_half(shorter * reciprocal);
    const real remainder = (shorter - high * upper) - high * (longer - upper);
    return angle_of_slope(octant, (pair){high, remainder * reciprocal});
}
