/* The mode is in two registers: SSE's, and that of the x87 unit, which mingw's maths uses. */
#include "os/float_mode.h"

static void set_mode(uint32_t sse, uint16_t x87) {
    __builtin_ia32_ldmxcsr(sse);
    __asm__ volatile("fldcw %0" : : "m"(x87));
}

float_mode float_mode_reset(void) {
    uint16_t x87;
    __asm__ volatile("fnstcw %0" : "=m"(x87));
    const float_mode before = {(uint64_t)x87 << 32 | __builtin_ia32_stmxcsr()};
    set_mode(0x1f80, 0x37f);
    return before;
}

void float_mode_restore(float_mode mode) {
    set_mode((uint32_t)mode.opaque, (uint16_t)(mode.opaque >> 32));
}
