local faulty = require "spec.faulty"
local support = require "spec.support"
local output, says = faulty.output, faulty.says

describe("a kernel that hangs", function()
  after_each(support.cleanup)

  -- TSan holds a signal back until the thread next calls the C library, which a bare loop never does.
  local WAYS = { { "spin", "in a loop #nosanitize" }, { "doze", "asleep" }, { "pester", "while calling the engine" } }
  for _, way in ipairs(WAYS) do
    it(way[2] .. " is switched off and named, and leaves one hash on 1, 2 and 8 threads", function()
      local out = output(
        [[
        for _, threads in ipairs { 1, 2, 8 } do
          local world = make { threads = threads, on_error = "disable" }
          world:component("Name", { text = "string" })
          world:system { name = "bad", kernel = "faulty.%s", params = { tick = 1 }, deadline = 0.05 }
          world:step(5)
          world:spawn { Name = { text = "still here" } }
          show(world)
          print("ticks", world.res.Ticks.n, "marks", world:count { with = { "Mark" } }, "hash", world:hash())
          world:close()
        end]],
        way[1]
      )
      says(out, 3, "bad\t1\thang\t", "deadline of 0.05 s", "ticks\t5\tmarks\t0\t", out:match "hash\t%x+")
      says(out, 3, ('(system "bad", kernel "faulty.%s", pack "faulty", tick 1)'):format(way[1]))
    end)
  end

  it("makes step raise under stop, also after the world has been idle", function()
    local out = output [[
      local world = make({ threads = 2 }, 10)
      world:system { name = "bad", kernel = "faulty.doze", deadline = 0.05 }
      for _ = 1, 2 do
        os.execute "sleep 0.05"
        print(pcall(world.step, world, 5))
      end
      world:close()]]
    says(out, 2, "sim.lua:2: it hung", "tick 2)")
  end)

  it("ends neap run with a report and 1", function()
    local script = faulty.script 'return function(w) declare(w, 9):system { name = "bad", kernel = "faulty.doze" } end'
    local code, _, problems = faulty.neap("run", script, "--deadline", "0.3")
    assert.equal(1, code, problems)
    says(problems, 1, "it hung", 'pack "faulty", tick 2')
  end)
end)

describe("a deadline", function()
  after_each(support.cleanup)

  it("is not missed by a large kernel or Lua system that is getting through its rows", function()
    local out = output [[
      local ffi = require "ffi"
      ffi.cdef "int usleep(unsigned microseconds);"
      local world = make({ threads = 1, deadline = 0.25 }, 40)
      for i = 1, 40 do
        world:component("Tag" .. i)
        world:spawn { Value = {}, ["Tag" .. i] = true }
      end
      world:system { name = "slow", kernel = "faulty.slow", params = { from = 10000 } }
      world:system { name = "each", with = { "Value" }, each = function(e) ffi.C.usleep(e.id <= 40 and 10000 or 0) end }
      print("ran", (world:step()))]]
    says(out, 1, "ran\t1\n")
  end)

  it("of a system's own takes the place of the world's", function()
    local out = output [[
      for _, deadline in ipairs { false, 30 } do
        local world = neap.world { threads = 1, deadline = 0.02 }
        declare(world, 1):remove_system "count"
        world:system { name = "slow", kernel = "faulty.slow", params = { from = 100000 }, deadline = deadline }
        print("ran", (world:step()))
      end]]
    says(out, 2, "ran\t1\n")
  end)

  it("doesn't count the time for which the process was stopped", function()
    local script = faulty.script [[
      local world = make({ threads = 2, deadline = 0.5 }, 1)
      world:system { name = "tell", run = function() io.open(arg[1], "w"):close() end }
      world:system { name = "slow", kernel = "faulty.slow", phase = "post", params = { from = 200000 } }
      print("ran", (world:step()))]]
    local shell = [[
      "$0" lua "$1" "$2" & child=$!
      while [ ! -e "$2" ] && kill -0 $child; do sleep 0.01; done
      sleep 0.05; kill -STOP $child; sleep 0.8; kill -CONT $child; wait $child]]
    local code, out, problems = support.execute { "sh", "-c", shell, support.program, script, script .. ".begun" }
    assert.equal(0, code, problems)
    says(out, 1, "ran\t1\n")
  end)
end)

describe("an interpreted Lua system that hangs", function()
  after_each(support.cleanup)

  -- Each loop sleeps a little, for TSan's sake.
  local function hang(body)
    return output(
      [[jit.off() local ffi = require "ffi" ffi.cdef "int usleep(unsigned microseconds);"
      local world = make({ threads = 2, on_error = "disable" }, 10)
      local function forever() while true do ffi.C.usleep(100) end end
      local function hook() end
      debug.sethook(hook, "", 1e9)
      world:%s
      world:step(4)
      show(world)
      print("ticks", world.res.Ticks.n, "hook", debug.gethook() == hook)
      world:close()]],
      body:format 'name = "bad", deadline = 0.1'
    )
  end

  local BODIES = {
    { "in a run", "system { %s, run = forever }" },
    { "while swallowing errors", "system { %s, run = function() while true do pcall(forever) end end }" },
    {
      "in a coroutine",
      "system { %s, run = function() repeat coroutine.resume(coroutine.create(forever)) until nil end }",
    },
    { "in a loop of its own", "system { %s, lookup = { 'Value' }, run = function(ctx) ctx:each({}, forever) end }" },
    { "as an observer", "observe { %s, with = { 'Value' }, enter = forever }" },
  }
  for _, body in ipairs(BODIES) do
    it(
      body[1] .. " is switched off, with its file and line, and the host's hook comes back",
      function() says(hang(body[2]), 1, "bad\t1\thang\t", "sim.lua:3: it hung", "ticks\t4\thook\ttrue\n") end
    )
  end

  it("names the entity that it was on", function()
    local out =
      hang "system { %s, read = { 'Value' }, each = function(e) if e.Value.n == 7 then print(e.id) forever() end end }"
    says(out, 1, ('(system "bad", tick 1, entity %s)'):format(out:match "^%d+"))
  end)
end)

describe("a compiled Lua loop that hangs", function()
  after_each(support.cleanup)

  it("is reported, and neap run exits with 1 and keeps what was printed", function()
    local script = faulty.script [[return function(world)
      world:system { name = "bad", run = function(ctx) print "before" while ctx.tick == 1 do end end }
    end]]
    local code, out, problems = faulty.neap("run", script, "--deadline", "0.2", "--on-error", "disable")
    assert.equal(1, code, problems)
    assert.equal("before\n", out)
    says(problems, 1, "sim.lua:2: it hung", '(system "bad", tick 1)', "can't be interrupted")
  end)

  it("is reported to a library user, whose process lives, and fails if it ever ends", function()
    local script = faulty.script [[
      local ffi = require "ffi"
      ffi.cdef "long lseek(int descriptor, long offset, int whence); int usleep(unsigned microseconds);"
      local world = make({ threads = 1, on_error = "disable" }, 1)
      local function until_reported() for i = 1, 1e15 do
        ffi.C.usleep(0) if ffi.C.lseek(2, 0, 1) > 0 then return i end
      end end
      world:system { name = "bad", deadline = 0.3, run = until_reported }
      world:step(2)
      show(world)]]
    local code, out, problems = faulty.neap("lua", script)
    assert.equal(0, code, problems)
    says(problems, 1, "it hung", "can't be interrupted")
    says(out, 1, "bad\t1\thang\t")
  end)
end)
