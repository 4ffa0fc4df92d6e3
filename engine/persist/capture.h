/* Writing all of a world's state as a body. It changes nothing that a tick depends on. */
#pragma once

#include "persist/writer.h"

/* Appends to the writer's body. False with the store's error set. */
bool capture_world(writer *writer);

/* The part of that which belongs to systems: what they have seen, and their waiting commands. */
void capture_systems(writer *writer);
