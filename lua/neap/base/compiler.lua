-- The system's C compiler, as packs and compiled bodies use it.
local files = require "neap.base.files"

local compiler = {}

---These come last, so that no setting can change how numbers round. Fused multiply-adds and
---fast-math would round differently from one SIMD level, or batch size, to the next. So would
----fno-trapping-math, under which GCC 12 makes `(float)(int)x` a -0 with AVX2 and a 0 without.
compiler.ROUNDING = "-fno-fast-math -ffp-contract=off -fno-math-errno"

---The folder that has neap/kernel.h.
compiler.INCLUDE = files.HOME .. "/include"

return compiler
