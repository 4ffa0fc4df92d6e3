local support = require "spec.support"

local function model(name, params)
  local world = support.world { params = params }
  world:use(dofile("samples/" .. name .. ".lua"))
  world:remove_system "finish"
  world:start()
  return world
end

-- Copies of the named components of every entity that has them all: by id, and as a list.
local function census(world, ...)
  local names, by_id, list = { ... }, {}, {}
  world:each({ with = names }, function(e) list[#list + 1] = { id = e.id } end)
  for _, copy in ipairs(list) do
    for _, name in ipairs(names) do
      copy[name] = world:get(copy.id, name)
    end
    by_id[copy.id] = copy
  end
  return by_id, list
end

local function clear(world, name)
  for id in pairs((census(world, name))) do
    world:despawn(id)
  end
end

-- Returns a function that steps once, and gives the ids in the order that the system visited them.
local function turns_of(world, name)
  local order
  world:patch(name, function(system)
    local body = system.each
    system.each = function(e, ctx)
      order[#order + 1] = e.id
      body(e, ctx)
    end
  end)
  return function()
    order = {}
    world:step()
    return order
  end
end

local function steps_apart(a, b) return math.max(math.abs(a.x - b.x), math.abs(a.y - b.y)) end

after_each(support.cleanup)

describe("flocking", function()
  local function fly(bird, birds, extent, sight)
    local function offset(from, to) return (to - from + extent / 2) % extent - extent / 2 end
    local p, v, seen = bird.Position, bird.Velocity, {}
    for _, other in ipairs(birds) do
      local x, y = offset(p.x, other.Position.x), offset(p.y, other.Position.y)
      local distance = math.sqrt(x * x + y * y)
      if other ~= bird and distance <= sight then seen[#seen + 1] = { x = x, y = y, distance, other.Velocity } end
    end
    for _, axis in ipairs { "x", "y" } do
      for _, to in ipairs(seen) do
        v[axis] = v[axis] + (0.03 * to[axis] - (to[1] < 1 and 0.015 * to[axis] or 0) + 0.05 * to[2][axis]) / #seen
      end
    end
    local speed = math.sqrt(v.x * v.x + v.y * v.y)
    v.x, v.y = v.x / speed, v.y / speed
    p.x, p.y = (p.x + v.x) % extent, (p.y + v.y) % extent
  end

  for _, size in ipairs { { "small", 200, 100, 5 }, { "large", 400, 150, 15 } } do
    it("flies the " .. size[1] .. " flock as a search of every pair does, one bird after another", function()
      local world = model("flocking", { size = size[1] })
      local step, by_id, birds = turns_of(world, "fly"), census(world, "Position", "Velocity")
      assert.equal(size[2], #birds)
      for _ = 1, 5 do
        for _, id in ipairs(step()) do
          fly(by_id[id], birds, size[3], size[4])
        end
      end
      local worst = 0
      for id, bird in pairs((census(world, "Position", "Velocity"))) do
        worst = worst + steps_apart(bird.Position, by_id[id].Position) + steps_apart(bird.Velocity, by_id[id].Velocity)
      end
      assert.near(0, worst, 1e-8)
    end)
  end

  it("gives every bird one turn a step, in a fresh order", function()
    local step = turns_of(model "flocking", "fly")
    local first, second = step(), step()
    assert.not_same(first, second)
    table.sort(first)
    table.sort(second)
    assert.same(first, second)
    assert.equal(200, #first)
  end)
end)

describe("boltzmann", function()
  it("moves each agent a cell, and has it give a coin to one who is there at its turn", function()
    local world = model "boltzmann"
    local step, agents = turns_of(world, "trade"), census(world, "Position", "Purse")
    for _ = 1, 3 do
      local order, givers, takers = step(), {}, {}
      local after = census(world, "Position", "Purse")
      for _, id in ipairs(order) do
        local to = after[id].Position
        assert.equal(1, steps_apart(agents[id].Position, to))
        assert.is_true(math.min(to.x, to.y) >= 0 and math.max(to.x, to.y) < 10)
        agents[id].Position = to
        for other, agent in pairs(agents) do
          if other ~= id and steps_apart(agent.Position, to) == 0 then
            givers[id], takers[other] = 1, (takers[other] or 0) + 1
          end
        end
      end
      local total = 0
      for id, agent in pairs(after) do
        local gain = agent.Purse.coins - agents[id].Purse.coins
        assert.is_true(gain >= -(givers[id] or 0) and gain <= (takers[id] or 0))
        total = total + agent.Purse.coins
      end
      assert.equal(100, total)
      agents = after
    end
    assert.is_true(world:measure().gini > 0.3)
  end)
end)

describe("schelling", function()
  local function cell(x, y) return x * 1000 + y end

  local function groups(world)
    local town = {}
    world:each({ over = "Town" }, function(c) town[cell(c.x, c.y)] = c.Town.group ~= "none" and c.Town.group or nil end)
    return town
  end

  local function alike(town, home, radius)
    local count = -1
    for x = home.x - radius, home.x + radius do
      for y = home.y - radius, home.y + radius do
        if town[cell(x, y)] == town[cell(home.x, home.y)] then count = count + 1 end
      end
    end
    return count
  end

  for _, size in ipairs { { "small", 1000, 1, 3 }, { "large", 8000, 2, 8 } } do
    it("moves just the unhappy of the " .. size[1] .. " town, each to a cell that is empty at its turn", function()
      local name, count, radius, needs = unpack(size)
      local world = model("schelling", { size = name })
      local step, by_id, agents = turns_of(world, "settle"), census(world, "Home")
      local town, taken, blue = groups(world), {}, 0
      for _, agent in ipairs(agents) do
        local at = cell(agent.Home.x, agent.Home.y)
        assert(town[at] and not taken[at], "two agents in a cell")
        taken[at], blue = true, blue + (town[at] == "blue" and 1 or 0)
      end
      assert.same({ count, count / 2 }, { #agents, blue })

      for _ = 1, 2 do
        local moves = 0
        for _, id in ipairs(step()) do
          local from, to = by_id[id].Home, world:get(id, "Home")
          local happy = alike(town, from, radius) >= needs
          if happy ~= (steps_apart(from, to) == 0) then error "a wrong turn" end
          if not happy then
            assert(not town[cell(to.x, to.y)], "two agents in a cell")
            town[cell(to.x, to.y)], town[cell(from.x, from.y)] = town[cell(from.x, from.y)], nil
            by_id[id].Home, moves = to, moves + 1
          end
        end
        assert.same(town, groups(world))
        assert.equal(count - moves, world:measure().happy)
        assert.is_true(moves > count / 20)
      end
    end)
  end
end)

describe("wolves", function()
  local function energy(world, kind)
    local total = 0
    world:each({ with = { kind }, read = { "Energy" } }, function(e) total = total + e.Energy.value end)
    return total
  end

  local function meadow()
    local world = model "wolves"
    clear(world, "Energy")
    world:each({ over = "Grass", write = { "Grass" } }, function(c) c.Grass.wait = 0 end)
    return world
  end

  local function release(world, kind, count, place, value)
    world:spawn_many(count, { [kind] = true, Position = { x = place, y = place }, Energy = { value = value } })
  end

  it("starts with the animals and plots of each size", function()
    for size, expected in pairs { small = { 60, 40, 25 }, large = { 1000, 500, 100 } } do
      local world, counts = model("wolves", { size = size }), {}
      for i, name in ipairs { "Sheep", "Wolf" } do
        counts[i] = world:count { with = { name } }
      end
      counts[3] = world:size "Grass"
      assert.same(expected, counts)
    end
  end)

  it("moves each animal to a neighbouring cell of the grid, and keeps none without energy", function()
    local world, moves = model "wolves", 0
    for _ = 1, 30 do
      local before = census(world, "Position")
      world:step()
      for id, animal in pairs((census(world, "Position", "Energy"))) do
        assert(steps_apart(animal.Position, { x = 12, y = 12 }) <= 12, "off the grid")
        assert(animal.Energy.value > 0, "alive without energy")
        assert(not before[id] or steps_apart(animal.Position, before[id].Position) == 1, "not one step")
        moves = moves + (before[id] and 1 or 0)
      end
    end
    assert.is_true(moves > 1000)
  end)

  it("feeds one wolf when several land on one sheep's cell", function()
    local world = meadow()
    world:enable("graze", false)
    release(world, "Sheep", 1, 1, 5)
    release(world, "Wolf", 64, 2, 10)
    local _, wolves = census(world, "Wolf")
    world:step()
    local landed = 0
    for _, wolf in ipairs(wolves) do
      if steps_apart(world:get(wolf.id, "Position"), { x = 1, y = 1 }) == 0 then landed = landed + 1 end
    end
    assert.is_true(landed >= 2)
    assert.equal(0, world:count { with = { "Sheep" } })
    assert.equal(64 * 9 + 13, energy(world, "Wolf"))
  end)

  it("feeds one sheep from each plot, and shares a parent's energy with its young", function()
    local world = meadow()
    release(world, "Sheep", 2000, 5, 10)
    world:step()
    assert.equal(2000 * 9 + 8 * 5, energy(world, "Sheep"))
    assert.near(2000 * 1.2, world:count { with = { "Sheep" } }, 80)
  end)

  it("grows eaten grass again after the delay", function()
    local world = meadow()
    release(world, "Sheep", 1, 5, 10)
    world:step()
    local place = select(2, census(world, "Position"))[1].Position
    local plot = world:cell("Grass", place.x, place.y)
    clear(world, "Sheep")
    world:step(18)
    assert.not_equal(0, plot.wait)
    world:step()
    assert.equal(0, plot.wait)
  end)

  it("starves a wolf when its energy runs out", function()
    local world = meadow()
    release(world, "Wolf", 10, 5, 1)
    world:step()
    assert.equal(0, world:count { with = { "Wolf" } })
  end)
end)

for name, result in pairs {
  boltzmann = "^step 125: 100 agents, Gini 0%.%d+\n$",
  flocking = "^step 100: 200 birds, alignment 0%.%d+\n$",
  schelling = "^step 20: %d+ of 1000 agents are happy\n$",
  wolves = "^step 100: %d+ sheep, %d+ wolves, %d+ plots of grass\n$",
} do
  describe(name, function()
    local path = "samples/" .. name .. ".lua"

    it("stops after its steps and prints a result", function()
      local code, output, problems = support.neap("run", path)
      assert.equal(0, code, problems)
      assert.matches(result, output)
    end)

    it("has one hash on 1, 2 and 8 threads, and another for another seed", function()
      support.deterministic(dofile(path), 3, { params = { size = "large" } })
      local hash = support.deterministic(dofile(path), 10)
      assert.not_equal(hash, (support.deterministic(dofile(path), 10, { seed = 2 })))
    end)

    it("names the sizes when given another", function()
      support.fails(function() model(name, { size = "huge" }) end, "small", "large")
    end)
  end)
end
