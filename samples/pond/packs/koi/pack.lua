-- A mod in its second version, which brings the saves of its first up to date.
local pack = ...
local species = pack.import "species"

return {
  name = "koi",
  version = "1.1.0",
  description = "Koi gain in worth, unless a pike has scarred them.",
  depends = { "species >= 1", "pike?" },

  declare = function(world)
    species.add("koi", 0.1, 8)
    world:extend("Fish", { kind = { "enum", "koi" }, cents = "u32" })
    world:system {
      name = "grow", -- its full name is koi/grow, so species can have a grow too
      after = { "species/grow" },
      write = { "Fish" },
      where = pack.import "pike" and { "Fish.kind == koi", "Fish.scars == 0" } or "Fish.kind == koi",
      each = function(e) e.Fish.cents = e.Fish.cents + 1 end,
    }
  end,

  migrate = {
    -- Version 1.0 had Fish.euros.
    ["1.1"] = function(world, old)
      world:each({ write = { "Fish" } }, function(e) e.Fish.cents = math.floor(100 * old:get(e.id, "Fish").euros) end)
      world:purge "koi"
    end,
  },
}
