/* The kernel tester runs one kernel on generated rows, with no world, to find what would corrupt a
 * world or make it unrepeatable: going past `count`, writing what it only reads, or a result that
 * depends on how the rows are sliced or on the SIMD level. It runs in a child process, so the
 * kernel may crash or hang; the caller should have no other threads. */
#pragma once

#include <neap/neap.h>

/* `avx2` is the same kernel at that level, or NULL. The verdict's message is the fault; after a
 * pass it is empty, or says what could not be tried. `seconds` is for each time over the rows. */
bool tester_test_kernel(const neap_kernel *baseline, const neap_kernel *avx2, double seconds,
                        neap_error *verdict);
