-- A mod for tower_defence.lua, in Lua alone, that builds on another mod.
--
--   neap pack build samples/packs/frost
--   neap run samples/tower_defence.lua --pack blizzard
return {
  name = "blizzard",
  version = "1.0.0",
  description = "The chill bites deeper and gusts spread it, but towers see less far.",
  depends = { "frost >= 1, < 2" },

  declare = function(world)
    world:patch("march", function(system) system.params = { pace = 0.5 } end)
    world:patch("Turret", function(prefab) prefab.Tower.range = 0.8 * prefab.Tower.range end)

    world:system {
      name = "gust",
      every = 60,
      before = { "march" },
      write = { "Chill" },
      each = function(e) e.Chill.seconds = math.max(e.Chill.seconds, 0.25) end,
    }
  end,
}
