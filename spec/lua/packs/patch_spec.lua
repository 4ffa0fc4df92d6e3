local kit = require "spec.fixtures.packs.kit"
local support = require "spec.support"
local LIBRARY = support.LIBRARY

local fails = support.fails

describe("world:patch", function()
  local root, world, log

  before_each(function()
    root, log = support.folder(), {}
    world = support.world { pack_path = { root }, dt = 1 }
    world:component("Count", { n = "f64", m = "f64" })
    world:component "Mark"
  end)
  after_each(support.cleanup)

  local function tell(word)
    return function() log[#log + 1] = word end
  end

  local function stepped()
    log = {}
    world:step()
    return table.concat(log, " ")
  end

  local function spawned(prefab) return world:get(world:spawn(prefab), "Count") end

  describe("of a system", function()
    it("keeps its place and its switch, and can wrap its body", function()
      for _, name in ipairs { "a", "b", "c" } do
        world:system { name = name, run = tell(name) }
      end
      world:enable("b", false)
      for _, name in ipairs { "b", "a" } do
        world:patch(name, function(spec)
          local inner = spec.run
          spec.run = function(ctx) tell "mod"(inner(ctx)) end
        end)
      end
      assert.equal("a mod c", stepped())
      world:enable "b"
      assert.equal("a mod b mod c", stepped())
    end)

    it("neither repeats nor loses the changes and events that it was to see", function()
      world:event("Ping", { n = "f64" })
      world:system { name = "watch", changed = { "Count" }, read = { "Count" }, each = tell "old" }
      local function hear(ctx)
        for ping in ctx:events "Ping" do
          log[#log + 1] = "ping" .. ping.n
        end
      end
      world:system { name = "hear", consume = { "Ping" }, run = hear }
      local pings = 0
      local function ping(ctx)
        pings = pings + 1
        ctx:emit("Ping", { n = pings })
      end
      world:system { name = "ping", emit = { "Ping" }, run = ping }
      world:spawn { Count = { n = 1 } }
      local second = world:spawn { Count = { n = 2 } }
      world:step(2)
      world:set(second, "Count", { n = 7 })
      world:patch("watch", function(spec)
        spec.each = function(e) log[#log + 1] = e.Count.n end
      end)
      world:patch("hear", function(spec) spec.every = 1 end)
      assert.equal("7 ping2", stepped())
    end)

    it("leaves the old one if the edit raises, renames it or is refused", function()
      world:system { name = "a", with = { "Count" }, each = tell "a" }
      world:spawn { Count = {} }
      local function refused(edit, text)
        fails(function()
          world:patch("a", function(spec)
            spec.with[2] = "Mark"
            edit(spec)
          end)
        end, text)
        assert.equal("a", stepped())
      end
      fails(function()
        world:patch("a", function() return { name = "a", every = 2 } end)
      end, "returns a new table")
      refused(function() error "oops" end, "oops")
      refused(function(spec) spec.name = "b" end, "rename")
      refused(function(spec) spec.read = { "Cuont" } end, '"Count"')
      refused(function(spec) spec.kernel = "motion.drag" end, "one body")
      fails(function() world:patch("aa", print) end, 'did you mean "a"')
    end)

    it("can swap a Lua body for a kernel and back, with one hash on 1, 2 and 8 threads", function()
      local library = support.write(root .. "/counter" .. LIBRARY, kit.counter())
      local function add_ten(e) e.Count.n = e.Count.n + 10 end
      local _, last = support.deterministic(function(w)
        w:component("Count", { n = "f64" })
        w:pack(library)
        w:spawn_many(20000, { Count = {} })
        w:system { name = "add", write = { "Count" }, each = add_ten }
        w:step()
        w:patch("add", function(spec)
          spec.each, spec.kernel = nil, "counter.add"
        end)
        w:step()
        w:patch("add", function(spec)
          spec.each, spec.kernel = add_ten, nil
        end)
      end, 1)
      assert.equal(21, last:get(1, "Count").n)
    end)
  end)

  describe("of an observer", function()
    before_each(function() world:observe { name = "see", read = { "Count" }, enter = tell "in", exit = tell "out" } end)

    it("doesn't enter again, and tells the new functions what was still to be told", function()
      local first = world:spawn { Count = {} }
      world:spawn { Count = {} }
      assert.equal("in in", stepped())
      world:despawn(first)
      world:spawn { Count = {} }
      world:patch("see", function(spec)
        spec.enter, spec.exit = tell "IN", tell "OUT"
      end)
      assert.equal("OUT IN", stepped())
      log = {}
      world:close()
      assert.same({ "OUT", "OUT" }, log)
    end)

    it("is refused if it would match other entities", function()
      fails(function()
        world:patch("see", function(spec) spec.with = { "Mark" } end)
      end, "remove it and declare it again")
      world:spawn { Count = {} }
      assert.equal("in", stepped())
    end)
  end)

  describe("of a prefab", function()
    before_each(function()
      world:prefab("Base", { Count = { n = 1, m = 1 } })
      world:prefab("Heir", { from = "Base", Count = { m = 2 } })
    end)

    it("reaches its heirs and the systems that have spawned it, but no entity that exists", function()
      world:system { name = "breed", run = function(ctx) ctx:spawn "Heir" end }
      local old = world:spawn "Heir"
      world:step()
      world:patch("Base", function(spec)
        spec.Count.n, spec.Mark = 5, true
      end)
      world:step()
      assert.same({ 1, 1 }, { world:get(old, "Count").n, world:count { with = { "Mark" } } })
      assert.same({ n = 5, m = 2 }, spawned "Heir")
    end)

    it("leaves the old one if the result is refused", function()
      fails(function()
        world:patch("Base", function(spec) spec.Count.n = "many" end)
      end, "Count.n")
      fails(function()
        world:patch("Base", function(spec) spec.from = "Heir" end)
      end, "from itself")
      world:patch("Base", function() end)
      assert.same({ n = 1, m = 2 }, spawned "Heir")
    end)
  end)

  describe("by a pack", function()
    local function write_mod(ending)
      local manifest = [[return { name = "counter", version = "1", declare = function(world)
        world:patch("add", function(spec) spec.each, spec.kernel = nil, "counter.add" end)
        world:patch("Base", function(spec) spec.Count.n = 2 * spec.Count.n end)
        world:prefab("Own", { from = "Base", Count = { m = 9 } })
        %s
      end }]]
      kit.folder(root .. "/counter", { ["pack.lua"] = manifest:format(ending), ["counter" .. LIBRARY] = kit.counter() })
    end

    before_each(function()
      world:prefab("Base", { Count = { n = 3, m = 1 } })
      world:system { name = "add", write = { "Count" }, each = tell "add" }
      world:system { name = "last", after = { "add" }, run = tell "last" }
      world:spawn "Base"
    end)

    it("is undone if its declare raises, so the game keeps its own system", function()
      write_mod "error 'oops'"
      fails(function() world:pack "counter" end, "oops")
      assert.same({ "add last", 3 }, { stepped(), spawned("Base").n })
      write_mod ""
      world:pack "counter"
      assert.same({ "last", { n = 6, m = 9 } }, { stepped(), spawned "Own" })
    end)

    it("is undone by unloading, so that loading again applies it once", function()
      write_mod ""
      for _ = 1, 3 do
        world:pack "counter"
        world:unload_pack "counter"
      end
      assert.same({ "add last", { n = 3, m = 9 } }, { stepped(), spawned "Own" })
      world:pack "counter"
      assert.same({ "last", 6 }, { stepped(), spawned("Base").n })
    end)

    it("is undone without the patches that came after it", function()
      write_mod ""
      world:pack "counter"
      world:patch("Base", function(spec) spec.Count.m = 4 end)
      world:patch("add", function(spec) spec.every = 2 end)
      world:unload_pack "counter"
      assert.same({ "last", "add last", { n = 3, m = 4 } }, { stepped(), stepped(), spawned "Base" })
    end)

    it("doesn't let it declare one prefab twice", function()
      write_mod 'world:prefab("Own", { Mark = true })'
      fails(function() world:pack "counter" end, 'already a prefab "Own"')
    end)
  end)
end)
