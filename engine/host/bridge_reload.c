#include "host/bridge_reload.h"

#include "host/bridge_signals.h"
#include "host/vm.h"
#include "persist/checkpoint.h"
#include "persist/transfer.h"

bool neap_bridge_transfer_begin(neap_bridge *old, neap_bridge *new_world) {
    if (old->world->supervisor.watchdog.exits && !neap_bridge_guard(new_world)) return false;
    transfer_begin(&vm_of(new_world)->transfer, old->world, new_world->world);
    return true;
}

void neap_bridge_transfer_activate(neap_bridge *new_world, neap_bridge *to) {
    state_transfer *transfer = &vm_of(new_world)->transfer;
    transfer_activate(transfer, to->world);
    neap_bridge_pass_interrupt(to->world == transfer->old ? transfer->new_world : transfer->old,
                               to);
}

bool neap_bridge_transfer_carry(neap_bridge *new_world, bool spares_old) {
    const bool carried = transfer_state(&vm_of(new_world)->transfer, spares_old);
    neap_bridge_transfer_activate(new_world, new_world);
    return carried;
}

void neap_bridge_transfer_end(neap_bridge *new_world) {
    state_transfer *transfer = &vm_of(new_world)->transfer;
    lua_vm *gone = transfer_stop_inactive(transfer)->host;
    worker_lua_free(gone);
    vm_release(gone);
    transfer_end(transfer);
    gone->bridge.world = NULL;
}

void *neap_bridge_checkpoint(neap_bridge *bridge) {
    return checkpoint_take(bridge->world);
}

bool neap_bridge_checkpoint_restore(neap_bridge *bridge, void *checkpoint) {
    return checkpoint_restore(checkpoint, bridge->world);
}

bool neap_bridge_checkpoint_restore_data(neap_bridge *bridge, void *checkpoint) {
    return checkpoint_restore_data(checkpoint, bridge->world);
}

void neap_bridge_checkpoint_free(neap_bridge *bridge, void *checkpoint) {
    checkpoint_free(checkpoint, bridge->world);
}
