local lfs = require "lfs"
local script = require "spec.support.counters"
local support = require "spec.support"
local contains, exits = support.contains, support.exits

local VILLAGE = "spec/fixtures/saves/village.lua"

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

  for name, signal in pairs { SIGHUP = 1, ["Ctrl-C"] = 2, SIGPIPE = 13, SIGTERM = 15, SIGXCPU = 24 } do
    it("finishes the tick and saves on " .. name .. " #nowindows", function()
      local raising = script(("if ctx.tick == 9 and e.id == 1 then ffi.C.raise(%d) end"):format(signal))
      contains(select(2, exits(128 + signal, "run", raising, "--save", path)), "interrupted after tick 9")
      local resumed = exits(0, "run", raising, "--load", path, "--ticks=3", "--hash")
      assert.equal(exits(0, "run", script "", "--ticks=12", "--hash"), resumed)
    end)
  end

  it(
    "runs on through SIGHUP under nohup #nowindows",
    function()
      assert.equal(0, (support.execute { "nohup", support.program, "run", script "ffi.C.raise(1)", "--ticks=3" }))
    end
  )

  it("saves when the CSV can't grow, and goes on to the CSV of an unbroken run #nowindows", function()
    local wide = script("", 'world:metric("wide", function() return ("x"):rep(10) end)')
    local csv, words = path .. ".csv", { support.program, "run", wide, "--ticks=900", "--no-compile" }
    local limited = ("ulimit -f 16; exec %s --save %s --csv %s"):format(support.command(words), path, csv)
    local code, _, err = support.execute { "sh", "-c", limited }
    assert.equal(1, code)
    contains(err, "can't write " .. csv .. ": File too large; the run is saved in " .. path .. ", at tick ")
    local rest = 900 - err:match "at tick (%d+)"
    assert.is_true(rest > 0 and rest < 400)
    exits(0, "run", wide, "--load", path, "--ticks", rest, "--csv", csv)
    assert.equal(exits(0, "run", wide, "--ticks=900", "--csv=-"), support.read(csv))
  end)

  it("saves when not even the CSV's header can be written", function()
    contains(select(2, exits(1, "run", script "", "--csv=/dev/full", "--save", path)), "No space left", "is saved in")
    contains(exits(0, "inspect", path), "tick: 0\n")
  end)

  it("keeps each save that it would replace, once, with its CSV", function()
    local model, csv = script("", 'world:metric("n", function() return 1 end)'), path .. ".csv"
    local function run(ticks, ...)
      exits(0, "run", model, "--ticks", ticks, "--checkpoint=2", "--save", path, "--csv", csv, ...)
    end
    run(6)
    run(4, "--load", path)
    assert.is_nil(lfs.attributes(path .. ".old"))
    local long = support.read(csv)
    for _ = 1, 4 do
      run(3)
    end
    contains(exits(0, "inspect", path .. ".old"), "tick: 10\n")
    assert.equal(long, support.read(csv .. ".old"))
    contains(exits(0, "inspect", path .. ".old.2"), "tick: 3\n")
    assert.is_nil(lfs.attributes(path .. ".old.3"))
    exits(0, "run", model, "--ticks=1", "--load", path .. ".old", "--csv", csv .. ".old")
  end)

  for _, option in ipairs { "--csv", "--save" } do
    it("refuses a " .. option .. " that another run is writing", function()
      local program = jit.os == "Windows" and arg[-1]:gsub("/", "\\") or support.quote(support.program)
      local second = ("%s run %s --ticks=1 %s %s"):format(program, script "", option, path)
      local first = script(("if ctx.tick == 2 and e.id == 1 then os.execute(%q) end"):format(second))
      contains(select(2, exits(0, "run", first, "--ticks=3", option, path)), "another run is writing " .. path)
      if option == "--csv" then assert.equal("tick\n0\n1\n2\n3\n", support.read(path)) end
    end)
  end

  it("clears the temporary file of a save that was killed, but not that of one being written #nowindows", function()
    local live = assert(require("neap.base.files").lock(path .. ".1.tmp"))
    support.write(path .. ".2.tmp", "half")
    exits(0, "run", script "", "--ticks=1", "--save", path)
    live()
    assert.equal("run.neap\nrun.neap.1.tmp\n", select(2, support.execute { "ls", "-A", path:match "^.*/" }))
  end)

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
    contains(select(2, exits(2, "run", VILLAGE, "--save", VILLAGE .. "/below")), "there is no folder")
    contains(select(2, exits(2, "run", VILLAGE, "--load", path)), "can't open")
    contains(select(2, exits(2, "run", VILLAGE, "--load", VILLAGE, "--seed=2")), "its own seed")
    contains(select(2, exits(1, "run", VILLAGE, "--load", VILLAGE)), "not a Neap save")
    contains(select(2, exits(2, "run", VILLAGE, "--save", script "")), "no Lua script")
    contains(select(2, exits(2, "run", VILLAGE, "--save=/proc/run.neap")), "can't save to")
    contains(select(2, exits(2, "run", VILLAGE, "--save=/dev/null")), "a plain file")
    contains(select(2, exits(2, "run", VILLAGE, "--save", path, "--csv", path)), "the same file")
    contains(select(2, exits(2, "run", VILLAGE, "--save", "./new.png", "--picture", "new.png")), "the same file")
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
    local killed = script("e.Count.n = ctx:random(); if ctx.tick == 9 then ffi.C._exit(137) end", METRICS)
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

  it("is refused with another run's save, though their rows agree at its tick", function()
    local function late(n) return script(("e.Count.n = ctx.tick < 3 and %d or 0"):format(n), METRICS) end
    run(0, late(1), "--ticks=4", "--save", path)
    csv = csv .. "2"
    run(0, late(2), "--ticks=4")
    local other = support.read(csv)
    contains(run(1, late(1), "--load", path), "not those of the run that saved")
    assert.equal(other, support.read(csv))
  end)

  it("is judged by its last row if the save was written with no CSV", function()
    for _, words in ipairs { { "--ticks=8", "--seed=2" }, { "--ticks=11" } } do
      exits(0, "run", model, "--save", path, unpack(words))
      contains(resume(1, 1), "not those of the run that saved")
    end
    exits(0, "run", model, "--save", path, "--ticks=8")
    resume(0, 4)
    assert.equal(whole, support.read(csv))
  end)

  it("may hold zero bytes, and rows longer than a block", function()
    model = script("", [[world:metric("z", function() return "a\0\n" .. ("b"):rep(50000) end)]])
    run(0, model, "--ticks=4", "--save", path)
    run(0, model, "--ticks=6")
    resume(0, 4)
    assert.equal(exits(0, "run", model, "--ticks=8", "--every=2", "--csv=-"), support.read(csv))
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

describe("neap inspect, of Lua data,", function()
  after_each(support.cleanup)

  -- A save after a setup that runs `change`.
  local function save(change)
    local template = [[
      local born, held, other, config = 0, nil, nil, { speed = 1, size = 2, walls = {} }
      local Dog = {}
      local function chain(length, last)
        for _ = 1, length do last = { next = last } end
        return last
      end
      return function(world)
        world:component("Inv", { items = "object", n = "i32" })
        world:resource("Map", { cells = "object" })
        world:relation("Owes", { what = "object" })
        world:event("Gift", { what = "object" })
        world:system { name = "use", consume = { "Gift" }, run = function() return born, held, other, config, Dog end }
        world:setup(function()
          world:spawn_many(3, { Inv = {} })
          born, held, other = born, held, other
          %s
        end)
      end]]
    local folder = support.folder()
    exits(0, "run", support.write(folder .. "/s.lua", template:format(change)), "--ticks=0", "--save", folder .. "/s")
    return folder .. "/s"
  end

  local function differences(first, second, ...) return (exits(1, "inspect", save(first), save(second), ...)) end
  local function assert_same(first, second)
    assert.equal("the saves hold the same state\n", exits(0, "inspect", save(first), save(second or first)))
  end

  it("lists variables, the changed keys of declared tables, and what was not saved", function()
    local path = save [[
      born, held, other = 2, setmetatable({ 1, "a", x = { config } }, Dog), coroutine.create(print)
      config.speed, config.size, config.walls[7], score = false, nil, true, 0.1]]
    contains(
      exits(0, "inspect", path),
      "variable born: 2\n",
      'variable held: { 1, "a", x = { <config> }, (metatable) = <Dog> }\n',
      "variable other: <not saved>\n",
      "variable config.size: nil\nvariable config.speed: false\nvariable config.walls[7]: true\n",
      "variable score: 0.1\n",
      "\nnot saved: other, which holds a coroutine\n"
    )
  end)

  it("shows the objects of an entity and of a resource", function()
    local path = save 'world:set(2, "Inv", { items = { "axe" } }); world.res.Map.cells = { w = 3 }'
    contains(exits(0, "inspect", path), "resource Map.cells: { w = 3 }\n")
    local out = exits(0, "inspect", path, "--entity=1", "--entity=2")
    contains(out, "entity 1, Inv.items: nil\n", 'entity 2, Inv.items: { "axe" }\n')
  end)

  it("keeps its lines short, and free of control characters", function()
    local path = save [[
      held, other, born = {}, "x" .. ("é"):rep(500), { ["\27[2J\n"] = "\7\0\194\155" }
      config["\27"], held.self = 1, held
      for i = 1, 1000 do config.walls[i] = i end]]
    local out = exits(0, "inspect", path, "--limit=2")
    contains(out, 'é…"\n', '{ ["\\027[2J\\010"] = "\\007\\000\\194\\155" }', "walls: and 998 more changed keys\n")
    contains(out, "variable held: { self = { self = { self = {…} } } }\n")
    assert.not_matches("%c", (out:gsub("\n", "")))
  end)

  it("says which variables and keys differ", function()
    assert.equal(
      "variable born: 2 | 1\nvariable held: as declared | {}\n"
        .. "variable config.size: 0 | -0\nvariable config.speed: 3 | as declared\n",
      differences("born, config.speed, config.size = 2, 3, 0", "born, held, config.size = 1, {}, -1 / math.huge")
    )
    contains(differences("", "for i = 1, 9 do config[i] = i end", "--limit=2"), "and 7 other differences\n")
    contains(differences("", "setmetatable(config, Dog)"), "config.(metatable): as declared | <Dog>\n")
  end)

  it("says which objects differ, wherever they are", function()
    local change = [[
      local n = %d
      world:set(1, "Inv", { items = n == 2 and {} or nil })
      world:set(2, "Inv", { items = { n }, n = n })
      world:set(3, "Inv", { items = { "same" } })
      world.res.Map.cells = { n }
      world:relate(1, "Owes", 2, { what = { n } })
      world:emit("Gift", { what = { n } })]]
    local out = differences(change:format(1), change:format(2))
    contains(
      out,
      "entity 1, Inv.items: nil | {}\nentity 2, Inv.items: { 1 } | { 2 }\nentity 2, Inv.n: 1 | 2\n",
      "resource Map.cells: { 1 } | { 2 }\n",
      "relation Owes, link from 1 to 2, what: { 1 } | { 2 }\n",
      "event Gift, number 1, what: { 1 } | { 2 }\n"
    )
    assert.not_matches("entity 3", out)
    contains(differences(change:format(1), change:format(2), "--limit=1"), "and 1 more entity\n")
  end)

  it("finds a difference at the end of a long chain, a long list or a long string", function()
    local change = [[
      held, other, born = chain(1e5, { %d }), {}, ("x"):rep(99) .. "%d"
      for i = 1, 1e6 do other[i] = 0 end
      other[1e6] = %d]]
    contains(
      differences(change:format(1, 1, 1), change:format(2, 2, 2)),
      ".next.next…[1]: 1 | 2)\n",
      "(at [1000000]: 1 | 2)\n",
      '(at byte 100: "1" | "2")\n'
    )
    assert_same(change:format(1, 1, 1))
  end)

  it("takes equal data for equal, with cycles, NaN and keys that are tables", function()
    local change = [[
      held = { 0 / 0, [false] = false }
      held.ring = chain(50, held)
      for i = %s do
        held[{ at = { i } }], config[{ at = { i } }] = i, { i }
      end]]
    assert_same(change:format "1, 20", change:format "20, 1, -1")
    contains(differences(change:format "1, 20", change:format "2, 21"), "variable held: ", "variable config[")
  end)

  it("tells a shared table from two equal ones, but blames only the variable that has moved", function()
    contains(differences("held = {}; other = held", "held, other = {}, {}"), "{} | {} (shared differently)\n")
    local change = "other = { { 1 }, { 2 } }; held = other[%d]"
    assert.equal("variable held: { 1 } | { 2 }\n", differences(change:format(1), change:format(2)))
    local ring = "held = {}; held.next = chain(%d, held)"
    contains(differences(ring:format(1e5), ring:format(1e5 + 1)), "shared differently")
  end)
end)
