local kit = require "spec.fixtures.packs.kit"
local support = require "spec.support"
local LIBRARY = support.LIBRARY

local contains, fails = support.contains, support.fails

describe("a mod list", function()
  local game, root

  local function list(text) support.write(root .. "/enabled.txt", text) end
  local function write(name, keys, top) return kit.manifest(root, name, keys, top) end
  local function neap(code, ...)
    local status, out, problems = support.execute { "env", "-C", game, support.program, ... }
    assert.equal(code, status, problems)
    return out, problems
  end
  local function loaded(...)
    local world = support.world()
    world:pack_all(root, ...)
    return kit.loaded(world)
  end

  ---A pack whose system doesn't commute with the others'.
  local function mixing(name, number, keys)
    local text = [[%s declare = function(world)
      world:resource("Mix", { x = "f64" })
      world:system { name = %q, write = { "Mix" }, run = function(ctx) ctx.res.Mix.x = ctx.res.Mix.x * 3 + %d end }
    end]]
    return write(name, text:format(keys or "", name, number))
  end

  before_each(function()
    game = support.folder()
    root = kit.folder(game .. "/packs", {})
    support.write(game .. "/game.lua", "return function(world) world:metric('one', function() return 1 end) end")
    mixing("a", 1, 'after = { "c" },')
    mixing("b", 2, 'description = "Bees", author = "Apiary",')
    mixing("c", 3, 'depends = { "b >= 1" },')
  end)
  after_each(support.cleanup)

  it("loads what it names and what that depends on, and nothing if there is none", function()
    assert.equal("", loaded())
    list "c\n"
    assert.equal("b c", loaded())
    assert.equal("b c a", loaded "a")
  end)

  it("is read as people save it", function()
    for _, text in ipairs {
      support.as_windows_saves "a\nc\n",
      "# mine\n\n  a \t# why\n#b2\nc",
      "a\rc\r",
      "c\194\160\na\nc\n",
    } do
      list(text)
      assert.equal("b c a", loaded())
    end
  end)

  it("says which line is wrong, and what to write", function()
    for text, message in pairs {
      ["a\r\nb-1.0.zip"] = 'enabled.txt:2: "b-1.0.zip" is not a pack\'s name; write "b"',
      ["a, b"] = "one name on each line",
      ["../b/"] = 'write "b"',
      ["a\n\ngone"] = "take it off line 3 of",
      ["\255\254a\0"] = "save it as UTF-8",
      [("#"):rep(2 ^ 20 + 1)] = "at most 1 MiB",
    } do
      list(text)
      fails(loaded, message)
    end
  end)

  it("gives one hash in any order, on any threads, and split with --pack", function()
    local hashes = {}
    for _, text in ipairs { "a\nb\nc", "c\nb\na", "c\na" } do
      list(text)
      hashes[support.deterministic(function(world) world:pack_all(root) end, 4)] = true
    end
    assert.is_nil(next(hashes, (next(hashes))))
    local whole = neap(0, "run", "game.lua", "--ticks=4", "--hash")
    list "a"
    assert.equal(whole, (neap(0, "run", "game.lua", "--ticks=4", "--hash", "--pack=c")))
    assert.are_not.equal(whole, (neap(0, "run", "game.lua", "--ticks=4", "--hash")))
  end)

  it("keeps out an optional dependency that it doesn't name, also from pack.import", function()
    local keys = 'depends = { "b?" }, description = tostring(b ~= nil)'
    write("fan", keys, 'local b = pack.import "b"')
    for text, expected in pairs { fan = "fan false", ["fan\nb"] = "b fan true", ["fan\nc"] = "b c fan true" } do
      list(text)
      local world = support.world()
      world:pack_all(root)
      assert.equal(expected, kit.loaded(world) .. " " .. table.remove(world:packs()).description)
    end
  end)

  it("is described by world:packs, in copies", function()
    list "c"
    local world = support.world()
    world:pack_all(root)
    table.remove(world:packs()[2].depends)
    assert.same({
      { name = "b", version = "1", description = "Bees", author = "Apiary", depends = {} },
      { name = "c", version = "1", depends = { "b >= 1" } },
    }, world:packs())
  end)

  it("is read again by a reload", function()
    local world, script = support.world(), function() end
    list "b"
    world:use(script):pack_all(root)
    list "a"
    world:reload(script)
    assert.equal("a", kit.loaded(world))
  end)

  it("is loaded by each command that runs a script", function()
    list "gone"
    for _, command in ipairs { "run", "plan", "check", "types", "repl" } do
      contains(select(2, neap(1, command, "game.lua")), '"gone"')
    end
    contains(select(2, neap(1, "bake", "game.lua", "baked")), '"gone"')
  end)

  it("counts as an input of a sweep, even while it is missing", function()
    local function sweep(code) return neap(code, "sweep", "game.lua", "--ticks=1", "--repeat=2", "--csv=out.csv") end
    sweep(0)
    list "c"
    contains(select(2, sweep(1)), "enabled.txt")
  end)

  it("gives way to a record's packs", function()
    list "a\nc"
    local hash = neap(0, "run", "game.lua", "--ticks=3", "--hash", "--record=run.rec")
    write "d"
    list "d"
    assert.equal(hash, (neap(0, "run", "game.lua", "--hash", "--replay=run.rec")))
  end)

  describe("on the command line", function()
    local function lines() return (neap(0, "pack", "list"):gsub("  +", " ")) end

    it("is listed, with a line for each broken pack", function()
      kit.folder(root .. "/b-0.9", { ["pack.lua"] = 'return { name = "b", version = "0.9" }' })
      kit.folder(root .. "/odd-main", { ["pack.lua"] = 'return { name = "odd", version = "2" }' })
      kit.folder(root .. "/empty", {})
      write("torn", "= 3")
      write("needy", 'depends = { "absent" }')
      write("loud", 'description = "\\27[2J", conflicts = { "b" }')
      support.write(root .. "/junk-1.2.zip", "junk")
      list "c\ntorn\ngone\nloud\nx y"
      local out = lines()
      contains(out, "a 1 disabled\n", "b 1 needed by c Bees\n", "b 0.9 hidden by b\n", "c 1 enabled\n")
      contains(out, "torn - enabled broken: ", "torn/pack.lua:3:", "junk - disabled broken: it is damaged")
      contains(out, 'needy 1 disabled broken: it depends on "absent"', "gone - enabled broken: it is not in")
      contains(out, 'rename that to "odd"', "empty/pack.lua is missing", "enabled.txt:5:", '"loud" conflicts with "b"')
      assert.is_nil(out:find "\27")
    end)

    it("is changed by enable and disable, which keep the rest of the file", function()
      contains(neap(0, "pack", "enable", "b", "packs/b/"), "enabled b")
      assert.equal("b\n", support.read(root .. "/enabled.txt"))
      list "\239\187\191# mine\r\nb # the bees\r\na"
      contains(neap(0, "pack", "enable", "c", "a"), "enabled c", "a is already enabled")
      contains(neap(0, "pack", "disable", "a", "b"), "disabled a", "b is still loaded, as c depends on it")
      assert.equal("\239\187\191# mine\r\n# b # the bees\r\nc\r\n", support.read(root .. "/enabled.txt"))
      support.exits(0, "pack", "disable", "c", "--dir", root)
      assert.equal("", loaded())
    end)

    it("is left as it was by a name that is unknown, or a pack that doesn't fit", function()
      write("rival", 'conflicts = { "b" }')
      list "c\n"
      contains(select(2, neap(1, "pack", "enable", "a", "rivl")), 'did you mean "rival"')
      contains(select(2, neap(1, "pack", "enable", "rival")), '"rival" conflicts with "b"')
      contains(select(2, neap(1, "pack", "disable", "c", "cc")), 'has no "cc"')
      assert.equal("c\n", support.read(root .. "/enabled.txt"))
    end)

    it("can be mended while it is broken", function()
      list "gone\n"
      neap(0, "pack", "enable", "b")
      neap(0, "pack", "disable", "gone")
      assert.equal("b", loaded())
    end)

    it("is listed, described and enabled without running a library's code", function()
      local source = support.read "spec/fixtures/packs/counter.c"
        .. '\n#include <stdio.h>\n__attribute__((constructor)) static void mark(void) { puts("LOADED"); }\n'
      local path = game .. "/marked.c"
      support.write(path, source)
      local library = support.read(support.compile(path))
      support.write(write "counter" .. "/counter" .. LIBRARY, library)
      support.write(game .. "/bare" .. LIBRARY, library)
      local out = neap(0, "pack", "enable", "counter") .. lines() .. neap(0, "pack", "info", "counter")
      out = out .. neap(0, "pack", "info", "bare" .. LIBRARY)
      contains(out, "counter 1 enabled\n", "\ncounter.")
      assert.is_nil(out:find "LOADED")
      contains(neap(0, "run", "game.lua", "--ticks=0"), "LOADED")
    end)
  end)
end)
