/* The bridge for keeping what each thread did in the latest tick; see bridge.h. A process has one
 * such timeline, since a job may report to it after its world has stopped being timed. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

/* Activities of one name that follow each other on a thread. Long names are cut. */
typedef struct neap_timeline_span {
    char thread[32], kind[8], name[200];
    double tick, start, end; /* the last two as neap_bridge_now gives them */
} neap_timeline_span;

/* Starts or stops timing a world's ticks. A world that has a tracer of its own is left as it is. */
void neap_bridge_keep_timeline(neap_bridge *bridge, bool keeps);

/* Copies the spans of the last tick that ended, if it was this world's, and returns how many. */
uint32_t neap_bridge_read_timeline(neap_bridge *bridge, neap_timeline_span *spans, uint32_t room);

#pragma GCC visibility pop
