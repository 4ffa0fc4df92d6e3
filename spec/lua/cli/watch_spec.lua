-- Reloading from files: world:reload with a path, and `neap run --watch`.
local lfs = require "lfs"
local support = require "spec.support"
local as_windows_saves, fails, write = support.as_windows_saves, support.fails, support.write

-- Counts ticks in the world, and says its VERSION at the first that it runs.
local SCRIPT = [[
return function(world)
  world:resource("Count", { n = "u32" })
  world:setup(function() print "setup" end)
  world:metric("n", function() return world.res.Count.n end)
  local this_code = require("neap").transient {}
  world:system { name = "count", write = { "Count" }, run = function(ctx)
    ctx.res.Count.n = ctx.res.Count.n + 1
    if not this_code.said then print(VERSION, ctx.res.Count.n == ctx.tick and "in step" or "out of step") end
    this_code.said = true
  end }
  MORE
end
]]

local function script(version, more) return (SCRIPT:gsub("%u%u%u%u+", { VERSION = version, MORE = more or "" })) end

local function awkward_folder() return support.folder "mon jeu ; été?" end

local function save_by_renaming(path, text) assert(os.rename(write(path .. "~", text), path)) end

describe("world:reload with a path", function()
  local loaded
  before_each(function()
    loaded = {}
    for name in pairs(package.loaded) do
      loaded[name] = true
    end
    rawset(_G, "ran", {})
  end)
  after_each(function()
    lfs.chdir(support.root)
    for name in pairs(package.loaded) do
      if not loaded[name] and name:find "^part" then package.loaded[name] = nil end
    end
    rawset(_G, "ran", nil)
    support.cleanup()
  end)

  local function module(folder, name, result)
    write(
      ("%s/%s.lua"):format(folder, name),
      as_windows_saves(("table.insert(ran, %q)\nreturn %s\n"):format(name, result))
    )
  end

  local function project()
    local folder = awkward_folder()
    module(folder, "part_leaf", "1")
    module(folder, "part_stem", 'require "part_leaf" * 10')
    module(folder, "part_other", "100")
    local text = [[
      local sum = require "part_stem" + require "part_other"
      return function(world) world:metric("sum", function() return sum end) end
    ]]
    return folder, write(folder .. "/game.lua", as_windows_saves(text))
  end

  local function run_again(world, path)
    rawset(_G, "ran", {})
    world:reload(path)
    return table.concat(rawget(_G, "ran"), " "), world:measure().sum
  end

  it("runs the modules that have changed and those that require them, from any directory", function()
    local world, folder, path = support.world(), project()
    lfs.chdir(folder)
    assert.same({ "part_stem part_leaf part_other", 110 }, { run_again(world, "game.lua") })
    lfs.chdir "/"
    assert.same({ "", 110 }, { run_again(world, path) })
    module(folder, "part_leaf", "2")
    assert.same({ "part_stem part_leaf", 120 }, { run_again(world, path) })
  end)

  it("puts the modules back when one fails, and tries them again", function()
    local world, folder, path = support.world(), project()
    world:reload(path)
    module(folder, "part_leaf", "2")
    module(folder, "part_other", "nil + 1")
    fails(function() world:reload(path) end, folder .. "/part_other.lua:2:")
    assert.same({ 110, 1, 100 }, { world:measure().sum, require "part_leaf", require "part_other" })
    module(folder, "part_other", "200")
    assert.same({ "part_stem part_leaf part_other", 220 }, { run_again(world, path) })
  end)

  it("notices a change to a module that the host loaded itself", function()
    local world, folder, path = support.world(), project()
    for _, name in ipairs { "part_leaf", "part_stem", "part_other" } do
      package.loaded[name] = dofile(("%s/%s.lua"):format(folder, name))
    end
    world:use(dofile(path))
    module(folder, "part_leaf", "3")
    assert.equal(130, select(2, run_again(world, path)))
  end)

  it("says what is wrong with a file that is missing, empty or not Lua", function()
    local world, _, path = support.world(), project()
    world:reload(path)
    for text, message in pairs { [""] = "must return a function(world)", ["return ("] = path .. ":1:" } do
      write(path, text)
      fails(function() world:reload(path) end, message)
    end
    os.remove(path)
    fails(function() world:reload(path) end, "can't open " .. path)
    assert.equal(110, world:measure().sum)
  end)

  it("reads packs anew, keeps the host's, and runs the setup of only a new one", function()
    local folder, world = awkward_folder(), support.world()
    local function pack(name, value)
      lfs.mkdir(folder .. "/packs")
      lfs.mkdir(folder .. "/packs/" .. name)
      local text = [[return { name = "N", version = "1", declare = function(world)
        world:setup(function() world:spawn {} end)
        world:metric("N", function() return V end)
      end }]]
      write(("%s/packs/%s/pack.lua"):format(folder, name), (text:gsub("%u", { N = name, V = value })))
    end
    pack("a", 1)
    pack("b", 1)
    pack("c", 1)
    local path = write(folder .. "/game.lua", 'return function(world) world:pack "a" end')
    world:reload(path)
    world:pack "b"
    world:step()
    pack("a", 2)
    pack("b", 3)
    world:reload(write(path, 'return function(world) world:pack("a", "c") end'))
    world:step()
    assert.same({ { a = 2, b = 3, c = 1 }, 3 }, { world:measure(), world:count() })
  end)
end)

