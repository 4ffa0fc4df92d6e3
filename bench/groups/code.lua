-- What it costs to run Lua as world code, and to have its variables in snapshots and hashes.
local neap = require "neap"

local COUNT, ENTRIES = 5e4, 1e6

-- The file of each script is loaded once by Neap, and once as a host would.
local SCRIPT = [[
local config = { speed = 3, kinds = { { pace = 1 }, { pace = 2 } }, stock = { wood = 2, bread = 1, iron = 4 } }
local DIRS = { { 1, 0 }, { -1, 0 }, { 0, 1 }, { 0, -1 } }
local U = {}
function U.length(x, y) return math.sqrt(x ^ 2 + y ^ 2) end
function U.clamp(x, low, high) return math.max(low, math.min(high, x)) end
local function body(p, v, dt) %s end
return function(world)
  world:system { name = "body", write = { "Position", "Velocity" }, each = function(e, ctx)
    body(e.Position, e.Velocity, ctx.dt)
  end }
end
]]

-- stylua: ignore
local BODIES = {
  { "arithmetic", "p.x, p.y = p.x + v.x * dt, p.y + v.y * dt" },
  { "helpers, ^, min and max", [[
    local speed = U.clamp(U.length(v.x, v.y), 0.5, config.speed)
    p.x, p.y = U.clamp(p.x + speed * dt, -1e4, 1e4), p.y + dt]] },
  { "branches and calls", [[
    local kind = config.kinds[math.floor(math.abs(p.x)) % 2 + 1]
    if p.y % 2 < 1 then p.x = p.x + kind.pace * dt else p.x = p.x - U.length(v.x, v.y) * dt end]] },
  { "an inner loop", [[
    local sum = 0
    for _, dir in ipairs(DIRS) do sum = sum + dir[1] * p.x + dir[2] * p.y end
    v.x = sum]] },
  { "sin, cos and exp", "v.x, v.y = math.sin(p.x) * math.exp(-dt), math.cos(p.y) p.x = p.x + dt" },
  { "math.random", "p.x = p.x + math.random() - 0.5" },
  { "bit", "local n = math.floor(p.x) v.x = bit.band(bit.bxor(n, bit.lshift(n, 5), bit.rshift(n, 3)), 255)" },
  { "pairs over 3 keys", "local sum = 0 for _, weight in pairs(config.stock) do sum = sum + weight end v.x = sum" },
  { "a closure for each row", "local function scaled(x) return x * dt end p.x = p.x + scaled(v.x)" },
}

local function scattered(bench)
  local world = bench.movers(COUNT)
  world:each({ write = { "Position" } }, function(e)
    e.Position.x, e.Position.y = world:random() * 20 - 10, world:random() * 20 - 10
  end)
  return world
end

-- A function that Neap takes for its own is run as it is, so this is what stock LuaJIT makes of the same body.
local function stock(bench, text)
  return bench.ticks(scattered(bench):use(assert(load(text, require("neap.base.errors").GENERATED))()))
end

local function hosted(bench, text) return bench.ticks(scattered(bench):use(assert(load(text))())) end

-- As under `neap run`, where no host's function can be called.
local function loaded(bench, text)
  local adopt, path, world = require "neap.code.adopt", os.tmpname(), scattered(bench)
  require("neap.base.files").write(path, text)
  adopt.has_host = false
  world:reload(path)
  adopt.has_host = true
  os.remove(path)
  return bench.ticks(world)
end

local function with_table(bench, mark)
  return bench.movers(1e5):use(function(world)
    local terrain = {}
    for i = 1, mark and ENTRIES or 0 do
      terrain[i] = i % 7
    end
    if mark == "constant" then neap.constant(terrain) end
    world:system { name = "climb", write = { "Position" }, each = function(e) e.Position.y = terrain[e.id] or 0 end }
  end)
end

local function measure_tables(bench, method)
  local runs = {}
  for i, mark in ipairs { false, "constant", "unmarked" } do
    local world = with_table(bench, mark)
    local snapshot = method == "snapshot" and world:snapshot() or nil
    runs[i] = bench.repeated(function() world[method](world, snapshot) end)
  end
  local none, constant, unmarked = bench.medians(unpack(runs))
  bench.ratio(method .. " of 100K, a constant table of 1M / none", constant, none, { at_most = 1.2 })
  bench.ratio(method .. " of 100K, the same unmarked / none", unmarked, none)
  bench.close()
end

return function(bench)
  for _, body in ipairs(BODIES) do
    local text = SCRIPT:gsub("%%s", function() return body[2] end)
    local plain, run, given = bench.medians(stock(bench, text), loaded(bench, text), hosted(bench, text))
    bench.ratio(body[1] .. ": neap run / stock Lua", run, plain, { at_most = 1.1 })
    bench.ratio(body[1] .. ": a host's / stock Lua", given, plain, { at_most = 1.1 })
    bench.close()
  end
  measure_tables(bench, "snapshot")
  measure_tables(bench, "hash")
end
