/* Writing what a world's threads do to a file, as Chrome's trace JSON. */
#pragma once

#include <neap/neap.h>

#pragma GCC visibility push(default)

typedef struct neap_trace_file neap_trace_file;

/* The bytes that a trace file's struct takes. The caller zeroes them, and keeps them for longer
 * than any world that writes to it. */
size_t neap_trace_file_size(void);

/* These two return 0, or the errno of the first failure. Activities after the close are ignored. */
int neap_trace_file_open(neap_trace_file *trace, const char *path);
int neap_trace_file_close(neap_trace_file *trace);

/* Makes a world that is created from `def` write to it. */
void neap_trace_file_attach(neap_trace_file *trace, neap_world_def *def);

#pragma GCC visibility pop
