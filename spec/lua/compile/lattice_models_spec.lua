-- Models on grids, written as natural Lua, against the values that are known for them.
local support = require "spec.support"

local function mean(world, name, value)
  local sum, width, height = 0, world:size(name)
  world:each({ over = name }, function(c) sum = sum + value(c[name]) end)
  return sum / (width * height)
end

local function settled_mean(world, name, value)
  local sum = 0
  world:step(200)
  for _ = 1, 20 do
    world:step(10)
    sum = sum + mean(world, name, value)
  end
  return sum / 20
end

describe("a model on a grid", function()
  after_each(support.cleanup)

  it("has Onsager's magnetisation, if it is Ising's", function()
    local world, temperature = support.world(), 2
    world:grid("Spin", { s = { "i8", default = 1 } }, { size = { 64, 64 }, wrap = true })
    local function flip(c, ctx)
      local function spin(dx, dy) return ctx:cell("Spin", c.x + dx, c.y + dy).s end
      local change = 2 * c.Spin.s * (spin(1, 0) + spin(-1, 0) + spin(0, 1) + spin(0, -1))
      if change <= 0 or math.random() < math.exp(-change / temperature) then c.Spin.s = -c.Spin.s end
    end
    world:system { name = "flip", over = "Spin", edit = { "Spin" }, order = "shuffle", each = flip, compile = true }
    local magnetisation = settled_mean(world, "Spin", function(spin) return spin.s end)
    assert.near((1 - math.sinh(2 / temperature) ^ -4) ^ (1 / 8), magnetisation, 0.008)
  end)

  it("keeps 0.318 of its players cooperating, if it is Nowak and May's", function()
    local world, temptation = support.world(), 1.85
    world:grid("Player", { cooperates = "bool", score = "f32" }, { size = { 200, 200 }, wrap = true })
    world:each({ over = "Player", write = { "Player" } }, function(c) c.Player.cooperates = world:random() < 0.9 end)
    local function play(c, ctx)
      local partners = 0
      for y = c.y - 1, c.y + 1 do
        for x = c.x - 1, c.x + 1 do
          if ctx:cell("Player", x, y).cooperates then partners = partners + 1 end
        end
      end
      c.Player.score = c.Player.cooperates and partners or partners * temptation
    end
    local function imitate(c, ctx)
      local best = ctx:cell("Player", c.x, c.y)
      for dy = -1, 1 do
        for dx = -1, 1 do
          local other = ctx:cell("Player", c.x + dx, c.y + dy)
          if other.score > best.score then best = other end
        end
      end
      c.Player.cooperates = best.cooperates
    end
    world:system { name = "play", over = "Player", write = { "Player" }, each = play, compile = true }
    world:system { name = "imitate", over = "Player", write = { "Player" }, each = imitate, compile = true }
    assert.near(0.318, settled_mean(world, "Player", function(player) return player.cooperates and 1 or 0 end), 0.008)
  end)
end)
