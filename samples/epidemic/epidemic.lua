-- An illness spreads over a network of contacts, and the old take longer to recover. The people and their contacts
-- are synthetic, and come from the two CSV files beside this one.
--
--   neap run samples/epidemic/epidemic.lua --plot days.svg
--   neap sweep samples/epidemic/epidemic.lua --set beta=0:0.08:0.01 --repeat 20 --csv runs.csv --plot runs.svg
return function(world)
  -- The chance of catching it in an hour with someone ill.
  local beta = world:param("beta", 0.04, { min = 0, max = 1 })

  world:component("Person", { age = "u8", x = "f32", y = "f32" })
  world:component("Health", { state = { "enum", "well", "ill", "recovered" } })
  world:component("Exposure", { hours = "f32" })
  world:relation("Meets", { hours = "f32" }, { symmetric = true })
  world:resource("Outbreak", { ill = "u32" })

  world:setup(function()
    local ids = world:spawn_csv("people.csv", {
      key = "id",
      Person = { "age", "x", "y" },
      Health = { "state" },
      Exposure = {},
    })
    world:relate_csv("contacts.csv", "Meets", ids, { hours = "Hours a day" })
  end)

  world:system {
    name = "meet",
    write = { "Exposure" },
    lookup = { "Health" },
    each = function(e, ctx)
      e.Exposure.hours = 0
      for other, contact in ctx:targets(e.id, "Meets") do
        if ctx:get(other, "Health").state == "ill" then e.Exposure.hours = e.Exposure.hours + contact.hours end
      end
    end,
  }
  world:system {
    name = "sicken",
    read = { "Person", "Exposure" },
    write = { "Health" },
    reduce = { ["Outbreak.ill"] = "sum" },
    each = function(e, ctx)
      local health = e.Health
      if health.state == "well" and ctx:random() < 1 - (1 - beta) ^ e.Exposure.hours then
        health.state = "ill"
      elseif health.state == "ill" and ctx:random() < 1 / (4 + e.Person.age / 15) then
        health.state = "recovered"
      end
      if health.state == "ill" then ctx:reduce("Outbreak.ill", 1) end
    end,
  }
  world:system { name = "finish", when = "Outbreak.ill == 0", run = function(ctx) ctx:stop() end }

  world:metric("people", { count_by = "Health.state" })
  world:table("people", { "Person.age", "Health.state", last = true })

  world:view { links = "Meets", x = "Person.x", y = "Person.y" }
  world:view {
    x = "Person.x",
    y = "Person.y",
    color = "Health.state",
    palette = { well = "#4c9be8", ill = "#e8502a", recovered = "#b8b8b8" },
  }
end
