local compiling = require "spec.compiling"
local support = require "spec.support"
local contains, exits = support.contains, support.exits

local VILLAGE = "spec/fixtures/saves/village.lua"

-- Three counters, and a system that runs `body` on each, after and before one that is sound.
local function script(body, before)
  local template = [[
    local ffi = require "ffi"
    ffi.cdef "int raise(int);"
    return function(world)
      world:component("Count", { n = "f64", age = "i32" })
      world:setup(function() world:spawn_many(3, { Count = {} }) end)
      %s
      world:system { name = "age", write = { "Count" }, each = function(e) e.Count.age = e.Count.age + 1 end }
      world:system { name = "suspect", write = { "Count" }, each = function(e, ctx) %s end }
      world:system { name = "spread", write = { "Count" }, each = function(e) e.Count.n = e.Count.n * 2 end }
    end]]
  return support.write(support.folder() .. "/script.lua", template:format(before or "", body))
end

describe("neap run", function()
  local path
  before_each(function() path = support.folder() .. "/run.neap" end)
  after_each(support.cleanup)

  it("gives after N ticks, a save, a load in a new process and M ticks what N + M do", function()
    exits(0, "run", VILLAGE, "--ticks=7", "--seed=3", "--threads=1", "--save", path)
    local resumed = exits(0, "run", VILLAGE, "--ticks=8", "--threads=8", "--load", path, "--hash")
    assert.equal(exits(0, "run", VILLAGE, "--ticks=15", "--seed=3", "--hash"), resumed)
  end)

  it("leaves the last checkpoint when a later tick fails", function()
    exits(1, "run", script "assert(ctx.tick < 29)", "--checkpoint=10", "--save", path)
    contains(exits(0, "inspect", path), "tick: 20\n")
  end)

  for name, signal in pairs { ["Ctrl-C"] = 2, SIGTERM = 15 } do
    it("finishes the tick and saves on " .. name, function()
      local raising = script(("if ctx.tick == 9 and e.id == 1 then ffi.C.raise(%d) end"):format(signal))
      contains(select(2, exits(128 + signal, "run", raising, "--save", path)), "interrupted after tick 9")
      local resumed = exits(0, "run", raising, "--load", path, "--ticks=3", "--hash")
      assert.equal(exits(0, "run", script "", "--ticks=12", "--hash"), resumed)
    end)
  end

  it("has saved before it draws a picture that fails", function()
    local blind = script("", 'world:view { read = { "Count" }, x = function() error "blind" end, y = 0 }')
    contains(select(2, exits(1, "run", blind, "--ticks=3", "--save", path, "--picture", path .. ".png")), "blind")
    contains(exits(0, "inspect", path), "tick: 3\n")
  end)

  it("reports what a load drops or carries, on stderr", function()
    exits(0, "run", VILLAGE, "--ticks=1", "--save", path)
    local out, err = exits(0, "run", script "", "--ticks=1", "--load", path)
    assert.equal("", out)
    contains(err, path .. ': carried along: component "Person"', 'dropped: the state of system "live"')
  end)

  it("refuses options that can't work, before it runs", function()
    contains(select(2, exits(2, "run", VILLAGE, "--checkpoint=5")), "needs --save")
    contains(select(2, exits(2, "run", VILLAGE, "--save", path .. "/below")), "there is no folder")
    contains(select(2, exits(2, "run", VILLAGE, "--load", path)), "can't open")
    contains(select(2, exits(2, "run", VILLAGE, "--load", VILLAGE, "--seed=2")), "its own seed")
    contains(select(2, exits(1, "run", VILLAGE, "--load", VILLAGE)), "not a Neap save")
    contains(select(2, exits(2, "run", VILLAGE, "--save", script "")), "no Lua script")
    contains(select(2, exits(2, "run", VILLAGE, "--save=/proc/run.neap")), "can't save to")
    contains(select(2, exits(2, "run", VILLAGE, "--save=/dev/null")), "a plain file")
    contains(select(2, exits(2, "run", VILLAGE, "--save", path, "--csv", path)), "the same file")
    local kept = support.write(path .. ".kept", "a save")
    contains(select(2, exits(2, "run", VILLAGE, "--load", kept, "--trace", "/." .. kept)), "--load and --trace name")
    assert.equal("a save", support.read(kept))
    local film = support.write(path .. ".gif", "frames")
    contains(select(2, exits(2, "run", VILLAGE, "--load", VILLAGE, "--film", film)), "can't be continued")
  end)
end)

