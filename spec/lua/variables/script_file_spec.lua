local support = require "spec.support"

describe("the locals at the top of a script's file that the host has loaded", function()
  after_each(function()
    package.loaded.counting_game, package.loaded.counting_input = nil, nil
    support.cleanup()
  end)

  local GAME = [[
    local input = require "counting_input"
    local presses, count, seen = input.presses, 0, { ticks = {} }
    local function note(ctx)
      count = count + 1
      table.insert(seen.ticks, ctx.tick)
      table.insert(presses, ctx.tick)
    end
    return function(world)
      world:system { name = "note", run = note }
      world:system { name = "double", run = function() count = count * 2 end }
      world:metric("count", function() return count end)
      world:metric("seen", function() return #seen.ticks end)
    end]]

  local LOADERS = {
    dofile = dofile,
    require = function()
      package.loaded.counting_game = assert(load(GAME, "=counting_game"))()
      return require "counting_game"
    end,
  }

  for name, loader in pairs(LOADERS) do
    it("are rolled back and saved, but not what they hold of the host's modules: by " .. name, function()
      local folder, input = support.folder(), { presses = {} }
      local path = support.write(folder .. "/game.lua", GAME)
      package.loaded.counting_input = input
      local world = support.world():use(loader(path))
      world:step(2)
      local snapshot, hash = world:snapshot(), world:hash()
      world:save(folder .. "/two.neap")
      world:step(3)
      world:restore(snapshot)
      assert.same({ 6, 2, 5, hash }, { world:measure().count, world:measure().seen, #input.presses, world:hash() })
      local loaded = support.world():use(loader(path))
      loaded:load(folder .. "/two.neap")
      loaded:step()
      assert.same({ 14, 3 }, { loaded:measure().count, loaded:measure().seen })
    end)
  end

  for name, loader in pairs {
    dofile = dofile,
    require = function(path)
      local before = package.path
      package.path = path:gsub("game.lua$", "?.lua")
      local script = require "game"
      -- The first world to use it looks for its file.
      support.world():use(script)
      package.path, package.loaded.game = before, nil
      return script
    end,
  } do
    it("are each world's own, and start afresh, when several use one function: by " .. name, function()
      local text = (name == "require" and "local _ = ... " or "") .. GAME:gsub("local function note", "function note")
      package.loaded.counting_input = { presses = {} }
      local script = loader(support.write(support.folder() .. "/game.lua", text))
      local first, note = support.world():use(script), _G.note
      local snapshot = first:snapshot()
      first:step(2)
      local second = support.world():use(script)
      second:step(2)
      assert.same({ 6, 6, first:hash() }, { first:measure().count, second:measure().count, second:hash() })
      first:restore(snapshot)
      second:reload(script)
      second:step()
      assert.same({ { count = 0, seen = 0 }, { count = 14, seen = 3 } }, { first:measure(), second:measure() })
      first:close()
      assert.same({ count = 0, seen = 0 }, support.world():use(script):measure())
      assert.equal(note, _G.note)
      _G.note = nil
    end)
  end

  it("stay the host's if the file itself makes the worlds", function()
    local text = [[local n = 0
      local function game(world) world:system { name = "s", run = function() n = n + 1 end } end
      for _ = 1, 2 do require("spec.support").world():use(game):step() end
      assert(n == 2)
      return game]]
    assert.is_function(dofile(support.write(support.folder() .. "/game.lua", text)))
  end)

  it("stay the host's if the file returns more than the script", function()
    local text = "local log = {} local function rules(world) world:system { name = 's', run = function() %s end } end\n"
      .. "return { log = function() return log end, rules = rules }"
    local app = dofile(support.write(support.folder() .. "/app.lua", text:format "log[#log + 1] = 1"))
    local world = support.world():use(app.rules)
    local snapshot = world:snapshot()
    world:step(2)
    world:restore(snapshot)
    assert.equal(2, #app.log())
  end)
end)
