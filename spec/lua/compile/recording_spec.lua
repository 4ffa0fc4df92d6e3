-- A compiled body records most commands itself, and must leave the buffers as the engine's own calls would.
local support = require "spec.support"

local function breed(e, ctx)
  local n = e.Cell.n + ctx.tick
  for i = 1, n % 3 do
    local child = ctx:spawn { Cell = { n = n * 7 % 1000 + i, kind = i == 1 and "first" or "later", kin = e.id } }
    if n % 5 == 0 then ctx:add(child, "Odd", { small = i, pair = { n, i }, wide = n / 3 }) end
    if n % 7 == 0 then ctx:set(e.id, "Cell", { kin = child }) end
  end
  if n % 4 == 0 then ctx:emit("Note", { n = n }) end
  if n % 11 == 0 then ctx:remove(e.id, "Odd") end
  if n % 8 > 0 then ctx:despawn(e.id) end
end

-- Long stretches of rows each take a successor's place, with the commands in either order.
local function renew(e, ctx)
  local n = e.Cell.n
  if n % 997 == ctx.tick then return end
  if ctx.tick % 2 == 0 then ctx:despawn(e.id) end
  ctx:spawn { Cell = { n = n + 1 } }
  if ctx.tick % 2 == 1 then ctx:despawn(e.id) end
end

local function script(each, compile, is_observed)
  return function(world)
    world:component("Cell", { n = "i32", kind = { "enum", "first", "later" }, kin = "entity" })
    world:component("Odd", { small = "u8", pair = { "i16", count = 2 }, wide = "f64" })
    world:event("Note", { n = "i32" })
    world:resource("Notes", { digest = "i32" })
    world:setup(function()
      world:spawn_many(20000, { Cell = {} }, function(e, i) e.Cell.n = i end)
    end)
    world:system { name = "act", read = { "Cell" }, emit = { "Note" }, each = each, compile = compile }
    world:system {
      name = "digest",
      consume = { "Note" },
      write = { "Notes" },
      run = function(ctx)
        for note in ctx:events "Note" do
          ctx.res.Notes.digest = (ctx.res.Notes.digest * 31 + note.n) % 1000003
        end
      end,
    }
    if is_observed then
      world:observe { name = "watch", with = { "Cell" }, enter = function() end, exit = function() end }
    end
  end
end

local function ids_of(world)
  local ids = {}
  world:each({ read = { "Cell" } }, function(e) ids[#ids + 1] = e.id .. ":" .. e.Cell.n end)
  return table.concat(ids, " ")
end

describe("the commands of a compiled body", function()
  after_each(support.cleanup)

  it("give what Lua's give, on any number of threads", function()
    local world = support.world():use(script(breed, false))
    world:step(4)
    assert.equal(world:hash(), (support.deterministic(script(breed, true), 4)))
  end)

  it("leave successors in the rows that applying them singly would", function()
    local singly = support.world({ threads = 1 }):use(script(renew, false, true))
    local together = support.world({ threads = 1 }):use(script(renew, true))
    for _ = 1, 4 do
      singly:step()
      together:step()
      assert.is_true(ids_of(singly) == ids_of(together))
    end
  end)
end)
