-- world:each between ticks, as a game calls it on every frame to draw: with a new closure each time, and with one.
local COUNT = 40000

return function(bench)
  local QUERY, sum = { read = { "Position", "Velocity" } }, { 0 }
  local fresh, kept = bench.movers(COUNT), bench.movers(COUNT)
  local fraction = 0.5
  local function body(e) sum[1] = sum[1] + e.Position.x + e.Velocity.x * fraction end
  local function draw(part)
    fresh:each(QUERY, function(e) sum[1] = sum[1] + e.Position.x + e.Velocity.x * part end)
  end
  local inline, reused =
    bench.medians(bench.repeated(draw, fraction), bench.repeated(function() kept:each(QUERY, body) end))
  bench.report("world:each with an inline closure, a row", inline / COUNT * 1e9, "ns")
  bench.ratio("the same, against one function for every call", inline, reused, { at_most = 2 })
end
