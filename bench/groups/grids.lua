-- Stencils over grids, written as natural Lua and compiled, against plain C (native/grids.c) and numpy
-- (peers/gray_scott.py); and what a grid costs in memory.
local ffi = require "ffi"
local lfs = require "lfs"

ffi.cdef [[
  void *make_block(size_t size);
  void free(void *block);
  void gray_scott_step(size_t side, const double *u, const double *v, double *next_u, double *next_v);
  void life_step(size_t side, const uint8_t *cells, uint8_t *next);
]]

local FOLDER = arg[0]:match "^(.*)/" or "."
local PYTHON = FOLDER .. "/../build-peers/bin/python"

local FEED, KILL, SPREAD_U, SPREAD_V = 0.04, 0.06, 0.16, 0.08

local function react(c, ctx)
  local left, right = ctx:cell("Dish", c.x - 1, c.y), ctx:cell("Dish", c.x + 1, c.y)
  local above, below = ctx:cell("Dish", c.x, c.y - 1), ctx:cell("Dish", c.x, c.y + 1)
  local u, v = c.Dish.u, c.Dish.v
  local reaction = u * v * v
  c.Dish.u = u + SPREAD_U * (left.u + right.u + above.u + below.u - 4 * u) - reaction + FEED * (1 - u)
  c.Dish.v = v + SPREAD_V * (left.v + right.v + above.v + below.v - 4 * v) + reaction - (FEED + KILL) * v
end

local function live(c, ctx)
  local count = 0
  for dy = -1, 1 do
    for dx = -1, 1 do
      if dx ~= 0 or dy ~= 0 then
        local neighbour = ctx:cell("Board", c.x + dx, c.y + dy)
        if neighbour and neighbour.alive then count = count + 1 end
      end
    end
  end
  c.Board.alive = count == 3 or (count == 2 and c.Board.alive)
end

local function torus(bench, name, fields, side, fill, each, threads)
  local world = bench.world { threads = threads }
  world:grid(name, fields, { size = { side, side }, wrap = true })
  world:system { name = "fill", phase = "manual", over = name, write = { name }, each = fill, compile = true }
  world:run "fill"
  world:system { name = "step", over = name, write = { name }, each = each, compile = true }
  return world
end

-- A pattern grows from these squares and lasts. In a dish that died out, denormal numbers would slow the steps.
local function is_seeded(x, y) return x % 32 < 10 and y % 32 < 10 end

local function dish(bench, side, threads)
  local function fill(c)
    local seeded = is_seeded(c.x, c.y)
    c.Dish.u, c.Dish.v = seeded and 0.5 or 1, seeded and 0.25 or 0
  end
  return torus(bench, "Dish", { u = "f64", v = "f64" }, side, fill, react, threads)
end

---Arrays for the C. Each starts at another place in a page, so that they don't compete for the same sets of the cache.
---@return any block which is for `free`
---@return any ...
local function arrays_in_c(library, ctype, count, length)
  local stride, arrays = length + 320 / ffi.sizeof(ctype), {}
  local block = library.make_block(count * stride * ffi.sizeof(ctype))
  for i = 1, count do
    arrays[i] = ffi.cast(ctype .. " *", block) + (i - 1) * stride
  end
  return block, unpack(arrays)
end

local function dish_in_c(library, side)
  local block, u, v, next_u, next_v = arrays_in_c(library, "double", 4, side * side)
  for at = 0, side * side - 1 do
    local seeded = is_seeded(at % side, math.floor(at / side))
    u[at], v[at] = seeded and 0.5 or 1, seeded and 0.25 or 0
  end
  local function steps(n)
    for _ = 1, n do
      library.gray_scott_step(side, u, v, next_u, next_v)
      u, v, next_u, next_v = next_u, next_v, u, v
    end
  end
  return steps, function(x, y) return v[x + side * y] end, block
end

local function numpy_seconds(side)
  if not lfs.attributes(PYTHON) then return nil end
  -- Without these, numpy would spend most of its time on page faults for its temporary arrays.
  local settings = "MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=2000000000"
  local pipe = assert(io.popen(("%s '%s' '%s/peers/gray_scott.py' %d"):format(settings, PYTHON, FOLDER, side)))
  local seconds = pipe:read "*n"
  pipe:close()
  return seconds
