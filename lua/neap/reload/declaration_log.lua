-- Logs each declaration made on a world, and the script that made it. A hot reload replays the log on a new world, with
-- one script replaced. Entries that a later call undoes are removed, so the log grows only as the world does.
local tables = require "neap.base.tables"
local World = require "neap.world.class"
local errors = require "neap.base.errors"
local names = require "neap.systems.names"
local queries = require "neap.access.queries"
local schedules = require "neap.systems.schedules"
local specs = require "neap.bodies.specs"
local states = require "neap.data.state"
local systems = require "neap.systems"
local C = require("neap.base.native").C

---@class neap.LogEntry
---@field method string
---@field arguments table with their count under `n`
---@field where string?
---@field pack string? whose setup made the call
---@field subject string? what it declares; a later entry with the same subject may replace it
---@field changes table? a patch's: the keys that it changed, each with its value in a list
---@field entries neap.LogEntry[]? for a script, what it declared
---@field setup function? for a script, its first setup
---@field spawned integer? for a script, how many entities it added while declaring

---@class neap.DeclarationLog
---@field entries neap.LogEntry[]
---@field script neap.LogEntry? the one that is declaring
---@field inside boolean? a logged call is in progress, so the calls that it makes are not logged
---@field busy integer how many calls are in progress during which a reload is refused
---@field begun boolean? the world's setups have run, or a save was loaded instead
---@field is_loaded boolean? a save was loaded
---@field switches table<string, boolean> what scripts and packs have enabled and disabled
---@field created_at number when the world was made, by the file system's clock

---@class neap.State
---@field declaration_log neap.DeclarationLog?

local declaration_log = {}

---@param state neap.State
---@return neap.DeclarationLog
function declaration_log.of(state)
  state.declaration_log = state.declaration_log
    or { entries = {}, busy = 0, switches = {}, created_at = C.neap_bridge_file_now() }
  return state.declaration_log
end

local function remove_where(entries, is_removed)
  local kept, last = 0, nil
  for i = 1, #entries do
    local entry = entries[i]
    entries[i] = nil
    if is_removed(entry) then
      last = entry
    else
      kept = kept + 1
      entries[kept] = entry
    end
  end
  return last
end

local function spec_of(state, name)
  local declared = state.declared[name]
  return declared and declared.spec or state.templates[name]
end

---Logs a patch. Repeated patches from one line, as from a slider, are merged into one entry that sets their final
---values.
local function note_patch(entry, entries, state, before)
  local name, after = entry.arguments[1], spec_of(state, entry.arguments[1])
  entry.subject = "system " .. name
  local earlier = remove_where(
    entries,
    function(other) return other.changes and other.subject == entry.subject and other.where == entry.where end
  )
  local changes = earlier and earlier.changes or {}
  for _, side in ipairs { before, after } do
    for key in pairs(side) do
      if changes[key] or not tables.is_same(before[key], after[key]) then changes[key] = { after[key] } end
    end
  end
  entry.changes = changes
  if not earlier then return end
  entry.arguments[2] = function(spec)
    for key, value in pairs(changes) do
      spec[key] = specs.copy_list(value[1])
    end
  end
end

local function system(entry, _, state) entry.subject = "system " .. names.full(state, entry.arguments[1].name) end

---Logs a removal. If the same list has the declaration, both are dropped.
local function removal(kind)
  return function(entry, entries)
    local subject, declared = kind .. " " .. entry.arguments[1], false
    remove_where(entries, function(other)
      declared = declared or other.subject == subject and not other.changes
      return other.subject == subject
    end)
    return declared
  end
end

local function latest(entry, entries, subject)
  entry.subject = subject
  remove_where(entries, function(other) return other.subject == subject end)
end

local remove_system = removal "system"

---A schedule has made its members manual, so it stays. So does a member's removal, which lets it be absent.
local function note_removal(entry, entries, state, before)
  if before and before.members then return false end
  local name = entry.arguments[1]
  local is_undone = remove_system(entry, entries)
  if not schedules.listing(state, name)[1] then return is_undone end
  latest(entry, entries, "removal " .. name)
end

---A pack that is loaded and unloaded over and over is listed once.
local function note_unloading(entry, entries)
  local count, name = #entries, entry.arguments[1]
  local loaded, unloaded, first = entries[count], entries[count - 1], entries[count - 2]
  local again = first
    and loaded.method == "pack"
    and first.method == "pack"
    and tables.is_same(loaded.arguments, first.arguments)
    and unloaded.method == "unload_pack"
    and unloaded.arguments[1] == name
  if again then entries[count] = nil end
  return again
end

local function nothing() end

-- The methods that are logged, each with a function that tidies the log first. If that returns true, the new entry is
-- dropped.
---@type table<string, fun(entry: neap.LogEntry, entries: neap.LogEntry[], state: neap.State, before: table?): any>
local METHODS = {
  system = system,
  observe = system,
  background = system,
  patch = note_patch,
  schedule = function(entry, _, state) entry.subject = "system " .. names.full(state, entry.arguments[1]) end,
  remove_system = note_removal,
  task = function(entry) entry.subject = "task " .. entry.arguments[1] end,
  remove_task = removal "task",
  camera = function(entry, entries) latest(entry, entries, "camera") end,
  unload_pack = note_unloading,
  reload_pack = function(entry, entries)
    latest(entry, entries, "library " .. entry.arguments[1])
    return entry.arguments[2] == nil
  end,
  setup = function(_, entries, state)
    if not state.setups[2] then remove_where(entries, function(other) return other.method == "setup" end) end
  end,
}
local PLAIN = "component resource event relation index grid rule prefab phase pack metric view migrate on_load on_close"
for method in (PLAIN .. " table extend thread pack_all"):gmatch "%S+" do
  METHODS[method] = nothing
