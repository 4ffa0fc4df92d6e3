-- `where` among a million entities on one thread, against the `if` in the body that it replaces.
local MANY = 1e6

local function heal(e) e.Health.hp = e.Health.hp + e.Health.rate end

local function teams(bench, red, blue, compile)
  local world = bench.world { threads = 1 }
  world:component("Health", { hp = "f32", rate = "f32", luck = "f32" })
  world:component("Team", { side = { "enum", "red", "blue" } }, { shared = true })
  world:spawn_many(
    red,
    { Health = { rate = 1 }, Team = { side = "red" } },
    function(e) e.Health.luck = world:random() end
  )
  if blue > 0 then world:spawn_many(blue, { Health = {}, Team = { side = "blue" } }) end
  return world, { name = "heal", write = { "Health" }, each = heal, compile = compile }
end

local function measure_shared(bench, label, compile)
  local function among(others)
    local world, system = teams(bench, 1e4, others, compile)
    system.where = "Team.side == red"
    world:system(system)
    return bench.ticks(world)
  end
  bench.ratio(label .. ", 10,000 rows by a shared value: among a million / alone", bench.medians(among(MANY), among(0)))
  bench.close()
end

local function measure_scattered(bench, label, compile, share)
  local filtered, with_where = teams(bench, MANY, 0, compile)
  local plain, with_if = teams(bench, MANY, 0, compile)
  with_where.where = "Health.luck < " .. share
  function with_if.each(e)
    if e.Health.luck < share then heal(e) end
  end
  filtered:system(with_where)
  plain:system(with_if)
  local name = ("%s, a scattered %d%%: where / if"):format(label, share * 100)
  bench.ratio(name, bench.medians(bench.ticks(filtered), bench.ticks(plain)))
  bench.close()
end

return function(bench)
  for _, compile in ipairs { false, true } do
    local label = compile and "compiled" or "Lua"
    measure_shared(bench, label, compile)
    measure_scattered(bench, label, compile, 0.5)
    measure_scattered(bench, label, compile, 0.01)
  end
end
