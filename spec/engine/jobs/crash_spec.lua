local faulty = require "spec.support.faulty"
local support = require "spec.support"
local output, says = faulty.output, faulty.says

describe("a kernel that crashes", function()
  after_each(support.cleanup)

  local CAUSES = {
    { "null", "a bad pointer (null)" },
    { "recurse", "stack overflow" },
    { "recurse_calling", "stack overflow" },
    { "quit", "it called abort" },
    { "trap", "an illegal instruction" },
    { "bad_text", "a bad pointer" },
    { "bad_values", "a bad pointer" },
  }
  -- Other processors give 0.
  if jit.arch == "x64" then table.insert(CAUSES, { "divide", "integer division by zero" }) end

  for _, cause in ipairs(CAUSES) do
    local kernel, words = unpack(cause)
    it(("by %s is switched off and named, and leaves one hash on 1, 2 and 8 threads"):format(kernel), function()
      local out = output(
        [[
        for _, threads in ipairs { 1, 2, 8 } do
          local world = make { threads = threads, on_error = "disable" }
          world:component("Name", { text = "string" })
          world:system { name = "bad", kernel = "faulty.%s", params = { tick = 1, from = 700 } }
          world:step(5)
          world:spawn { Name = { text = "still here" } }
          show(world)
          print("ticks", world.res.Ticks.n, "marks", world:count { with = { "Mark" } }, "hash", world:hash())
          world:close()
        end]],
        kernel
      )
      says(out, 3, "bad\t1\tcrash\t", "it crashed: " .. words, "ticks\t5\tmarks\t0\t", out:match "hash\t%x+")
      says(out, 3, ('(system "bad", kernel "faulty.%s", pack "faulty", tick 1)'):format(kernel))
    end)
  end

  it("makes step raise under stop, as often as it is stepped, and the world goes on without it", function()
    local out = output [[
      local world = make { threads = 2, deadline = 30 }
      world:system { name = "bad", kernel = "faulty.quit" }
      for _ = 1, 20 do print(pcall(world.step, world, 5)) end
      print("at", world.tick)
      world:remove_system "bad"
      print("ran", (world:step(3)))]]
    says(out, 20, "sim.lua:2: it crashed: it called abort", "tick 2)")
    says(out, 1, "at\t1\n", "ran\t3\n")
  end)

  it("lets the kernels beside and after it run, and crash in their turn", function()
    local out = output [[
      local world = make({ threads = 1, on_error = "disable" }, 10)
      world:system { name = "first", kernel = "faulty.null" }
      world:system { name = "second", kernel = "faulty.trap" }
      world:system { name = "later", kernel = "faulty.quit", after = { "second" } }
      world:system { name = "third", kernel = "faulty.null", params = { tick = 0 } }
      world:step()
      local last
      world:each({ read = { "Value" } }, function(e) last = e.id end)
      world:remove(last, "Mark")
      world:step()
      show(world)
      print("marked", world:has(last, "Mark"))]]
    says(out, 1, "first\t2\tcrash\t", "second\t2\tcrash\t", "later\t2\tcrash\t", "marked\ttrue")
  end)

  it("is caught in a manual run", function()
    local out = output [[
      local world = make { threads = 1, deadline = 30 }
      world:system { name = "bad", kernel = "faulty.null", phase = "manual", params = { tick = 0 } }
      print(pcall(world.run, world, "bad"))
      print("ran", (world:step(2)))]]
    says(out, 1, "false\t", "a bad pointer", 'system "bad"', "ran\t2\n")
  end)

  it("is reported by the error that it gave just before", function()
    local out = output [[
      local world = make { threads = 1, on_error = "disable" }
      world:system { name = "bad", kernel = "faulty.fail_first" }
      world:step(3)
      show(world)]]
    says(out, 1, "bad\t2\terror\t", "no road")
  end)

  it("leaves the rows that it wrote as news to a change filter", function()
    local out = output [[
      local world, seen = make({ threads = 1, on_error = "disable" }, 100), 0
      world:system { name = "watch", changed = { "Value" }, each = function() seen = seen + 1 end }
      world:step()
      world:system { name = "bad", kernel = "faulty.write_null", params = { from = 41 } }
      world:step(3)
      print("seen", seen - 100)]]
    says(out, 1, "seen\t40\n")
  end)

  it("on a parent doesn't keep the threads that have its children waiting", function()
    local out = output [[
      local world = make({ threads = 8, on_error = "disable" }, 0)
      for i = 1, 3000 do
        world:relate(world:spawn { Value = {} }, "ChildOf", world:spawn { Value = { n = i } })
      end
      world:system { name = "bad", kernel = "faulty.inherit_null", params = { from = 2900 } }
      world:step(3)
      show(world)]]
    says(out, 1, "bad\t1\tcrash\t")
  end)

  it("is caught in a world that a system of another world steps", function()
    local out = output [[
      local outer, inner = make { threads = 1, on_error = "disable" }, make { threads = 2, on_error = "disable" }
      inner:system { name = "inner", kernel = "faulty.null" }
      outer:system { name = "nest", run = function() inner:step() end }
      outer:system { name = "outer", kernel = "faulty.trap", params = { tick = 3 } }
      outer:step(4)
      show(inner)
      show(outer)]]
    says(out, 1, "inner\t2\tcrash\t", "outer\t3\tcrash\t")
    says(out, 0, "nest")
  end)

  it("is caught once any system has a deadline", function()
    local out = output [[
      local world = make { threads = 2 }
      world:step()
      world:system { name = "bad", kernel = "faulty.recurse" }
      world:system { name = "timed", deadline = 30, run = function() end }
      print(pcall(world.step, world))]]
    says(out, 1, "stack overflow")
  end)

  it("ends a library user's process unless the guard was asked for", function()
    for _, options in ipairs { "{}", "{ deadline = false }" } do
      local script = ('local w = make %s w:system { name = "bad", kernel = "faulty.quit" } w:step(2)'):format(options)
      assert.equal(faulty.ABORTED, (faulty.neap("lua", faulty.script(script))))
    end
  end)

  it("ends neap run with a report and 1, even with no deadline", function()
    local script = faulty.script 'return function(w) declare(w, 9):system { name = "bad", kernel = "faulty.null" } end'
    local code, _, problems = faulty.neap("run", script, "--deadline", "false")
    assert.equal(1, code, problems)
    says(problems, 1, "sim.lua:1: it crashed: a bad pointer", 'pack "faulty", tick 2')
    code, _, problems = faulty.neap("run", script, "--on-error", "disable")
    assert.equal(0, code, problems)
    says(problems, 1, "(switched off)", "600 ticks")
  end)
end)

