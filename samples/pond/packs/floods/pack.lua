-- A mod of two mods: it extends the data of seasons, and patches its system to stir up the water of currents.
return {
  name = "floods",
  version = "1.0.0",
  description = "Some summers end in a monsoon.",
  depends = { "currents", "seasons" },

  declare = function(world)
    world:extend("Season", { name = { "enum", "monsoon" }, floods = "u32" })
    world:patch("seasons/turn", function(system)
      local turn = system.run
      table.insert(system.write, "Pond")
      system.run = function(ctx)
        local season = ctx.res.Season
        if season.name == "summer" and ctx:random() < 0.7 then
          season.name, season.floods = "monsoon", season.floods + 1
        else
          turn(ctx)
        end
        ctx.res.Pond.swirl = season.name == "monsoon" and 1 or 0.1
      end
    end)
  end,
}
