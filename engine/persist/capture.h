/* Writing all of a world's state as a body. It changes nothing that a tick depends on. */
#pragma once

#include "persist/writer.h"

/* Appends to the writer's body. False with the store's error set. */
bool capture_world(writer *writer);

/* Parts of that: what systems have seen, with their waiting commands; and work in flight. */
void capture_systems(writer *writer);
void capture_flight(writer *writer);
