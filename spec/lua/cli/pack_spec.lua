local kit = require "spec.fixtures.packs.kit"
local lfs = require "lfs"
local support = require "spec.support"
local LIBRARY = support.LIBRARY
local contains = support.contains

describe("neap pack", function()
  after_each(support.cleanup)

  local function tool(wanted, ...)
    local code, out, problems = support.neap("pack", ...)
    assert.equal(wanted, code, out .. problems)
    return out, problems
  end

  local function edit(path, old, new)
    local text, count = support.read(path):gsub(old:gsub("%p", "%%%0"), new)
    assert(count > 0, old)
    support.write(path, text)
  end

  local function fresh()
    local folder = support.folder() .. support.allowed '/l\'été "$HOME" `x`/air'
    tool(0, "new", folder)
    return folder
  end

  it("writes a pack that builds, lists and passes as it stands, from any folder and at any path", function()
    local folder = fresh()
    local line = 'cd "$1" && "$0" pack build .'
    assert.equal(0, (support.execute { "sh", "-c", line, support.program, folder }))
    contains(tool(0, "info", folder), "air 0.1.0", "air.drag", "Velocity.x", "f32", "write", "rate", "0.1")
    contains(tool(0, "test", folder), "1 success", "ok   air.drag")
    edit(folder .. "/spec/air_spec.lua", "x = 4", "x = 5")
    local out, problems = tool(1, "test", folder)
    contains(out, "1 failure", "ok   air.drag")
    contains(problems, '"air" failed: its specs')
  end)

  for _, language in ipairs { "c", "cpp", "rust", "lua" } do
    it(("writes a start in %s that builds with no warning, passes and runs #slow"):format(language), function()
      local root = support.folder() .. "/l'été, $x"
      local folder = root .. "/packs/my-air"
      tool(0, "new", folder, "--lang", language)
      local out, problems = tool(0, "test", folder)
      contains(out, "1 success")
      assert.equal(language ~= "lua", out:find "ok   my%-air.drag" ~= nil)
      assert.not_matches("warning", problems)
      local game = [[return function(world)
        world:component("Velocity", { x = "f32", y = "f32" })
        world:setup(function() world:spawn_many(1003, { Velocity = { x = 3.3, y = -7 } }) end)
        world:on_close(function() print(world:get(1003, "Velocity").x) end)
      end]]
      support.write(root .. "/game.lua", game)
      out = support.exits(0, "run", root .. "/game.lua", "--pack=my-air", "--ticks=60")
      assert.near(3.3 * (1 - 0.5 / 60) ^ 60, tonumber(out:match "[%d.]+"), 1e-4)
    end)
  end

  it("writes a spec that needs only the public module", function()
    local spec = support.read(fresh() .. "/spec/air_spec.lua")
    assert.same({ 'require "neap"' }, { spec:match 'require "[^"]*"', spec:match 'require "neap%.' })
  end)

  it("says that specs need busted, and still tries the kernels", function()
    local others = support.folder()
    assert(lfs.link(assert(package.searchpath("argparse", package.path)), others .. "/argparse.lua", true))
    local code, out, problems =
      support.execute { "env", "LUA_PATH=" .. others .. "/?.lua", support.program, "pack", "test", fresh() }
    assert.equal(1, code)
    contains(out, "ok   air.drag")
    contains(problems, "install lua-busted")
    assert.is_nil(problems:find "traceback")
  end)

  it("refuses sources that lie only in a subfolder", function()
    local folder = kit.folder(kit.pack(support.folder(), "deep", "1"), { ["src/deep.cpp"] = "" })
    contains(select(2, tool(1, "build", folder)), "move src/deep.cpp there")
  end)

  it("won't write over a folder, or take a standard pack's name", function()
    local folder = kit.folder(support.folder() .. "/air", { ["notes.txt"] = "mine" })
    contains(select(2, tool(1, "new", folder)), "not empty")
    assert.is_nil(lfs.attributes(folder .. "/pack.lua"))
    contains(select(2, tool(1, "new", folder .. "/motion")), "standard pack")
    contains(select(2, tool(1, "build", folder .. "/gone")), "no such folder")
    tool(2, "build")
    tool(2, "frobnicate", folder)
  end)

  it("makes a library that is stale once its sources change, and that only a good build replaces", function()
    local folder = fresh()
    local source, world = folder .. "/air.c", support.world { dt = 1 }
    tool(0, "build", folder)
    support.write(source, support.as_windows_saves(support.read(source)))
    world:pack(folder)
    local id, library = world:spawn { Velocity = { x = 8 } }, support.read(folder .. "/air" .. LIBRARY)

    edit(source, "vx[i] *= keep;", "vx[i] *= oops;")
    support.fails(function() world:reload_pack "air" end, '"air"', "stale", "neap pack build")
    support.fails(function() support.world():pack(folder) end, '"air"', "stale", "neap pack build")
    contains(select(2, tool(1, "build", folder)), "air.c:", "oops")
    edit(source, "oops", "absent(keep)")
    support.write(source, "float absent(float);\n" .. support.read(source):sub(4))
    contains(select(2, tool(1, "build", folder)), '"air"', "absent")
    assert.equal(library, support.read(folder .. "/air" .. LIBRARY))
    for name in lfs.dir(folder) do
      assert.not_matches("tmp$", name)
    end

    edit(source, "absent(keep)", "3 * keep")
    tool(0, "build", folder)
    world:reload_pack "air"
    world:step()
    assert.equal(12, world:get(id, "Velocity").x)
  end)

  it("builds with $CC, whose flags can't turn on fast-math", function()
    local folder = fresh()
    support.write(folder .. "/check.c", "#if !defined(MINE) || defined(__FAST_MATH__)\n#error flags\n#endif\nint x;\n")
    local function build(...) return support.execute { "env", ..., support.program, "pack", "build", folder } end
    assert.equal(0, (build "CC=cc -DMINE -ffast-math"))
    contains(select(3, build "CC=/nowhere/cc"), "/nowhere/cc could not build it")
  end)

  it("builds C++ with $CXX and $CXXFLAGS, which can't turn on fast-math either #native", function()
    local folder = support.folder() .. "/air"
    tool(0, "new", folder, "--lang=cpp")
    support.write(folder .. "/check.cc", "#if !defined(MINE) || defined(__FAST_MATH__)\n#error flags\n#endif\n")
    local words = { "env", "CXX=clang++", "CXXFLAGS=-DMINE -ffast-math", support.program, "pack", "build", folder }
    assert.equal(0, (support.execute(words)))
  end)

  it("doesn't count Rust files towards a pack in C", function()
    local folder = fresh()
    tool(0, "build", folder)
    support.write(folder .. "/tool.rs", "fn main() {}")
    assert.has_no_error(function() support.world():pack(folder) end)
  end)

  it("builds libraries that agree on the sign of a number cut to zero", function()
    local folder = fresh()
    edit(folder .. "/air.c", "vx[i] *= keep;", "vx[i] = (float)(int)(vx[i] / 100);")
    os.remove(folder .. "/spec/air_spec.lua")
    assert(lfs.rmdir(folder .. "/spec"))
    contains(tool(0, "test", folder), "ok   air.drag")
  end)

  it("describes a library that is cut short or damaged, or says why it can't", function()
    local bytes, path = kit.counter(), support.folder() .. "/counter" .. LIBRARY
    local kernels = require "neap.cli.pack.kernels"
    for at = 1, #bytes, 53 do
      support.write(path, bytes:sub(1, at - 1) .. (at % 2 == 0 and ("\255"):rep(8) .. bytes:sub(at + 8) or ""))
      local list, problem = kernels.of_library(path)
      if not list then assert.matches("^its? ", problem) end
    end
    support.write(path, bytes:sub(1, 2000))
    contains(select(2, tool(1, "info", path)), "it is damaged")
  end)

  it("finds a pack by its name in packs/", function()
    local root = support.folder()
    kit.pack(kit.folder(root .. "/packs", {}), "plain", "2.1")
    contains(select(2, support.execute { "env", "-C", root, support.program, "pack", "info", "plain" }), "plain 2.1")
  end)

  it("takes a pack that is only Lua", function()
    local folder = kit.pack(support.folder(), "plain", "2.1", "motion >= 0.1")
    contains(select(2, tool(0, "build", folder)), "nothing to build")
    contains(tool(0, "info", folder), "plain 2.1", "depends on motion >= 0.1", "no kernels")
    contains(tool(0, "test", folder), "no specs")
  end)

  it("lists the standard packs, and finds no fault in them", function()
    contains(tool(0, "info", "kernels/motion"), "motion.integrate", "Position.x")
    for name in lfs.dir "kernels" do
      if not name:find "%." then contains(tool(0, "test", "kernels/" .. name), "ok   " .. name .. ".") end
    end
  end)

  it("names each faulty kernel and its fault, and no other", function()
    local folder = kit.folder(support.folder() .. "/suspects", {
      ["pack.lua"] = 'return { name = "suspects", version = "1" }',
      ["suspects.c"] = support.read "spec/fixtures/packs/suspects.c",
    })
    local faults = {
      writes_past = "past count in A.out",
      reads_past = "past count in A.in",
      reads_before = "before row 0 in A.in",
      rounds_up = "past count in A.out",
      past_entities = "past count in entities",
      past_params = "outside params",
      past_bundles = "bundles%[7%]",
      writes_input = "writes A.in, which is read%-only",
      writes_resource = "writes Wind.x, which is read%-only",
      writes_lookup = "writes C.x, which is read%-only",
      trusts_optional = "crashed.*optional columns NULL",
      uses_neighbour = "sliced.*A.out",
      despawns_first = "sliced.*commands",
      emits_place = "sliced.*events",
      sums_itself = "sliced.*Stats.sum",
      remembers = "not repeatable",
      knows_simd = support.world():stats().simd == "avx2" and "SIMD level" or nil,
      relates_first = "sliced.*commands",
      strays_if_set = "past count.*each param",
      emits_input = "emits bundles%[2%]; list that as NEAP_WRITE",
      consumes_output = "consumes bundles%[1%]; list that as NEAP_READ",
      spawns_event = "bundles%[1%] both as an event and as components",
      looks_up_carried = "lookups%[2%] both as a carried field and as a component",
      finds_in_space = "lookups%[1%] both as a spatial index and as an index by key",
      reduces_backwards = "Stats.sum out of row order",
      past_scratch = "writes outside.*neap_scratch",
      past_spawns = "writes outside.*neap_spawn_many",
      aborts = "abort",
      exits = "ended the process",
    }
    local out, problems = tool(1, "test", folder)
    local seen = 0
    for verdict, name, message in out:gmatch "(%a+) +suspects%.(%S+)([^\n]*)" do
      name, seen = name:gsub(":$", ""), seen + 1
      assert.equal(faults[name] and "FAIL" or "ok", verdict, name .. message)
      assert.matches(faults[name] or (name == "fine_picky" and "not compared.*needs a real map" or "^$"), message)
    end
    assert.equal(35, seen)
    contains(problems, "suspects.writes_past")
  end)

  it("names a kernel that hangs in one of the pack's specs, and goes on to its own test #nosanitize", function()
    local folder = fresh()
    edit(folder .. "/air.c", "vx[i] *= keep;", "for (volatile int spin = 1; spin;) vx[i] *= keep;")
    contains(tool(1, "test", folder, "--deadline", "0.1"), "1 error", '"air/air_drag"', "FAIL air.drag: it hangs")
  end)

  it("doesn't take a slow kernel for one that hangs #nowindows", function()
    -- No pass has two batches of over 64 rows, so only the whole test is longer than the deadline.
    local step = "-DSTEP=({ int usleep(unsigned); static int naps; if (i == 64 && naps++ < 10) usleep(220000); 1; })"
    local library = support.write(support.folder() .. "/slow" .. LIBRARY, kit.counter(step))
    contains(tool(0, "test", library, "--deadline", "2"), "ok   counter.add")
  end)

  it("gives up on a kernel that hangs", function()
    local library = support.write(support.folder() .. "/slow" .. LIBRARY, kit.counter "-DSTEP=({ for (;;); 0; })")
    contains(tool(1, "test", library, "--deadline", "0.05"), "FAIL counter.add: it hangs")
  end)
end)
