-- A library for other mods: it keeps a list of species, and has the pond stocked with them.
local species = {}

return {
  name = "species",
  version = "1.0.0",
  description = "Lets other mods add kinds of fish.",

  exports = {
    -- `share` of the young become this kind, which the caller adds to Fish.kind.
    add = function(kind, share, energy) table.insert(species, { kind = kind, share = share, energy = energy }) end,
  },

  declare = function(world) world:extend("Fish", { grown = "bool" }) end,

  -- By now every other mod has added its species.
  finalize = function(world)
    table.sort(species, function(a, b) return a.kind < b.kind end)
    world:system {
      name = "grow",
      before = { "feed" },
      write = { "Fish" },
      where = "not Fish.grown",
      each = function(e, ctx)
        local roll = ctx:random()
        e.Fish.grown = true
        for _, one in ipairs(species) do
          if roll >= 0 and roll < one.share then
            e.Fish.kind, e.Fish.energy = one.kind, one.energy
          end
          roll = roll - one.share
        end
      end,
    }
  end,
}
