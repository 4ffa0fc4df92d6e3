-- Under on_error = "disable", undoes a pack's patch when the body that it gave a system fails, so that the earlier body
-- runs again from the next tick. Which patches are undone is state: a load or a reload undoes and redoes them to match.
local errors = require "neap.base.errors"
local ffi = require "ffi"
local files = require "neap.base.files"
local native = require "neap.base.native"
local patches = require "neap.packs.patches"
local tables = require "neap.base.tables"
local C = native.C

---@class neap.State
---@field undone_by (string|false)[]? for each failure that has been dealt with, the pack whose patch was undone

---@class neap.Pack
---@field digest string? of its version and its Lua files, as they were when it first patched a system

local failed_patches = {}

---Called when a system has been patched.
---@param state neap.State
function failed_patches.watch(state)
  local pack = state.pack and state.packs.loaded[state.pack]
  if not pack then return end
  C.neap_bridge_end_steps_at_failures(state.bridge)
  if pack.digest then return end
  local texts = { pack.version }
  for _, path in ipairs(pack.scripts) do
    texts[#texts + 1] = (files.read(path) or ""):gsub("^\239\187\191", ""):gsub("\r", "")
  end
  pack.digest = native.digest(table.concat(texts, "\0"))
end

local function undone_packs(list)
  local packs = {}
  for _, patch in ipairs(list) do
    if patch.undone then packs[patch.pack] = true end
  end
  return packs
end

---Puts in force all of a system's patches but those of `packs`.
---@return boolean is_done
local function undo_only(state, name, packs)
  local old, new = state.patches.system[name], {}
  for i, patch in ipairs(old) do
    new[i] = tables.shallow(patch)
    new[i].undone = packs[patch.pack or ""]
  end
  return tables.is_same(undone_packs(old), undone_packs(new))
    or patches.rewrite(state, "system", name, function(spec)
      for i, patch in ipairs(old) do
        if patch.undone and not new[i].undone then patches.shift(spec, patch.before, patch.after) end
      end
      for i = #new, 1, -1 do
        if new[i].undone then patches.shift(spec, new[i].after, new[i].before) end
      end
    end, new)
end

local function has_plan(state) return C.neap_world_plan(state.handle, ffi.new "const neap_plan_entry *[1]") == 0 end

---If the system is refused without the patch, the packs that patched it later have built on it, and go too.
---@return string? pack
local function undo(state, name)
  local list = state.patches.system[name]
  local culprit = patches.of_body(list)
  if not (culprit and culprit.pack and culprit.pack ~= state.declared[name].pack) then return nil end
  ---@cast list neap.Patch[]
  local before, alone, with_later, is_later = undone_packs(list), undone_packs(list), undone_packs(list), false
  alone[culprit.pack] = true
  for _, patch in ipairs(list) do
    is_later = is_later or patch == culprit
    if is_later and patch.pack then with_later[patch.pack] = true end
  end
  for _, packs in ipairs { alone, with_later } do
    if undo_only(state, name, packs) and has_plan(state) then return culprit.pack end
  end
  undo_only(state, name, before)
end

local function deal_with(state, failure)
  local name = ffi.string(failure.system)
  local pack = state.declared[name] and C.neap_bridge_system_has_failed(state.bridge, name) and undo(state, name)
  table.insert(state.undone_by, pack or false)
  if pack and not C.neap_bridge_retry_system(state.bridge, name) then errors.native(state) end
  return C.neap_world_failure(state.handle, #state.undone_by)
end

---Deals with the failures that are new. It is called between ticks, and before anything is saved.
---@param state neap.State
function failed_patches.settle(state)
  local failure = state.undone_by and C.neap_world_failure(state.handle, #state.undone_by)
  if failure == nil then return end
  repeat
    failure = deal_with(state, failure)
  until failure == nil
end

local function digest_of(state, list)
  local parts = {}
  for _, patch in ipairs(list) do
    local pack = patch.pack and state.packs.loaded[patch.pack]
    parts[#parts + 1] = pack and pack.name .. " " .. (pack.digest or "") or nil
  end
  table.sort(parts)
  return native.digest(table.concat(parts, "\n"))
end

local function has_undone_kernel(list)
  for _, patch in ipairs(list) do
    if patch.undone and patch.keys.kernel and patch.after.kernel then return true end
  end
  return false
end

---For each system with undone patches: a digest of all the packs that patch it, then those whose patches are undone.
---@param state neap.State
---@param is_reload boolean? a kernel may have been rebuilt, which the digest doesn't show
---@return table<string, string>
function failed_patches.record(state, is_reload)
  local record = {}
  for name, list in pairs(state.patches.system) do
    local packs = undone_packs(list)
    if next(packs) then
      local digest = is_reload and has_undone_kernel(list) and "0" or digest_of(state, list)
      record[name] = digest .. " " .. table.concat(tables.sorted_keys(packs), " ")
    end
  end
  return record
end

---Undoes the patches that a record lists, and no others. If the packs that patch a system have changed since, its
---patches get another try.
---@param state neap.State
---@param record table<string, string>
---@param report string[]
function failed_patches.match(state, record, report)
  local names = failed_patches.record(state)
  for name in pairs(record) do
    names[name] = state.patches.system[name] and name
  end
  for _, name in ipairs(tables.sorted_keys(names)) do
    local digest, listed = (record[name] or ""):match "^(%S*)(.*)$"
    local packs = {}
    for pack in listed:gmatch "%S+" do
      packs[pack] = true
    end
    if not (digest == digest_of(state, state.patches.system[name]) and undo_only(state, name, packs)) then
      undo_only(state, name, {})
      local line = 'altered: a patch of system "%s" had failed, and gets another try'
      report[#report + 1] = record[name] and line:format(name)
    end
  end
end

return failed_patches
