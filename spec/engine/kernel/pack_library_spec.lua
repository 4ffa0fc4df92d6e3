local ffi = require "ffi"
local kit = require "spec.fixtures.packs.kit"
local support = require "spec.support"
local C = require("neap.base.native").C

local fails, SO = support.fails, support.LIBRARY

describe("a pack's library", function()
  local root, path, world, id

  local function counting(options)
    local made = support.world(options)
    made:component("Count", { n = "f64" })
    made:component("Tally", { n = "f64" })
    return made, made:spawn { Count = {}, Tally = {} }
  end

  local function start(bytes)
    world:pack(support.write(path, bytes or kit.counter()))
    world:system { name = "add", kernel = "counter.add" }
  end

  local function step(which)
    (which or world):step()
    return (which or world):get(id, "Count").n
  end

  before_each(function()
    root = support.folder()
    path = root .. "/counter" .. SO
    world, id = counting { pack_path = { root } }
  end)
  after_each(support.cleanup)

  local function patched(at, bytes) return kit.counter():sub(1, at) .. bytes .. kit.counter():sub(at + #bytes + 1) end
  local function half() return kit.counter():sub(1, math.floor(#kit.counter() / 2)) end

  local BAD = {
    { "empty", "empty", function() return "" end },
    { "text", "build it with `neap pack build", function() return "<html>404</html>" end },
    { "cut in its header", "truncated", function() return kit.counter():sub(1, 20) end },
    { "cut in half", "truncated", half },
    { "sized but half filled #nowindows", "half written", function() return half() .. ("\0"):rep(#half() + 1) end },
    { "for another processor #nowindows", "another kind of processor", function() return patched(18, "\8\0") end },
    { "an object file #nowindows", "not a shared library", function() return patched(16, "\1\0") end },
    { "no pack", "not a Neap pack", function() return kit.counter "-DNEAP_PACK_SYMBOL=other" end },
    { "for a later ABI", "later Neap", function() return kit.counter "-DLATER" end },
    { "with two kernels of one name", 'two kernels called "add"', function() return kit.counter '-DSECOND="add"' end },
    {
      "with no {0} after its kernels #nowindows",
      "kernels has no end",
      function() return kit.counter "-DKERNELS_END=" end,
    },
    {
      "with no {0} after some columns #nowindows",
      'the columns of kernel "add_tally" have no end',
      function() return kit.counter "-DCOLUMNS_END=" end,
    },
    {
      "short of a function #nowindows",
      "absent_function",
      function() return kit.counter "-DSTEP=absent_function()" end,
    },
  }

  for _, case in ipairs(BAD) do
    it("is refused when " .. case[1] .. ", and on a reload the old code stays", function()
      local hash = world:hash()
      kit.pack(root, "a", "1")
      support.write(path, case[3]())
      fails(function() world:pack("a", path) end, "counter", case[2])
      assert.same({ hash, {} }, { world:hash(), support.systems(world) })
      start()
      support.write(path, case[3]())
      fails(function() world:reload_pack "counter" end, '"counter"', "old code stays", case[2])
      assert.equal(1, step())
    end)
  end

  it("is refused wherever it is cut #nowindows", function()
    for size = 1, #kit.counter() - 1, 211 do
      support.write(path, kit.counter():sub(1, size))
      fails(function() world:pack(path) end, "truncated")
    end
  end)

  it("may be stripped", function()
    start(kit.counter "-s")
    assert.equal(1, step())
  end)

  it("is refused when missing", function()
    fails(function() world:pack(path) end, path, "no such file")
  end)

  it("is found by name, and loading it again is harmless", function()
    support.write(path, kit.counter())
    world:pack "counter"
    start()
    world:pack(root .. "/./counter" .. SO)
    assert.equal(1, step())
  end)

  it("is refused if another has its name", function()
    start()
    local other = support.write(root .. "/other" .. SO, kit.counter "-DSTEP=10")
    fails(function() world:pack(other) end, 'already a pack "counter"', path, other)
    assert.equal(1, step())
  end)

  it("keeps its code when the file is overwritten, while a new world gets the new", function()
    start()
    support.write(path, kit.counter "-DSTEP=10")
    local other = counting()
    other:pack(path)
    other:system { name = "add", kernel = "counter.add" }
    support.write(path, "")
    assert.same({ 1, 10 }, { step(), step(other) })
  end)

  it("leaves every thread's floating-point mode alone, though built with -ffast-math", function()
    support.write(root .. "/fast" .. SO, kit.counter("-ffast-math", "-DFLUSH", '-DNAME="fast"'))
    support.write(path, kit.counter "-DSTEP=0x1p-1074")
    local _, last = support.deterministic(function(made)
      made:pack(root .. "/fast" .. SO, path)
      made:reload_pack "fast"
      made:component("Count", { n = "f64" })
      made:spawn_many(50000, { Count = {} })
      made:system { name = "add", kernel = "counter.add" }
    end, 2)
    local least = math.huge
    last:each({ read = { "Count" } }, function(e) least = math.min(least, e.Count.n) end)
    assert.equal(2, least * 2 ^ 537 * 2 ^ 537)
  end)

  describe("in a folder", function()
    local MANIFEST = 'return { name = "counter", version = "1" }'

    it("is picked by the world's SIMD level", function()
      local contents = { ["counter" .. SO] = kit.counter(), ["counter.avx2" .. SO] = kit.counter "-DSTEP=10" }
      contents["pack.lua"] = MANIFEST
      local folder = kit.folder(root .. "/counter", contents)
      for _, simd in ipairs { "auto", "baseline" } do
        world = counting { simd = simd }
        world:pack(folder)
        world:system { name = "add", kernel = "counter.add" }
        assert.equal(world:stats().simd == "avx2" and 10 or 1, step())
      end
    end)

    it("must be built if there are C files", function()
      kit.folder(root .. "/counter", { ["pack.lua"] = MANIFEST, ["counter.c"] = "" })
      fails(function() world:pack "counter" end, '"counter"', "no library", "neap pack build")
    end)

    it("must have the manifest's name", function()
      kit.folder(root .. "/counter", { ["pack.lua"] = MANIFEST, ["counter" .. SO] = kit.counter '-DNAME="other"' })
      fails(function() world:pack "counter" end, '"counter"', 'NEAP_PACK says "other"')
      fails(function() world:system { name = "add", kernel = "other.add" } end, "unknown kernel")
    end)
  end)

  describe("reloaded", function()
    it("runs the new code on the same world, again and again", function()
      start()
      local total = step()
      for round = 1, 6 do
        support.write(path, round % 2 == 1 and kit.counter "-DSTEP=10" or kit.counter())
        local hash = world:hash()
        world:reload_pack "counter"
        assert.equal(hash, world:hash())
        total = total + (round % 2 == 1 and 10 or 1)
        assert.equal(total, step())
      end
    end)

    it("runs the new code even after one that can't be unloaded #nowindows", function()
      start(kit.counter "-Wl,-z,nodelete")
      for round = 1, 3 do
        world:reload_pack("counter", support.write(root .. "/next" .. SO, kit.counter "-DSTEP=10"))
        assert.equal(10 * round, step())
      end
    end)

    it("keeps its systems' places, switches and what they have seen", function()
      world:pack(support.write(path, kit.counter()))
      world:component "Mark"
      world:system { name = "add", kernel = "counter.add", added = { "Mark" } }
      world:system { name = "off", kernel = "counter.add" }
      world:system { name = "last", run = function() end }
      world:enable("off", false)
      world:add(id, "Mark")
      world:step()
      local unseen = world:spawn { Count = {}, Mark = true }
      support.write(path, kit.counter "-DSTEP=10")
      world:reload_pack "counter"
      assert.same({ 1, 10 }, { step(), world:get(unseen, "Count").n })
      assert.same({ "add", "off", "last" }, support.systems(world))
    end)

    it("keeps the old code everywhere if one system no longer fits", function()
      start()
      world:system { name = "tally", kernel = "counter.add_tally" }
      for flag, cause in pairs {
        ['-DSECOND="renamed"'] = "unknown kernel",
        ['-DSECOND_FIELD="Tally.gone"'] = 'no field "gone"',
        ['-DNAME="other"'] = 'holds the pack "other"',
      } do
        support.write(path, kit.counter("-DSTEP=10", flag))
        fails(function() world:reload_pack "counter" end, '"counter"', "old code stays", cause)
        assert.equal(world.tick + 1, step())
        assert.equal(world.tick, world:get(id, "Tally").n)
      end
    end)

    it("gives one hash on 1, 2 and 8 threads", function()
      support.deterministic(function(made)
        made:pack(support.write(path, kit.counter()))
        made:component("Count", { n = "f64" })
        made:spawn_many(50000, { Count = {} })
        made:system { name = "add", kernel = "counter.add" }
        made:step(3)
        support.write(path, kit.counter "-DSTEP=10")
        made:reload_pack "counter"
      end, 3)
    end)

    it("is refused for a pack that is unknown, standard or only Lua, and inside a system", function()
      start()
      world:pack(kit.pack(root, "a", "1"))
      fails(function() world:reload_pack "countr" end, 'did you mean "counter"')
      fails(function() world:reload_pack "motion" end, '"motion"', "linked into the program")
      fails(function() world:reload_pack "a" end, '"a"', "no library")
      world:system { name = "meddle", run = function() world:reload_pack "counter" end }
      fails(function() world:step() end, "can't be used inside")
    end)
  end)

  describe("unloaded", function()
    local MANIFEST = [[return { name = "counter", version = "1", declare = function(world)
      world:resource("Exits", { n = "i32" })
      world:system { name = "own", run = function() end }
      world:observe { name = "see", with = { "Count" }, write = { "Exits" },
        exit = function(_, ctx) ctx.res.Exits.n = ctx.res.Exits.n + 1 end }
      world:setup(function() world:system { name = "late", run = function() end } end)
    end }]]

    before_each(function()
      kit.folder(root .. "/counter", { ["pack.lua"] = MANIFEST, ["counter" .. SO] = kit.counter() })
      world:pack "counter"
      world:system { name = "add", kernel = "counter.add" }
      world:system { name = "mine", run = function() end }
    end)

    it("takes its own systems and those that run its kernels, keeps its data, and can return", function()
      world:step()
      world:unload_pack "counter"
      assert.same({ { "mine" }, 1, 1 }, { support.systems(world), step(), world.res.Exits.n })
      fails(function() world:system { name = "add", kernel = "counter.add" } end, "unknown kernel")
      fails(function() world:unload_pack "counter" end, 'no pack "counter"')
      world:pack "counter"
      world:system { name = "add", kernel = "counter.add" }
      assert.equal(2, step())
    end)

    it("takes its pending setups", function()
      world:unload_pack "counter"
      world:step()
      assert.same({ "mine" }, support.systems(world))
    end)

    it("is refused while another pack depends on it", function()
      world:pack(kit.pack(root, "mod", "1", "counter"))
      fails(function() world:unload_pack "counter" end, '"counter"', '"mod" depends on it')
      assert.equal(1, step())
      world:unload_pack "mod"
      world:unload_pack "counter"
      assert.same({ "mine" }, support.systems(world))
    end)
  end)

  it("is loaded, reloaded and unloaded through neap.h", function()
    local made = C.neap_world_create(ffi.new("neap_world_def", { threads = 1 }), nil)
    finally(function() C.neap_world_destroy(made, nil) end)
    local function ok(status) assert(status == 0, ffi.string(C.neap_world_error(made))) end
    local fields = ffi.new("neap_field_def[2]", { { "n", C.NEAP_F64 }, {} })
    local columns = ffi.new("neap_column[2]", { { "Count.n", C.NEAP_F64, C.NEAP_WRITE }, {} })
    local bundle, entity, n = ffi.new "uint32_t[1]", ffi.new "neap_entity[1]", ffi.new "double[1]"
    local function count()
      ok(C.neap_world_step(made, 1))
      ok(C.neap_world_get(made, entity[0], bundle[0], n))
      return n[0]
    end
    ok(C.neap_world_component(made, ffi.new("neap_data_def", { name = "Count", fields = fields })))
    ok(C.neap_world_bundle(made, ffi.new("neap_bundle", { columns }), bundle))
    ok(C.neap_world_spawn(made, bundle[0], nil, entity))
    ok(C.neap_world_load_pack(made, support.write(path, kit.counter())))
    ok(C.neap_world_load_pack(made, path))
    ok(C.neap_world_system(made, ffi.new("neap_system_def", { name = "add", kernel = "counter.add" })))
    assert.equal(1, count())
    support.write(path, kit.counter "-DSTEP=10")
    ok(C.neap_world_reload_pack(made, "counter", nil))
    assert.equal(11, count())
    ok(C.neap_world_unload_pack(made, "counter"))
    assert.equal(11, count())
    fails(function() ok(C.neap_world_unload_pack(made, "counter")) end, 'no pack "counter"')
    fails(function() ok(C.neap_world_load_pack(made, root)) end, "not a file")
  end)
end)
