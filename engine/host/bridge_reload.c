#include "host/bridge_reload.h"

#include "host/bridge_signals.h"
#include "host/link.h"
#include "persist/checkpoint.h"
#include "persist/transfer.h"

#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

bool neap_bridge_transfer_begin(neap_bridge *old, neap_bridge *new_world) {
    if (old->world->supervisor.watchdog.exits && !neap_bridge_guard(new_world)) return false;
    transfer_begin(&link_of(new_world)->transfer, old->world, new_world->world);
    return true;
}

void neap_bridge_transfer_turn(neap_bridge *new_world, neap_bridge *to) {
    state_transfer *transfer = &link_of(new_world)->transfer;
    transfer_activate(transfer, to->world);
    neap_bridge_pass_interrupt(to->world == transfer->old ? transfer->new_world : transfer->old,
                               to);
}

bool neap_bridge_transfer_carry(neap_bridge *new_world, bool spares_old) {
    const bool carried = transfer_state(&link_of(new_world)->transfer, spares_old);
    neap_bridge_transfer_turn(new_world, new_world);
    return carried;
}

void neap_bridge_transfer_end(neap_bridge *new_world) {
    state_transfer *transfer = &link_of(new_world)->transfer;
    lua_link *gone = transfer_stop_inactive(transfer)->host;
    worker_lua_free(gone);
    link_release(gone);
    transfer_end(transfer);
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