end

local TAKES_SYSTEM = { patch = true, remove_system = true, enable = true }

local function wrap(method, around)
  local call = assert(rawget(World, method), "require neap before neap.reload")
  rawset(World, method, function(world, ...)
    local state = states.of(world)
    if not state then return call(world, ...) end
    return around(declaration_log.of(state), call, world, ...)
  end)
end

local function finish(self, ok, ...)
  self.busy = self.busy - 1
  if not ok then error(..., 0) end
  return ...
end

local function call_busy(self, call, ...)
  self.busy = self.busy + 1
  return finish(self, pcall(call, ...))
end

for method, note in pairs(METHODS) do
  wrap(method, function(self, call, world, ...)
    if self.inside then return call(world, ...) end
    local state = states.of(world)
    local name = TAKES_SYSTEM[method] and names.guess(state, (...))
    local before = name and spec_of(state, name)
    self.inside = true
    local ok, problem = pcall(call_busy, self, call, world, ...)
    self.inside = false
    -- A system is gone even if its last exit failed.
    if ok or method == "remove_system" and before and not spec_of(state, name) then
      -- The caller may change its tables afterwards. One that lies deeper, or has a metatable, may be an object.
      local arguments = tables.copy({ n = select("#", ...), ... }, 3, getmetatable)
      arguments[1] = name or arguments[1]
      local entry = { method = method, arguments = arguments, where = errors.where(), pack = state.pack }
      local entries = (self.script or self).entries
      if not note(entry, entries, state, before) then entries[#entries + 1] = entry end
    end
    if not ok then error(problem, 0) end
  end)
end

wrap("use", function(self, call, world, body)
  if self.inside or self.script then return call(world, body) end
  local script = { method = "use", arguments = { body }, entries = {} }
  local state = states.idle(world, "use")
  local setups = state.setups
  local first, count = #setups + 1, queries.count(state)
  self.script = script
  local ok, problem = pcall(call_busy, self, call, world, body)
  self.script, script.setup = nil, setups[first]
  if not ok then error(problem, 0) end
  script.spawned = state.handle and queries.count(state) - count
  table.insert(self.entries, script)
  return world
end)

-- Between ticks, whether a system is enabled is state. While a script declares, it is code.
wrap("enable", function(self, call, world, name, on)
  call(world, name, on)
  if not (self.script or self.inside) then return end
  name = names.guess(states.of(world), name)
  self.switches[name] = on ~= false
  if not self.script or self.inside then return end
  table.insert(self.script.entries, { method = "enable", arguments = { name, on, n = 2 } })
end)

wrap("start", function(self, call, world)
  self.begun = true
  return call_busy(self, call, world)
end)

for _, method in ipairs { "load", "restore", "apply" } do
  wrap(method, function(self, call, world, ...)
    local report = call_busy(self, call, world, ...)
    self.begun, self.is_loaded = true, true
    return report
  end)
end

wrap("close", function(self, call, world)
  local hot_reload = states.of(world).hot_reload
  if hot_reload and not states.of(world).stepping and states.idle(world, "close") then hot_reload:before_closing() end
  return call_busy(self, call, world)
end)

---Replays a call as if from its original file and line, which error messages name and relative pack paths depend on.
local function call_again(world, entry)
  local file, line = (entry.where or ""):match "^(.*):(%d+)$"
  local text = "local method, arguments, unpack, world = ... method(world, unpack(arguments, 1, arguments.n))"
  local chunk = assert(load(("\n"):rep((tonumber(line) or 1) - 1) .. text, file and "@" .. file or errors.GENERATED))
  local state, arguments = states.of(world), tables.shallow(entry.arguments)
  -- The name is a full one, so it must not be taken for the bare name of a pack's system.
  if TAKES_SYSTEM[entry.method] and state.declared[arguments[1]] then arguments[1] = "/" .. arguments[1] end
  state.pack = state.packs.loaded[entry.pack or ""] and entry.pack or nil
  local ok, problem = pcall(chunk, World[entry.method], arguments, unpack, world)
  state.pack = nil
  if not ok then error(problem, 0) end
end

-- For each of these methods, a test that its target still exists. The old script may have been what declared it.
local NEEDS = {
  patch = spec_of,
  remove_system = spec_of,
  enable = spec_of,
  unload_pack = function(state, name) return state.packs.loaded[name] end,
  reload_pack = function(state, name) return state.packs.loaded[name] end,
}

---Replays an entry of another world's log.
---@param world neap.World
---@param entry neap.LogEntry
function declaration_log.replay(world, entry)
  local state, needs = states.idle(world, "reload"), NEEDS[entry.method]
  if entry.entries then
    world:use(function()
      for _, inner in ipairs(entry.entries) do
        declaration_log.replay(world, inner)
      end
    end)
    local entries = declaration_log.of(state).entries
    entries[#entries].arguments, entries[#entries].spawned = entry.arguments, entry.spawned
  elseif entry.method == "remove_task" then
    pcall(call_again, world, entry)
  elseif not needs or needs(state, entry.arguments[1]) then
    call_again(world, entry)
  elseif entry.method == "remove_system" then
    systems.excuse(state, entry.arguments[1])
  end
end

return declaration_log
