-- Records which data each pack has declared, so that a save can tell what an absent pack has left. A path is a schema's
-- name, "Unit.armour" for a field that the pack added, or "Unit.kind=dragon" for an enum's value.
local tables = require "neap.base.tables"

---@class neap.State
---@field pack_data table<string, table<string, true>>? by pack, the paths that it has declared on this world

local pack_data = {}

---Notes a path for the pack that is declaring, if one is.
---@param state neap.State
---@param path string
function pack_data.note(state, path)
  if not state.pack then return end
  state.pack_data = state.pack_data or {}
  state.pack_data[state.pack] = state.pack_data[state.pack] or {}
  state.pack_data[state.pack][path] = true
end

---A pack's paths: those that the last load knew of, and those that it has declared on this world.
---@param state neap.State
---@param pack string
---@return table<string, true>
function pack_data.paths(state, pack)
  local paths = tables.shallow(state.pack_data and state.pack_data[pack] or {})
  for path in (state.origin.data[pack] or ""):gmatch "%Z+" do
    paths[path] = true
  end
  return paths
end

---Paths as an origin holds them.
---@param paths table<string, true>
---@return string
function pack_data.join(paths) return table.concat(tables.sorted_keys(paths), "\0") end

---The joined paths of each pack that is known to have declared any, or none.
---@param state neap.State
---@return table<string, string>
function pack_data.all(state)
  local all = tables.shallow(state.origin.data)
  for name, pack in pairs(state.packs.loaded) do
    if pack.version and not pack.standard then all[name] = all[name] or "" end
  end
  for name in pairs(state.pack_data or {}) do
    all[name] = pack_data.join(pack_data.paths(state, name))
  end
  return all
end

return pack_data
