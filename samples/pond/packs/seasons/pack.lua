-- A mod with a resource, entities and a variable of its own.
local TICKS = 20
local NEXT = { summer = "winter", winter = "summer" }
local years = 0

return {
  name = "seasons",
  version = "1.0.0",
  description = "Food is scarce in winter, and a lily opens each summer.",

  declare = function(world)
    world:resource("Season", { name = { "enum", "summer", "winter" } })
    world:component("Lily", { year = "u32" })
    world:setup(function() world:spawn { Lily = {} } end)
    world:system {
      name = "turn",
      every = TICKS,
      write = { "Season" },
      run = function(ctx)
        ctx.res.Season.name = NEXT[ctx.res.Season.name] or "winter" -- another mod may add a season
        if ctx.res.Season.name ~= "summer" then return end
        years = years + 1
        ctx:spawn { Lily = { year = years } }
      end,
    }
    world:patch("feed", function(system)
      local feed = system.each
      table.insert(system.read, "Season")
      system.each = function(e, ctx)
        feed(e, ctx)
        if ctx.res.Season.name == "winter" then e.Fish.energy = e.Fish.energy - 0.03 end
      end
    end)
  end,
}
