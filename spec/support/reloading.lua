-- The scripts that the specs of world:reload share.
local support = require "spec.support"

---A script made of parts.
local function script(...)
  local parts = { ... }
  return function(world)
    for _, part in ipairs(parts) do
      part(world)
    end
  end
end

local function movers(world)
  world:component("Position", { x = "f32", y = "f32" })
  world:component("Velocity", { x = "f32", y = "f32" })
  world:setup(function() world:spawn_many(3, { Position = {}, Velocity = { x = 60 } }) end)
end

local function mover(step)
  return function(world)
    world:system { name = "move", write = { "Position" }, each = function(e) e.Position.x = e.Position.x + step end }
  end
end

local function started(...)
  local world = support.world():use(script(...))
  world:step()
  return world
end

---How many of a weak table's keys something else holds.
local function survivors(weak)
  jit.flush()
  collectgarbage()
  collectgarbage()
  local count = 0
  for _ in pairs(weak) do
    count = count + 1
  end
  return count
end

---Uses most of what a world can hold. With `extra`, Body has another field, which no system uses.
local function busy(extra)
  return function(world)
    world:component("Position", { x = "f32", y = "f32" })
    world:component("Velocity", { x = "f32", y = "f32" })
    world:component("Body", { age = "u32", name = { "string", default = "new" }, friend = "entity", extra = extra })
    world:component("Team", { side = "string" }, { shared = true })
    world:component "Old"
    world:component "Elder"
    world:component("Answer", { n = "f64" })
    world:resource("Tally", { births = "u32", exits = "u32", heard = "f64", changed = "u32", near = "u32" })
    world:event("Cry", { text = "string" })
    world:relation("Likes", { much = "f32" })
    world:rule { with = { "Old", "Team" }, derive = "Elder" }
    world:index("near", { space = "Position", cell = 4 })
    world:prefab("Child", { Position = {}, Velocity = { x = 1 }, Body = {}, Team = { side = "young" } })
    world:task("think", { result = "Answer", run = function(input) return { n = input * 2 } end })
    world:setup(function()
      for i = 1, 300 do
        local id = world:spawn("Child", { Position = { x = world:random() * 50 }, Team = { side = "t" .. i % 3 } })
        if i > 1 then world:relate(id, "Likes", id - 1, { much = i }) end
      end
    end)
    world:system { name = "move", kernel = "motion.integrate" }
    world:system {
      name = "age",
      write = { "Body" },
      emit = { "Cry" },
      each = function(e, ctx)
        e.Body.age = e.Body.age + 1
        local luck = ctx:random(40)
        if luck == 1 then ctx:despawn(e.id) end
        if luck == 2 then e.Body.friend = ctx:spawn("Child", { Body = { name = "of " .. e.id } }) end
        if luck == 3 then ctx:add(e.id, "Old") end
        if luck == 4 then ctx:emit("Cry", { text = e.Body.name }) end
        if luck == 5 then ctx:submit("think", e.Body.age, { entity = e.id, ticks = 3 }) end
      end,
    }
    world:system {
      name = "hear",
      every = 3,
      consume = { "Cry" },
      write = { "Tally" },
      lookup = { "near" },
      run = function(ctx)
        for cry in ctx:events "Cry" do
          ctx.res.Tally.heard = ctx.res.Tally.heard + #cry.text
        end
        for _ in ctx:near("near", 10, 0, 5) do
          ctx.res.Tally.near = ctx.res.Tally.near + 1
        end
      end,
    }
    world:system {
      name = "notice",
      every = 4,
      added = { "Body" },
      write = { "Tally" },
      each = function(_, ctx) ctx.res.Tally.changed = ctx.res.Tally.changed + 1 end,
    }
    world:system {
      name = "drift",
      parallel = true,
      write = { "Velocity" },
      each = function(e, ctx) e.Velocity.y = ctx:random() end,
    }
    world:observe {
      name = "mourn",
      read = { "Body" },
      write = { "Tally" },
      enter = function(_, ctx) ctx.res.Tally.births = ctx.res.Tally.births + 1 end,
      exit = function(e, ctx)
        ctx.res.Tally.exits = ctx.res.Tally.exits + #e.Body.name
        if e.Body.age % 2 == 0 then ctx:spawn "Child" end
      end,
    }
    world:background {
      name = "ponder",
      state = { sum = "f64" },
      write = { "Tally" },
      collect = function(state, ctx) state.sum = state.sum + ctx.res.Tally.births end,
      step = function(state) state.sum = state.sum % 1000 end,
      apply = function(state, ctx) ctx.res.Tally.heard = ctx.res.Tally.heard + state.sum end,
    }
  end
end

return { script = script, movers = movers, mover = mover, started = started, survivors = survivors, busy = busy }
