-- What the specs of the core (entities, systems, commands, kernels) share.
local assert = require "luassert"
local support = require "spec.support"

local core = {}

---Asserts that a message starts with the file of `culprit` and one of its lines.
function core.blames(message, culprit)
  local info = debug.getinfo(culprit, "S")
  local file, line = message:match "^(.-):(%d+): "
  assert.equal(info.source:sub(2), file, message)
  assert.is_true(tonumber(line) >= info.linedefined and tonumber(line) <= info.lastlinedefined, message)
end

---As support.fails, and the message must point at a line of `body`.
function core.refuses(body, ...)
  local message = support.fails(body, ...)
  core.blames(message, body)
  return message
end

---A world with a few components and resources, which are all that spec/fixtures/probe.c needs.
function core.world(options)
  local world = support.world(options)
  world:component("Position", { x = "f32", y = "f32" })
  world:component("Value", { n = "f64" })
  world:component("Copy", { n = "f64" })
  world:component("Life", { seconds = { "f32", default = 3 }, lives = { "u8", default = 9 } })
  world:component("Link", { to = "entity" })
  world:component("Trail", { x = { "f32", count = 4 } })
  world:component "Frozen"
  world:resource("Game", { score = "f64", running = "bool", leader = "entity" })
  return world
end

---The same, with spec/fixtures/probe.c loaded.
function core.probe(options)
  local world = core.world(options)
  world:pack(support.library "probe")
  return world
end

---Spawns entities whose Value.n counts from 1, and returns their ids.
function core.numbered(world, count, components)
  local ids = {}
  components = components or {}
  components.Value = {}
  world:spawn_many(count, components, function(e, i)
    e.Value.n, ids[i] = i, e.id
  end)
  return ids
end

---The `n` of each of a component's rows, in row order.
function core.column(world, name)
  local numbers = {}
  world:each({ read = { name } }, function(e) numbers[#numbers + 1] = e[name].n end)
  return numbers
end

---Declares a system with a `run` body, runs one tick and removes it.
function core.once(world, spec)
  spec.name = "once"
  world:system(spec)
  world:step()
  world:remove_system "once"
end

---A seeded function(n) that gives whole numbers from 1 to n.
function core.dice(seed)
  local state = seed * 7919 + 1
  return function(n)
    state = state * 48271 % 2147483647
    return state % n + 1
  end
end

return core
