#include "exec/pending.h"

static void visit(const neap_world *world, const lane *lane, const command *command,
                  const pending_visitor *visitor) {
    const bundle *bundle =
        command->kind == COMMAND_DESPAWN ? NULL : world->structure.bundles.items[command->bundle];
    if (visitor->command)
        visitor->command(visitor->user, command, bundle,
                         command_has_target(command) ? command_target(&lane->changes, command) : 0);
    if (!bundle || command->kind == COMMAND_REMOVE) return;
    for (uint32_t i = 0; i < bundle->member_count; i++)
        visitor->values(visitor->user, bundle->members[i].field,
                        command_values(lane, &lane->changes, command, bundle, i),
                        command->kind == COMMAND_SPAWN ? command->entity : 1);
}

void pending_visit(const neap_world *world, const pending_visitor *visitor) {
    VECTOR_EACH (system, &world->pending) {
        if (run_failed_row(&(*system)->run) != NO_FAILURE) continue;
        VECTOR_EACH (parcel, &(*system)->run.outbox.parcels)
            for (size_t at = parcel->changes.begin; at < parcel->changes.end; at++)
                visit(world, parcel->lane, &parcel->lane->changes.commands.items[at], visitor);
    }
}
