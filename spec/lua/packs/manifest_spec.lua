local kit = require "spec.fixtures.packs.kit"
local neap = require "neap"
local support = require "spec.support"

local fails = support.fails

describe("a manifest's", function()
  local root, world

  local function new_world() return support.world { pack_path = { root } } end

  before_each(function()
    root = support.folder()
    world = new_world()
  end)
  after_each(support.cleanup)

  local function write(name, keys, top) return kit.manifest(root, name, keys, top) end
  local function loaded(of) return kit.loaded(of or world) end

  describe("conflicts", function()
    it("refuse the two together, whichever comes first, and leave the world as it was", function()
      write("a", 'conflicts = { "b", "absent" }')
      write "b"
      fails(function() world:pack("b", "a") end, '"a" conflicts with "b"', "leave one of the two out")
      assert.equal("", loaded())
      world:pack "a"
      fails(function() world:pack "b" end, 'the pack "b"', '"a" conflicts with "b"')
      world:unload_pack "a"
      world:pack "b"
      fails(function() world:pack "a" end, '"a" conflicts with "b"')
      assert.equal("b", loaded())
    end)

    it("may be with some versions only", function()
      write("old", 'conflicts = { "b < 1" }')
      write("new", 'conflicts = { "b >= 1" }')
      write "b"
      world:pack("old", "b")
      fails(function() world:pack "new" end, '"b >= 1"', "version 1")
    end)
  end)

  describe("after", function()
    it("orders packs, and loads none", function()
      write("a", 'after = { "z", "absent?" }')
      write "z"
      world:pack "a"
      assert.equal("a", loaded())
      fails(function() world:pack "z" end, '"a" must come after it', "one call")
      local other = new_world()
      other:pack("a", "z")
      assert.equal("z a", loaded(other))
      other:unload_pack "z"
    end)

    it("can't be circular", function()
      write("a", 'after = { "b" }')
      write("b", 'depends = { "a" }')
      fails(function() world:pack "b" end, "a -> b -> a")
    end)
  end)

  it("neap is a range of versions, checked before keys that a later Neap may know", function()
    write("now", ('neap = ">= %s, < 1000"'):format(neap.version))
    write("later", 'neap = ">= 1000", novelty = true')
    world:pack "now"
    fails(function() world:pack "later" end, "needs Neap >= 1000", "this is " .. neap.version)
  end)

  for keys, message in pairs {
    ['neap = "0.1"'] = 'a range of versions, as ">= ',
    ["neap = 1"] = "neap must be a string",
    ['after = "b"'] = "after must be a table",
    ['after = { "b >= 1" }'] = "with no version",
    ['after = { "bad" }'] = "name another pack",
    ['conflicts = { "b <" }'] = "can't conflict with",
    ["exports = print"] = "exports must be a table",
    ["finalize = {}"] = "finalize must be a function",
  } do
    it("mistake is explained: " .. keys, function()
      write("bad", keys)
      fails(function() world:pack "bad" end, "bad/pack.lua", message)
    end)
  end

  describe("exports", function()
    local BANK = [[local total = 0
      local function pay(n) total = total + n end]]
    local BANK_KEYS = [[exports = { pay = pay, rate = 3 }, declare = function(world)
      world:resource("Bank", { total = "f64" })
      world:system { name = "count", write = { "Bank" }, run = function(ctx) ctx.res.Bank.total = total end }
    end]]
    local PAYING = [[depends = { "bank" }, declare = function(world)
      world:system { name = "pay", before = { "count" }, run = function() pay(pack.import("bank").rate) end }
    end]]

    before_each(function()
      write("bank", BANK_KEYS, BANK)
      write("agent", PAYING, 'local pay = pack.import("bank").pay')
    end)

    it("are imported at the top of a file, or later", function()
      world:pack "agent"
      world:step(2)
      assert.equal(6, world.res.Bank.total)
    end)

    it("give one hash on any threads and through a save", function()
      support.deterministic(function(each) each:pack(root .. "/agent") end, 6)
    end)

    it("keep their variables when a pack that imports them is added to a save, or removed", function()
      world:pack "agent"
      world:step(2)
      local without = new_world()
      without:pack "bank"
      without:restore(world:snapshot())
      without:step()
      assert.equal(6, without.res.Bank.total)
      local again = new_world()
      again:pack "agent"
      again:restore(without:snapshot())
      again:step()
      assert.equal(9, again.res.Bank.total)
    end)

    it("are nil for an optional dependency that is absent, and empty for a pack with none", function()
      write "plain"
      local top = 'assert(pack.import "absent" == nil and next(pack.import "plain") == nil)'
      write("a", ('depends = { "absent?", "plain" }, declare = function() %s end'):format(top), top)
      world:pack "a"
      assert.equal("plain a", loaded())
    end)

    it("come from the pack that the call names by its path", function()
      local other = kit.manifest(support.folder(), "bank", "exports = { rate = 5 }")
      write("a", 'depends = { "bank" }', 'assert(pack.import("bank").rate == 5)')
      world:pack(root .. "/a", other)
      assert.equal("bank a", loaded())
    end)

    it("are only for packs that depend on them", function()
      write("top", "", 'pack.import "bank"')
      write("late", 'declare = function() pack.import "bank" end')
      fails(function() world:pack "top" end, 'add "bank" to its depends')
      fails(function() world:pack("late", "bank") end, "late/pack.lua:", 'add "bank" to its depends')
    end)

    it("can be read and called at the top of a file, but not changed there", function()
      write("sum", "exports = { of = function(a, b) return math.max(a, b) + #tostring(a) end }")
      write("reads", 'depends = { "sum" }', 'assert(pack.import("sum").of(1, 2) == 3)')
      write("calls", 'depends = { "bank" }', 'pack.import("bank").pay(1)')
      write("assigns", 'depends = { "bank" }', 'pack.import("bank").rate = 4')
      fails(function() world:pack "calls" end, 'calls/pack.lua changes what "bank" exports', "in its declare")
      world:pack "bank"
      fails(function() world:pack "assigns" end, 'changes what "bank" exports')
      world:pack("agent", "reads")
      world:step()
      assert.equal(3, world.res.Bank.total)
    end)

    it("say why an import that was needed gave nil", function()
      write("a", 'depends = { "bnak" }', 'local pay = pack.import("bnak").pay')
      fails(function() world:pack "a" end, 'pack.import "bnak" gave nil', 'did you mean "bank"')
      write("b", 'depends = { "c" }', 'pack.import "c"')
      write("c", 'depends = { "b" }', 'pack.import "b"')
      fails(function() world:pack "b" end, "circular")
    end)
  end)

  describe("finalize", function()
    local function adding(name) return ('world:system { name = "%s", run = function() end }'):format(name) end
    local function hooks(name)
      local text = "declare = function(world) %s end, finalize = function(world) %s end"
      return text:format(adding("declare_" .. name), adding("finalize_" .. name))
    end
    local function systems(of) return (table.concat(support.systems(of), " "):gsub("%a+/", "")) end

    before_each(function()
      write("a", hooks "a")
      write("b", hooks "b")
    end)

    it("runs once, after every declare of the call", function()
      world:pack("b", "a")
      world:pack "a"
      assert.equal("declare_a declare_b finalize_a finalize_b", systems(world))
      world:unload_pack "a"
      assert.equal("declare_b finalize_b", systems(world))
    end)

    it("waits for the end of a script, also when the world is reloaded", function()
      world:use(function(w)
        w:pack "b"
        w:pack "a"
        w:system { name = "own", run = function() end }
      end)
      local second = function() end
      world:use(second)
      world:reload(second)
      assert.equal("declare_b declare_a own finalize_b finalize_a", systems(world))
    end)

    it("waits for the command line's packs, also at the prompt's reload", function()
      local game = support.folder()
      local packs = kit.folder(game .. "/packs", { ["enabled.txt"] = "mod" })
      kit.manifest(packs, "base", 'finalize = function(world) print("sees " .. #world:packs()) end')
      kit.manifest(packs, "mod")
      kit.manifest(packs, "more")
      support.write(game .. "/game.lua", 'return function(world) world:pack "base" end')
      local line = 'echo reload | "$0" repl "$1" --pack more'
      local _, out = support.execute { "sh", "-c", line, support.program, game .. "/game.lua" }
      assert.equal(2, select(2, out:gsub("sees 3", "")))
      assert.equal(2, select(2, out:gsub("sees", "")))
    end)

    it("undoes the whole call if it fails", function()
      write("c", 'finalize = function() error "no" end')
      fails(function() world:pack("a", "c") end, 'the pack "c"', "its finalize failed", "c/pack.lua:")
      assert.equal("", systems(world) .. loaded())
      world:pack "b"
      assert.equal("declare_b finalize_b", systems(world))
    end)
  end)
end)
