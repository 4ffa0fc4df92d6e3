-- Says who has patched a system or a prefab, and where packs clash.
local patches = require "neap.packs.patches"
local states = require "neap.data.state"
local tables = require "neap.base.tables"
local text = require "neap.base.text"

local patch_notes = {}

local function owner(patch) return (patch.pack or "the game") .. (patch.undone and " (undone)" or "") end

---@param entry { patches: neap.PatchEntry[]? }
---@return string
function patch_notes.owners(entry)
  local owners = {}
  for i, patch in ipairs(entry.patches or {}) do
    owners[i] = owner(patch)
  end
  return table.concat(owners, ", ")
end

local function clash(conflict, what)
  local packs = conflict.packs
  local others, last = table.concat(packs, '", "', 1, #packs - 1), packs[#packs]
  local line = 'the packs "%s" and "%s" %s patch %s; "%s" comes last'
  return line:format(others, last, #packs > 2 and "all" or "both", what, last)
end

---A label and a text for each patch and each conflict.
---@param entry { patches: neap.PatchEntry[]?, conflicts: neap.Conflict[]? }
---@return string[][]
function patch_notes.of(entry)
  local notes = {}
  for i, patch in ipairs(entry.patches or {}) do
    local place = patch.source and "  " .. patch.source or ""
    notes[i] = { "patched", ("by %s: %s%s"):format(owner(patch), table.concat(patch.keys, ", "), place) }
  end
  for _, conflict in ipairs(entry.conflicts or {}) do
    notes[#notes + 1] = { "conflict", clash(conflict, conflict.key) }
  end
  return notes
end

local function depends_on(loaded, name, other, met)
  for _, dependency in ipairs(not met[name] and loaded[name] and loaded[name].depends or {}) do
    met[name] = true
    if dependency.name == other or depends_on(loaded, dependency.name, other, met) then return true end
  end
  return false
end

---Whether each pack depends on the one whose patch it changes, and so means to.
local function is_meant(state, packs)
  for i = 2, #packs do
    if not depends_on(state.packs.loaded, packs[i], packs[i - 1], {}) then return false end
  end
  return true
end

---Writes the conflicts that the packs' authors can't have known of to stderr.
---@param world neap.World
function patch_notes.warn(world)
  local state = states.open(world, "systems")
  for _, kind in ipairs { "system", "prefab" } do
    for _, name in ipairs(tables.sorted_keys(state.patches[kind])) do
      for _, conflict in ipairs(select(2, patches.describe(state, kind, name)) or {}) do
        local what = ('`%s` of the %s "%s"'):format(conflict.key, kind, name)
        if not is_meant(state, conflict.packs) then text.complain(clash(conflict, what)) end
      end
    end
  end
end

return patch_notes
