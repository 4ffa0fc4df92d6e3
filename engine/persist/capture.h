/* Writing all of a world's state as a body. It changes nothing that a tick depends on. */
#pragma once

#include "persist/writer.h"

/* Appends to the writer's body. False with the store's error set. */
bool capture_world(writer *writer);

/* For this process: with objects and transient data, and without what observers have seen. */
bool capture_whole(neap_world *world, memory *memory, bytes *body);

/* Parts of that: what systems have seen, with their waiting commands; and work in flight. */
void capture_systems(writer *writer);
void capture_async(writer *writer);
