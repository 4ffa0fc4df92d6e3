#include "os/float_mode.h"

#include <fenv.h>

typedef union any_mode {
    float_mode opaque;
    fenv_t native;
} any_mode;

_Static_assert(sizeof(any_mode) == sizeof(float_mode), "the opaque type must hold the system's");

float_mode float_mode_reset(void) {
    any_mode before = {0};
    fegetenv(&before.native);
    fesetenv(FE_DFL_ENV);
    return before.opaque;
}

void float_mode_restore(float_mode mode) {
    fesetenv(&(any_mode){mode}.native);
}
