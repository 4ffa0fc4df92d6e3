#include "structure/moment.h"

enum {
    /* The parts by which a chain of delays such as 1/11 may miss a tick. */
    SLACK = 256
};

/* A delay from an f32 field, such as 0.3, has been rounded far more than a double has. */
static double count_ticks(double seconds, double dt) {
    const double ticks = seconds / dt;
    if (!(ticks < 0x1p31) || (float)seconds != seconds) return ticks;
    const double whole = (double)(int64_t)(ticks + 0.5);
    return (float)(whole * dt) == seconds && fabs(ticks - whole) < 0x1p-6 ? whole : ticks;
}

moment moment_after(moment from, double seconds, double dt) {
    const double ticks = count_ticks(seconds, dt);
    if (!(ticks < 0x1p61)) return moment_of_tick(LAST_MOMENT_TICK);
    const int64_t whole = (int64_t)ticks;
    const int64_t slack =
        ticks < 0x1p44 ? SLACK + (int64_t)(ticks * (TICK_PARTS * 0x1p-50)) : TICK_PARTS / 64;
    moment at = {from.tick + (uint64_t)whole,
                 from.part + (int64_t)((ticks - (double)whole) * TICK_PARTS + 0.5)};
    const bool carries = at.part > TICK_PARTS;
    at.tick += carries;
    at.part -= carries * TICK_PARTS;
    if (at.part <= slack && at.tick > from.tick) return moment_of_tick(at.tick - 1);
    return at.part >= TICK_PARTS - slack ? moment_of_tick(at.tick) : at;
}
