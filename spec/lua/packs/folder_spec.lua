local kit = require "spec.fixtures.packs.kit"
local support = require "spec.support"
local LIBRARY = support.LIBRARY

local fails = support.fails

describe("folder packs", function()
  local root, world

  before_each(function()
    root = support.folder()
    world = support.world { pack_path = { root } }
  end)
  after_each(support.cleanup)

  local function write(name, manifest, more)
    more = more or {}
    more["pack.lua"] = manifest
    return kit.folder(root .. "/" .. name, more)
  end

  it("are not taken from the working directory's packs/, unless the script is there", function()
    local here, game = support.folder(), support.folder()
    kit.pack(kit.folder(here .. "/packs", {}), "stray", "1")
    kit.pack(kit.folder(game .. "/packs", {}), "mod", "1", "stray")
    support.write(game .. "/game.lua", "return function() end")
    support.write(here .. "/own.lua", "return function(world) world:pack 'stray' end")
    local function run(...) return support.execute { "env", "-C", here, support.program, "run", "--ticks=1", ... } end
    local code, _, problems = run(game .. "/game.lua", "--pack", "mod")
    assert.equal(1, code)
    support.contains(problems, '"stray", which is missing')
    assert.equal(1, (run(game .. "/game.lua", "--pack", "stray")))
    assert.equal(0, (run "own.lua"))
  end)

  describe("order", function()
    it("is by dependency, then name, however the call lists them", function()
      kit.pack(root, "a", "1", "z")
      kit.pack(root, "b", "1")
      kit.pack(root, "c", "1", "a", "b")
      kit.pack(root, "z", "1")
      world:pack("c", "b", "a")
      assert.same({ "b", "z", "a", "c" }, support.systems(world))
      local other = support.world { pack_path = { root } }
      other:pack(root .. "/z", "a", root .. "/c/pack.lua")
      assert.same({ "b", "z", "a", "c" }, support.systems(other))
    end)

    it("puts an optional dependency first if it is there, and does without if not", function()
      kit.pack(root, "a", "1", "extra?", "gone? >= 2")
      kit.pack(root, "extra", "1")
      world:pack "a"
      assert.same({ "extra", "a" }, support.systems(world))
    end)

    it("declares a pack once, however often and by whatever path it is loaded", function()
      kit.pack(root, "a", "1")
      world:pack("a", "a")
      world:pack(root .. "/a/../a/")
      assert.same({ "a" }, support.systems(world))
    end)
  end)

  describe("versions", function()
    for constraint, fits in pairs {
      [">= 1.10"] = true,
      [">=1.9"] = true,
      ["== 1.10.0"] = true,
      ["> 1.2, < 2"] = true,
      ["<= 1.10"] = true,
      ["> 1.10"] = false,
      [">= 1.10.1"] = false,
      [">= 1, < 1.10"] = false,
      ["~= 1.10"] = false,
      ["? >= 2"] = false,
    } do
      it(("1.10 %s %s"):format(fits and "meets" or "fails", constraint), function()
        kit.pack(root, "base", "1.10")
        kit.pack(root, "mod", "1", "base " .. constraint)
        local function load() world:pack "mod" end
        if fits then
          load()
        else
          fails(load, '"mod"', "base " .. constraint, "version 1.10")
        end
        assert.same(fits and { "base", "mod" } or {}, support.systems(world))
      end)
    end

    it("hold for an optional dependency that arrives later", function()
      kit.pack(root, "mod", "1", "extra >= 2?")
      world:pack "mod"
      fails(function() world:pack(kit.pack(support.folder(), "extra", "1")) end, '"extra"', '"mod"', "version 1")
    end)

    it("are known for the standard packs", function()
      kit.pack(root, "mod", "1", "motion >= 0.1")
      kit.pack(root, "future", "1", "motion >= 99")
      world:pack("mod", "motion", "kernels/motion")
      assert.same({ "mod" }, support.systems(world))
      fails(function() world:pack "future" end, "motion >= 99", "version 0.")
    end)

    it("are given by a manifest in every folder of kernels/", function()
      for name in require("lfs").dir "kernels" do
        if not name:find "%." then assert.has_no_error(function() world:pack(name) end) end
      end
    end)
  end)

  describe("the search path", function()
    local function speaking(folder, word)
      require("lfs").mkdir(folder)
      local manifest = 'return { name = "echo", version = "1", declare = function() print %q end }'
      return kit.folder(folder .. "/echo", { ["pack.lua"] = manifest:format(word) })
    end

    it("is pack_path, then packs/ beside the script, then NEAP_PATH", function()
      local places = { speaking(root .. "/given", "given"), speaking(root .. "/packs", "beside") }
      speaking(root .. "/shared é", "shared")
      local script = support.write(root .. "/main.lua", 'require("neap").world { pack_path = { ... } }:pack "echo"')
      local between = require("neap.base.platforms").HERE.separator
      local path = "NEAP_PATH=/nowhere" .. between:rep(2) .. root .. "/shared é"
      for i, word in ipairs { "given", "beside", "shared" } do
        local _, out, problems = support.execute { "env", path, support.program, "lua", script, root .. "/given" }
        assert.equal(word .. "\n", out, problems)
        if places[i] then os.remove(places[i] .. "/pack.lua") end
      end
    end)

    it("serves --pack", function()
      speaking(root .. "/packs", "beside")
      local script = support.write(root .. "/main.lua", "return function() end")
      local code, out = support.neap("run", script, "--pack", "echo", "--ticks", 1)
      assert.same({ 0, "beside\n" }, { code, out })
    end)

    it("ends with the folder beside a pack, for its dependencies", function()
      local elsewhere = support.folder()
      kit.pack(elsewhere, "base", "1")
      world:pack(kit.pack(elsewhere, "mod", "1", "base"))
      assert.same({ "base", "mod" }, support.systems(world))
    end)

    it("also serves a folder that is not named as a pack, as one is when unzipped", function()
      assert(os.rename(kit.pack(root, "towers", "1"), root .. "/towers-1.0 (copy)"))
      world:pack "towers-1.0 (copy)"
      assert.same({ "towers" }, support.systems(world))
    end)

    it("is listed for a name that isn't found, with the nearest", function()
      kit.pack(root, "towers", "1")
      fails(function() world:pack "tower" end, '"tower"', root, 'did you mean "towers"')
    end)
  end)

  describe("a manifest", function()
    it("may have a BOM and CRLF, in a folder with spaces, quotes and accents", function()
      local text = '\239\187\191return {\r\n name = "été",\r\n version = "1.0",\r\n'
        .. ' declare = function(world) world:resource("Sun", { x = { "f32", default = 3 } }) end }\r\n'
      world:pack(write("l'été 100%", text))
      assert.equal(3, world.res.Sun.x)
    end)

    it("loads the pack's own modules, once each, apart from other packs'", function()
      local manifest = [[local pack = ...
        assert(pack.require "lib.value" == pack.require "lib.value")
        return { name = %q, version = "1", declare = function(world)
          world:resource(%q, { n = { "i32", default = pack.require("lib.value").n } })
        end }]]
      write("a", manifest:format("a", "A"), { ["lib/value.lua"] = "return { n = 1 }" })
      write("b", manifest:format("b", "B"), { ["lib/value.lua"] = "return { n = 2 }" })
      world:pack("a", "b")
      assert.same({ 1, 2 }, { world.res.A.n, world.res.B.n })
    end)

    for manifest, cause in pairs {
      ["return { name = "] = "malformed",
      ['return\194\160{ name = "x" } }'] = "line 1 has a no-break space",
      ["error 'oops'"] = "oops",
      ["(...).require 'absent'"] = "absent.lua",
      [""] = "must return a table",
      ["return function() end"] = "must return a table",
      ["\255\254r\0e\0"] = "UTF-8",
      ['return { version = "1" }'] = "needs a name",
      ['return { name = "a.b", version = "1" }'] = "bad name",
      ['return { name = "other", version = "1" }'] = 'calls itself "other"',
      ['return { name = "bad" }'] = "version must be",
      ['return { name = "bad", version = 1.10 }'] = "in quotes",
      ['return { name = "bad", version = "1..2" }'] = "version must be",
      ['return { name = "bad", version = "1", depend = {} }'] = 'did you mean "depends"',
      ['return { name = "bad", version = "1", depends = "base" }'] = "must be a table",
      ['return { name = "bad", version = "1", depends = { base = "1" } }'] = "must be a list",
      ['return { name = "bad", version = "1", depends = { "base => 1" } }'] = "base => 1",
      ['return { name = "bad", version = "1", depends = { "bad" } }'] = "depends on itself",
      ['return { name = "bad", version = "1", depends = { "gone" } }'] = '"gone", which is missing',
      ['return { name = "bad", version = "1", declare = 1 }'] = "must be a function",
    } do
      it(("is refused, with all of its call, for %q"):format(manifest), function()
        write("bad", manifest)
        kit.pack(root, "a", "1")
        local hash = world:hash()
        fails(function() world:pack("a", "bad") end, '"bad"', cause)
        assert.same({ hash, {} }, { world:hash(), support.systems(world) })
        world:pack "a"
        assert.same({ "a" }, support.systems(world))
      end)
    end

    it("must be there", function()
      kit.folder(root .. "/bare", {})
      fails(function() world:pack "bare" end, '"bare"', "no pack.lua")
      fails(function() world:pack(root .. "/bare") end, '"bare"', "pack.lua is missing")
    end)
  end)

  it("prints a loop of dependencies", function()
    kit.pack(root, "app", "1", "b")
    kit.pack(root, "b", "1", "c")
    kit.pack(root, "c", "1", "d?")
    kit.pack(root, "d", "1", "b")
    fails(function() world:pack "app" end, "circular: b -> c -> d -> b")
    assert.same({}, support.systems(world))
  end)

  it("refuses a second pack of one name, and names both places", function()
    local first, second = kit.pack(root, "a", "1"), kit.pack(support.folder(), "a", "2")
    fails(function() world:pack(first, second) end, 'already a pack "a"', first, second)
    assert.same({}, support.systems(world))
    world:pack "a"
    fails(function() world:pack(second) end, 'already a pack "a"', first, second)
    fails(function() world:pack(kit.pack(root, "motion", "1")) end, 'already a pack "motion" (built in)')
  end)

  it("lets two packs declare one component alike, and names both if they differ", function()
    local manifest = 'return { name = %q, version = "1", declare = function(w) w:component("Hp", { n = %q }) end }'
    write("a", manifest:format("a", "f32"))
    write("b", manifest:format("b", "f32"))
    write("c", manifest:format("c", "i32"))
    world:pack("a", "b")
    fails(function() world:pack "c" end, 'pack "c"', 'pack "a"', '"Hp"', "different fields")
  end)

  it("takes back the call's systems, setups and kernels when a declare raises", function()
    write("counter", 'return { name = "counter", version = "1" }', { ["counter" .. LIBRARY] = kit.counter() })
    local manifest = [[return { name = "mod", version = "1", depends = { "counter" }, declare = function(world)
      world:component("Count", { n = "f64" })
      world:system { name = "add", kernel = "counter.add" }
      world:observe { name = "see", with = { "Count" }, enter = function() end }
      world:setup(function() world:spawn { Count = {} } end)
      %s
    end }]]
    write("mod", manifest:format "error 'oops'")
    fails(function() world:pack "mod" end, 'pack "mod"', "pack.lua:6: oops")
    world:step()
    assert.same({ {}, 0 }, { support.systems(world), world:count() })
    fails(function() world:system { name = "add", kernel = "counter.add" } end, "unknown kernel")
    write("mod", manifest:format "")
    world:pack "mod"
    world:step()
    assert.equal(1, world:count { with = { "Count" } })
  end)

  it("names the missing library of a pack that came with neither that nor its sources", function()
    local manifest = [[return { name = "air", version = "1",
      declare = function(world) world:system { name = "drag", kernel = "air.drag" } end }]]
    write("air", manifest)
    fails(function() world:pack "air" end, 'pack "air"', "air/air" .. LIBRARY .. " is missing")
  end)

  it("sends a declare that loads another pack to `depends`", function()
    kit.pack(root, "base", "1")
    write("mod", 'return { name = "mod", version = "1", declare = function(world) world:pack "base" end }')
    fails(function() world:pack "mod" end, '"mod"', '"base"', "under depends")
    assert.same({}, support.systems(world))
  end)

  it("names the pack in its Lua systems' failures", function()
    write(
      "mod",
      [[return { name = "mod", version = "1", declare = function(world)
        world:system { name = "trip", run = function() error "oops" end }
      end }]]
    )
    world:pack "mod"
    assert.matches('pack "?mod', fails(function() world:step() end, "trip", "oops"))
  end)

  it("refuses what is not a name", function()
    fails(function() world:pack() end, "must be a string")
    fails(function() world:pack { "a" } end, "must be a string")
    fails(function() world:pack "" end, "empty")
  end)
end)
