-- Who has patched what in each system and prefab. That is shown to modders, decides whom a system's time is billed to,
-- and lets a patch be undone.
local errors = require "neap.base.errors"
local prefabs = require "neap.data.prefabs"
local systems = require "neap.systems"
local tables = require "neap.base.tables"
local C = require("neap.base.native").C

---One or more patches in a row by the same owner. Neither it nor its list ever changes, so a checkpoint can keep them.
---@class neap.Patch
---@field pack string? nil for the game
---@field source string?
---@field before table
---@field after table
---@field keys table<string, "adds"|"sets"> what it changed, as "every" or "Unit.hp"; it "adds" to a list that it keeps
---@field undone boolean? since the system failed: see failed_patches.lua

---@alias neap.PatchKind "system"|"prefab"

---@class neap.Patches
---@field system table<string, neap.Patch[]> oldest first
---@field prefab table<string, neap.Patch[]>
---@field billed table<string, table<string, number>> by system and pack: the seconds of its earlier bodies

---@class neap.State
---@field patches neap.Patches

local patches = {}

local BODIES = { "each", "run", "kernel", "enter", "exit", "change", "collect", "apply", "step", "on_message", "init" }
local DEEPEST = 8

local function is_plain(value) return type(value) == "table" and not debug.getmetatable(value) end
local function is_record(value) return is_plain(value) and value[1] == nil end

local function keys_of(a, b)
  local keys = tables.shallow(a)
  for key in pairs(b) do
    keys[key] = true
  end
  return keys
end

local function is_equal(a, b, met)
  if tables.is_identical(a, b) or met and met[a] == b then return true end
  if not (is_plain(a) and is_plain(b)) then return false end
  met = met or {}
  met[a] = b
  for key in pairs(keys_of(a, b)) do
    if not (tables.is_identical(a[key], b[key]) or is_plain(a[key]) and is_equal(a[key], b[key], met)) then
      return false
    end
  end
  return true
end

local function only_adds(before, after)
  if not (is_plain(after) and after[1] ~= nil) then return false end
  local kept = {}
  for _, item in ipairs(after) do
    if type(item) == "number" then return false end
    kept[item] = true
  end
  for _, item in ipairs(is_plain(before) and before or { before }) do
    if not kept[item] then return false end
  end
  return true
end

local function add_changes(changes, prefix, before, after, depth)
  for key in pairs(keys_of(before, after)) do
    local was, now, path = before[key], after[key], prefix .. tables.key_text(key)
    local has_fields = is_record(was or {}) and is_record(now or {}) and (next(was or {}) or next(now or {}))
    if has_fields and was ~= now and depth < DEEPEST and type(key) == "string" then
      add_changes(changes, path .. ".", was or {}, now or {}, depth + 1)
    elseif not is_equal(was, now) then
      changes[path] = only_adds(was, now) and "adds" or "sets"
    end
  end
  return changes
end

---Gives each key that differs between `from` and `to` its value in `to`, unless another patch has changed it since.
---@param now table which is edited, though none of the tables in it is
---@param from table
---@param to table
---@param is_inner boolean?
function patches.shift(now, from, to, is_inner)
  for key in pairs(keys_of(from, to)) do
    if is_equal(now[key], from[key]) then
      now[key] = to[key]
    elseif not is_inner and is_record(now[key]) and is_record(from[key] or {}) and is_record(to[key] or {}) then
      now[key] = tables.shallow(now[key])
      patches.shift(now[key], from[key] or {}, to[key] or {}, true)
    end
  end
end

---The newest patch in force that has given a system a body.
---@param list neap.Patch[]?
---@return neap.Patch?
function patches.of_body(list)
  for i = #(list or {}), 1, -1 do
    ---@cast list neap.Patch[]
    for _, key in ipairs(list[i].undone and {} or BODIES) do
      if list[i].keys[key] then return list[i] end
    end
  end
end

---A system's seconds by the pack whose body took them, with "" for the game.
---@param state neap.State
---@param name string
---@return table<string, number>
function patches.bill(state, name)
  local declared, patch = state.declared[name], patches.of_body(state.patches.system[name])
  local of_kernel = (declared.spec.kernel or ""):match "^(.-)%."
  local payer = patch and patch.pack or of_kernel or not patch and declared.pack or ""
  local bill = tables.shallow(state.patches.billed[name] or {})
  local left = C.neap_bridge_system_seconds(state.bridge, name)
  for _, seconds in pairs(bill) do
    left = left - seconds
  end
  if left > 0 then bill[payer] = (bill[payer] or 0) + left end
  return bill
end

local function spec_of(state, kind, name)
  return kind == "prefab" and state.templates[name] or state.declared[name].spec
end

