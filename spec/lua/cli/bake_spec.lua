-- `neap bake`, and worlds that find what it built.
local compiler = require "neap.base.compiler"
local compiling = require "spec.support.compiling"
local files = require "neap.base.files"
local support = require "spec.support"

local SCRIPT = [[
local at = { 1, 2 }
return function(world)
  world:component("Position", { x = "f32" })
  world:spawn_many(300, { Position = {} })
  local count = 0
  world:system { name = "asked", write = { "Position" }, compile = true, each = function(e) e.Position.x = at[1] end }
  world:system { name = "fits", write = { "Position" }, each = function(e) e.Position.x = e.Position.x * 3 end }
  world:system { name = "counts", read = { "Position" }, each = function() count = count + 1 end }
  world:system { name = "never", read = { "Position" }, compile = false, each = function() end }
end
]]

-- A host, which steps until the body that didn't ask is compiled too.
local HOST = [[
local world = require("neap").world { simd = os.getenv "SIMD" }
world:use(%s)
for _ = 1, 10000 do
  if not world:plan()[2].will_compile then break end
  world:step(100)
end
print(world:plan()[1].body, world:plan()[2].body)
world:close()
]]

describe("neap bake #slow", function()
  compiling.with_own_cache(before_each, after_each)

  local folder, script

  ---Leaves the machine as a player's is: with no compiler, and an empty cache.
  local function bake(into, ...)
    local out = support.exits(0, "bake", script, into or folder .. "/baked", "--ticks=4", ...)
    compiling.set("CC", "/absent/cc")
    compiling.set("XDG_CACHE_HOME", support.folder())
    return out
  end

  before_each(function()
    folder = support.folder "a game's"
    script = support.write(folder .. "/game.lua", SCRIPT)
  end)

  it("says what it baked and what stays Lua, and the script then runs with no compiler", function()
    local hash = support.exits(0, "run", script, "--ticks=3", "--hash", "--quiet")
    assert.matches(
      '^"asked" is baked\n"fits" is baked\n"counts" stays Lua: [^\n]*game%.lua:8: [^\n]*count[^\n]*\n'
        .. '"never" stays Lua: it has compile = false\nbaked 2 of 4 bodies into ',
      bake()
    )
    assert.equal(2 * #compiler.LEVELS, #files.list(folder .. "/baked", "body"))
    assert.same({ ".", ".." }, files.list(folder .. "/baked", "."))
    assert.equal(hash, (support.exits(0, "run", script, "--ticks=3", "--hash", "--quiet")))
  end)

  it("serves a game that has been moved, whose errors then name its new place", function()
    local failing = SCRIPT:gsub("= at%[1%]", "= at[ctx.tick] + 1")
    support.write(script, (failing:gsub("function%(e%)", "function(e, ctx)")))
    support.exits(0, "bake", script, folder .. "/baked", "--ticks=2")
    compiling.set("CC", "/absent/cc")
    compiling.set("XDG_CACHE_HOME", support.folder())
    local moved = support.folder() .. "/" .. ("far "):rep(20)
    assert(os.rename(folder, moved))
    support.exits(0, "run", moved .. "/game.lua", "--ticks=2")
    local _, report = support.exits(1, "run", moved .. "/game.lua", "--ticks=3")
    support.contains(report, "far far /game.lua:6: attempt to perform arithmetic")
  end)

  it("serves a host at every SIMD level, also for a body that didn't ask", function()
    bake()
    local host = support.write(support.folder() .. "/host.lua", HOST:format(("dofile %q"):format(script)))
    for _, simd in ipairs { "auto", "baseline" } do
      compiling.set("SIMD", simd)
      assert.equal("compiled\tcompiled\n", (support.exits(0, "lua", host)))
    end
  end)

  it("serves a LÖVE game from inside its archive", function()
    bake()
    local mock = [[package.loaded["love.filesystem"] = { read = function(name)
      return require("neap.base.files").read(%q .. "/" .. name) end }]]
    local main = mock:format(folder) .. HOST:format(("load(%q, '@game.lua')()"):format(SCRIPT))
    assert.equal(
      "compiled\tcompiled\n",
      (support.exits(0, "lua", support.write(support.folder() .. "/main.lua", main)))
    )
  end)

  it("may write elsewhere, for the option `baked` or --baked", function()
    local elsewhere = support.folder() .. "/a/b"
    bake(elsewhere)
    assert.matches("no C compiler", select(2, support.exits(1, "run", script, "--ticks=1")))
    support.exits(0, "run", script, "--ticks=1", "--baked", elsewhere)
    assert.equal("compiled", support.planned(support.world({ baked = elsewhere }):use(dofile(script)), "asked").body)
    support.fails(function() support.world { baked = folder .. "/gone" } end, "is no folder", "neap bake")
    assert.matches("there is no folder", select(2, support.exits(2, "run", script, "--baked", folder .. "/gone")))
  end)

  it("builds each variant that it meets", function()
    support.write(
      script,
      [[local act = function(x) return x + 1 end
      return function(world)
        world:component("Position", { x = "f32" })
        world:system { name = "move", write = { "Position" }, compile = true,
          each = function(e) e.Position.x = act(e.Position.x) end }
        world:setup(function() act = function(x) return x * x end end)
        world:system { name = "switch", run = function(ctx) if ctx.tick == 3 then act = math.abs end end }
      end]]
    )
    assert.matches('"move" is baked, in 2 variants', bake())
    assert.equal(3 * #compiler.LEVELS, #files.list(folder .. "/baked"))
    support.exits(0, "run", script, "--ticks=5")
  end)

  it("serves a loop over a captured map for any bounds, from the start or once they change", function()
    support.write(
      script,
      [[local map, steps = { 5, 6, 7, 8 }, { -1, 1 }
      return function(world)
        world:component("Walker", { at = "i32", sum = "f64" })
        world:spawn_many(40, { Walker = { at = 2 } })
        local reach = world:param("reach", 1)
        local function look(e)
          for _, step in ipairs(steps) do e.Walker.sum = e.Walker.sum + (map[e.Walker.at + step] or 0) end
          for step = 0, reach do e.Walker.sum = e.Walker.sum + (map[e.Walker.at + step] or 0) end
        end
        world:system { name = "look", write = { "Walker" }, each = look, compile = world:param("asks", false) or nil }
        world:system { name = "grow", run = function(ctx) if ctx.tick == 9 then steps[3] = 2 end end }
      end]]
    )
    assert.matches('"look" is baked, in 2 variants', bake())
    for reach = 1, 2 do
      local world = support.world { baked = folder .. "/baked", params = { reach = reach, asks = true } }
      world:use(dofile(script))
      for _ = 1, 12 do
        world:step()
      end
      assert.equal("compiled", support.planned(world, "look").body)
    end
  end)

  it("writes libraries that are ignored once they are damaged, or renamed", function()
    bake()
    local paths, whole = {}, {}
    for i, name in ipairs(files.list(folder .. "/baked")) do
      paths[i] = folder .. "/baked/" .. name
      whole[i] = support.read(paths[i])
    end
    for _, damage in ipairs {
      function(i) return whole[i]:sub(1, 5000) end,
      function(i) return whole[i]:sub(1, 4399) .. string.char(255 - whole[i]:byte(4400)) .. whole[i]:sub(4401) end,
      function(i) return whole[#whole + 1 - i] end,
    } do
      for i, path in ipairs(paths) do
        support.write(path, damage(i))
      end
      assert.matches("no C compiler", select(2, support.exits(1, "run", script, "--ticks=1")))
    end
  end)

  it("writes libraries that another version of Neap ignores", function()
    bake()
    local host = 'require("neap_core").version = "0.0.1" ' .. HOST:format(("dofile %q"):format(script))
    assert.matches("no C compiler", select(2, support.exits(1, "lua", support.write(folder .. "/host.lua", host))))
  end)

  it("refuses a file for its folder, a script that fails, and a machine with no compiler", function()
    assert.matches("is not a folder", select(2, support.exits(2, "bake", script, script)))
    local broken = support.write(folder .. "/broken.lua", "return function() error 'no good' end")
    assert.matches("broken.lua:1: no good", select(2, support.exits(1, "bake", broken, folder .. "/baked")))
    assert.same({ ".", ".." }, files.list(folder .. "/baked", ""))
    compiling.set("CC", "/absent/cc")
    assert.matches("no C compiler", select(2, support.exits(1, "bake", script, folder .. "/baked")))
  end)
end)
