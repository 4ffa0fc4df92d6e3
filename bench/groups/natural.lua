-- Systems written as games and models usually are, compiled, against the same in plain C (native/natural.c), on one
-- thread. The kinds of system in a strategy game come first, each alone on a sea battle that has just begun.
local ffi = require "ffi"

local header = assert(io.open((arg[0]:match "^(.*)/" or ".") .. "/native/natural.h"))
ffi.cdef(header:read "*a")
header:close()

local WIDTH, HEIGHT, LOOKOUT, SHIPS = ffi.C.SEA_WIDTH, ffi.C.SEA_HEIGHT, ffi.C.LOOKOUT, ffi.C.MOST_SHIPS
local DT = 1 / 60
local NAMES = {
  class = { "sloop", "frigate", "galleon" },
  flag = { "north", "south" },
  order = { "cruise", "pursue", "fire", "retreat" },
}

local config = {
  classes = {
    sloop = { speed = 4, reach = 1, damage = 2, reload = 0.5 },
    frigate = { speed = 3, reach = 2, damage = 5, reload = 1, plating = 1 },
    galleon = { speed = 2, reach = 4, damage = 9, reload = 2, plating = 3 },
  },
}
local WINDS = { { 1, 0 }, { 0, 1 }, { -1, 0 }, { 0, -1 } }
local reefs, charts = {}, { north = {}, south = {} }

local function square(x, y) return math.floor(y) * WIDTH + math.floor(x) + 1 end
local function is_blocked(x, y) return x < 0 or y < 0 or x >= WIDTH or y >= HEIGHT or reefs[square(x, y)] end
local function distance(a, b) return math.sqrt((a.x - b.x) ^ 2 + (a.y - b.y) ^ 2) end
local function foe_of(e, ctx) return e.Captain.foe and ctx:get(e.Captain.foe, "Position") end

local orders = {}

function orders.cruise(e)
  if e.Captain.foe then return "pursue" end
end

function orders.pursue(e, ctx)
  local foe = foe_of(e, ctx)
  if not foe then return "cruise" end
  if distance(e.Position, foe) <= config.classes[e.Ship.class].reach then return "fire" end
end

function orders.fire(e, ctx)
  local foe = foe_of(e, ctx)
  if not foe then return "cruise" end
  if e.Hull.left < e.Hull.full * 0.25 then return "retreat" end
  if distance(e.Position, foe) > config.classes[e.Ship.class].reach then return "pursue" end
end

function orders.retreat(e)
  if e.Hull.left > e.Hull.full * 0.5 then return "cruise" end
end

local function mend(e, ctx)
  e.Guns.reload = math.max(0, e.Guns.reload - ctx.dt)
  e.Hull.left = math.min(e.Hull.full, e.Hull.left + 0.5 * ctx.dt)
end

local function spot(e, ctx)
  local nearest, shortest = nil, math.huge
  for id, dx, dy in ctx:near("ships", e.Position.x, e.Position.y, LOOKOUT) do
    if ctx:get(id, "Ship").flag ~= e.Ship.flag and dx ^ 2 + dy ^ 2 < shortest then
      nearest, shortest = id, dx ^ 2 + dy ^ 2
    end
  end
  e.Captain.foe = nearest
end

local function decide(e, ctx) e.Captain.order = orders[e.Captain.order](e, ctx) or e.Captain.order end

local function helm(e, ctx)
  local here, foe, x, y = e.Position, foe_of(e, ctx), 0, 0
  if e.Captain.order == "cruise" then
    local chart, best = charts[e.Ship.flag], math.huge
    for _, wind in ipairs(WINDS) do
      local left = chart[square(here.x + wind[1], here.y + wind[2])]
      if left and left < best then
        best, x, y = left, wind[1], wind[2]
      end
    end
  elseif foe and e.Captain.order ~= "fire" then
    local apart = distance(here, foe) * (e.Captain.order == "retreat" and -1 or 1)
    if apart ~= 0 then
      x, y = (foe.x - here.x) / apart, (foe.y - here.y) / apart
    end
  end
  local speed = config.classes[e.Ship.class].speed
  e.Velocity.x, e.Velocity.y = x * speed + math.random() - 0.5, y * speed + math.random() - 0.5
end

local function sail(e, ctx)
  local p, v = e.Position, e.Velocity
  local x, y = p.x + v.x * ctx.dt, p.y + v.y * ctx.dt
  if is_blocked(x, p.y) then
    v.x = -v.x
  else
    p.x = x
  end
  if is_blocked(p.x, y) then
    v.y = -v.y
  else
    p.y = y
  end
end

local function fire(e, ctx)
  if e.Captain.order ~= "fire" then return end
  e.Guns.reload = e.Guns.reload - ctx.dt
  if e.Guns.reload > 0 or not ctx:alive(e.Captain.foe) then return end
  local own, hull = config.classes[e.Ship.class], ctx:get(e.Captain.foe, "Hull")
  local plating = config.classes[ctx:get(e.Captain.foe, "Ship").class].plating or 0
  e.Guns.reload, hull.left = own.reload, hull.left - math.max(1, own.damage - plating)
