-- What the specs of crashes and hangs share. Their worlds live in child processes, where a fault that escapes ends
-- only the child.
local assert = require "luassert"
local platforms = require "neap.base.platforms"
local support = require "spec.support"

local faulty = {}

---The exit code of a process that called abort.
faulty.ABORTED = platforms.IS_WINDOWS and 3 or 128 + 6

local PRELUDE = [[
local neap, library = require "neap", %q
local sleep = require("neap.base.native").C.neap_bridge_sleep
local function declare(world, count)
  world:component("Value", { n = "i32" })
  world:component "Mark"
  world:resource("Ticks", { n = "i32" })
  world:pack(library)
  world:spawn_many(count, { Value = {} }, function(e, i) e.Value.n = i end)
  world:system { name = "count", write = { "Ticks" }, run = function(ctx) ctx.res.Ticks.n = ctx.res.Ticks.n + 1 end }
  return world
end
local function make(options, count) return declare(neap.world(options), count or 20000) end
local function show(world)
  for _, failure in ipairs(world:failures()) do print(failure.system, failure.tick, failure.kind, failure.message) end
end
]]

---Writes a script that can use `neap`, `declare`, `make`, `show` and `sleep`. The text's lines keep their numbers.
function faulty.script(text)
  local prelude = PRELUDE:format(support.library "faulty"):gsub("\n", " ")
  return support.write(support.folder() .. "/sim.lua", prelude .. text)
end

---Runs the neap program, but not for ever.
function faulty.neap(...) return support.execute { "timeout", "-s", "KILL", "60", support.program, ... } end

---Runs a script, formatted with the rest, as a library user would. It must succeed; returns its stdout.
function faulty.output(text, ...)
  local code, out, problems = faulty.neap("lua", faulty.script(text:format(...)))
  assert.equal(0, code, out .. problems)
  return out
end

---Asserts that the text has each of the others in it, `times` times.
function faulty.says(text, times, ...)
  for _, part in ipairs { ... } do
    local _, found = text:gsub(part:gsub("%p", "%%%0"), "")
    assert.equal(times, found, ("how often %q is in:\n%s"):format(part, text))
  end
end

return faulty
