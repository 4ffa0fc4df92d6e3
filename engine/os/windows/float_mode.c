/* The engine computes only with SSE, whose whole mode is one register. */
#include "os/float_mode.h"

float_mode float_mode_reset(void) {
    const float_mode before = {__builtin_ia32_stmxcsr()};
    __builtin_ia32_ldmxcsr(0x1f80);
    return before;
}

void float_mode_restore(float_mode mode) {
    __builtin_ia32_ldmxcsr((unsigned)mode.opaque);
}
