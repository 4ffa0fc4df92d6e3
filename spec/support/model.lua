-- What the specs of the data model share.
local assert = require "luassert"
local support = require "spec.support"

local model = {}

---As `support.deterministic`, and asserts that the workers had a part in it.
function model.threaded(script, ticks, options)
  local hash, world = support.deterministic(script, ticks, options)
  assert.is_true(world:stats().wakes > 0, "no work was offered to the workers")
  return hash, world
end

---The ids that match, in row order.
function model.ids(world, query)
  local ids = {}
  world:each(query, function(e) ids[#ids + 1] = e.id end)
  return ids
end

---The first values that an iterator gives.
function model.list(...)
  local list = {}
  for value in ... do
    list[#list + 1] = value
  end
  return list
end

function model.sorted(list)
  table.sort(list)
  return list
end

---Asserts that two long lists are equal, and names the first place where they are not.
function model.same_list(expected, found, what)
  for i = 1, math.max(#expected, #found) do
    if expected[i] ~= found[i] then assert.equal(expected[i], found[i], ("%s, item %d"):format(what, i)) end
  end
end

---Runs `body` once as a system with the keys of `spec`, and returns its value.
function model.ask(world, spec, body)
  spec.name, spec.phase, spec.run = "ask", "manual", body
  world:system(spec)
  local done, result = pcall(world.run, world, "ask")
  world:remove_system "ask"
  if not done then error(result, 0) end
  return result
end

---Plays `history(world, random)` for each seed on 1, 2 and 8 threads, with the packs named after it.
---Asserts one hash for a seed, and that the workers had a part.
function model.for_all(seeds, history, ...)
  local packs = {}
  for i, name in ipairs { ... } do
    packs[i] = support.library(name)
  end
  for seed = 1, seeds do
    local hash
    for _, threads in ipairs { 1, 2, 8 } do
      local world = support.world { seed = seed, threads = threads }
      for _, pack in ipairs(packs) do
        world:pack(pack)
      end
      world:component("Value", { n = "i32" })
      history(world, function(...) return world:random(...) end, seed)
      hash = hash or world:hash()
      assert.equal(hash, world:hash(), ("seed %d on %d threads"):format(seed, threads))
      assert.is_true(threads == 1 or world:stats().wakes > 0)
      world:close()
    end
  end
end

local function usage(world)
  collectgarbage()
  collectgarbage()
  return world:stats().memory, collectgarbage "count" * 1024
end

---Asserts that after one `round` to warm up, `rounds` more add under 256 KiB to the core and to Lua.
function model.flat(world, rounds, round)
  round()
  local core, lua = usage(world)
  for _ = 1, rounds do
    round()
  end
  local core_after, lua_after = usage(world)
  assert.is_true(core_after - core < 2 ^ 18, ("the core grew from %d to %d bytes"):format(core, core_after))
  assert.is_true(lua_after - lua < 2 ^ 18, ("Lua grew from %d to %d bytes"):format(lua, lua_after))
end

return model
