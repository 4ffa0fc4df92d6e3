local faulty = require "spec.support.faulty"
local platforms = require "neap.base.platforms"
local support = require "spec.support"
local output, says = faulty.output, faulty.says

describe("a kernel that hangs", function()
  after_each(support.cleanup)

  -- TSan holds a signal back until the thread next calls the C library, which a bare loop never does.
  local WAYS = {
    { "spin", "in a loop #nosanitize" },
    { "doze", "asleep" },
    { "pester", "while calling the engine" },
    { "allocate", "while calling malloc #nosanitize" },
    { "deadlock", "on a lock of its own #nosanitize #nowindows" },
  }
  for _, way in ipairs(WAYS) do
    it(way[2] .. " is switched off and named, and leaves one hash on 1, 2 and 8 threads", function()
      local out = output(
        [[
        for _, threads in ipairs { 1, 2, 8 } do
          local world = make { threads = threads, on_error = "disable" }
          world:component("Name", { text = "string" })
          world:system { name = "bad", kernel = "faulty.%s", params = { tick = 1 }, deadline = 0.02 }
          world:step(5)
          world:spawn { Name = { text = "still here" } }
          show(world)
          print("ticks", world.res.Ticks.n, "marks", world:count { with = { "Mark" } }, "hash", world:hash())
          world:close()
        end]],
        way[1]
      )
      says(out, 3, "bad\t1\thang\t", "deadline of 0.02 s", "ticks\t5\tmarks\t0\t", out:match "hash\t%x+")
      says(out, 3, ('(system "bad", kernel "faulty.%s", pack "faulty", tick 1)'):format(way[1]))
    end)
  end

  it("makes step raise under stop, also after the world has been idle", function()
    local out = output [[
      local world = make({ threads = 2 }, 10)
      world:system { name = "bad", kernel = "faulty.doze", params = { tick = 1 }, deadline = 0.02 }
      for _ = 1, 2 do
        sleep(0.02)
        print(pcall(world.step, world, 5))
      end
      world:close()]]
    says(out, 2, "sim.lua:2: it hung", "tick 1)")
  end)

  if platforms.IS_WINDOWS then
    it("for ever in one call to Windows is reported, and neap run exits with 1", function()
      local script = faulty.script [[return function(world)
        declare(world, 9):system { name = "bad", kernel = "faulty.deadlock", params = { tick = 1 }, deadline = 0.05 }
      end]]
      local code, _, problems = faulty.neap("run", script)
      assert.equal(1, code, problems)
      says(problems, 1, "it hung", "can't be interrupted")
    end)
  end

  it("ends neap run with a report and 1", function()
    local script = faulty.script [[return function(world)
      declare(world, 9):remove_system "count"
      world:system { name = "bad", kernel = "faulty.doze", params = { tick = 1 } }
    end]]
    local code, _, problems = faulty.neap("run", script, "--deadline", "0.02")
    assert.equal(1, code, problems)
    says(problems, 1, "it hung", 'pack "faulty", tick 1')
  end)
end)

describe("a deadline", function()
  after_each(support.cleanup)

  it("of a system's own takes the place of the world's", function()
    local out = output [[
      for _, deadline in ipairs { false, 30 } do
        local world = neap.world { threads = 1, deadline = 0.01 }
        declare(world, 1):remove_system "count"
        world:system { name = "slow", kernel = "faulty.slow", params = { from = 30000 }, deadline = deadline }
        print("ran", (world:step()))
      end]]
    says(out, 2, "ran\t1\n")
  end)
end)

describe("an interpreted Lua system that hangs", function()
  after_each(support.cleanup)

  -- Each loop sleeps a little, for TSan's sake. A loaded machine can spend the deadline before the loop is reached.
  local function hang(body)
    return output(
      [[jit.off()
      local world, reached
      local function forever() while true do reached = true sleep(1e-4) end end
      local function hook() end
      debug.sethook(hook, "", 1e9)
      repeat
        world = make({ threads = 2, on_error = "disable" }, 10)
        world:%s
        world:step(4)
      until reached or world:close()
      show(world)
      print("ticks", world.res.Ticks.n, "hook", debug.gethook() == hook)
      world:close()]],
      body:format 'name = "bad", deadline = 0.02'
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
    local out = hang "system { %s, read = { 'Value' }, each = function(e) if e.id == 7 then forever() end end }"
    says(out, 1, '(system "bad", tick 1, entity 7)')
  end)
end)

