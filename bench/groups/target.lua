-- A manual run on one entity, among ten entities and among a million.
local MANY = 1e6

local function plain(_) end

local function scatter(world, count)
  for bit = 1, 10 do
    world:component("Tag" .. bit)
  end
  for kind = 1, math.min(1000, count / 10) do
    local values = { Position = { x = kind }, Velocity = {} }
    for bit = 1, 10 do
      values["Tag" .. bit] = math.floor(kind / 2 ^ (bit - 1)) % 2 == 1 or nil
    end
    world:spawn_many(math.max(1, count / 10000), values)
  end
end

local function move(e, ctx) e.Position.x = e.Position.x + e.Velocity.x * ctx.input end

local function mover(world)
  world:system { name = "act", phase = "manual", write = { "Position" }, read = { "Velocity" }, each = move }
end

local CASES = {
  { "one system", plain, mover },
  {
    "a schedule, watched, 1,000 tables",
    scatter,
    function(world)
      world:system { name = "think", write = { "Velocity" }, each = function(e) e.Velocity.x = -e.Velocity.x end }
      world:system { name = "move", write = { "Position" }, read = { "Velocity" }, each = move }
      world:system { name = "notice", changed = { "Position" }, each = function() end }
      world:schedule("act", { "think", "move", "notice" })
    end,
  },
  {
    "adding and removing a sparse component",
    function(world, count)
      world:component("Stunned", { left = "i32" }, { sparse = true })
      for id = 2, count, 2 do
        world:add(id, "Stunned")
      end
    end,
    function(world)
      world:system {
        name = "act",
        phase = "manual",
        with = { "Position" },
        optional = { "Stunned" },
        each = function(e, ctx)
          if e.Stunned then
            ctx:remove(e.id, "Stunned")
          else
            ctx:add(e.id, "Stunned")
          end
        end,
      }
    end,
  },
  {
    "an index, 1,000 tables, a sparse change",
    scatter,
    function(world)
      world:index("by_x", { key = { "Position.x" } })
      world:component("Seen", {}, { sparse = true })
      world:set(1, "Position", { x = -1 })
      world:system {
        name = "act",
        phase = "manual",
        write = { "Velocity" },
        lookup = { "by_x" },
        optional = { "Seen" },
        each = function(e, ctx)
          e.Velocity.y = ctx:first("by_x", -1)
          if e.Seen then
            ctx:remove(e.id, "Seen")
          else
            ctx:add(e.id, "Seen")
          end
        end,
      }
    end,
  },
}

return function(bench)
  for _, case in ipairs(CASES) do
    local function acting(count)
      local world = bench.movers(count, { compile = false })
      case[2](world, count)
      case[3](world)
      return function(n)
        for _ = 1, n do
          world:run("act", 1, { target = 7 })
        end
      end
    end
    local many, few = bench.medians(acting(MANY), acting(10))
    bench.ratio("a million / ten: " .. case[1], many, few, { at_most = 1.2 })
    bench.close()
  end
end
