/* The standard packs. The build compiles each folder of kernels/ once for each SIMD level, links
 * them in, and writes this list. */
#pragma once

#include <neap/kernel.h>

typedef struct standard_pack {
    const neap_pack *baseline;
    const neap_pack *avx2;
} standard_pack;

/* Ends with {0}. */
extern const standard_pack standard_packs[];
