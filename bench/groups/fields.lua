-- Nested fields and lists in Lua bodies that are not compiled, on one thread, beside flat fields and plain tables.
local COUNT, LENGTH = 1e4, 8

local function world_of(bench, fields, values, body)
  local world = bench.world()
  world:component("Unit", fields)
  world:spawn_many(COUNT, { Unit = values })
  world:system { name = "work", write = { "Unit" }, compile = false, parallel = false, each = body }
  return bench.ticks(world)
end

local function measure_nested(bench)
  local point = { x = "f32", y = "f32" }
  local function flat(e)
    e.Unit.x, e.Unit.y = e.Unit.x + 1, e.Unit.y + e.Unit.x
  end
  local function nested(e)
    e.Unit.home.x, e.Unit.home.y = e.Unit.home.x + 1, e.Unit.home.y + e.Unit.home.x
  end
  local function whole(e) e.Unit.home = { x = e.Unit.home.x + 1, y = e.Unit.home.y + e.Unit.home.x } end
  local by_flat, by_nested, by_whole = bench.medians(
    world_of(bench, point, {}, flat),
    world_of(bench, { home = point }, {}, nested),
    world_of(bench, { home = point }, {}, whole)
  )
  bench.ratio("nested fields / flat fields", by_nested, by_flat, { at_most = 1.1 })
  bench.ratio("assigning a table to nested fields / flat fields", by_whole, by_flat)
end

local function measure_list(bench, label, of, make, body)
  local items = {}
  for i = 1, LENGTH do
    items[i] = make(i)
  end
  local function in_field(kind) return world_of(bench, { sum = "f64", items = kind }, { items = items }, body) end
  bench.ratio(label .. " / in an object field", bench.medians(in_field { "list", of = of }, in_field "object"))
end

return function(bench)
  measure_nested(bench)
  measure_list(bench, "summing and rotating a list of numbers", "f64", function(i) return i end, function(e)
    local items = e.Unit.items
    for _, item in ipairs(items) do
      e.Unit.sum = e.Unit.sum + item
    end
    table.insert(items, table.remove(items, 1))
  end)
  measure_list(
    bench,
    "the same of records",
    { x = "f32", y = "f32" },
    function(i) return { x = i, y = 1 } end,
    function(e)
      local items = e.Unit.items
      for _, item in ipairs(items) do
        e.Unit.sum = e.Unit.sum + item.x * item.y
      end
      table.insert(items, table.remove(items, 1))
    end
  )
end
