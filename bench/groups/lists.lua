-- Lists in compiled bodies, on one thread, beside the same bodies on plain tables in object fields; and a long log.
local COUNT, LENGTH, ITEMS = 2e4, 8, { "wood", "bread", "stone" }

local function measure(bench, label, of, make, body)
  local items = {}
  for i = 1, LENGTH do
    items[i] = make(i)
  end
  local function ticks(kind)
    local world = bench.world()
    world:component("Unit", { x = "f32", y = "f32", items = kind })
    world:spawn_many(COUNT, { Unit = { items = items } })
    world:system { name = "work", write = { "Unit" }, compile = kind ~= "object", each = body }
    return bench.ticks(world)
  end
  bench.ratio(label .. " / on tables", bench.medians(ticks { "list", of = of }, ticks "object"))
end

local function stock(e, ctx)
  local items, wood = e.Unit.items, 0
  for _, item in ipairs(items) do
    if item == "wood" then wood = wood + 1 end
  end
  e.Unit.x = wood
  table.remove(items, 1)
  items[#items + 1] = ITEMS[ctx:random(3)]
end

local function patrol(e)
  local unit, path = e.Unit, e.Unit.items
  local dx, dy = path[1].x - unit.x, path[1].y - unit.y
  local distance = math.sqrt(dx * dx + dy * dy)
  if distance < 0.25 then return table.insert(path, table.remove(path, 1)) end
  unit.x, unit.y = unit.x + dx / distance / 4, unit.y + dy / distance / 4
end

local function replace(e, ctx) e.Unit.items = { ctx.tick, e.id, 3, 4, 5, 6, 7, 8 } end

---Ticks of a log that has this many entries already, and that a change filter watches.
local function logging(bench, length)
  local world = bench.world()
  world:resource("Log", { ticks = { "list", of = "f64" } })
  local function add(ctx) table.insert(ctx.res.Log.ticks, ctx.tick) end
  world:system { name = "add", write = { "Log" }, compile = true, run = add }
  world:system { name = "watch", changed = { "Log" }, compile = true, run = function() end }
  for i = 1, length do
    world.res.Log.ticks[i] = i
  end
  return bench.ticks(world)
end

return function(bench)
  measure(bench, "an inventory", { "enum", unpack(ITEMS) }, function(i) return ITEMS[i % 3 + 1] end, stock)
  measure(bench, "a patrol's path", { x = "f32", y = "f32" }, function(i) return { x = i, y = i % 2 } end, patrol)
  measure(bench, "replacing a list", "f64", function(i) return i end, replace)
  bench.ratio("a watched log of a million / a new one", bench.medians(logging(bench, 1e6), logging(bench, 0)))
end
