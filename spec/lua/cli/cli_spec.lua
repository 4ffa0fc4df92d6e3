local neap = require "neap"
local support = require "spec.support"
local contains = support.contains

local COUNTER = [[
return function(world)
  local count, label = world:param("count", 3), world:param("label", "")
  world:component("Position", { x = "f32", y = "f32" })
  world:component("Velocity", { x = "f32", y = "f32" })
  world:setup(function()
    io.write(label)
    world:spawn_many(count, { Position = {}, Velocity = {} }, function(e) e.Velocity.x = world:random() end)
  end)
  world:system { name = "move", kernel = "motion.integrate" }
  world:system { name = "slow", write = { "Velocity" }, each = function(e) e.Velocity.x = e.Velocity.x / 2 end }
end
]]

local function file(text, name) return support.write(support.folder() .. "/" .. (name or "sim.lua"), text) end

-- A script with one entity, a finalizer that prints, and a system on line 5 with this body.
local function ticking(body)
  return file(([[
local C = require("ffi").C; require("ffi").cdef "int raise(int); int usleep(unsigned);"
return function(world)
  world:component "Lamp"; world:setup(function() world:spawn { Lamp = true } end)
  world:observe { name = "lamp", with = { "Lamp" }, exit = function() print "closed" end }
  world:system { name = "work", run = function(ctx) %s end }
end]]):format(body))
end

local function succeeds(...) return support.exits(0, ...) end

local function exits(wanted, arguments, ...)
  local out, err = support.exits(wanted, unpack(arguments))
  contains(err, ...)
  assert.not_matches("traceback", err)
  return out, err
end

