local compiling = require "spec.support.compiling"
local script = require "spec.support.counters"
local support = require "spec.support"
local contains, exits = support.contains, support.exits

local VILLAGE = "spec/fixtures/saves/village.lua"

describe("neap check", function()
  compiling.with_own_cache(before_each, after_each)

  local function check(code, ...) return exits(code, "check", script(...), "--ticks=4", "--no-compile") end

  it("passes a script that is repeatable, and hides what it prints", function()
    local out = check(0, "print 'noise'; e.Count.n = ctx:random()")
    contains(out, "on 8 threads: the same", "JIT off: the same", "save and load each tick: the same")
    assert.not_matches("noise", out)
  end)

  it("passes ordinary Lua, and says which ways it has no need of", function()
    local ordinary = [[
      calls, seen[e.id % 2 == 0 and "even" or "odd"] = calls + 1, math.random()
      for _, value in pairs(seen) do e.Count.n = e.Count.n / 3 + value ^ 2 + math.sin(calls) end]]
    contains(
      check(0, ordinary, "local calls, seen = 0, {}"),
      "in a second process: the same",
      "on the main thread: skipped, as none has parallel = true",
      "in reverse order: skipped, as none is walked",
      "save and load each tick: the same"
    )
  end)

  it("names the first tick, system, entity and field that a transient table spoils", function()
    local kept = 'local kept = require("neap").transient { calls = 0 }'
    contains(
      check(1, "if e.id == 2 then kept.calls = kept.calls + 1; e.Count.n = kept.calls end", kept),
      'save and load each tick: DIFFERENT\n  tick: 2\n  system: "suspect"\n  entity 2, Count.n: 2 | 1\n',
      "likely cause: it depends on something that a save doesn't hold"
    )
  end)

  it("gives what a save couldn't hold as the cause, though it matters ticks later", function()
    local body = [[
      if ctx.tick == 1 then later = function() return e and 5 end end
      if ctx.tick == 4 then e.Count.n = later and later() or 0 end]]
    local note = "not saved: later, which holds a function that declaring did not make ("
    contains(check(1, body, "local later"), "tick: 4", "likely cause: " .. note)
    contains(check(0, "later = function() return e end", "local later"), "each tick: the same\n  " .. note)
  end)

  it("finds a coroutine", function()
    local counter = "local count = coroutine.wrap(function() for i = 1, 99 do coroutine.yield(i) end end)"
    contains(check(1, "e.Count.n = count()", counter), "likely cause: not saved: count, which holds a coroutine")
  end)

  it("names a variable or an object field that differs", function()
    local out = check(1, "if ctx.tick == 2 then born = ffi.C.getpid() end", "local born = 0")
    assert.matches('tick: 2\n  system: "suspect"\n  variable born: %d+ | %d+\n', out)
    local stocking = [[
      world:component("Inv", { items = "object" })
      world:setup(function() world:add(2, "Inv", { items = { ffi.C.getpid() } }) end)]]
    assert.matches("entity 2, Inv.items: { %d+ } | { %d+ }\n", (check(1, "", stocking)))
  end)

  for name, source in pairs {
    ["the process's id"] = "ffi.C.getpid()",
    ["the time in seconds"] = "os.time()",
    -- qemu gives every process the same addresses.
    ["an address #nowindows #noarm64"] = 'tonumber(("%p"):format(print))',
  } do
    it("finds " .. name .. " that was read while declaring", function()
      local out = check(1, "e.Count.n = read", "local read = " .. source)
      contains(out, 'in a second process: DIFFERENT\n  tick: 1\n  system: "suspect"\n  entity 1, Count.n')
    end)
  end

  for name, loop in pairs { pairs = "pairs(members)", next = "next, members" } do
    it("finds an order of keys that are tables, by " .. name, function()
      local members = "local members = { [{ n = 1 }] = true, [{ n = 2 }] = true }"
      local out = check(1, ("for member in %s do e.Count.n = member.n end"):format(loop), members)
      contains(out, 'in reverse order: DIFFERENT\n  tick: 1\n  system: "suspect"', "script.lua:9\n", "their addresses")
    end)
  end

  it("passes loops over keys that are tables whose order doesn't matter", function()
    local body = [[
      local members, sum = { 1, name = 2 }, 0
      for i = 1, 5 do members[{ i }] = i end
      for _, value in pairs(members) do sum = sum + value end
      for key, value in next, members do
        for _, inner in next, members do sum = sum + inner * 0 end
        sum, members[key] = sum + value, nil
      end
      assert(sum == 36 and next(members) == nil)]]
    contains(check(0, body), "in reverse order: the same")
  end)

  it("runs parallel bodies on the main thread", function()
    local declared = [[
      local rates = %s { 1 }
      world:system { name = "meddle", run = function(ctx) rates[1] = ctx.tick end }
      world:system { name = "grow", parallel = true, write = { "Count" }, each = function(e)
        e.Count.n = rates[1]
      end }]]
    contains(check(0, "", declared:format ""), "parallel bodies on the main thread: the same")
    local out = check(1, "", declared:format 'require("neap").constant')
    contains(out, 'on the main thread: DIFFERENT\n  tick: 2\n  system: "grow"', "1 | 2", "neap.constant")
  end)

  it("says which run was killed or left early #nosanitize #nowindows", function()
    contains(select(2, check(1, "if not jit.status() then ffi.C.raise(9) end")), "with the JIT off was killed")
    contains(select(2, check(1, "os.exit(0)")), "on 1 thread exited early, with code 0")
  end)

  it("shows stderr once, and leaves no files behind even when it is stopped #nowindows", function()
    local lfs, folder = require "lfs", support.folder()
    compiling.set("TMPDIR", folder)
    assert.equal("once\n", select(2, check(0, "", 'io.stderr:write "once\\n"')))
    check(143, "ffi.C.kill(ffi.C.getppid(), 15)")
    assert(lfs.rmdir(folder))
  end)

  -- Windows counts whole milliseconds, so two processes now and then read the same.
  it("finds a clock #nowindows", function()
    local out = check(1, "if ctx.tick == 3 then e.Count.n = os.clock() end")
    contains(
      out,
      'in a second process: DIFFERENT\n  tick: 3\n  system: "suspect"\n  entity 1, Count.n',
      "2 more entities",
      "a clock"
    )
  end)

  it("finds what depends on the number of threads, or on the JIT", function()
    contains(
      check(1, "e.Count.n = threads", "local threads = world:stats().threads"),
      "on 8 threads: DIFFERENT",
      "1 | 8"
    )
    contains(check(1, "e.Count.n = jit.status() and 1 or 2"), "JIT off: DIFFERENT", "1 | 2")
  end)

  local function kernel(value)
    local source = [[
      #include <neap/kernel.h>
      static void run(const neap_batch *batch) {
        double *n = batch->columns[0];
        for (uint32_t i = 0; i < batch->count; i++) { %s; }
      }
      static const neap_column columns[] = {{"Count.n", NEAP_F64, NEAP_WRITE}, {0}};
      static const neap_kernel kernels[] = {{.name = "run", .run = run, .columns = columns}, {0}};
      NEAP_PACK("native", kernels)]]
    local library = support.compile(support.write(support.folder() .. "/native.c", source:format(value)))
    return ('world:pack(%q) world:system { name = "native", kernel = "native.run" }'):format(library)
  end

  it("cuts up a kernel's rows however few they are", function()
    local out = check(1, "", kernel "n[i] = n[i] ? batch->count : 1")
    contains(out, 'on 8 threads: DIFFERENT\n  tick: 2\n  system: "native"')
  end)

  it("finds what a kernel keeps in static memory", function()
    local out = check(1, "", kernel "static _Atomic int calls; n[i] = calls++ / 3")
    contains(out, 'each tick: DIFFERENT\n  tick: 2\n  system: "native"', "a kernel's own memory")
  end)

  it("compiles the bodies that a long run would, or says why it can't", function()
    -- Only the debug library can change a capture that the compiler takes for a constant.
    local meddling = [[
      local rate = 1
      local function grow(e) e.Count.n = rate end
      world:system { name = "meddle", compile = false, run = function() debug.setupvalue(grow, 1, 2) end }
      world:system { name = "grow", write = { "Count" }, each = grow }]]
    local path = script("", meddling)
    contains(exits(1, "check", path, "--ticks=2"), 'compiled that can be: DIFFERENT\n  tick: 1\n  system: "grow"')
    compiling.set("CC", "/absent/cc")
    compiling.set("XDG_CACHE_HOME", support.folder())
    contains(exits(0, "check", path, "--ticks=2"), 'skipped, as no more can be; "grow": ')
  end)

  it("runs a body with compile = true as Lua too", function()
    local meddling = [[
      local rates = require("neap").constant { 1 }
      world:system { name = "meddle", run = function(ctx) rates[1] = ctx.tick end }
      world:system { name = "grow", compile = true, write = { "Count" }, each = function(e) e.Count.n = rates[1] end }]]
    contains(check(1, "", meddling), 'no body compiled: DIFFERENT\n  tick: 2\n  system: "grow"', "1 | 2")
  end)

  it("passes background systems and tasks with landing ticks", function()
    local out = exits(0, "check", VILLAGE, "--ticks=5", "--no-compile")
    contains(out, "save and load each tick: the same")
  end)

  it("names a task that lands when it is ready", function()
    local asking = [[
      world:task("guess", { result = "Count", run = function() return true end })
      world:system { name = "ask", every = 2, run = function(ctx) ctx:submit("guess", 0, { entity = 1 }) end }]]
    local out = check(1, "if ctx.tick == 3 then e.Count.n = os.clock() end", asking)
    contains(out, 'tick: 3\n  task: "guess"', "in tick 2 it was submitted with no `ticks`")
  end)

  it("tells a setup or an on_load from a system", function()
    contains(
      check(1, "", "world:setup(function() world:set(1, 'Count', { n = os.clock() }) end)"),
      "tick: 0",
      "a setup"
    )
    contains(check(1, "", "world:on_load(function() world:despawn(3) end)"), "an on_load", "entity 3: alive | absent")
  end)

  it("shows an error that comes only after a load, and fails on one that always does", function()
    local made = 'local kept = require("neap").transient {}; world:setup(function() kept.made = { n = 1 } end)'
    local out = check(1, "e.Count.n = kept.made.n", made)
    contains(out, "DIFFERENT", "tick: 1", 'system: "suspect"', "error: ", "'made'")
    contains(select(2, check(1, "error 'always'")), "always")
  end)
end)
