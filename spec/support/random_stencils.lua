-- Random bodies over a grid, and a world to run them in.
local grammar = require "spec.support.grammar"
local support = require "spec.support"
local forms = grammar.forms

local stencils = {}

-- `at` is the cell of Map at a point, in the row's own layer if there are three axes.
local PRELUDE = [[
local W, H, D = ...
local R, HALF, config = 1, 0.5, { reach = 1, shift = -2, odd = 0 / 0 }
local N4, DX, DY = { { 1, 0 }, { -1, 0 }, { 0, 1 }, { 0, -1 } }, { 1, -2, 0 }, { 0, 1, -1 }
local WINDS = { north = { x = 0, y = -1 }, east = { x = 1, y = 0 } }
local function number(cell, name) return cell and cell[name] or 0 end
return function(c, ctx)
  local map, other, x, y, sum = c.Map, c.Other, c.x, c.y, 0
  local function at(x, y) return ctx:cell("Map", x, y, D and c.z + 0) end
]]

local PLACES = {
  X = forms [[x  x + 1  x - 1  1 + x  x + R  x - config.reach  x + config.shift  x + ctx.res.Wind.dx  math.floor(x - 1)
    (x + 1) % W  (x - 1 + W) % W  (x - 1 - W) % W  math.max(x - 1, 0)  math.min(x + 2, W - 1)  x > 0 and x - 1 or W - 1
    x == W - 1 and 0 or x + 1  y % 2 == 0 and x + 1 or x - 1  x + (y % 2 == 0 and 1 or 0)  3]],
  Y = forms "y  y + 1  y - 1  (y + 1) % H  y > 0 and y - 1 or H - 1  math.min(y + 1, H - 1)  y / 2  y - R  0",
}

local LOOPS = forms [[
for dx = -1, 1 do for dy = -R, R do if dx ~= 0 or dy ~= 0 then local n = at(x + dx, y + dy) $S end end end
for _, d in ipairs(N4) do local n = at(x + d[1], y + d[2]) $S end
for i = 1, #DX do local n = at(x + DX[i], y + DY[i]) $S if $C then break end end
for _, wind in pairs(WINDS) do local n = at(x + wind.x, y + wind.y) $S end
for _, d in ipairs { { 2, 0 }, { 0, -1 } } do local n = at(x + d[1], y + d[2]) $S end
for nx = x - 1, x + 1 do if nx ~= x and nx >= 0 and nx < W then local n = at(nx, $Y) $S end end
for nx = math.max(0, x - 1), math.min(x + R + 1, W - 1) do local n = at(nx, y) sum = sum + nx - x $S end
for ny = math.max(y - 1, 0), math.min(H - 1, y + 1) do local n = at($X, ny) $S end
local n for _, d in ipairs(N4) do local m = at(x + d[1], y + d[2]) if m and $C then n = m end end $S
for dx = config.reach, -config.reach, -1 do local n = at(x + dx, y) $S if $C then return end end
local n@ = at($X, $Y) do local n = n@ $S end]]

local WHOLE = {
  N = forms 'sum  2  R  -3  map.i8  number(at($X, $Y), "i8")  (map.on and 1 or 0)',
  C = forms [[map.on  other.on  not map.on  sum > 1  sum == 2  (at($X, $Y) or other).on  x == 0  x >= W - 2  y > 0
    map.kind == "rock"  sum < HALF  HALF <= sum  sum == config.reach  sum <= ctx.res.Wind.dx  config.shift < sum
    sum == HALF  sum < config.odd  config.odd <= sum]],
  S = forms [[if n and n.on then sum = sum + 1 end  sum = sum + (n and n.on and 2 or -1)
    if n and n.kind == "rock" then sum = sum - 1 end  if n then sum = math.max(sum, n.i8) end]],
  B = forms [[map.on = $C  other.on = $C  map.i8 = $N  map.u8 = $N  map.i16 = $N  map.pair[2] = $N  sum = sum + 1
    map.kind = $C and "rock" or "sand"]],
}

