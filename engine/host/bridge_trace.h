/* The bridge: writing a trace as Chrome's JSON. See bridge.h. */
#pragma once

#include "host/bridge.h"

#pragma GCC visibility push(default)

typedef struct neap_trace_file neap_trace_file;

/* The bytes that one takes. They must be zeroed, and outlast every world that writes to it. */
size_t neap_bridge_trace_size(void);

/* These two return 0, or the errno of the first failure. After closing, what comes is ignored. */
int neap_bridge_trace_open(neap_trace_file *trace, const char *path);
int neap_bridge_trace_close(neap_trace_file *trace);

void neap_bridge_trace_attach(neap_trace_file *trace, neap_world_def *def);

#pragma GCC visibility pop
