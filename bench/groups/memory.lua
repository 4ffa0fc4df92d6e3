-- The bytes that an entity costs beyond its fields.
local FIELD_BYTES = 16

return function(bench)
  -- The first world pages in the engine's code. All stay open, so that none reuses what another freed.
  bench.movers(1000)
  for _, millions in ipairs { 1, 10 } do
    local count, before = millions * 1e6, bench.resident()
    local world = bench.movers(count)
    world:system { name = "move", kernel = "motion.integrate" }
    world:step()
    local label = ("beyond its fields, an entity of %dM, "):format(millions)
    bench.report(label .. "as counted", world:stats().memory / count - FIELD_BYTES, "B", { at_most = 20 })
    bench.report(label .. "resident", (bench.resident() - before) / count - FIELD_BYTES, "B", { at_most = 20 })
  end
end
