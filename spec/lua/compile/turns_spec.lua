-- A compiled body that edits is given many rows at a time, and must act as if it had been given them one by one.
local compiling = require "spec.support.compiling"
local support = require "spec.support"

local SIDE = 30

local function board(options)
  local world = support.world(options)
  world:component("Cell", { x = "i32", y = "i32" })
  world:component("Purse", { coins = { "i32", default = 3 } })
  world:resource("Total", { coins = "f64" })
  world:index("at", { key = { "Cell.x", "Cell.y" } })
  world:index("poorest", { key = { "Purse.coins" }, sorted = true })
  world:spawn_many(SIDE * SIDE, { Cell = {}, Purse = {} }, function(e, i)
    e.Cell.x, e.Cell.y = i % SIDE - 4, math.floor((i - 1) / SIDE)
  end)
  return world
end

local function rob(e, ctx)
  local x, y = e.Cell.x + ctx:random(-1, 1), (e.Cell.y + ctx:random(-1, 1)) % SIDE
  local victim = ctx:first("at", x, y)
    or ctx:first("at", x + 0.5, y)
    or ctx:first("at", e.Cell.x * 1.0 + 0.25 - 0.25, 0)
  local purse = ctx:get(victim, "Purse")
  ctx:reduce("Total.coins", e.Purse.coins / 7)
  if not purse then return end
  purse.coins, e.Purse.coins = purse.coins - 1, e.Purse.coins + 1
  if ctx.tick > 2 and purse.coins == 0 then
    ctx:despawn(victim)
    if ctx.tick > 4 then ctx:spawn { Cell = { x = x, y = y }, Purse = { coins = e.Purse.coins } } end
  end
end

describe("a compiled body that edits", function()
  compiling.with_own_cache(before_each, after_each)

  for _, order in ipairs { "row order", "shuffle", "poorest" } do
    local function declare(world, keys)
      keys.name, keys.order = "body", order ~= "row order" and order or nil
      keys.read, keys.write, keys.edit = { "Cell" }, { "Purse" }, { "Purse" }
      world:system(keys)
      return world
    end

    it("searches, despawns, spawns and reduces as Lua does, in the order: " .. order, function()
      local function hash(compile)
        local keys = { lookup = { "at" }, reduce = { ["Total.coins"] = "sum" }, each = rob, compile = compile }
        local world = declare(board(), keys)
        world:step(8)
        return world:hash()
      end
      assert.equal(hash(false), hash(true))
    end)

    it("counts up and down under a test as Lua does, in the order: " .. order, function()
      local function tally(e, ctx)
        local score = e.Cell.y
        for dx = -2, 2 do
          local purse = ctx:get(ctx:first("at", e.Cell.x + dx, e.Cell.y), "Purse")
          local coins = purse and purse.coins or 0
          if coins % 3 == 0 then score = score + 1 end
          if coins > e.Purse.coins then score = score - 1 end
        end
        local spent = e.Cell.x
        if score % 2 == 0 then spent = spent - e.Cell.y end
        e.Purse.coins = score + spent
      end
      local function hash(compile)
        local world = declare(board(), { lookup = { "at" }, each = tally, compile = compile })
        world:step(4)
        return world:hash()
      end
      assert.equal(hash(false), hash(true))
    end)

    it("names the entity whose turn never ends, in the order: " .. order .. " #nosanitize", function()
      local function stuck(e)
        while e.id == 500 do
          e.Purse.coins = e.Purse.coins + 1
        end
      end
      local world = declare(board { on_error = "disable" }, { deadline = 0.05, each = stuck, compile = true })
      world:step()
      assert.equal("hang", world:failures()[1].kind)
      assert.matches("entity 500%)", world:failures()[1].message)
    end)
  end
end)
