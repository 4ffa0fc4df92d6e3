-- Purging: dropping what loads and reloads have carried along, either all of it or what one pack has left.
local errors = require "neap.base.errors"
local ffi = require "ffi"
local names = require "neap.variables.names"
local native = require "neap.base.native"
local pack_data = require "neap.data.pack_data"
local setups = require "neap.world.setups"
local tables = require "neap.base.tables"
local variables = require "neap.variables"
local C, core = native.C, native.core

local purging = {}

local function core_report(state)
  local report = {}
  for line in ffi.string(C.neap_world_load_report(state.handle)):gmatch "[^\n]+" do
    if not line:find "^carried" then report[#report + 1] = line end
  end
  return report
end

local function group_of(name)
  while name.kind == "key" or name.kind == "metatable" do
    name = name.parent
  end
  return name.group
end

---Whether a pack was unloaded and has left its declarations, whose data no purge drops.
local function is_still_declared(state, pack)
  return state.pack_data and state.pack_data[pack] and not state.packs.loaded[pack]
end

local function drop_variables(state, group, report)
  variables.carry_forgotten(state)
  local base, kept, spared = state.variables.baseline, {}, {}
  for pack in pairs(state.pack_data or {}) do
    spared[variables.group_of { pack = pack }] = is_still_declared(state, pack)
  end
  for _, name in ipairs(base.carried) do
    if spared[group_of(name)] or group and group_of(name) ~= group then
      kept[#kept + 1] = name
    else
      report[#report + 1] = "dropped: variable " .. names.show(name)
    end
  end
  base.carried = kept
end

---From now on a pack that is absent counts as new.
local function forget(state, pack)
  local own = state.origin
  own.data[pack] = nil
  if state.packs.loaded[pack] then return end
  own.packs[pack], own.versions[pack], own.migrated[pack] = nil, nil, nil
  setups.take_out(state, pack, true)
end

---@param state neap.State
---@return string[] report
function purging.all(state)
  local problem = core.purge(state.vm, state.dispatch)
  if problem then errors.fail("%s", problem) end
  local own, report = state.origin, core_report(state)
  drop_variables(state, nil, report)
  for _, key in ipairs { "packs", "versions", "migrated", "data" } do
    for pack in pairs(own[key]) do
      if pack ~= "" and not is_still_declared(state, pack) then forget(state, pack) end
    end
  end
  for name in pairs(own.params) do
    if not (state.params[name] or state.chosen[name]) then own.params[name] = nil end
  end
  for pack in pairs(own.packs) do
    if not is_still_declared(state, pack) then own.packs[pack] = nil end
  end
  own.systems = {}
  return report
end

---The paths of all the other packs, and the field of each value among those; and the same for those that are absent.
local function paths_of_others(state, pack)
  local all, absent = {}, {}
  for other in pairs(pack_data.all(state)) do
    for path in pairs(other ~= pack and pack_data.paths(state, other) or {}) do
      for _, paths in ipairs { all, not state.packs.loaded[other] and absent or nil } do
        paths[path], paths[path:match "^[^=]*"] = true, true
      end
    end
  end
  return all, absent
end

-- The loader puts a middle dot and a word after a name whose place something else has taken.
local function stem(name) return (name:gsub("\194\183.*", "")) end

---The names for the core's purge_named, and the report's lines for the enums' values among them. What an absent pack
---has declared too is left. A field of the pack's own data counts as its own, unless another pack has added to it.
local function choose(carried, own, others, absent)
  local chosen, fields, lines = {}, {}, {}
  for name, shape in pairs(carried) do
    local whole = stem(shape.owner or name)
    local path = shape.owner and whole .. "." .. stem(next(shape.fields)) or whole
    fields[path] = true
    if own[path] and not absent[path] or own[whole] and not others[path] then chosen[#chosen + 1] = name end
  end
  for _, path in ipairs(tables.sorted_keys(own)) do
    local field, value = path:match "^(.-)=(.*)$"
    if fields[field] and not absent[path] then
      chosen[#chosen + 1] = path
      lines[#lines + 1] = ("dropped: the value %s of %s, where it was carried"):format(errors.show(value), field)
    end
  end
  return chosen, lines
end

---What a pack has added to data that is itself carried can't be taken out of that.
local function out_of_reach(state, own, report)
  local carried, left = core.describe(state.vm), {}
  for _, path in ipairs(tables.sorted_keys(own)) do
    local whole = path:match "^([^.]*)%."
    if carried[whole] then
      left[path] = true
      report[#report + 1] = ("skipped: %s, as nothing declares %s; purge again once something does"):format(path, whole)
    end
  end
  return left
end

---@param state neap.State
---@param pack string
---@return string[] report
function purging.pack(state, pack)
  if is_still_declared(state, pack) then
    local line = 'skipped: the pack "%s", whose data is still declared; save, and purge in a new world without it'
    return { line:format(pack) }
  end
  if state.origin.packs[pack] and not state.origin.data[pack] and not state.packs.loaded[pack] then
    local line = 'skipped: the pack "%s", as this save doesn\'t say which data is its; world:purge() drops all'
    return { line:format(pack) }
  end
  local own = pack_data.paths(state, pack)
  local chosen, lines = choose(core.describe(state.vm), own, paths_of_others(state, pack))
  local despawned = C.neap_bridge_purge_named(state.bridge, table.concat(chosen, "\0") .. "\0")
  if despawned < 0 then errors.native(state) end
  local report = core_report(state)
  table.move(lines, 1, #lines, #report + 1, report)
  if despawned > 0 then
    local count = despawned == 1 and "1 entity" or ("%d entities"):format(despawned)
    report[#report + 1] = ("dropped: %s that held nothing else"):format(count)
  end
  drop_variables(state, variables.group_of { pack = pack }, report)
  forget(state, pack)
  local left = out_of_reach(state, own, report)
  if next(left) then state.origin.data[pack] = pack_data.join(left) end
  return report
end

return purging