-- These wait for up to a second, so their processes are all started first. Each needs a healthy body to get some way
-- within a short deadline, which a loaded machine may deny it, so each has several tries. A fault fails them all.
describe("#nowindows given time,", function()
  local TRIES = 20
  local LARGE = [[
    local world = make({ threads = 1, deadline = 0.1 }, 40)
    for i = 1, 20 do
      world:component("Tag" .. i)
      world:spawn { Value = {}, ["Tag" .. i] = true }
    end
    world:system { name = "slow", kernel = "faulty.slow", params = { from = 10000 } }
    world:system { name = "plod", kernel = "faulty.plod" }
    world:system { name = "each", with = { "Value" }, each = function(e) sleep(e.id <= 40 and 0.005 or 0) end }
    print("ran", (world:step()))]]
  local HEAVY = [[
    local world = make({ threads = 1, deadline = 0.1 }, 1000)
    world:system { name = "heavy", write = { "Value" }, compile = true, each = function(e)
      local x = e.Value.n
      for i = 1, 40000 do x = math.sqrt(x + i) end
      e.Value.n = x
    end }
    print("ran", (world:step()))]]
  local STOPPED = [[
    local ffi = require "ffi"
    ffi.cdef "int raise(int signal); int usleep(unsigned microseconds);"
    local world, SIGSTOP = make({ threads = 2, deadline = 0.2 }, 1), 19
    world:system { name = "pause", run = function() ffi.C.raise(SIGSTOP) ffi.C.usleep(50000) end }
    print("ran", (world:step()))]]
  local STOPPER = [[
    "$0" lua "$1" & child=$!
    while grep -q '^State:.[RSD]' /proc/$child/status; do sleep 0.02; done
    sleep 0.4; kill -CONT $child; wait $child]]
  local COMPILED = [[return function(world)
    world:system { name = "bad", run = function(ctx) print "before" while ctx.tick == 1 do end end }
    world:on_close(function() print "after" end)
  end]]
  local BLOCKED = [[return function(world)
    world:system { name = "bad", run = function() print "before" os.execute "exec sleep 3 2>&-" end }
  end]]
  local HOSTED = [[
    local world = make({ threads = 1, on_error = "disable" }, 1)
    local function until_reported() os.execute "sleep 3" end
    world:system { name = "bad", deadline = 0.1, run = until_reported }
    world:step(2)
    show(world)]]

  ---Starts a shell command in which $0 is neap and $1 the script. The result waits for it, and hands its exit code,
  ---stdout and stderr to a check.
  local function start(text, shell)
    local script, quote = faulty.script(text), support.quote
    local path = quote(script)
    local line = ("XDG_CACHE_HOME=%s.cache timeout -s KILL 60 sh -c %s %s %s >%s.out 2>%s.err; echo $?"):format(
      path,
      quote(shell),
      quote(support.program),
      path,
      path,
      path
    )
    local child = assert(io.popen(line))
    return function(check)
      for try = 1, TRIES do
        local code = child:read "*n"
        child:close()
        local out, problems = support.read(script .. ".out"), support.read(script .. ".err")
        if try == TRIES or code > 1 then return check(code, out, problems) end
        if pcall(check, code, out, problems) then return end
        child = assert(io.popen(line))
      end
    end
  end

  local function ran(code, out, problems) assert.same({ 0, "ran\t1\n" }, { code, out }, problems) end

  local large, heavy, stopped, blocked, hosted
  lazy_setup(function()
    blocked = start(BLOCKED, '"$0" run "$1" --deadline 0.05 --on-error disable')
    hosted = start(HOSTED, '"$0" lua "$1"')
    large = start(LARGE, '"$0" lua "$1"')
    heavy = start(HEAVY, '"$0" lua "$1"')
    stopped = start(STOPPED, STOPPER)
  end)
  lazy_teardown(support.cleanup)

  it("a large kernel or Lua system that is getting through its rows misses no deadline", function() large(ran) end)

  it("nor does such a Lua system once it is compiled to a kernel", function() heavy(ran) end)

  it("a process that was stopped misses no deadline", function() stopped(ran) end)

  -- TSan holds a signal back until the thread calls the C library.
  it("a Lua loop that has been traced is left, and the world goes on #nosanitize", function()
    local compiled = start(COMPILED, '"$0" run "$1" --deadline 0.05 --on-error disable')
    compiled(function(code, out, problems)
      assert.same({ 0, "before\nafter\n" }, { code, out }, problems)
      says(problems, 1, "sim.lua:2: it hung", '(system "bad", tick 1) (switched off)')
    end)
  end)

  it("a call to C that doesn't return is reported, and neap run exits with 1 and keeps what was printed", function()
    blocked(function(code, out, problems)
      assert.same({ 1, "before\n" }, { code, out }, problems)
      says(problems, 1, "sim.lua:2: it hung", '(system "bad", tick 1)', "can't be interrupted")
    end)
  end)

  it("such a call is reported to a library user, whose process lives, and fails if it ever ends", function()
    hosted(function(code, out, problems)
      assert.equal(0, code, problems)
      says(problems, 1, "it hung", "can't be interrupted")
      says(out, 1, "bad\t1\thang\t")
    end)
  end)
end)