end

local function gray_scott(bench, library, side)
  local world, label = dish(bench, side), ("Gray-Scott, %d by %d: "):format(side, side)
  local steps_in_c, v_in_c, block = dish_in_c(library, side)
  world:step(3)
  steps_in_c(3)
  assert(world:cell("Dish", side - 1, 1).v == v_in_c(side - 1, 1), "Gray-Scott differs from the C")
  local lua, c = bench.medians(bench.ticks(world), steps_in_c)
  assert(math.min(world:cell("Dish", 20, 20).v, v_in_c(20, 20)) > 1e-100, "the pattern has died out")
  bench.ratio(label .. "Lua / vectorised C", lua, c, { at_most = 1.25 })
  ffi.C.free(block)
  local numpy = numpy_seconds(side)
  if numpy then
    bench.ratio(label .. "faster than numpy", numpy, lua, { at_least = 4 })
  else
    print(("  %-58s skipped: numpy is not installed"):format(label .. "faster than numpy"))
  end
  bench.close()
end

---A body that only copies its fields moves the same bytes, so it shows what the memory allows.
local function two_threads(bench, side)
  local function copy(c, ctx)
    local same = ctx:cell("Dish", c.x, c.y)
    c.Dish.u, c.Dish.v = same.u, same.v
  end
  local function fill(c)
    c.Dish.u, c.Dish.v = 1, 1
  end
  local function copier(threads) return torus(bench, "Dish", { u = "f64", v = "f64" }, side, fill, copy, threads) end
  local ticks, label = bench.ticks, ("%d by %d: 2 threads against 1"):format(side, side)
  local one, two, copy_one, copy_two =
    bench.medians(ticks(dish(bench, side)), ticks(dish(bench, side, 2)), ticks(copier(1)), ticks(copier(2)))
  bench.ratio("Gray-Scott, " .. label, one, two, { at_least = math.min(1.7, copy_one / copy_two) })
  bench.ratio("only copying its fields, " .. label, copy_one, copy_two)
  bench.close()
end

local function life(bench, library, side)
  local function fill(c, ctx) c.Board.alive = ctx:random() < 0.3 end
  local world = torus(bench, "Board", { alive = "bool" }, side, fill, live)
  local block, cells, following = arrays_in_c(library, "uint8_t", 2, side * side)
  for at = 0, side * side - 1 do
    cells[at] = math.random() < 0.3
  end
  local lua, c = bench.medians(bench.ticks(world), function(n)
    for _ = 1, n do
      library.life_step(side, cells, following)
      cells, following = following, cells
    end
  end)
  bench.ratio(("Life, %d by %d: Lua / plain C on bytes"):format(side, side), lua, c, { at_most = 2 })
  ffi.C.free(block)
  bench.close()
end

---The stencil writes the 4 bytes of `heat`, and only reads the 1 of `wall`.
local function memory(bench, side)
  local function fill(c) c.Map.wall = c.x % 7 == 0 end
  local function spread(c, ctx)
    local left = ctx:cell("Map", c.x - 1, c.y)
    if not left.wall then c.Map.heat = (c.Map.heat + left.heat) / 2 + 1 end
  end
  local before = bench.resident()
  local world = torus(bench, "Map", { wall = "bool", heat = "f32" }, side, fill, spread)
  world:step(2)
  local label = ("a cell of %d by %d, with 1 B read and 4 B written, "):format(side, side)
  bench.report(label .. "counted", world:stats().memory / side ^ 2, "B", { at_most = 9.1 })
  bench.report(label .. "resident", (bench.resident() - before) / side ^ 2, "B", { at_most = 9.3 })
  bench.close()
end

return function(bench)
  local library = ffi.load(bench.library "grids")
  memory(bench, 8192)
  gray_scott(bench, library, 256)
  gray_scott(bench, library, 2048)
  two_threads(bench, 2048)
  life(bench, library, 4096)
end
