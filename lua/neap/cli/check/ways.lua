-- The ways in which `neap check` runs a script, each of which must give what the first does.
local process = require "neap.cli.check.process"

local ways = {}

---@class neap.Way
---@field name string
---@field cause string what is likely wrong if this is the first way to differ
---@field threads integer
---@field jit boolean
---@field compiles "all"|"none"|nil which bodies; by default those with compile = true
---@field unshared boolean? parallel bodies run as ordinary ones
---@field reversed boolean? keys that are tables are walked in the opposite order
---@field guarded "start"|"end"|nil which end of a kernel's arrays touches a guard page
---@field later boolean? it waits for os.time to change before it starts
---@field packs neap.PackOrder?
---@field reloads boolean? each tick is run in a new process, from a save of the last

---@param threads integer how many count as many
---@return neap.Way[]
function ways.list(threads)
  local list = {
    { name = "on 1 thread" },
    {
      name = "in a second process",
      later = true,
      cause = "Lua code or a kernel depends on something that changes from run to run, such as a clock, a file or "
        .. "other outside input, an address, or the order of a table keyed by tables; use ctx.tick, math.random and "
        .. "params",
    },
    {
      name = ("on %d threads"):format(threads),
      threads = threads,
      cause = "a kernel keeps something between rows or batches, depends on its batch, or touches what it doesn't "
        .. "declare; keep it in a component, or use a reduction",
    },
    {
      name = "with the JIT off",
      jit = false,
      cause = "it takes # of a list with holes, or depends on timing, the collector or the jit library; if it does "
        .. "none of those, Neap has a fault, so please report it",
    },
    {
      name = "with every body compiled that can be",
      compiles = "all",
      cause = "Neap's compiler has a fault; please report it, and give that system compile = false",
    },
    {
      name = "with no body compiled",
      compiles = "none",
      cause = "a body with compile = true reads a table that is marked neap.constant but changes; if none does, "
        .. "Neap's compiler has a fault, so please report it",
    },
    {
      name = "with parallel bodies on the main thread",
      compiles = "none",
      unshared = true,
      cause = "a parallel body's copy of a table is not like the original: the table is marked neap.constant but "
        .. "changes, is a list with holes whose # is taken, or is keyed by tables and walked",
    },
    {
      name = "with tables keyed by tables in reverse order",
      compiles = "none",
      unshared = true,
      reversed = true,
      cause = "it depends on the order in which pairs or next walks a table keyed by tables, which is that of their "
        .. "addresses; key it by ids or names, or keep a list beside it",
    },
    {
      name = "through a save and load each tick",
      reloads = true,
      cause = "it depends on something that a save doesn't hold: transient data, a table marked neap.transient or "
        .. "neap.constant, a kernel's own memory, # of a list with holes, or what a setup declared; keep it in plain "
        .. "variables or components, or rebuild it in world:on_load",
    },
  }
  for _, way in ipairs(list) do
    way.threads, way.jit = way.threads or 1, way.jit ~= false
  end
  return list
end

---@class neap.Check
---@field args table
---@field folder string for scratch files
---@field has_walked boolean? some run has walked a table that is keyed by tables

---@class neap.Stretch
---@field ticks integer
---@field save string? as in neap.CheckRequest
---@field hash_log table?
---@field expected string[]? hashes; it may stop at the first that differs

local function add_new(list, lines)
  for _, line in ipairs(lines or {}) do
    if not list[line] then
      list[line], list[#list + 1] = true, line
    end
  end
end

local function reloading(check, way, stretch)
  local whole, between = { hashes = {}, runs = {}, walks = {}, unsaved = {} }, check.folder .. "/between"
  for tick = 0, stretch.ticks do
    local last = tick == stretch.ticks
    local outcome = process.run(check.folder, {
      args = check.args,
      way = way,
      load = tick > 0 and between or nil,
      ticks = math.min(tick, 1),
      save = last and stretch.save or between,
      hash_log = last and stretch.hash_log or nil,
    })
    local hash = outcome.hashes[math.min(tick, 1) + 1]
    whole.hashes[tick + 1], whole.runs, whole.stopped, whole.problem =
      hash, outcome.runs, outcome.stopped, outcome.problem
    whole.altered = tick > 0 and outcome.hashes[1] ~= whole.hashes[tick]
    if outcome.stopped or outcome.problem or stretch.expected and hash ~= stretch.expected[tick + 1] then break end
    -- What one save loses is missing from the later ones, and may only matter much later.
    add_new(whole.unsaved, outcome.unsaved)
  end
  return whole
end

---Runs the script one way, from its start. A way that reloads also says whether the last load `altered` the hash,
---and has in `unsaved` what any of its saves could not hold.
---@param check neap.Check
---@param way neap.Way
---@param stretch neap.Stretch
---@return neap.CheckOutcome|{ altered: boolean? }
function ways.run(check, way, stretch)
  if way.reloads then return reloading(check, way, stretch) end
  if way.later then process.await_next_second() end
  return process.run(check.folder, {
    args = check.args,
    way = way,
    ticks = stretch.ticks,
    save = stretch.save,
    hash_log = stretch.hash_log,
  })
end

return ways
