-- Adds a species, with a field of its own on every fish.
local pack = ...
local species = pack.import "species"

return {
  name = "pike",
  version = "1.0.0",
  description = "Pike bite the fish around them.",
  depends = { "species >= 1" },

  declare = function(world)
    species.add("pike", 0.03, 12)
    world:extend("Fish", { kind = { "enum", "pike" }, scars = "u16" })
    world:system {
      name = "bite",
      before = { "feed" },
      read = { "Position" },
      where = "Fish.kind == pike",
      lookup = { "fish" },
      accumulate = { ["Fish.energy"] = "sum", ["Fish.scars"] = "sum" },
      each = function(e, ctx)
        for other in ctx:near("fish", e.Position.x, e.Position.y, 1.5) do
          if other ~= e.id then
            ctx:accumulate("Fish.energy", other, -1)
            ctx:accumulate("Fish.scars", other, 1)
          end
        end
      end,
    }
  end,
}