end

local function ram(e, ctx)
  if is_blocked(e.Position.x, e.Position.y) then return end
  for id in ctx:near("ships", e.Position.x, e.Position.y, 0.5) do
    if ctx:get(id, "Ship").flag ~= e.Ship.flag then
      local hull = ctx:get(id, "Hull")
      hull.left = hull.left - 1
      return
    end
  end
end

local function tally(e, ctx)
  if e.Hull.left > 1 then return end
  local victor = e.Ship.flag == "north" and "south" or "north"
  ctx.res.Wrecks[victor] = ctx.res.Wrecks[victor] + 1
end

-- stylua: ignore
local SYSTEMS = {
  { "timers", { name = "mend", each = mend, write = { "Guns", "Hull" } } },
  { "the nearest enemy", { name = "spot", each = spot, read = { "Position", "Ship" }, write = { "Captain" },
    lookup = { "ships", "Ship" } } },
  { "a table of states", { name = "decide", each = decide, read = { "Position", "Ship", "Hull" }, write = { "Captain" },
    lookup = { "Position" } } },
  { "steering by a flow field", { name = "helm", each = helm, read = { "Position", "Ship", "Captain" },
    write = { "Velocity" }, lookup = { "Position" } } },
  { "moving among walls", { name = "sail", each = sail, write = { "Position", "Velocity" } } },
  { "attacking, by edit", { name = "fire", each = fire, read = { "Ship", "Captain" }, write = { "Guns" },
    lookup = { "Ship" }, edit = { "Hull" } } },
  { "colliding, by edit", { name = "ram", each = ram, read = { "Position", "Ship" }, lookup = { "ships", "Ship" },
    edit = { "Hull" } } },
  { "keeping score", { name = "tally", each = tally, read = { "Hull", "Ship" }, write = { "Wrecks" } } },
}

local function draw_charts()
  for y = 0, HEIGHT - 1 do
    for x = 0, WIDTH - 1 do
      local at = square(x, y)
      reefs[at] = (x * 7 + y * y * 13 + x * y) % 19 == 0 or nil
      if not reefs[at] then
        charts.north[at], charts.south[at] = x + math.abs(y - 75), WIDTH - x + math.abs(y - 75)
      end
    end
  end
end

---The fleets overlap in the middle third, so the ships there have found foes and are at all stages of a fight.
local function sea_battle(bench)
  local world = bench.world { dt = DT }
  world:component("Position", { x = "f32", y = "f32" })
  world:component("Velocity", { x = "f32", y = "f32" })
  world:component("Ship", { class = { "enum", unpack(NAMES.class) }, flag = { "enum", unpack(NAMES.flag) } })
  world:component("Hull", { left = "f32", full = { "f32", default = 100 } })
  world:component("Captain", { order = { "enum", unpack(NAMES.order) }, foe = "entity" })
  world:component("Guns", { reload = "f32" })
  world:resource("Wrecks", { north = "i32", south = "i32" })
  world:index("ships", { space = "Position", cell = LOOKOUT })
  world:spawn_many(SHIPS, { Position = {}, Velocity = {}, Ship = {}, Hull = {}, Captain = {}, Guns = {} }, function(e)
    local side = world:random(2)
    e.Position = { x = (side - 1 + 2 * world:random()) * WIDTH / 3.001, y = world:random() * HEIGHT / 1.001 }
    e.Velocity = { x = 4 * world:random() - 2, y = 4 * world:random() - 2 }
    e.Ship = { class = NAMES.class[world:random(3)], flag = NAMES.flag[side] }
    e.Hull.left, e.Guns.reload = 100 * world:random(), world:random()
  end)
  for _, case in ipairs(SYSTEMS) do
    case[2].compile = true
    world:system(case[2])
    world:enable(case[2].name, case[2].name == "spot" or case[2].name == "decide")
  end
  world:step(2)
  world:enable("spot", false)
  world:enable("decide", false)
  return world
end

local function copy_to_c(world, sea)
  local numbers, places, all = {}, {}, { read = { "Position", "Velocity", "Ship", "Hull", "Captain", "Guns" } }
  for _, names in pairs(NAMES) do
    for i, name in ipairs(names) do
      numbers[name] = i - 1
    end
  end
  sea.count, sea.dt = 0, DT
  world:each(all, function(e)
    places[e.id], sea.count = sea.count, sea.count + 1
  end)
  world:each(all, function(e)
    local i = places[e.id]
    sea.x[i], sea.y[i], sea.vx[i], sea.vy[i] = e.Position.x, e.Position.y, e.Velocity.x, e.Velocity.y
    sea.hull[i], sea.full[i], sea.reload[i], sea.afloat[i] = e.Hull.left, e.Hull.full, e.Guns.reload, true
    sea.class[i], sea.flag[i], sea.order[i] = numbers[e.Ship.class], numbers[e.Ship.flag], numbers[e.Captain.order]
    sea.foe[i] = places[e.Captain.foe] or -1
  end)
  for name, class in pairs(config.classes) do
    sea.classes[numbers[name]] = { class.speed, class.reach, class.damage, class.reload, class.plating or 0 }
  end
  for at = 1, WIDTH * HEIGHT do
    sea.reefs[at - 1], sea.charts[0][at - 1], sea.charts[1][at - 1] =
      reefs[at] or false, charts.north[at] or -1, charts.south[at] or -1
  end