local ANY = {
  N = forms [[sum  HALF  x  y  map.f64  map.f32  other.f32  map.u8  map.pair[1]  ctx:random()  ctx.res.Wind.dx
    number(at($X, $Y), "f64")  number(at($X, $Y), "f32")  number(ctx:cell("Coarse", $X, $Y), "f32")]],
  C = forms "map.on  map.f64 < HALF  x < W / 2  x % 3 == 0  y % 2 == 0  ctx:random() < 0.3  x <= 1  2 < x  W - 3 <= x",
  S = forms "if n then sum = sum + n.f64 end  sum = sum * HALF + number(n, 'f32')  if n then sum = sum - n.pair[2] end",
  B = forms [[map.f64 = $N  map.f32 = $N  other.f32 = $N  map.i16 = $N  ctx:reduce("Total.sum", $N)  map.on = $C
    if x % 29 == 7 then ctx:emit("Note", { x = $N }) end  ctx:accumulate("Tally.sum", $X, $Y, $N)]],
}

local RARE = forms [[sum = sum + number(at(x + HALF, y), "f64")  sum = sum + number(at(W - x, y), "u8")
  if x == 9 and y == 2 then sum = at(x, y + H).f64 end  assert(map.u8 ~= 77)  at(x, 0 / sum)  at(x + 2 ^ 60 * sum, y)]]

local function joined(list, more)
  local all = { unpack(list) }
  for _, form in ipairs(more) do
    all[#all + 1] = form
  end
  return all
end

---Statements for `stencils.body`. Those of an even seed use only whole numbers.
function stencils.generate(seed)
  local leaves = support.merge(seed % 2 == 0 and WHOLE or ANY, PLACES)
  local blocks = joined(joined(LOOPS, leaves.B), forms "if $C then $B else $B end  if $C then $B end  $B $B")
  local rules = {
    N = forms "($N + $N)  ($N - $N)  ($N * $N)  math.min($N, $N)  ($C and $N or $N)",
    C = forms "($C and $C)  ($C or $C)  ($N < $N)",
    B = seed % 5 == 0 and joined(blocks, RARE) or blocks,
  }
  local draw = grammar.draws(seed)
  local expand = grammar.expander(draw, rules, leaves)
  local last = seed % 2 == 0 and "map.i8 = sum" or "map.f64 = sum"
  return expand(LOOPS[draw(#LOOPS)] .. "\ndo $B end do $B end do $B end " .. last, 3)
end

---@param statements string
---@param size integer[]
function stencils.body(statements, size)
  return assert(load(PRELUDE .. statements .. "\nend", "@stencil.lua"))(unpack(size))
end

---A world whose grids have random cells.
---@param shape { size: integer[], wrap: boolean? }
function stencils.world(shape, options)
  local world = support.world(options)
  local map = { f64 = "f64", f32 = "f32", i8 = "i8", u8 = "u8", i16 = "i16", on = "bool", pair = { "i16", count = 2 } }
  map.kind = { "enum", "sand", "rock", "water" }
  world:grid("Map", map, shape)
  world:grid("Other", { f32 = "f32", on = "bool" }, { size = shape.size })
  world:grid("Coarse", { f32 = "f32" }, { size = { 20, 3 }, wrap = not shape.wrap })
  world:grid("Tally", { sum = "f64" }, { size = { 40, 4 }, wrap = shape.wrap })
  world:resource("Wind", { dx = { "i32", default = 2 } })
  world:resource("Total", { sum = "f64" })
  world:event("Note", { x = "f64" })
  world:each({ over = "Map", write = { "Map", "Other" } }, function(c)
    local function random(...) return world:random(...) end
    c.Map = { f64 = random(), f32 = random(), i8 = random(-128, 127), u8 = random(0, 255), i16 = random(-999, 999) }
    c.Map = { on = random() < 0.4, pair = { random(99), random(99) }, kind = map.kind[random(2, 4)] }
    c.Other = { f32 = random(), on = random() < 0.5 }
  end)
  world:each({ over = "Coarse", write = { "Coarse" } }, function(c) c.Coarse.f32 = world:random() end)
  local function digest(ctx)
    for note in ctx:events "Note" do
      ctx.res.Seen.sum = ctx.res.Seen.sum * 0.5 + note.x
    end
  end
  world:resource("Seen", { sum = "f64" })
  world:system { name = "digest", consume = { "Note" }, write = { "Seen" }, run = digest, compile = false }
  return world
end

return stencils