describe("a CSV that a run goes on with", function()
  local METRICS = [[
    world:metric("n", function() return world:get(1, "Count").n end)
    world:metric("text", function() return 'two\n"lines"' end)]]
  local model, path, csv, whole

  local function run(code, ...) return select(2, exits(code, "run", "--every=2", "--csv", csv, ...)) end
  local function resume(code, ticks) return run(code, model, "--load", path, "--ticks", ticks) end

  -- It has rows up to tick 8, and a checkpoint from tick 5.
  before_each(function()
    model, path = script("e.Count.n = ctx:random()", METRICS), support.folder() .. "/run.neap"
    csv = path .. ".csv"
    run(0, model, "--ticks=12")
    whole = support.read(csv)
    local killed = script("e.Count.n = ctx:random(); if ctx.tick == 9 then ffi.C.raise(9) end", METRICS)
    run(137, killed, "--checkpoint=5", "--save", path)
  end)
  after_each(support.cleanup)

  it("ends as that of a run that was never killed, and loses no row to a shorter run", function()
    local killed = support.read(csv)
    resume(0, 2)
    assert.equal(killed, support.read(csv))
    resume(0, 7)
    assert.equal(whole, support.read(csv))
  end)

  it("has a row finished that a full disk cut short, and may have a BOM and CRLF", function()
    support.write(csv, whole:match "^.*\n10,.-two\n")
    resume(0, 7)
    assert.equal(whole, support.read(csv))
    local edited = "\239\187\191" .. whole:match('^(.*"\n)10,'):gsub("(text)\n", "%1\r\n"):gsub('"\n', '"\r\n')
    support.write(csv, edited)
    resume(0, 7)
    assert.equal(edited .. whole:match "\n(10,.*)", support.read(csv))
  end)

  it("is left alone if its header or rows are another run's", function()
    local killed = support.read(csv)
    contains(run(1, script "", "--load", path), "its header is not tick;")
    contains(run(1, script("e.Count.n = 1", METRICS), "--load", path), "not this run's from tick 6 on")
    contains(run(1, model, "--load", path, "--every=1"), "not this run's from tick 7 on")
    assert.equal(killed, support.read(csv))
  end)
end)

describe("neap inspect", function()
  after_each(support.cleanup)

  local function save(change)
    local world, path = support.world { seed = 4 }, support.folder() .. "/save"
    world:component("Person", { name = "string", height = "f32" })
    world:resource("Wind", { x = "f64" })
    world:relation("Likes", { much = "u8" })
    world:event("Cry", { loud = "bool" })
    world:system { name = "hear", consume = { "Cry" }, run = function() end }
    for i = 1, 3 do
      world:spawn { Person = { name = "a\27" .. i, height = 1.7 } }
    end
    world:step(2)
    if change then change(world) end
    world:save(path)
    return path
  end

  it("shows what a save holds, with no script", function()
    local path = save()
    local out = exits(0, "inspect", path)
    contains(out, "tick: 2\nseed: 4\n", "component Person, count: 3", "height f32, name string", "resource Wind.x: 0")
    contains(exits(0, "inspect", path, "--entity=2"), "Person.height: 1.7\n", 'Person.name: "a\\0272"')
    contains(select(2, exits(1, "inspect", path, "--entity=9")), "has no entity 9")
    contains(select(2, exits(1, "inspect", VILLAGE)), "not a Neap save")
  end)

  it("says where two saves differ, or that they don't", function()
    assert.equal("the saves hold the same state\n", exits(0, "inspect", save(), save()))
    local changed = save(function(world)
      world:set(2, "Person", { height = 2 })
      world:set(3, "Person", { height = 3 })
      world:relate(1, "Likes", 2, { much = 5 })
      world:emit("Cry", { loud = true })
      world:enable("hear", false)
      world.res.Wind.x = 0.1
    end)
    contains(
      exits(1, "inspect", save(), changed),
      "entity 2, Person.height: 1.7 | 2\n",
      "resource Wind.x: 0 | 0.1\n",
      "relation Likes, link from 1 to 2: absent | { much = 5 }\n",
      "event Cry, number 1: absent | { loud = true }\n",
      "system hear, enabled: 1 | 0\n"
    )
    contains(exits(1, "inspect", save(), changed, "--limit=1"), "and 1 more entity\n")
  end)
end)

