-- Reconciles a loaded save with a world that may have been declared differently: its params, its packs and their
-- setups.
local World = require "neap.world.class"
local errors = require "neap.base.errors"
local failed_patches = require "neap.packs.failed_patches"
local ffi = require "ffi"
local names = require "neap.systems.names"
local origin = require "neap.data.origin"
local pack_data = require "neap.data.pack_data"
local params = require "neap.world.params"
local setups = require "neap.world.setups"
local states = require "neap.data.state"
local tables = require "neap.base.tables"
local upgrades = require "neap.packs.upgrades"
local C = require("neap.base.native").C

---@class neap.State
---@field origin neap.Origin of the last load, with the params that the world was given; see resuming.origin_of
---@field chosen table<string, true> the params that its options set
---@field pending_load string? the option `load`, until the world starts
---@field has_loaded boolean? a save is in place, though a failed migration may have left it pending
---@field dt number
---@field pack_setups function[]? those that have run, or that a load has skipped

local resuming = {}

local function show(value) return type(value) == "table" and "a table" or errors.show(value) end

---What a save of the world would record now.
---@param state neap.State
---@return neap.Origin
function resuming.origin_of(state)
  local now = { is_noted = true, dt = state.dt, undone = failed_patches.record(state) }
  now.params, now.packs = tables.shallow(state.origin.params), tables.shallow(state.origin.packs)
  now.versions, now.removed = tables.shallow(state.origin.versions), {}
  for name in pairs(state.origin.removed) do
    now.removed[name] = not state.declared[name] or nil
  end
  now.in_setup = setups.record(state)
  for name, value in pairs(now.params) do
    if type(value) == "string" and state.params[name] then
      now.params[name] = origin.record(state.params[name].value)
    end
  end
  now.asked, now.systems = {}, state.origin.systems
  now.data, now.migrated = pack_data.all(state), {}
  for name, asked in pairs(state.params) do
    now.asked[name] = asked.by_declaring and show(origin.record(asked.value)) or nil
  end
  for name, pack in pairs(state.packs.loaded) do
    now.packs[name] = not pack.standard and pack.version or nil
  end
  for name, version in pairs(state.origin.migrated) do
    if version ~= now.packs[name] then now.migrated[name] = version end
  end
  for name, migrations in pairs(state.migrations or {}) do
    now.versions[name] = now.versions[name] or migrations[#migrations].number
  end
  return now
end

local function is_same(a, b)
  if type(a) == "table" and type(b) == "table" then return a.digest == b.digest end
  return tables.is_identical(a, b)
end

local ADVICE = "make the world with neap.world { load = … }, or %s"

local function compare_param(state, saved, name, report)
  local asked, was = state.params[name], saved.params[name]
  local now = state.origin.params[name]
  if asked and (type(now) ~= "table" or state.given[name] == nil) then now = origin.record(asked.value) end
  if was == nil then
    if not state.chosen[name] then return end
    if asked and is_same(now, origin.record(asked.default)) then return end
  elseif now == nil and type(was) ~= "table" or is_same(now, was) or is_same(now, params.convert(was, now)) then
    return
  elseif not asked and (now == nil or is_same(params.convert(now, was), was)) then
    return
  end
  local before = was == nil and "was not set" or "was " .. show(was)
  if not state.chosen[name] then
    local advice = ADVICE:format "set it under `params`"
    errors.fail('the param "%s" %s in the save, and this world has %s; %s', name, before, show(now), advice)
  end
  local line = 'differs: the param "%s" is %s, and %s in the save; data that was made from it stays as saved'
  report[#report + 1] = line:format(name, show(now), before)
end

---Reports each param that was set and that declaring no longer asks for, and each default that has changed.
---@param state neap.State
---@param saved neap.Origin
---@param report string[]
function resuming.compare_asked(state, saved, report)
  for _, name in ipairs(tables.sorted_keys(saved.asked)) do
    local asked, was, line = state.params[name], saved.asked[name], nil
    local now = asked and show(origin.record(asked.value))
    if not asked and saved.params[name] ~= nil then
      line = ('differs: the param "%s" was set to %s, and declaring no longer asks for it'):format(name, was)
    elseif asked and saved.params[name] == nil and not state.chosen[name] and now ~= was then
      line = ('differs: the default of the param "%s" is now %s, and was %s'):format(name, now, was)
    end
    report[#report + 1] = line and line:gsub("%c", "?")
  end
end

---Returns a line for each difference from the save's origin. Raises if a param or `dt` differs and the user didn't set
---it.
---@param state neap.State
---@param saved neap.Origin
---@return string[] report
function resuming.compare(state, saved)
  local report, listed = {}, tables.shallow(saved.params)
  if saved.dt ~= state.dt and not state.options.dt then
    local advice = ADVICE:format "set the option `dt`"
    errors.fail("the save has a dt of %.17g, and this world has %.17g; %s", saved.dt, state.dt, advice)
  end
  for name in pairs(saved.is_noted and state.origin.params or {}) do
    listed[name] = true
  end
  for _, name in ipairs(tables.sorted_keys(listed)) do
    compare_param(state, saved, name, report)
  end
  resuming.compare_asked(state, saved, report)
  for _, name in ipairs(tables.sorted_keys(saved.packs)) do
    local pack, line = state.packs.loaded[name], 'differs: the pack "%s" is %s, and was version %s in the save'
    if not pack or pack.version ~= saved.packs[name] then
      report[#report + 1] = line:format(name, pack and "version " .. pack.version or "not loaded", saved.packs[name])
    end
  end
  return report
end

local FOREIGN_LIMIT, ENTRY_BYTES = 2 ^ 20, 64

---Refuses an origin from a string if the names that the world would keep from it are too many. They are never dropped.
---@param state neap.State
---@param saved neap.Origin
---@param failure string how the message starts
function resuming.check_foreign(state, saved, failure)
  local size, is_more = 0, false
  for _, kind in ipairs { "params", "removed", "in_setup" } do
    local all = tables.shallow(state.origin[kind])
    for name, value in pairs(saved[kind]) do
      is_more, all[name] = is_more or all[name] == nil, all[name] or value
    end
    for name, value in pairs(all) do
      local text = type(value) == "table" and value.digest or tostring(value)
      size = size + (kind == "params" and state.chosen[name] and 0 or ENTRY_BYTES + #name + #text)
    end
  end
  if not is_more or size <= FOREIGN_LIMIT then return end
  local message =
    "%s: with it this world would keep over %d bytes of params that it was not given; set them under `params`"
  errors.fail(message, failure, FOREIGN_LIMIT)
end

---Copies the save's params to the world, for those that a script asks for only later.
---@param state neap.State
---@param saved neap.Origin
function resuming.adopt_params(state, saved)
  local own = state.origin
  for name, value in pairs(saved.params) do
    if own.params[name] == nil then
      own.params[name] = value
      if type(value) ~= "table" then state.given[name] = value end
    end
  end
end

---Copies the save's origin to the world's, except for the versions of packs that are loaded.
---@param state neap.State
---@param saved neap.Origin
---@param report string[] the core's
function resuming.adopt(state, saved, report)
  local own = state.origin
  resuming.adopt_params(state, saved)
  setups.adopt(state, saved)
  own.packs, own.versions = tables.shallow(saved.packs), tables.shallow(saved.versions)
  own.data, own.migrated = tables.shallow(saved.data), upgrades.versions_of(saved)
  own.systems, own.versions[""] = tables.shallow(saved.systems), own.versions[""] or 0
  for name in pairs(own.packs) do
    own.versions[name] = own.versions[name] or 0
    if state.packs.loaded[name] then own.packs[name] = nil end
  end
  for _, line in ipairs(saved.is_noted and {} or report) do
    local system = line:match '^dropped: the state of system "(.*)"'
    if system then own.systems[system] = true end
  end
  for _, name in ipairs(tables.sorted_keys(saved.removed)) do
    own.removed[name] = true
    if state.declared[name] then errors.check(state, C.neap_world_enable(state.handle, name, false)) end
  end
end

---The text of a save dump: see engine/tools/dump.h.
local function dump_save(path)
  local blank, size = require "neap.world.create" { threads = 1 }, ffi.new "size_t[1]"
  local facts = C.neap_bridge_dump_save(states.open(blank, "load").bridge, path, false, size)
  facts = facts ~= nil and ffi.string(facts, size[0]) or ""
  World.close(blank)
  return facts
end

---For a save that doesn't list its packs: whether it has the state of any of this pack's systems. Nil if the pack has
---no systems, but for ones that share their names, which such a save has only bare.
local function knows_systems(state, facts, name)
  local has_any = false
  for system, declared in pairs(state.declared) do
    local bare = names.bare(system, declared.pack)
    if declared.pack == name and names.find(state, bare) == system then
      if facts:find(("system\t%s\tenabled"):format(bare), 1, true) then return true end
      has_any = true
    end
  end
  if has_any then return false end
end

---The packs that are loaded and that the save has never had.
---@param state neap.State
---@param saved neap.Origin
---@param path string?
---@param report string[]
---@return table<string, true>
function resuming.new_packs(state, saved, path, report)
  local new, has_setups, facts = {}, {}, nil
  for _, pack in pairs(state.packs.setups) do
    has_setups[pack.name] = true
  end
  for _, name in ipairs(tables.sorted_keys(state.packs.loaded)) do
    local is_known = saved.packs[name] ~= nil or state.packs.loaded[name].standard
    for system in pairs(saved.systems) do
      local found = names.find(state, system)
      is_known = is_known or found and state.declared[found].pack == name
    end
    if not saved.is_noted and not is_known then
      facts = facts or has_setups[name] and path and dump_save(path)
      is_known = not has_setups[name] or facts and knows_systems(state, facts, name)
    end
    if is_known == nil and not saved.is_noted then
      local line = 'skipped: the setups of the pack "%s", as this save doesn\'t say whether they have run'
      report[#report + 1] = line:format(name)
    else
      new[name] = not is_known or nil
    end
    if new[name] and state.packs.loaded[name].has_spawned then
      local line = 'not spawned: what the new pack "%s" spawns while it declares; it must do so in a setup'
      report[#report + 1] = line:format(name)
    end
  end
  return new
end

---Runs the pending setups ahead of a load, if the save's had declared something that the world lacks. The load then
---replaces the data that they made. Those of a pack that is new to the save go on waiting.
---@param state neap.State
---@param saved neap.Origin
function resuming.declare_from_setups(state, saved)
  if not (state.setups[1] and setups.are_needed(state, saved)) then return end
  resuming.adopt_params(state, saved)
  local path, due, waiting = state.pending_load, {}, {}
  for _, setup in ipairs(state.setups) do
    local pack = state.packs.setups[setup]
    table.insert(pack and not saved.packs[pack.name] and waiting or due, setup)
  end
  state.pending_load, state.setups = nil, due
  local ok, problem = pcall(World.start, state.world)
  state.pending_load = path
  table.move(waiting, 1, #waiting, #state.setups + 1, state.setups)
  if not ok then error(problem, 0) end
  states.idle(state.world, "load")
end

---Records that a setup is no longer pending. A pack's setup is kept, since loading a save from before that pack needs
---it again.
---@param state neap.State
---@param setup function
---@return boolean is_due false if the last load had its results
function resuming.take_setup(state, setup)
  local pack = state.packs.setups[setup]
  if not pack then return true end
  state.pack_setups = state.pack_setups or {}
  table.insert(state.pack_setups, setup)
  return state.origin.packs[pack.name] == nil
end

---Notes, as a save would, that the data of a pack which is being unloaded has what its setups made, and is of this
---version.
---@param state neap.State
---@param name string
function resuming.note_unloading(state, name)
  local pack, own = state.packs.loaded[name], state.origin
  setups.take_out(state, name)
  if not pack or pack.standard then return end
  local function has_setup(list)
    for _, setup in ipairs(list) do
      if state.packs.setups[setup] == pack then return true end
    end
  end
  local has_data = (state.started or state.has_loaded) and not has_setup(state.setups)
  if not (has_data or has_setup(state.pack_setups or {})) then return end
  local numbered = state.migrations and state.migrations[name]
  own.packs[name], own.migrated[name] = pack.version, own.migrated[name] or pack.version
  own.data[name] = pack_data.all(state)[name]
  own.versions[name] = own.versions[name] or numbered and numbered[#numbered].number or 0
end

---Leaves pending only the setups of those packs.
---@param state neap.State
---@param new table<string, true>
function resuming.keep_setups(state, new)
  for _, setup in ipairs(state.setups) do
    resuming.take_setup(state, setup)
  end
  local all = state.pack_setups or {}
  state.setups, state.pack_setups = {}, {}
  for _, setup in ipairs(all) do
    local pack = state.packs.setups[setup]
    local is_loaded = state.packs.loaded[pack.name] == pack
    if is_loaded then table.insert(new[pack.name] and state.setups or state.pack_setups, setup) end
  end
end

return resuming
