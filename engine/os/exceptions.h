/* Stopping a C++ exception where it leaves a pack's code. It would otherwise unwind the engine's
 * frames, which clean nothing up. */
#pragma once

#include <neap/kernel.h>
#include <stdbool.h>

#define THREW "it threw a C++ exception; catch it in the kernel, and pass its text to neap_fail"

/* False if the function threw. Its destructors have then run, and the exception is freed. */
bool call_catching(void (*function)(const neap_batch *), const neap_batch *batch);