describe("a Lua system that crashes through the FFI", function()
  after_each(support.cleanup)

  it("ends the process, but is named", function()
    local script = faulty.script [[
      local ffi = require "ffi"
      ffi.cdef "void abort(void);"
      return function(world) world:system { name = "raw", run = function() ffi.C.abort() end } end]]
    local code, _, problems = faulty.neap("run", script)
    assert.equal(faulty.ABORTED, code)
    says(problems, 1, 'while system "raw" was running')
  end)
end)

describe("a kernel that changes the floating-point mode", function()
  after_each(support.cleanup)

  it("changes nothing that other systems compute, on 1, 2 or 8 threads", function()
    local library = support.library "faulty"
    local function hash(meddles)
      return (
        support.deterministic(function(world)
          world:pack(library)
          world:component("Value", { n = "i32" })
          world:component "Mark"
          world:component("Position", { x = "f32", y = "f32" })
          world:component("Velocity", { x = "f32", y = "f32" })
          world:spawn_many(30000, { Value = {}, Position = {}, Velocity = {} }, function(e, i) e.Velocity.x = i / 7 end)
          world:system { name = "meddle", kernel = "faulty.round_up" }
          world:system { name = "move", kernel = "motion.integrate" }
          world:enable("meddle", meddles)
          world:step(5)
          world:enable("meddle", true)
        end, 0)
      )
    end
    assert.equal(hash(false), hash(true))
  end)
end)
