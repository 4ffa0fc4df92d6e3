local support = require "spec.support"

local FIELDS =
  { value = "f32", exact = "f64", wall = "bool", goal = "bool", cost = "f32", dx = "i8", dy = "i8", dz = "i8" }
local SHAPES = {
  { size = { 37, 9 } },
  { size = { 37, 9 }, wrap = true },
  { size = { 1, 7 }, wrap = true },
  { size = { 2, 1 } },
  { size = { 6, 5, 4 } },
  { size = { 6, 5, 4 }, wrap = true },
}

local function scatter(world, shape)
  world:grid("Map", FIELDS, shape)
  world:setup(function()
    world:each({ over = "Map", write = { "Map" } }, function(c)
      c.Map.value, c.Map.exact, c.Map.cost = math.random(), math.random(), math.random(0, 8) / 2
      c.Map.wall, c.Map.goal = math.random() < 0.25, math.random() < 0.02 or c.x + c.y == 0
    end)
  end)
end

---Each cell's values and place, with `beside(dx, dy, dz)`.
local function copy_cells(world, shape)
  local list, by_place, sides = {}, {}, { shape.size[1], shape.size[2], shape.size[3] or 1 }
  world:each({ over = "Map", read = { "Map" } }, function(c)
    local cell = { at = { c.x, c.y, sides[3] > 1 and c.z or 0 } }
    for field in pairs(FIELDS) do
      cell[field] = c.Map[field]
    end
    function cell.beside(...)
      local at = { ... }
      for axis, side in ipairs(sides) do
        at[axis] = shape.wrap and (cell.at[axis] + at[axis]) % side or cell.at[axis] + at[axis]
      end
      return by_place[table.concat(at, " ")]
    end
    list[#list + 1], by_place[table.concat(cell.at, " ")] = cell, cell
  end)
  return list
end

local function steps(shape, diagonal)
  local list, deep = {}, shape.size[3] and 1 or 0
  for i = 0, 26 do
    local x, y, z = i % 3 - 1, math.floor(i / 3) % 3 - 1, math.floor(i / 9) - 1
    local axes = x * x + y * y + z * z
    if math.abs(z) <= deep and (axes == 1 or diagonal and axes > 1) then list[#list + 1] = { x, y, z } end
  end
  return list
end

describe("grid.diffuse", function()
  after_each(support.cleanup)

  it("trades with each open neighbour, keeps the total, and then decays", function()
    for _, shape in ipairs(SHAPES) do
      for field, wall in pairs { value = "Map.wall", exact = false } do
        local world = support.world()
        scatter(world, shape)
        local bind, params = { value = "Map." .. field, wall = wall or nil }, { rate = 0.8, decay = 0.25 }
        world:system { name = "spread", kernel = "grid.diffuse", bind = bind, params = params }
        world:start()
        local before, total = copy_cells(world, shape), 0
        world:step()
        for i, now in ipairs(copy_cells(world, shape)) do
          local was, expected = before[i], before[i][field]
          for _, step in ipairs(steps(shape)) do
            local other = was.beside(unpack(step))
            if other and not (wall and (was.wall or other.wall)) then
              expected = expected + (other[field] - was[field]) * 0.8 / (2 * #shape.size)
            end
          end
          assert.near(expected * 0.75, now[field], wall and 1e-6 or 1e-14)
          total = total + now[field] - 0.75 * was[field]
        end
        assert.near(0, total, 1e-5)
      end
    end
  end)

  it("says what to bind, and refuses a bad rate and walls of another size", function()
    local function spread(spec)
      local world = support.world()
      scatter(world, SHAPES[1])
      world:grid("Small", { wall = "bool" }, SHAPES[4])
      return function()
        world:system(support.merge({ name = "spread", kernel = "grid.diffuse", bind = { value = "Map.value" } }, spec))
        world:step()
      end
    end
    support.fails(spread { bind = {} }, 'bind = { value = "Name.field" }')
    support.fails(spread { bind = { value = "Map.value", wall = "Map.wal" } }, 'did you mean "wall"')
    support.fails(spread { params = { rate = 2 } }, "from 0 to 1")
    support.fails(spread { bind = { value = "Map.value", wall = "Small.wall" } }, "one size")
  end)
end)

describe("grid.distance", function()
  after_each(support.cleanup)

  local function is_passable(cell, step)
    for some = 1, 6 do
      local x, y, z = some % 2 * step[1], math.floor(some / 2) % 2 * step[2], math.floor(some / 4) * step[3]
      local is_between = (x ~= 0 or y ~= 0 or z ~= 0) and (x ~= step[1] or y ~= step[2] or z ~= step[3])
      if is_between and cell.beside(x, y, z).wall then return false end
    end
    return true
  end

  local function by_step(cell, step, has_costs)
    local other = cell.beside(unpack(step))
    if not other or cell.wall or not is_passable(cell, step) then return math.huge end
    return other.best + math.sqrt(step[1] ^ 2 + step[2] ^ 2 + step[3] ^ 2) * (has_costs and cell.cost or 1)
  end

  it("gives what relaxing every cell until none changes gives, and a first step that leads there", function()
    for i, shape in ipairs(SHAPES) do
      for _, case in ipairs { {}, { cost = "Map.cost", diagonal = i % 2 }, { diagonal = 1 } } do
        local world = support.world()
        scatter(world, shape)
        local bind = { distance = "Map.exact", goal = "Map.goal", wall = "Map.wall", cost = case.cost }
        bind.dx, bind.dy, bind.dz = "Map.dx", "Map.dy", "Map.dz"
        world:system { name = "paths", kernel = "grid.distance", bind = bind, params = { diagonal = case.diagonal } }
        world:step()
        local cells, changed = copy_cells(world, shape), true
        for _, cell in ipairs(cells) do
          cell.best = cell.goal and 0 or math.huge
        end
        while changed do
          changed = false
          for _, step in ipairs(steps(shape, case.diagonal == 1)) do
            for _, cell in ipairs(cells) do
              local cost = by_step(cell, step, case.cost)
              cell.best, changed = math.min(cell.best, cost), changed or cost < cell.best
            end
          end
        end
        for _, cell in ipairs(cells) do
          assert(cell.best == cell.exact, table.concat(cell.at, " "))
          local first = { cell.dx, cell.dy, cell.dz }
          if cell.goal or cell.best == math.huge then
            assert.same({ 0, 0, 0 }, first)
          else
            assert(cell.best == by_step(cell, first, case.cost), table.concat(cell.at, " "))
          end
        end
      end
    end
  end)

  it("refuses a negative cost, and leaves the distances as they were", function()
    local world = support.world()
    world:grid("Map", FIELDS, SHAPES[1])
    local bind = { distance = "Map.value", goal = "Map.goal", cost = "Map.cost" }
    world:system { name = "paths", kernel = "grid.distance", bind = bind }
    world:cell("Map", 4, 5).cost = -1
    support.fails(function() world:step() end, "the cell at 4, 5 has a cost of -1")
    assert.equal(0, world:cell("Map", 0, 0).value)
  end)

  it("runs beside the searches that use other fields of its grid, and after those whose fields it uses", function()
    local function script(world)
      scatter(world, { size = { 120, 90 } })
      local function paths(name, kernel, bind)
        bind.goal = "Map.goal"
        world:system { name = name, kernel = kernel, bind = bind }
      end
      world:system { name = "spread", kernel = "grid.diffuse", bind = { value = "Map.cost" } }
      paths("first", "grid.distance", { distance = "Map.value", dx = "Map.dx" })
      paths("beside", "grid.distance_f64", { distance = "Map.exact", cost = "Map.cost" })
      paths("writes_what_was_read", "grid.distance", { distance = "Map.cost" })
      paths("beside_too", "grid.distance_f64", { distance = "Map.exact", cost = "Map.value" })
      world:system { name = "look", lookup = { "Map" }, run = function() end }
      paths("after_a_reader", "grid.distance", { distance = "Map.value" })
      paths("reads_what_was_written", "grid.distance_f64", { distance = "Map.exact", cost = "Map.value" })
    end
    local _, world = support.deterministic(script, 3)
    local stages, waits = {}, {}
    for i, entry in ipairs(world:plan()) do
      stages[i], waits[entry.name] = entry.stage, #entry.waits
    end
    assert.same({ 1, 2, 2, 3, 3, 4, 5, 6 }, stages)
    assert.same({ 2, 2 }, { waits.beside_too, waits.look })
  end)

  it("has one hash with diffuse on any threads, at either SIMD level and through a save", function()
    local function script(world)
      scatter(world, { size = { 301, 120 }, wrap = true })
      world:system { name = "spread", kernel = "grid.diffuse", bind = { value = "Map.cost", wall = "Map.wall" } }
      local bind = { distance = "Map.value", goal = "Map.goal", cost = "Map.cost", dx = "Map.dx" }
      world:system { name = "paths", kernel = "grid.distance", bind = bind, every = 2 }
    end
    local baseline = support.world({ simd = "baseline" }):use(script)
    baseline:step(4)
    assert.equal(baseline:hash(), (support.deterministic(script, 4)))
  end)
end)