describe("neap", function()
  after_each(support.cleanup)

  it("shows its version and its commands", function()
    contains(succeeds "--version", "neap " .. neap.version)
    contains(succeeds "--help", "run", "plan", "lua", "pack")
    contains(succeeds("run", "--help"), "--ticks", "--set")
  end)

  it("refuses a wrong call with exit code 2, naming the cause", function()
    local path = file(COUNTER)
    exits(2, {}, "command")
    exits(2, { "rnu" }, "rnu", "'run'")
    exits(2, { "run" }, "script")
    exits(2, { "run", "absent.lua" }, "absent.lua", "No such file")
    exits(2, { "run", support.folder() }, "is a folder")
    exits(2, { "run", path, "--tiks", "1" }, "--tiks", "'--ticks'")
    exits(2, { "plan", path, "--dot", "--json" }, "--dot", "--json")
    local wrong = { "--ticks=1.5", "--ticks=-1", "--threads=0", "--seed=nan", "--set=count", "--simd=mmx" }
    for _, option in ipairs { "--max-memory=lots", "--deadline=0", "--on-error=skip", unpack(wrong) } do
      local _, err = exits(2, { "run", path, option })
      contains(err:match "neap: .*", option:match "^[^=]*")
    end
  end)

  describe("lua", function()
    it("passes arguments untouched, even those that look like flags", function()
      local path = file [[print(arg[-1], arg[0], #arg, ...)]]
      local line = table.concat({ support.program, path, 4, "--help", "", "--", "a b" }, "\t")
      local out = succeeds("lua", path, "--help", "", "--", "a b")
      assert.equal(line .. "\n", (out:gsub("^Z:(.-)%.exe", "%1")))
    end)

    it("ends with the file's exit code, or with 1 and a traceback", function()
      assert.equal(7, (support.neap("lua", file "os.exit(7)")))
      local code, _, err = support.neap("lua", file "\nerror 'boom'")
      assert.equal(1, code)
      contains(err, "sim.lua:2: boom", "stack traceback")
      assert.not_matches("neap/cli", err, 1, true)
      assert.same({ 1, "", "" }, { support.neap("lua", file "error()") })
    end)

    it("keeps the compiled code of thousands of loops", function()
      local path = file [[
        local flushes, loops = 0, {}
        jit.attach(function(what) if what == "flush" then flushes = flushes + 1 end end, "trace")
        for i = 1, 3000 do
          loops[i] = load "local sum = 0; for i = 1, 200 do sum = sum + i end"
          loops[i]()
        end
        print(flushes, require("jit.util").traceinfo(2000) ~= nil)]]
      assert.equal("0\ttrue\n", (succeeds("lua", path)))
    end)
  end)

  describe("run", function()
    it("prints the library's hash, on any threads and SIMD level", function()
      local path = file(COUNTER)
      local hash = support.deterministic(dofile(path), 20, { seed = 5, params = { count = 5000 } })
      for _, option in ipairs { "--threads=1", "--threads=2", "--threads=8", "--simd=baseline" } do
        assert.equal(
          hash .. "\n",
          (succeeds("run", path, "--ticks=20", "--seed=5", "--set=count=5000", "--hash", option))
        )
      end
    end)

    it("runs 600 ticks, and sums up in one line of stderr unless quiet", function()
      local out, err = succeeds("run", file(COUNTER), "--threads", "3", "--simd", "baseline")
      assert.equal("", out)
      assert.matches("^600 ticks in [^\n]* ticks/s%), 3 entities, 3 threads, SIMD baseline\n$", err)
      assert.same({ "", "" }, { succeeds("run", file(COUNTER), "--quiet") })
    end)

    it("runs exactly the ticks asked for, none included", function()
      local path = ticking "if ctx.tick > 12344 then print(ctx.tick) end"
      assert.equal("12345\nclosed\n", (succeeds("run", path, "--ticks", "12345")))
      assert.equal("set up", (succeeds("run", file(COUNTER), "--ticks", "0", "--set", "label=set up")))
    end)

    it(
      "takes the last of several values for a param, equals signs and all",
      function() assert.equal("a=b", (succeeds("run", file(COUNTER), "--set", "label=x", "--set", "label=a=b"))) end
    )

    it(
      "prints the hash after what finalizers print",
      function() assert.matches("^closed\n%x+\n$", (succeeds("run", ticking "", "--hash"))) end
    )

    it("ends when the script stops it", function()
      local _, err = succeeds("run", ticking "if ctx.tick == 77 then ctx:stop() end")
      contains(err, "77 ticks", "stopped by the script")
    end)

    it("profiles systems, sync points and packs on stderr", function()
      local out, err = succeeds("run", file(COUNTER), "--profile", "--ticks", "10")
      assert.equal("", out)
      assert.matches("\nmove [^\n]* 10 +30 ", err)
      contains(err, "\nslow ", "\n(sync points) ", "\nmotion ", "\n(script) ")
    end)

    it("profiles a tick's serial share, which is all of a tick that has only a main-thread system", function()
      local script = file [[
        return function(world)
          world:component("Position", { x = "f32", y = "f32" })
          world:component("Velocity", { x = "f32", y = "f32" })
          world:spawn_many(1e6, { Position = {}, Velocity = {} })
          local system = { name = "move", kernel = "motion.integrate" }
          if world:param("main", false) then
            system = { name = "move", write = { "Position" }, compile = false, parallel = false }
            function system.each(e) e.Position.x = e.Position.x + 1 end
          end
          world:system(system)
        end
      ]]
      local function share(...)
        local _, err = succeeds("run", script, "--profile", "--ticks", "20", ...)
        return tonumber(err:match "serial share of a tick is ([%d.]+)%%")
      end
      assert.equal(100, share("--threads", "2", "--set", "main=true"))
      assert.is_true(share("--threads", "2") < 100)
      assert.is_nil(share("--threads", "1"))
    end)

    it("reports a failure once and goes on under --on-error disable", function()
      local out, err = succeeds("run", ticking "assert(ctx.tick < 3, 'boom')", "--on-error", "disable")
      assert.equal("closed\n", out)
      assert.equal(1, select(2, err:gsub("boom", "")))
      contains(err, "sim.lua:5", "600 ticks", "1 system failed")
    end)

    it("fails when stdout can't be written #nowindows", function()
      for _, command in ipairs { "run --hash", "plan" } do
        local line = '"$0" ' .. command .. ' "$1" >/dev/full'
        local code, _, err = support.execute { "sh", "-c", line, support.program, file(COUNTER) }
        assert.equal(1, code)
        contains(err, "can't write to stdout")
      end
    end)
  end)

  describe("given a faulty script, exits with 1 and", function()
    it("names the file and line of a mistake", function()
      exits(1, { "run", file "\nreturn function(" }, "sim.lua:2:")
      exits(1, { "run", file "return {}" }, "sim.lua: a script must return a function(world), not a table")
      exits(1, { "run", file "" }, "sim.lua: a script must return a function(world)")
      for declaration, cause in pairs {
        ['w:component("A", { x = "f33" })'] = "f33",
        ['w:system { name = "a", raed = {}, run = print }'] = "raed",
        ['w:system { name = "a", read = { "Ghost" }, each = print }'] = "Ghost",
        ['w:system { name = "a", kernel = "motion.fly" }'] = "fly",
      } do
        exits(1, { "run", file("return function(w)\n" .. declaration .. "\nend") }, "sim.lua:2:", cause)
      end
    end)

    it("prints a cycle", function()
      local path = file [[return function(world)
        world:system { name = "hen", after = { "egg" }, run = print }
        world:system { name = "egg", after = { "hen" }, run = print }
      end]]
      exits(1, { "run", path, "--ticks", "0" }, "cycle", "hen", "egg")
      exits(1, { "plan", path }, "cycle", "hen", "egg")
    end)

    it("names a param that is unknown or of the wrong type", function()
      exits(1, { "run", file(COUNTER), "--set", "cuont=1" }, '"cuont"', '"count"')
      exits(1, { "plan", file(COUNTER), "--set", "cuont=1" }, '"cuont"', '"count"')
      exits(1, { "run", file(COUNTER), "--set", "count=many" }, '"count"', '"many"')
    end)

    it("names a pack that it can't find", function() exits(1, { "run", file(COUNTER), "--pack", "ghost" }, "ghost") end)

    it("says when memory or ids run out", function()
      exits(1, { "run", file(COUNTER), "--set", "count=1e6", "--max-memory", "4M" }, "memory")
      exits(1, { "run", file(COUNTER), "--set", "count=11", "--max-entities", "10" }, "entities")
    end)

    it("closes the world, with no hash, when a system fails", function()
      local path = ticking "assert(ctx.tick < 9, 'boom')"
      assert.equal("closed\n", (exits(1, { "run", path, "--hash" }, "sim.lua:5", '"work"', "tick 9", "boom")))
    end)

    it(
      "asks for UTF-8 in place of UTF-16",
      function() exits(1, { "run", file("\255\254" .. COUNTER:gsub(".", "%0\0")) }, "sim.lua", "UTF-8") end
    )
  end)

  describe("given files as people save them,", function()
    local function awkward_folder() return support.folder(("Mes scènes; 100% prêtes? "):rep(4)) end

    it("runs one with a BOM, a shebang and CRLF as a clean one", function()
      local saved = "\239\187\191#!/usr/bin/env neap\r\n" .. COUNTER:gsub("\n", "\r\n")
      local path = support.write(awkward_folder() .. "/é.lua", saved)
      assert.equal(succeeds("run", file(COUNTER), "--hash"), (succeeds("run", path, "--hash")))
    end)

    it("finds a script's modules from elsewhere, and keeps long paths whole in errors #nowindows", function()
      local folder = awkward_folder()
      local path = support.write(folder .. "/sim.lua", "return require 'rules'")
      support.write(
        folder .. "/rules.lua",
        "#!neap\r\nreturn function(w)\r\nw:system { name = 'a', run = function()\r\nerror 'x' end } end"
      )
      exits(1, { "run", path }, folder .. "/rules.lua:4:")
      local link = support.folder() .. "/link.lua"
      assert(require("lfs").link(path, link, true))
      exits(1, { "run", link }, folder .. "/rules.lua:4:")
      support.write(path, "\239\187\191\r\nreturn return")
      exits(1, { "run", path }, path .. ":2:")
    end)
  end)

  describe("on Ctrl-C", function()
    it("finishes the tick, closes the world, says where it stopped and exits with 130 #nowindows", function()
      local path = ticking "if ctx.tick == 5000 then C.raise(2); print 'finished' end"
      local out = exits(130, { "run", path, "--ticks=1e6", "--threads=2", "--hash" }, "interrupted after tick 5000\n")
      assert.equal(succeeds("run", ticking "", "--ticks=5000", "--hash"), out:match "^finished\n(.*)")
    end)

    it("from outside, ends a run with its save, and a sweep with its advice", function()
      local folder = support.folder()
      local path = file(([[return function(world)
        world:setup(function() assert(io.open(%q, "w")):close() end)
        world:system { name = "idle", run = function() end }
      end]]):format(folder .. "/started"))
      local line = '(until rm "$0/started" 2>/dev/null; do sleep 0.1; done; kill -INT $$) & exec "$@"'
      local function interrupt(command, ...)
        local code, _, err =
          support.execute { "sh", "-c", line, folder, support.program, command, path, "--ticks=1e12", ... }
        assert.equal(130, code, err)
        return err
      end
      contains(interrupt("run", "--save", folder .. "/a.neap"), "interrupted after tick")
      succeeds("inspect", folder .. "/a.neap")
      contains(interrupt("sweep", "--csv", folder .. "/a.csv"), "repeat the command to go on")
    end)

    it("ends at once the second time #nowindows", function()
      local out, err = exits(130, { "run", ticking "C.raise(2); C.usleep(150000); C.raise(2); print 'went on'" })
      assert.equal("", out)
      assert.not_matches("interrupted", err)
    end)
  end)

  it("shows progress on a terminal only, and clears it before the script prints #nowindows", function()
    local path = ticking "if ctx.tick == 1 then C.usleep(220000) else print 'hello' end"
    local line = ("%s run %s --ticks 2"):format(support.quote(support.program), support.quote(path))
    local code, screen = support.execute { "env", "TERM=xterm", "script", "-qec", line, "/dev/null" }
    assert.equal(0, code)
    contains(screen, "\rtick 1 of 2, 1 entity", "\r\27[Khello")
    assert.not_matches("tick 1 of", (select(2, succeeds("run", path, "--ticks", "2"))))
  end)
end)
