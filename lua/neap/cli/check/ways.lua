-- The ways in which `neap check` runs a script, each of which must give what the first does.
local C = require("neap.base.native").C
local cjson = require "cjson"
local ffi = require "ffi"

local ways = {}

---@class neap.Way
---@field name string
---@field cause string what is likely wrong if this is the first way to differ
---@field threads integer
---@field jit boolean
---@field compiles "all"|"none"|nil which bodies; by default those with compile = true
---@field reloads boolean? each tick is run in a fresh Lua state, from a save of the last

---@param threads integer how many count as many
---@return neap.Way[]
function ways.list(threads)
  local list = {
    { name = "on 1 thread" },
    {
      name = "a second time",
      cause = "it depends on something that changes from run to run, such as the order of pairs(), a clock, "
        .. "a table's address or a file; sort the keys, and use ctx.tick and ctx:random",
    },
    {
      name = ("on %d threads"):format(threads),
      threads = threads,
      cause = "a kernel or a parallel body keeps something between rows or batches, or touches what it doesn't "
        .. "declare; keep it in a component, or use a reduction",
    },
    {
      name = "with the JIT off",
      jit = false,
      cause = "LuaJIT computes something differently when it compiles it, as it does x^2, and math.min and math.max "
        .. "of NaN or -0; write x * x, and compare with < and >",
    },
    {
      name = "with every body compiled that can be",
      compiles = "all",
      cause = "Neap's compiler has a fault; please report it, and give that system compile = false",
    },
    {
      name = "through a save and load each tick",
      reloads = true,
      cause = "it keeps state that a save doesn't hold: in a Lua local or global, in math.random, in an object field "
        .. "or transient data, or by declaring something in a setup; keep it in a resource or component, or rebuild "
        .. "it in world:on_load",
    },
    {
      name = "with no body compiled",
      compiles = "none",
      cause = "a body with compile = true captures a table or function that changes after it is declared, or uses "
        .. "x^2, math.min or math.max; keep the data in a resource, and write x * x and neap.math.min",
    },
  }
  for _, way in ipairs(list) do
    way.threads, way.jit = way.threads or 1, way.jit ~= false
  end
  return list
end

---@param request neap.TrialRequest
---@return neap.Trial
local function apart(request)
  local failed = ffi.new "bool[1]"
  local reply =
    C.neap_bridge_call_apart(package.path, package.cpath, "neap.cli.check.trial", cjson.encode(request), failed)
  if reply == nil then error("out of memory", 0) end
  local text = ffi.string(reply)
  C.neap_bridge_free_reply(reply)
  if failed[0] then error(text, 0) end
  return cjson.decode(text)
end

---@class neap.Check
---@field args table
---@field seed string
---@field files string[] three scratch files: one for each side of a comparison, and one between ticks

---@class neap.Stretch
---@field ticks integer
---@field save string? as in neap.TrialRequest
---@field probe table?
---@field expected string[]? hashes; it may stop at the first that differs

local function reloading(check, way, stretch)
  local whole, between = { hashes = {}, runs = {} }, check.files[3]
  for tick = 0, stretch.ticks do
    local last = tick == stretch.ticks
    local trial = apart {
      args = check.args,
      seed = check.seed,
      way = way,
      load = tick > 0 and between or nil,
      ticks = math.min(tick, 1),
      save = last and stretch.save or between,
      probe = last and stretch.probe or nil,
    }
    local hash = trial.hashes[math.min(tick, 1) + 1]
    whole.hashes[tick + 1], whole.runs, whole.stopped, whole.problem = hash, trial.runs, trial.stopped, trial.problem
    whole.altered = tick > 0 and trial.hashes[1] ~= whole.hashes[tick]
    if trial.stopped or trial.problem or stretch.expected and hash ~= stretch.expected[tick + 1] then break end
  end
  return whole
end

---Runs the script one way, from its start. A way that reloads also says whether the last load `altered` the hash.
---@param check neap.Check
---@param way neap.Way
---@param stretch neap.Stretch
---@return neap.Trial|{ altered: boolean? }
function ways.run(check, way, stretch)
  if way.reloads then return reloading(check, way, stretch) end
  return apart {
    args = check.args,
    seed = check.seed,
    way = way,
    ticks = stretch.ticks,
    save = stretch.save,
    probe = stretch.probe,
  }
end

return ways
