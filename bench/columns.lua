-- Plain arrays and the loops of native/bare.c: what a program with no engine would have.
local ffi = require "ffi"

ffi.cdef [[
  void *aligned_alloc(size_t alignment, size_t size);
  void bare_move(float *x, float *y, const float *vx, const float *vy, float dt, uint32_t count);
  void bare_moves(float *const *columns, uint32_t sets, float dt, uint32_t count);
]]

local columns = {}

function columns.library(bench) return ffi.load(bench.library "bare") end

---x, y, vx and vy. Each starts on a cache line, and at its own place in a page: equal places would make loads wait
---on stores.
function columns.movers(count)
  local list = {}
  for column, value in ipairs { 0, 0, 1, 2 } do
    list[column] = ffi.cast("float *", ffi.C.aligned_alloc(4096, 4096 * (math.ceil(count / 1024) + 1))) + 208 * column
    for i = 0, count - 1 do
      list[column][i] = value
    end
  end
  return unpack(list)
end

return columns