---Patches a system or a prefab, and records that the pack that is declaring, or else the game, has.
---@param state neap.State
---@param kind neap.PatchKind
---@param name string
---@param edit fun(spec: table)
---@param check fun() raises unless the world may still be changed
function patches.apply(state, kind, name, edit, check)
  local before, bill = spec_of(state, kind, name), kind == "system" and patches.bill(state, name)
  local module = kind == "system" and systems or prefabs
  module.patch(state, name, edit, check)
  local list = tables.shallow(state.patches[kind][name] or {})
  if list[1] and list[#list].pack == state.pack and not list[#list].undone then before = table.remove(list).before end
  local patch = { pack = state.pack, source = errors.where(), before = before, after = spec_of(state, kind, name) }
  patch.keys = add_changes({}, "", before, patch.after, 1)
  list[#list + 1] = next(patch.keys) and patch or nil
  state.patches[kind][name] = list[1] and list
  if bill then state.patches.billed[name] = next(bill) and bill end
end

local function nothing() end

---Edits a system or a prefab on nobody's behalf, and gives it another list of patches.
---@param state neap.State
---@param kind neap.PatchKind
---@param name string
---@param edit fun(spec: table)
---@param list neap.Patch[]
---@return boolean is_done false if the result was refused, with nothing changed
function patches.rewrite(state, kind, name, edit, list)
  local bill = kind == "system" and patches.bill(state, name)
  state.variables.is_redeclaring = true
  local ok = pcall(bill and systems.rewrite or prefabs.patch, state, name, edit, nothing)
  state.variables.is_redeclaring = nil
  if not ok then return false end
  state.patches[kind][name] = list[1] and list
  if bill then state.patches.billed[name] = next(bill) and bill end
  return true
end

local function owner_of(state, kind, name)
  if kind == "system" then return state.declared[name].pack end
  local pack = state.packs.prefabs[name]
  return pack and pack.name
end

local function remove_patch(state, kind, name, at)
  local list = tables.shallow(state.patches[kind][name])
  local gone = table.remove(list, at)
  local function revert(spec) patches.shift(spec, gone.after, gone.before) end
  -- Undoing a later patch must not bring this one back.
  for i = at, #list do
    list[i] = tables.shallow(list[i])
    list[i].before, list[i].after = tables.shallow(list[i].before), tables.shallow(list[i].after)
    revert(list[i].before)
    revert(list[i].after)
  end
  patches.rewrite(state, kind, name, revert, list)
end

---Reverts what a pack has patched in others' systems and prefabs, newest first. A patch stays if the result is refused.
---@param state neap.State
---@param pack string
function patches.remove_of(state, pack)
  for _, kind in ipairs { "system", "prefab" } do
    for _, name in ipairs(tables.sorted_keys(state.patches[kind])) do
      local list = state.patches[kind][name]
      for at = owner_of(state, kind, name) ~= pack and #list or 0, 1, -1 do
        if list[at].pack == pack then remove_patch(state, kind, name, at) end
      end
    end
  end
end

---Patches in a row by one owner count as one. A name that a patch adds to `before`, `after` or a schedule means what it
---does to the patching pack at that moment.
---@class neap.PatchEntry
---@field pack string? nil for the game
---@field source string?
---@field keys string[] what it changed, such as "each", "params.grip" or "Unit.hp"
---@field undone true? its system failed. `advance` returns after that tick, and keeps the rest of its time. A snapshot
---from before it brings the patch back. A load or a reload tries it again if the packs that patch the system differ in
---their names, versions or Lua files, and a reload also does if the patch put in a kernel

---@class neap.Conflict
---@field key string
---@field packs string[] in the order in which they patched it

---The keys that several packs have patched, but for lists that each has only added to.
local function conflicts_of(list, owner)
  local packs, is_contested, conflicts = {}, {}, {}
  for _, patch in ipairs(list) do
    for key, how in pairs(patch.pack and patch.pack ~= owner and patch.keys or {}) do
      packs[key] = packs[key] or {}
      local is_new = packs[key][#packs[key]] ~= patch.pack
      if is_new then table.insert(packs[key], patch.pack) end
      is_contested[key] = is_contested[key] or how == "sets" and #packs[key] > 1 or nil
    end
  end
  for i, key in ipairs(tables.sorted_keys(is_contested)) do
    conflicts[i] = { key = key, packs = packs[key] }
  end
  return conflicts[1] and conflicts
end

---Plain copies of who has patched something, and of where they clash. Each is nil in place of an empty list.
---@param state neap.State
---@param kind neap.PatchKind
---@param name string
---@return neap.PatchEntry[]?
---@return neap.Conflict[]?
function patches.describe(state, kind, name)
  local list, entries = state.patches[kind][name], {}
  if not list then return nil, nil end
  for i, patch in ipairs(list) do
    entries[i] = { pack = patch.pack, source = patch.source, undone = patch.undone }
    entries[i].keys = tables.sorted_keys(patch.keys)
  end
  return entries, conflicts_of(list, owner_of(state, kind, name))
end

return patches
