#include "base/shelter.h"

HANDLER_LOCAL volatile unsigned shelter_depth;
