-- What a pack's patches changed in others' systems and prefabs, so that it can be undone when the pack goes.
local tables = require "neap.base.tables"

---@class neap.Patch
---@field name string
---@field before table
---@field after table

---@class neap.Pack
---@field patches neap.Patch[]?

local patches = {}

---Starts recording a pack's patches. A patch replaces the table of a system or a prefab, so comparing identities finds
---what was patched.
---@param state neap.State
---@param pack neap.Pack
---@return fun() note to call once the pack's code has run
function patches.watch(state, pack)
  local systems, prefabs = tables.shallow(state.declared), tables.shallow(state.templates)
  pack.patches = pack.patches or {}
  local function note(name, before, after)
    if before ~= after then table.insert(pack.patches, { name = name, before = before, after = after }) end
  end
  return function()
    for name, now in pairs(state.declared) do
      if systems[name] and now.pack ~= pack.name then note(name, systems[name].spec, now.spec) end
    end
    for name, now in pairs(state.templates) do
      local owner = state.packs.prefabs[name]
      if prefabs[name] and not (owner and owner.name == pack.name) then note(name, prefabs[name], now) end
    end
  end
end

local function is_record(value) return type(value) == "table" and value[1] == nil and not getmetatable(value) end

---Puts back each key that the patch changed, unless a later patch has changed it again.
local function revert(now, before, after, descend)
  local keys = tables.shallow(before)
  for key in pairs(after) do
    keys[key] = true
  end
  for key in pairs(keys) do
    if tables.is_same(now[key], after[key]) then
      now[key] = before[key]
    elseif descend and is_record(now[key]) and is_record(after[key]) and is_record(before[key] or {}) then
      revert(now[key], before[key] or {}, after[key], false)
    end
  end
end

---Reverts a pack's patches, newest first. One is left in place if its target is gone, or if reverting it is refused.
---@param state neap.State
---@param pack neap.Pack
function patches.undo(state, pack)
  local made = pack.patches or {}
  for i = #made, 1, -1 do
    local patch = made[i]
    pcall(state.world.patch, state.world, patch.name, function(spec) revert(spec, patch.before, patch.after, true) end)
  end
end

return patches