describe("neap check", function()
  compiling.with_own_cache(before_each, after_each)

  local function check(code, ...) return exits(code, "check", script(...), "--ticks=4", "--no-compile") end

  it("passes a script that is repeatable, and hides what it prints", function()
    local out = check(0, "print 'noise'; e.Count.n = ctx:random()")
    contains(out, "on 8 threads: the same", "JIT off: the same", "save and load each tick: the same")
    assert.not_matches("noise", out)
  end)

  it(
    "names the first tick, system, entity and field that a counter in a Lua local spoils",
    function()
      contains(
        check(1, "if e.id == 2 then calls = calls + 1; e.Count.n = calls end", "local calls = 0"),
        'save and load each tick: DIFFERENT\n  tick: 2\n  system: "suspect"\n  entity 2, Count.n: 2 | 1\n',
        "likely cause: it keeps state that a save doesn't hold"
      )
    end
  )

  it("finds a clock", function()
    local out = check(1, "if ctx.tick == 3 then e.Count.n = os.clock() end")
    contains(
      out,
      'a second time: DIFFERENT\n  tick: 3\n  system: "suspect"\n  entity 1, Count.n',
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

  it("turns the JIT off for parallel bodies too", function()
    local squares = [[
      world:system { name = "square", parallel = true, write = { "Count" }, each = function(e, ctx)
        for i = 1, 20000 do
          local x, once_hot = i / 7, math.floor(i / 5000)
          e.Count.n = e.Count.n + math.abs(x ^ 2 - x * x) * once_hot
        end
      end }]]
    contains(check(1, "", squares), 'JIT off: DIFFERENT\n  tick: 1\n  system: "square"')
  end)

  it("cuts up a kernel's rows however few they are", function()
    local source = [[
      #include <neap/kernel.h>
      static void run(const neap_batch *batch) {
        double *n = batch->columns[0];
        for (uint32_t i = 0; i < batch->count; i++) n[i] = n[i] ? batch->count : 1;
      }
      static const neap_column columns[] = {{"Count.n", NEAP_F64, NEAP_WRITE}, {0}};
      static const neap_kernel kernels[] = {{.name = "run", .run = run, .columns = columns}, {0}};
      NEAP_PACK("sized", kernels)]]
    local library = support.compile(support.write(support.folder() .. "/sized.c", source))
    local declared = ('world:pack(%q) world:system { name = "sized", kernel = "sized.run" }'):format(library)
    contains(check(1, "", declared), 'on 8 threads: DIFFERENT\n  tick: 2\n  system: "sized"')
  end)

  it("compiles the bodies that a long run would, or says why it can't", function()
    -- Only the debug library can change a capture that the compiler takes for a constant.
    local meddling = [[
      local rate = 1
      local function grow(e) e.Count.n = rate end
      world:system { name = "meddle", run = function() debug.setupvalue(grow, 1, 2) end }
      world:system { name = "grow", write = { "Count" }, each = grow }]]
    local path = script("", meddling)
    contains(exits(1, "check", path, "--ticks=2"), 'compiled that can be: DIFFERENT\n  tick: 1\n  system: "grow"')
    compiling.set("CC", "/absent/cc")
    contains(exits(0, "check", path, "--ticks=2"), 'skipped, as no more can be; "grow": ')
  end)

  it("runs a body with compile = true as Lua too", function()
    local captures = [[
      local rates = { 1 }
      local function grow(e) e.Count.n = rates[1] end
      world:system { name = "grow", compile = true, write = { "Count" }, each = grow }
      rates[1] = 2]]
    contains(check(1, "", captures), 'no body compiled: DIFFERENT\n  tick: 1\n  system: "grow"', "1 | 2")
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
    local out = check(1, "e.Count.n = made.n", "local made; world:setup(function() made = { n = 1 } end)")
    contains(out, "DIFFERENT", "tick: 1", 'system: "suspect"', "error: ", "'made'")
    contains(select(2, check(1, "error 'always'")), "always")
  end)
end)
