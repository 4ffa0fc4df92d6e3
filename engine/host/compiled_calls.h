/* The table through which a compiled body calls the engine for what kernel.h lacks. */
#pragma once

#include <neap/compiled.h>

extern const compiled_calls compiled_table;
