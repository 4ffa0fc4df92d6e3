#include "host/bridge_reload.h"

#include "host/bridge_signals.h"
#include "host/link.h"
#include "persist/checkpoint.h"
#include "persist/handover.h"

#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

bool neap_bridge_handover_begin(neap_bridge *old, neap_bridge *heir) {
    if (old->world->guard.watchdog.exits && !neap_bridge_guard(heir)) return false;
    handover_begin(&link_of(heir)->handover, old->world, heir->world);
    return true;
}

void neap_bridge_handover_turn(neap_bridge *heir, neap_bridge *to) {
    handover *handover = &link_of(heir)->handover;
    handover_lend(handover, to->world);
    neap_bridge_pass_interrupt(to->world == handover->old ? handover->heir : handover->old, to);
}

bool neap_bridge_handover_carry(neap_bridge *heir, bool spares_old) {
    const bool carried = handover_carry(&link_of(heir)->handover, spares_old);
    neap_bridge_handover_turn(heir, heir);
    return carried;
}

void neap_bridge_handover_end(neap_bridge *heir) {
    handover *handover = &link_of(heir)->handover;
    lua_link *gone = handover_silence(handover)->host;
    realms_free(gone);
    link_release(gone);
    handover_end(handover);
    gone->bridge.world = NULL;
}

void *neap_bridge_checkpoint(neap_bridge *bridge) {
    return checkpoint_take(bridge->world);
}

bool neap_bridge_checkpoint_restore(neap_bridge *bridge, void *checkpoint) {
    return checkpoint_restore(checkpoint, bridge->world);
}

void neap_bridge_checkpoint_free(neap_bridge *bridge, void *checkpoint) {
    checkpoint_free(checkpoint, bridge->world);
}

static double seconds_of(struct timespec time) {
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

double neap_bridge_file_stamp(const char *path, char *stamp, size_t size) {
    struct stat file;
    *stamp = 0;
    if (stat(path, &file) != 0) return 0;
    snprintf(stamp, size, "%lld %llu %lld.%ld", (long long)file.st_size,
             (unsigned long long)file.st_ino, (long long)file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
    return seconds_of(file.st_ctim);
}

/* The clock that files are stamped by. */
double neap_bridge_file_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return seconds_of(now);
}
