local files = require "neap.base.files"
local states = require "neap.data.state"
local support = require "spec.support"

describe("a pack in everyday Lua", function()
  local root

  before_each(function() root = support.folder() end)
  after_each(support.cleanup)

  local function write(path, text)
    files.make_folder(files.parent(root .. "/packs/" .. path))
    support.write(root .. "/packs/" .. path, text)
  end

  ---Writes the pack "mod", whose `declare` has this body, and which exports the table `out`.
  local function write_mod(body, keys)
    local text = "local pack, out = ..., {}\nreturn { name = 'mod', version = '1', exports = out, %s\n"
      .. "declare = function(world)\n%s\nend }"
    write("mod/pack.lua", text:format(keys or "", body))
  end

  local function load(options)
    local world = support.world(support.merge({ pack_path = { root .. "/packs" } }, options))
    world:pack "mod"
    return states.of(world).packs.loaded.mod.exports, world
  end

  it("has all of the libraries that the sandbox keeps, with their constants", function()
    write_mod [[
      for _, name in ipairs { "bit", "coroutine", "math", "string", "table" } do
        for key, value in pairs(_G[name]) do out[name .. "." .. key] = type(value) == "function" or value end
      end]]
    local out = load()
    assert.same({ math.pi, math.huge }, { out["math.pi"], out["math.huge"] })
    for _, name in ipairs { "bit", "coroutine", "math" } do
      for key in pairs(_G[name]) do
        assert(out[name .. "." .. key], key)
      end
    end
  end)

  it("finds the same files of its own once it is trusted", function()
    write("mod/lib/config.lua", "return { hp = 3, name = ... }")
    write("mod/heroes.csv", "name\nGrog\n")
    local body = [[out.hp, out.name = dofile("lib/config.lua").hp, require("lib.config").name
      out.is_one, out.hero = require "lib.config" == pack.require "lib.config", world:read_csv("heroes.csv")[1].name]]
    local expected = { hp = 3, name = "lib.config", is_one = true, hero = "Grog" }
    write_mod(body)
    assert.same(expected, (load()))
    write_mod(body .. " assert(require 'ffi'.sizeof and require 'lfs'.dir)", "trusted = true,")
    assert.same(expected, (load { trust = { "mod" } }))
  end)

  describe("whose bodies require its modules", function()
    before_each(function()
      write("mod/early.lua", "return { n = 0 }")
      write("mod/late.lua", "local n = math.random(9) function bump() n = n + 1 return n end")
      write("mod/member.lua", "local pack = ... return { n = #pack.read 'late.lua' }")
      write_mod [[require "early"
        world:resource("Seen", { early = "f64", late = "f64", member = "f64", drawn = "f64" })
        world:system { name = "count", write = { "Seen" }, run = function(ctx)
          local early, seen = require "early", ctx.res.Seen
          early.n = early.n + 1
          if ctx.tick < 3 then return end
          require "late"
          local member = pack.require "member"
          member.n = member.n + 1
          seen.early, seen.late, seen.member, seen.drawn = early.n, bump(), member.n, math.random()
        end }]]
    end)

    local function new_world() return (select(2, load())) end

    for _, tick in ipairs { 1, 4 } do
      it("keeps their variables through a save, and a restore, at tick " .. tick, function()
        local world, loaded = new_world(), new_world()
        world:step(tick)
        local snapshot = world:snapshot()
        world:save(root .. "/save.neap")
        assert.same({}, loaded:load(root .. "/save.neap"))
        world:step(6 - tick)
        loaded:step(6 - tick)
        assert.equal(6, loaded.res.Seen.early)
        assert.equal(world:hash(), loaded:hash())
        world:restore(snapshot)
        world:step(6 - tick)
        assert.equal(loaded:hash(), world:hash())
      end)
    end
  end)

  it("replays though its setup has read a file, which a replay does not", function()
    write("mod/level.txt", "4")
    write_mod [[world:resource("Level", { size = "f64" })
      world:setup(function() world.res.Level.size = tonumber(pack.read "level.txt") end)]]
    support.write(root .. "/game.lua", "return function() end")
    local function run(...) return support.exits(0, "run", root .. "/game.lua", "--hash", "--quiet", ...) end
    local hash = run("--pack", "mod", "--ticks", "3", "--record", root .. "/record")
    assert.equal(hash, (run("--replay", root .. "/record")))
  end)

  describe("that a player has downloaded", function()
    local function enable() return select(2, support.exits(1, "pack", "enable", "mod", "--dir", root .. "/packs")) end

    it("is said to be a folder too deep", function()
      write("mod/mod-1.0/pack.lua", "return { name = 'mod', version = '1' }")
      local advice = "packs/mod/mod-1.0 up by one folder"
      support.contains(enable(), advice .. "\n")
      support.contains(support.exits(0, "pack", "list", root .. "/packs"), advice)
    end)

    for _, file in ipairs { "mod (1).zip", "mod-main.zip" } do
      it("is said to need another name than " .. file, function()
        write(file, "")
        support.contains(enable(), file .. ' is that pack, rename it to "mod.zip"\n')
      end)
    end
  end)

  it("is trusted by its own specs, if it asks to be", function()
    write("mod/spec/mod_spec.lua", "it('loads', function() require('neap').world():pack '..' end)")
    write_mod("os.time()", "trusted = true,")
    support.contains(support.exits(0, "pack", "test", root .. "/packs/mod"), "1 success")
    write_mod "os.time()"
    support.contains(support.exits(1, "pack", "test", root .. "/packs/mod"), "has no os")
  end)

  it("is listed and purged at the prompt", function()
    write_mod("world:component 'Mark' world:setup(function() world:spawn { Mark = {} } end)", "description = 'Marks',")
    support.write(root .. "/game.lua", "return function() end")
    local function prompt(lines, options)
      support.write(root .. "/lines", lines)
      local command = ('cd "$1" && "$0" repl game.lua %s < lines'):format(options)
      return (select(2, support.execute { "sh", "-c", command, support.program, root }))
    end
    assert.matches("mod +1 +Marks\n", prompt("packs\nstep\nsave s.neap\n", "--pack mod"))
    local out = prompt("purge mood\npurge mod\n", "--load s.neap")
    support.contains(out, 'nothing is carried for a pack "mood"\ndropped: component "Mark"\n')
  end)

  for game, place in pairs { ["its folder"] = "", ["an archive"] = "/game.love" } do
    it("is found, as a CSV file is, beside a game that LÖVE runs from " .. game, function()
      write_mod ""
      write("enabled.txt", "mod\n")
      package.loaded["love.filesystem"] = { getRealDirectory = function() return root .. place end }
      finally(function() package.loaded["love.filesystem"] = nil end)
      local world = support.world()
      assert(loadstring("(...):pack_all 'packs'", "@main.lua"))(world)
      assert.equal("mod", world:packs()[1].name)
      support.write(root .. "/units.csv", "speed\n3\n")
      assert.equal(3, assert(loadstring("return (...):read_csv('units.csv')[1].speed", "@main.lua"))(world))
    end)
  end
end)
