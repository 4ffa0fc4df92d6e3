/* The hooks by which a higher layer takes part in a world without the tick naming it. Those that
 * return false have set the store's error. */
#pragma once

#include "tick/system.h"

typedef struct addon_hooks {
    /* Checks the addon's own options in a new system's definition, and may give it system_hooks. */
    bool (*admit_system)(neap_world *world, struct system *system);

    /* The rest are called only once the world has the addon's state. */

    /* At the start of a tick, after the commands from between ticks have been applied. */
    void (*begin_tick)(neap_world *world, uint64_t tick);
    /* At the end of a sync point, while placeholders can still be resolved. */
    void (*commands_applied)(neap_world *world);
    void (*observer_ran)(neap_world *world);

    /* For a pack that is being reloaded, with its new code in the registry. Checking changes
     * nothing, and swapping can't fail. */
    bool (*check_pack)(neap_world *world, const char *pack);
    void (*swap_pack)(neap_world *world, const char *pack);
    /* Before a pack is unloaded. */
    void (*drop_pack)(neap_world *world, const char *pack);

    /* Ends the addon's work, when the world is about to be destroyed. */
    bool (*finish)(neap_world *world);
    /* Whether a thread that would not end may still touch the world, which then is never freed. */
    bool (*is_stranded)(const neap_world *world);
    /* After the systems are freed. */
    void (*free)(neap_world *world);
} addon_hooks;
