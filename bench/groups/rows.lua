-- Eight kinds of work that every ECS does, as plain Lua on one thread, beside bare C and EnTT. $ROWS names some of
-- them, with commas. $RIVAL is a further library that provides native/scenes.h; the targets are for flecs there.
local ffi = require "ffi"
local lfs = require "lfs"

local header = assert(io.open((arg[0]:match "^(.*)/" or ".") .. "/native/scenes.h"))
ffi.cdef(header:read "*a")
header:close()

local XY = { x = "f32", y = "f32" }
local KINDS = { "worker", "scout", "guard", "rider" }
local kinds = {
  worker = { speed = 2, healing = 0.5, most = 40 },
  scout = { speed = 3.5, healing = 0.25, most = 25 },
  guard = { speed = 1.5, healing = 1, most = 90 },
  rider = { speed = 5, healing = 0.125, most = 15 },
}

local function move(e, ctx)
  e.Position.x = e.Position.x + e.Velocity.x * ctx.dt
  e.Position.y = e.Position.y + e.Velocity.y * ctx.dt
end

local function steer(e)
  local dx, dy = e.Unit.x - e.Position.x, e.Unit.y - e.Position.y
  local distance = math.sqrt(dx * dx + dy * dy)
  if distance > 0.5 then
    local speed = kinds[e.Unit.kind].speed / distance
    e.Velocity.x, e.Velocity.y = dx * speed, dy * speed
  else
    e.Velocity.x, e.Velocity.y = 0, 0
  end
end

local function heal(e, ctx)
  local kind = kinds[e.Unit.kind]
  e.Health.points = math.min(kind.most, e.Health.points + kind.healing * ctx.dt)
end

local function aim(e, ctx)
  local other = ctx:get(e.Target.id, "Position")
  if other then
    e.Aim.x, e.Aim.y = other.x, other.y
  end
end

local function hit(e, ctx)
  local health = ctx:get(e.Target.id, "Health")
  if health then health.points = health.points - 1 end
end

local function ignite(e, ctx)
  if (e.Draw.n + ctx.tick) % 10 == 0 then ctx:add(e.id, "Burning", { heat = 3 }) end
end

local function douse(e, ctx) ctx:remove(e.id, "Burning") end

local function replace(e, ctx)
  local p, v = e.Position, e.Velocity
  ctx:spawn { Position = { x = p.x + v.x, y = p.y + v.y }, Velocity = { x = v.x, y = v.y } }
  ctx:despawn(e.id)
end

local function descend(e)
  local parent = e.up.Placed
  e.Placed.x = e.Position.x + (parent and parent.x or 0)
  e.Placed.y = e.Position.y + (parent and parent.y or 0)
end

local MOVE = { name = "move", read = { "Velocity" }, write = { "Position" }, each = move }

local function aim_at_draws(world, ids, draws)
  for i = 0, #ids do
    world:set(ids[i], "Target", { id = ids[draws[i]] })
  end
end

-- `more` gives entity i's components beyond Position and Velocity, `link` joins the entities up, and `sum` is the field
-- that the work changes.
local ROWS = {
  { name = "move", label = "move 1M", count = 1e6, target = 1, systems = { MOVE } },
  {
    name = "archetypes",
    label = "the same over 1,000 archetypes",
    count = 1e6,
    target = 1.5,
    systems = { MOVE },
    more = function(_, i)
      local tags = {}
      for tag = 0, 9 do
        tags["Tag" .. tag] = bit.band(math.floor(i / 1000), 2 ^ tag) > 0 or nil
      end
      return tags
    end,
  },
  {
    name = "steer",
    label = "steer, move and heal",
    target = 4,
    systems = {
      { name = "steer", read = { "Position", "Unit" }, write = { "Velocity" }, each = steer },
      MOVE,
      { name = "heal", read = { "Unit" }, write = { "Health" }, each = heal },
    },
    more = function(draw)
      local goal = draw % 777 * 1000
      return { Unit = { kind = KINDS[draw % 4 + 1], x = goal, y = goal }, Health = {} }
    end,
  },
  {
    name = "read",
    label = "read another's position",
    target = 4,
    systems = { { name = "aim", read = { "Target" }, write = { "Aim" }, lookup = { "Position" }, each = aim } },
    more = function() return { Target = {}, Aim = {} } end,
    link = aim_at_draws,
    sum = { "Aim", "x" },
  },
  {
    name = "damage",
    label = "damage another",
    target = 2,
    systems = { { name = "hit", read = { "Target" }, edit = { "Health" }, each = hit } },
    more = function() return { Target = {}, Health = {} } end,
    link = aim_at_draws,
    sum = { "Health", "points" },
  },
  {
    name = "gain",
    label = "a tenth gain a component, then lose it",
    target = 15,
    systems = {
      { name = "douse", with = { "Burning" }, each = douse },
      { name = "ignite", read = { "Draw" }, each = ignite },
    },
    more = function(draw) return { Draw = { n = draw } } end,
    sum = { "Burning", "heat" },
  },
  {
    name = "successor",
    label = "each spawns a successor and despawns",
    target = 10,
    systems = { { name = "replace", read = { "Position", "Velocity" }, each = replace } },
  },
  {
    name = "trees",
    label = "positions down trees of 20",
    target = 15,
    systems = { { name = "descend", read = { "Position" }, write = { "Placed" }, up = { "Placed" }, each = descend } },
    more = function() return { Placed = {} } end,
    link = function(world, ids)
      for i = 0, #ids do
        if i % 20 > 0 then world:relate(ids[i], "ChildOf", ids[i - i % 20 + math.floor((i % 20 - 1) / 2)]) end
      end
    end,
    sum = { "Placed", "x" },
  },
}