end

local function game(bench, library)
  draw_charts()
  local world, sea = sea_battle(bench), ffi.new "sea"
  local start = world:snapshot()
  for _, case in ipairs(SYSTEMS) do
    local name = case[2].name
    world:restore(start)
    copy_to_c(world, sea)
    world:enable(name)
    local lua, c = bench.medians(bench.ticks(world), bench.repeated(library["sea_" .. name], sea))
    bench.ratio(("20,000 ships, %s: Lua / plain C"):format(case[1]), lua, c, { at_most = 1.2 })
    world:enable(name, false)
  end
  bench.close()
end

-- ---- Two models on a torus, whose agents act in a shuffled order ----

local function torus(bench, side, name, fields, place)
  local world = bench.world()
  world:component("Cell", { x = "i32", y = "i32" })
  world:component(name, fields)
  world:index("at", { key = { "Cell.x", "Cell.y" } })
  world:spawn_many(side * side, { Cell = {}, [name] = {} }, function(e, i)
    e.Cell.x, e.Cell.y = place(world, i - 1)
  end)
  return world
end

local function mean(world, name, value)
  local sum, count = 0, 0
  world:each({ read = { name } }, function(e)
    sum, count = sum + value(e[name]), count + 1
  end)
  return sum / count
end

---The two sides draw different random numbers, so their figures only agree roughly.
local function compare(bench, label, world, figure, steps_in_c)
  local lua, c = bench.medians(bench.ticks(world), function(n) steps_in_c(n) end)
  bench.ratio(label .. ": Lua / plain C", lua, c, { at_most = 2 })
  assert(math.abs(figure() - steps_in_c(0)) < 0.08, ("%s gives %g, but %g in C"):format(label, figure(), steps_in_c(0)))
  bench.close()
end

local function boltzmann(bench, library)
  local side = 100
  local function anywhere(world) return world:random(side) - 1, world:random(side) - 1 end
  local world = torus(bench, side, "Purse", { coins = { "i32", default = 1 } }, anywhere)
  local function trade(e, ctx)
    local cell, dx, dy = e.Cell, 0, 0
    while dx == 0 and dy == 0 do
      dx, dy = ctx:random(-1, 1), ctx:random(-1, 1)
    end
    cell.x, cell.y = (cell.x + dx) % side, (cell.y + dy) % side
    local partner = e.Purse.coins > 0 and ctx:pick("at", cell.x, cell.y)
    if partner then
      local purse = ctx:get(partner, "Purse")
      purse.coins, e.Purse.coins = purse.coins + 1, e.Purse.coins - 1
    end
  end
  local write, edit = { "Cell", "Purse" }, { "Purse", "at" }
  world:system { name = "trade", order = "shuffle", write = write, edit = edit, each = trade, compile = true }
  local function broke()
    return mean(world, "Purse", function(purse) return purse.coins == 0 and 1 or 0 end)
  end
  compare(
    bench,
    "Boltzmann wealth, 10,000 agents",
    world,
    broke,
    function(n) return library.boltzmann_steps(side, n) end
  )
end

local function ising(bench, library)
  local side, temperature = 64, 2
  local function in_rows(_, i) return i % side, math.floor(i / side) end
  local world = torus(bench, side, "Spin", { up = { "i8", default = 1 } }, in_rows)
  local function spin_at(ctx, x, y) return ctx:get(ctx:first("at", x % side, y % side), "Spin").up end
  local function flip(e, ctx)
    local x, y = e.Cell.x, e.Cell.y
    local around = spin_at(ctx, x + 1, y) + spin_at(ctx, x - 1, y) + spin_at(ctx, x, y + 1) + spin_at(ctx, x, y - 1)
    local change = 2 * e.Spin.up * around
    if change <= 0 or ctx:random() < math.exp(-change / temperature) then e.Spin.up = -e.Spin.up end
  end
  world:system {
    name = "flip",
    order = "shuffle",
    read = { "Cell" },
    write = { "Spin" },
    edit = { "Spin" },
    lookup = { "at" },
    each = flip,
    compile = true,
  }
  local function magnetisation()
    return math.abs(mean(world, "Spin", function(spin) return spin.up end))
  end
  compare(
    bench,
    "Ising, 64 by 64",
    world,
    magnetisation,
    function(n) return library.ising_steps(side, temperature, n) end
  )
end

return function(bench)
  local library = ffi.load(bench.library "natural")
  game(bench, library)
  boltzmann(bench, library)
  ising(bench, library)
end
