#include "base/critical_section.h"

HANDLER_LOCAL volatile unsigned critical_section_depth;
