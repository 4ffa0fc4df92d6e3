#include "os/float_mode.h"

#include <fenv.h>

typedef union any_mode {
    float_mode opaque;
    femode_t native;
} any_mode;

_Static_assert(sizeof(any_mode) == sizeof(float_mode), "the opaque type must hold the system's");

float_mode float_mode_reset(void) {
    any_mode before = {0};
    fegetmode(&before.native);
    fesetmode(FE_DFL_MODE);
    return before.opaque;
}

void float_mode_restore(float_mode mode) {
    fesetmode(&(any_mode){mode}.native);
}