describe("neap run --watch #nowindows", function()
  local running

  ---Starts a run, from another directory. `expect` reads its output up to a line with each text in turn.
  local function start(...)
    local program = support.program:find "^/" and support.program or support.root .. "/" .. support.program
    local command = support.command { "timeout", "--foreground", 120, program, "run", ... }
    local pipe = assert(io.popen("cd / && echo $$ && exec " .. command .. " --watch --threads 2 --no-compile 2>&1"))
    local self, id = { heard = "" }, pipe:read "*l"
    function self.expect(...)
      for _, text in ipairs { ... } do
        repeat
          local line = assert(pipe:read "*l", ("the run ended without %q, after:\n%s"):format(text, self.heard))
          self.heard = self.heard .. line .. "\n"
        until line:find(text, 1, true)
      end
    end
    function self.finish(interrupt)
      running = nil
      if interrupt then os.execute("kill -INT " .. id) end
      self.heard = self.heard .. pipe:read "*a"
      pipe:close()
      return self.heard
    end
    running = self
    return self
  end

  local function count(text, pattern) return select(2, text:gsub(pattern, "")) end

  after_each(function()
    if running then running.finish(true) end
    support.cleanup()
  end)

  it("doesn't write over a CSV file that the script reads", function()
    local folder = support.folder()
    local data = write(folder .. "/people.csv", "age\n30\n")
    start(write(folder .. "/game.lua", script("1", 'world:read_csv "people.csv"')), "--csv", data, "--ticks", 1)
      .expect("--csv would write over", "waiting for a change")
    assert.equal("age\n30\n", support.read(data))
  end)

  it("follows the script and its modules however they are saved, until Ctrl-C", function()
    local folder = awkward_folder()
    local path, module = write(folder .. "/game.lua", script '"one"'), folder .. "/words.lua"
    local run = start(path, "--realtime", "--save", folder .. "/end.neap")
    run.expect("setup", "one\tin step")
    save_by_renaming(path, as_windows_saves(script 'require "words"'))
    run.expect("reloaded", "module 'words' not found", "the last good code goes on")
    write(module, 'return "two"')
    write(path, "local word = require 'words'\n" .. script "word")
    run.expect "two\tin step"
    write(module, "")
    os.execute "sleep 0.15"
    write(module, 'return "three"')
    run.expect "three\tin step"
    os.remove(path)
    os.execute "sleep 0.15"
    write(path, script('"four"', "require('lfs').chdir '/tmp'"))
    run.expect "four\tin step"
    local heard = run.finish(true)
    assert.matches("neap: interrupted after tick %d+", heard)
    assert.same({ 1, 0 }, { count(heard, "setup"), count(heard, "out of step") })
    assert.same({}, support.world():use(dofile(path)):load(folder .. "/end.neap"))
    lfs.chdir(support.root)
  end)

  it("follows a CSV file that the script reads", function()
    local folder = support.folder()
    local text = script("word"):gsub("\n", '\nlocal word = world:read_csv("words.csv")[1].word\n', 1)
    local run = start(write(folder .. "/game.lua", text), "--realtime")
    run.expect("can't open", "waiting for a change")
    write(folder .. "/words.csv", "word\none\n")
    run.expect "one\tin step"
    write(folder .. "/words.csv", "word\ntwo\n")
    run.expect "two\tin step"
  end)

  it("goes on with the last good code, and its world, after each kind of error", function()
    local path = write(support.folder() .. "/game.lua", script '"good"')
    local run = start(path)
    run.expect "good"
    for more, message in pairs {
      ["end"] = "game.lua:12:",
      ['world:component("C", { x = "f33" })'] = 'game.lua:11: C.x has the unknown type "f33"',
      ['world:system { name = "s", after = { "nobody" }, run = print }'] = "nobody",
      ['world:on_load(function() error "hook" end)'] = "game.lua:11: hook",
    } do
      save_by_renaming(path, script('"bad"', more))
      run.expect(message, "not reloaded; the last good code goes on")
    end
    local wrecker = [[world:system { name = "wreck", write = { "Count" }, run = function(ctx)
      ctx.res.Count.n = 0
      assert(ctx.tick % 50 ~= 0, "too late")
    end }]]
    save_by_renaming(path, script('"wrecking"', wrecker))
    run.expect("wrecking", "too late", "from before the reload; the last good code goes on")
    save_by_renaming(path, script '"better"')
    run.expect "better\tin step"
    assert.equal(0, count(run.finish(true), "bad\t"))
  end)

  it("waits for a save when the script fails at the start or later, and ends after --ticks", function()
    local folder = support.folder()
    local path, csv = write(folder .. "/game.lua", "return function("), folder .. "/out.csv"
    local run = start(path, "--ticks", "5", "--csv", csv, "--hash", "--film", folder .. "/out.gif")
    run.expect("game.lua:1:", "waiting for a change")
    save_by_renaming(path, script('"one"', 'world:setup(function() world.res.Count.n = 9 error "half" end)'))
    run.expect("half", "waiting for a change")
    local dot = 'world:component("P", { x = "f32" }) world:view { x = "P.x", y = "P.x" } '
    local early = 'world:system { name = "s", phase = "pre", run = function(ctx) assert(ctx.tick < 3, "old") end }'
    save_by_renaming(path, script('"two"', dot .. early))
    run.expect("two\tin step", "old", "paused after tick 2; waiting for a change")
    save_by_renaming(path, script('"three"', early))
    run.expect "back to tick 2, from before the reload; waiting for a change"
    save_by_renaming(path, script('"four"', 'world:metric("late", os.clock)'))
    run.expect("four\tin step", "5 ticks in")
    assert.matches('metric "late" came after the CSV\'s header, so it is left out', run.finish(), 1, true)
    assert.equal("tick,n\n0,0\n1,1\n2,2\n3,3\n4,4\n5,5\n", support.read(csv))
  end)

  it("leaves an endless loop in what is declared #nosanitize", function()
    local path = write(support.folder() .. "/game.lua", script '"one"')
    local run = start(path, "--deadline", "0.3", "--on-error", "disable", "--realtime")
    run.expect "setup"
    save_by_renaming(path, script('"two"', "while true do end"))
    run.expect("game.lua:11: it hung: no progress within its deadline of 0.3 s", "the last good code goes on")
  end)

  -- TSan holds signals back from a loop that calls nothing.
  it("leaves an endless loop in new code #nosanitize", function()
    local failing = 'world:system { name = "s", phase = "pre", run = error }'
    local path = write(support.folder() .. "/game.lua", script('"one"', failing))
    local run = start(path, "--deadline", "1")
    run.expect "paused after tick 0"
    save_by_renaming(path, script('"two"', 'world:system { name = "s", run = function() while true do end end }'))
    run.expect("game.lua:11: it hung", "back to tick 0")
    save_by_renaming(path, script '"three"')
    run.expect "three\tin step"
  end)

  it("takes the ticks that it goes back over out of the CSV, a table and the plot", function()
    local function at(tick, action)
      local text = [[world:system { name = "s", run = function(ctx) if ctx.tick == %d then %s end end }
        world:setup(function() world:spawn {} end)
        world:table("t", { n = function() return world.res.Count.n end })]]
      return script('""', text:format(tick, action))
    end
    local folder = support.folder()
    local path, csv = write(folder .. "/game.lua", at(2, "ctx:stop()")), folder .. "/out.csv"
    local run = start(path, "--csv", csv, "--table", "t=" .. csv .. "2", "--plot", folder .. "/out.svg")
    run.expect "stopped by the script after tick 2"
    save_by_renaming(path, (at(9, 'error "late"'):gsub("n %+ 1", "n + 100")))
    run.expect "back to tick 2"
    save_by_renaming(path, at(4, "ctx:stop()"))
    run.expect "stopped by the script after tick 4"
    run.finish(true)
    assert.equal("tick,n\n0,0\n1,1\n2,2\n3,3\n4,4\n", support.read(csv))
    assert.equal("tick,id,n\n0,1,0\n1,1,1\n2,1,2\n3,1,3\n4,1,4\n", support.read(csv .. "2"))
    assert.equal(5, #require("spec.support.plots").read(folder .. "/out.svg").lines[1])
  end)

  it("leaves the ticks that it goes back over out of a pipe, a film and a checkpoint", function()
    local function at(tick, action, step)
      local text = [[world:component("P", { x = "f32" })
        world:setup(function() world:spawn { P = {} } end)
        world:view { read = { "P" }, x = function() return world.res.Count.n %% 7 end, y = 0, size = 1 }
        world:camera { bounds = { 0, -1, 8, 1 }, width = 16 }
        world:system { name = "s", run = function(ctx) if ctx.tick == %d then %s end end }]]
      return (script('""', text:format(tick, action)):gsub("n %+ 1", "n + " .. (step or 1)))
    end
    local folder = support.folder()
    local path, film, save = write(folder .. "/game.lua", at(2, "ctx:stop()")), folder .. "/f.gif", folder .. "/s"
    local run = start(path, "--csv=-", "--film", film, "--save", save, "--checkpoint=4")
    run.expect "stopped by the script after tick 2"
    save_by_renaming(path, at(9, 'error "late"', 100))
    run.expect "back to tick 2"
    support.contains(support.exits(0, "inspect", save), "tick: 2\n")
    save_by_renaming(path, at(4, "ctx:stop()"))
    run.expect "stopped by the script after tick 4"
    local rows = {}
    for row in run.finish(true):gmatch "\n(%d+,%d+)" do
      rows[#rows + 1] = row
    end
    assert.equal("0,0 1,1 2,2 3,3 4,4", table.concat(rows, " "))
    local _, frames = support.read(film):gsub("\33\249\4", "")
    assert.equal(5, frames)
  end)

  it("pauses when the script stops the run", function()
    local stop = 'world:system { name = "s", run = function(ctx) if ctx.tick == 4 then ctx:stop() end end }'
    local path = write(support.folder() .. "/game.lua", script('"one"', stop))
    local run = start(path)
    run.expect "stopped by the script after tick 4; waiting for a change"
    save_by_renaming(path, script '"two"')
    run.expect("reloaded after tick 4", "two\tin step")
  end)

  it("follows a pack's C++ files and headers #nosanitize #native", function()
    local folder = support.folder()
    local pack = folder .. "/packs/air"
    lfs.mkdir(folder .. "/packs")
    assert.equal(0, (support.neap("pack", "new", pack)))
    write(pack .. "/extra.hpp", "")
    write(pack .. "/extra.cpp", '#include "extra.hpp"\n')
    local run =
      start(write(folder .. "/game.lua", 'return function() print "declared" end'), "--pack=air", "--realtime")
    run.expect "declared"
    save_by_renaming(pack .. "/extra.cpp", '#include "extra.hpp"\nint extra = MISSING;\n')
    run.expect("MISSING", "could not build it")
    save_by_renaming(pack .. "/extra.hpp", "#define MISSING 1\n")
    run.expect "reloaded"
  end)

  it("builds a pack's C files, and follows those and its Lua #nosanitize", function()
    local folder = awkward_folder()
    local pack = folder .. "/packs/air"
    lfs.mkdir(folder .. "/packs")
    assert.equal(0, (support.neap("pack", "new", pack)))
    local kernel = support.read(pack .. "/air.c"):gsub("vx%[i%] %*= keep", "vx[i] = SPEED")
    write(pack .. "/air.c", (kernel:gsub("SPEED", "1")))
    local path = write(
      folder .. "/game.lua",
      [[return function(world)
        world:component("Velocity", { x = "f32", y = "f32" })
        world:setup(function() world:spawn { Velocity = {} } end)
        local last
        world:system { name = "say", phase = "post", read = { "Velocity" }, each = function(e)
          if e.Velocity.x ~= last then print("speed " .. e.Velocity.x) end
          last = e.Velocity.x
        end }
      end]]
    )
    local run = start(path, "--pack", "air", "--realtime")
    run.expect "speed 1"
    save_by_renaming(pack .. "/air.c", kernel)
    run.expect("SPEED", "could not build it", "the last good code goes on")
    save_by_renaming(pack .. "/air.c", (kernel:gsub("SPEED", "2")))
    run.expect "speed 2"
    write(pack .. "/words.lua", 'print "a module"')
    save_by_renaming(pack .. "/pack.lua", '(...).require "words"\n' .. support.read(pack .. "/pack.lua"))
    run.expect("a module", "reloaded")
    save_by_renaming(pack .. "/words.lua", 'print "the module again"')
    run.expect("the module again", "reloaded")
  end)
end)

describe("neap run", function()
  after_each(support.cleanup)

  it("takes at least the ticks' own time under --realtime, and gives the same hash", function()
    local path, now = write(support.folder() .. "/game.lua", script '""'), require("neap.base.native").C.neap_bridge_now
    local began = now()
    local code, paced = support.neap("run", path, "--ticks", 12, "--hash", "--realtime")
    assert.is_true(now() - began >= 12 / 60)
    assert.same({ 0, paced }, { code, (select(2, support.neap("run", path, "--ticks", 12, "--hash"))) })
  end)
end)
