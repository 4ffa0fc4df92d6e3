-- A world's methods for looking inside it.
local auto_parallel = require "neap.compile.auto_parallel"
local compile = require "neap.compile"
local errors = require "neap.base.errors"
local ffi = require "ffi"
local native = require "neap.base.native"
local patches = require "neap.packs.patches"
local states = require "neap.data.state"
local C, text = native.C, native.text

---@class neap.World
local World = require "neap.world.class"

---A hex string that is equal for worlds in equal states.
---@return string
function World:hash()
  local state = states.idle(self, "hash")
  local hex = ffi.new "char[33]"
  local problem = native.core.hash(state.vm, state.dispatch, hex)
  if problem then errors.fail("%s", problem) end
  return ffi.string(hex)
end

local NUMBERS =
  "entities tables strings memory timers dropped wakes threads sync_seconds serial_seconds parallel_seconds"

---@class neap.Stats
---@field entities integer
---@field tables integer
---@field strings integer
---@field memory integer bytes held by the core
---@field timers integer delayed events that are not yet due
---@field dropped integer commands that found their entity or component gone
---@field wakes integer times that work was offered to the workers
---@field threads integer
---@field simd string
---@field sync_seconds number under the option `profile`, as are the next two
---@field serial_seconds number
---@field parallel_seconds number

---@return neap.Stats
function World:stats()
  local state = states.open(self, "stats")
  C.neap_bridge_sweep_timers(state.bridge)
  local figures = C.neap_world_stats(state.handle)
  ---@type table<string, any>
  local stats = { simd = text(figures.simd) }
  for key in NUMBERS:gmatch "%S+" do
    stats[key] = tonumber(figures[key])
  end
  return stats
end

---The failures under on_error = "disable", oldest first. `undone` is the pack whose patch was undone for one.
---@return { system: string, tick: integer, kind: string, message: string, undone: string? }[]
function World:failures()
  local state, list = states.open(self, "failures"), {}
  while true do
    local failure = C.neap_world_failure(state.handle, #list)
    if failure == nil then return list end
    list[#list + 1] = {
      system = text(failure.system),
      tick = tonumber(failure.tick),
      kind = text(failure.kind),
      message = text(failure.message),
      undone = state.undone_by and state.undone_by[#list + 1] or nil,
    }
  end
end

---@class neap.PlanEntry
---@field name string
---@field source string?
---@field phase string? nil for an observer
---@field stage integer? from 1 in each phase; nil outside the tick
---@field group integer? the same for kernels that are fused
---@field kernel string?
---@field pack string?
---@field patches neap.PatchEntry[]? oldest first
---@field conflicts neap.Conflict[]?
---@field billed table<string, number>? if it has been patched: its seconds by pack, with "" for the game
---@field where string "all threads", "one thread" or "main thread"
---@field why string? what keeps it off all threads
---@field once_busy "all threads"? where it will run once it is busy, if that is elsewhere
---@field body string? of a Lua system: "lua" on the main thread, "parallel" or "compiled"
---@field not_compiled string? what keeps a Lua body from being compiled
---@field obstacles string[]? all such things
---@field warnings string[]? mistakes that the compiler has noticed in it
---@field will_compile true? it fits, and will be compiled once it is busy
---@field minor true? it is unlikely to be busy: a `run` body with no loop, or one or an observer that changes nothing
---@field not_parallel string? what keeps an `each` body that isn't compiled on the main thread
---@field will_parallel true? it is pure, and will be tried on all threads once it is busy
---@field not_jitted string? under `profile`: where and why LuaJIT failed to compile it
---@field every integer
---@field when string?
---@field order string?
---@field enabled boolean
---@field uses table<string, string[]> the names under each key, such as `read`
---@field waits { system: string, cause: string }[]
---@field members string[]? a schedule's, as declared
---@field systems neap.PlanEntry[]? those that a schedule runs, in their listed order, with their stages there
---@field runs integer
---@field rows integer
---@field seconds number under the option `profile`

local function plan_entry(from)
  ---@type table<string, any>
  local entry = { enabled = from.enabled, stage = from.stage > 0 and from.stage or nil, uses = {}, waits = {} }
  entry.group = from.group > 0 and from.group or nil
  for key in ("name source phase kernel pack where why when order"):gmatch "%S+" do
    entry[key] = text(from[key])
  end
  for key in ("every runs rows seconds"):gmatch "%S+" do
    entry[key] = tonumber(from[key])
  end
  local use, wait = from.uses, from.waits
  while use.key ~= nil do
    local key = ffi.string(use.key)
    entry.uses[key] = entry.uses[key] or {}
    table.insert(entry.uses[key], text(use.name))
    use = use + 1
  end
  while wait.system ~= nil do
    table.insert(entry.waits, { system = text(wait.system), cause = text(wait.cause) })
    wait = wait + 1
  end
  return entry
end

---For a body that is on the main thread only as it is Lua.
local function foresee(entry)
  if entry.will_compile or entry.will_parallel then
    entry.once_busy = "all threads"
    entry.why = entry.will_compile and "only until it is busy" or "until it is busy, and all threads prove faster"
  else
    entry.why = "its body is neither compiled nor parallel"
  end
end

local function read_plan(state, schedule)
  local entries, plan = ffi.new "const neap_plan_entry *[1]", {}
  local status = schedule and C.neap_world_plan_schedule(state.handle, schedule, entries)
    or C.neap_world_plan(state.handle, entries)
  if status ~= 0 then error(states.core_error(state), 0) end
  while entries[0][#plan].name ~= nil do
    plan[#plan + 1] = plan_entry(entries[0][#plan])
  end
  for _, entry in ipairs(plan) do
    local system = state.named[entry.name]
    entry.body = system and (system.parallel and "parallel" or "lua")
    entry.not_jitted = system and text(C.neap_bridge_jit_note(state.bridge, entry.name))
    entry.patches, entry.conflicts = patches.describe(state, "system", entry.name)
    if entry.patches or state.patches.billed[entry.name] then entry.billed = patches.bill(state, entry.name) end
    if system then compile.explain(system, entry) end
    if system then auto_parallel.explain(system, entry) end
    if entry.why == compile.ONLY_LUA then foresee(entry) end
    if state.schedules and state.schedules[entry.name] then
      entry.members, entry.uses.members, entry.systems = entry.uses.members or {}, nil, read_plan(state, entry.name)
    end
  end
  return plan
end

---The systems in the listed order, then the manual ones and the schedules, then the observers.
---@return neap.PlanEntry[]
function World:plan() return read_plan(states.idle(self, "plan")) end
