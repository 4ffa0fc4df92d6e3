-- What the engine adds to a stencil over a grid: as a kernel against plain C (native/cells.c), and as a body that stays
-- Lua against plain LuaJIT on arrays.
local ffi = require "ffi"

ffi.cdef "void blur_square(double *to, const double *from, uint32_t side);"

local function blur(c, ctx)
  local x, y = c.x, c.y
  local across = ctx:cell("Map", x - 1, y).heat + ctx:cell("Map", x + 1, y).heat
  c.Map.heat = (across + ctx:cell("Map", x, y - 1).heat + ctx:cell("Map", x, y + 1).heat) / 4
end

local function blur_arrays(to, from, side)
  for y = 0, side - 1 do
    local line, above, below = y * side, (y - 1) % side * side, (y + 1) % side * side
    for x = 0, side - 1 do
      local across = from[line + (x - 1) % side] + from[line + (x + 1) % side]
      to[line + x] = (across + from[above + x] + from[below + x]) / 4
    end
  end
end

local function mapped(bench, side, threads, system)
  local world = bench.world { threads = threads, compile = false }
  world:pack(bench.library "cells")
  world:grid("Map", { heat = { "f64", default = 1 }, wall = "bool" }, { size = { side, side }, wrap = true })
  system.name, system.over = "blur", "Map"
  world:system(system)
  return world
end

local function plain(bench, side, step)
  local from, to = ffi.new("double[?]", side * side, 1), ffi.new("double[?]", side * side, 1)
  return bench.repeated(function()
    step(to, from, side)
    from, to = to, from
  end)
end

return function(bench)
  local library = ffi.load(bench.library "cells")
  local function ticks(side, threads, system) return bench.ticks(mapped(bench, side, threads, system)) end
  for _, side in ipairs { 256, 2048 } do
    local kernel, c = bench.medians(
      ticks(side, 1, { kernel = "cells.blur" }),
      plain(bench, side, function(...) library.blur_square(...) end)
    )
    bench.ratio(("a stencil on %d x %d: kernel / C"):format(side, side), kernel, c)
  end
  local lua, shared, arrays = bench.medians(
    ticks(256, 1, { write = { "Map" }, each = blur }),
    ticks(256, 2, { write = { "Map" }, each = blur, parallel = true }),
    plain(bench, 256, blur_arrays)
  )
  bench.ratio("a stencil on 256 x 256: Lua body / LuaJIT on arrays", lua, arrays)
  bench.ratio("a stencil on 256 x 256 in Lua: 1 thread / 2 threads", lua, shared)
end