local function open_world(bench, row, count, draws)
  local world, ids = bench.world { compile = true }, {}
  for _, name in ipairs { "Position", "Velocity", "Aim", "Placed" } do
    world:component(name, XY)
  end
  world:component("Unit", { kind = { "enum", unpack(KINDS) }, x = "f32", y = "f32" })
  world:component("Health", { points = { "f32", default = 10 } })
  world:component("Target", { id = "entity" })
  world:component("Draw", { n = "u32" })
  world:component("Burning", { heat = "f32" })
  for tag = 0, 9 do
    world:component("Tag" .. tag)
  end
  for i = 0, count - 1 do
    local draw = draws[i]
    local values = row.more and row.more(draw, i) or {}
    values.Position, values.Velocity = { x = draw % 1000, y = math.floor(draw / 1000) % 1000 }, { x = 1, y = 2 }
    ids[i] = world:spawn(values)
  end
  if row.link then row.link(world, ids, draws) end
  for _, system in ipairs(row.systems) do
    world:system(system)
  end
  return world
end

local function sum_of(world, component, field)
  local sum = 0
  world:each({ read = { component } }, function(e) sum = sum + e[component][field] end)
  return sum
end

local function measure(bench, row, rivals)
  local count = row.count or 2e5
  local draws = ffi.new("uint32_t[?]", count)
  for i = 0, count - 1 do
    draws[i] = math.random(count) - 1
  end
  local world = open_world(bench, row, count, draws)
  world:step(3)
  local sum, runs, scenes = sum_of(world, unpack(row.sum or { "Position", "x" })), {}, {}
  for i, rival in ipairs(rivals) do
    scenes[i] = rival.library.scene_open("SCENE_" .. row.name:upper(), count, draws)
    runs[i] = bench.repeated(rival.library.scene_tick, scenes[i])
    runs[i](3)
    local theirs = rival.library.scene_sum(scenes[i])
    assert(math.abs(theirs / sum - 1) < 1e-6, ("%s sums to %.9g, and Neap to %.9g"):format(rival.name, theirs, sum))
  end
  bench.settle(world)
  local seconds = { bench.medians(bench.ticks(world), unpack(runs)) }
  bench.report(row.label .. ", for each entity", seconds[1] / count * 1e9, "ns")
  for i, rival in ipairs(rivals) do
    local target = rival.is_given and { at_least = row.target }
    bench.ratio(("  %s / Neap"):format(rival.name), seconds[i + 1], seconds[1], target)
    rival.library.scene_close(scenes[i])
  end
  bench.close()
end

return function(bench)
  local rivals, entt = { { name = "bare C", library = ffi.load(bench.library "scenes") } }, bench.library "entt_scenes"
  if lfs.attributes(entt) then rivals[2] = { name = "EnTT", library = ffi.load(entt) } end
  local other, chosen = os.getenv "RIVAL", os.getenv "ROWS"
  if other then
    rivals[#rivals + 1] = { name = other:match "([^/.]*)[^/]*$", library = ffi.load(other), is_given = true }
  end
  for _, row in ipairs(ROWS) do
    if not chosen or chosen:find(row.name, 1, true) then measure(bench, row, rivals) end
  end
end
