-- Which of the functions under a manifest's `migrate` are due. The origin has the version of each pack's data, which
-- only rises: it stays when the pack is absent, and when an earlier version of the pack is loaded.
local tables = require "neap.base.tables"
local versions = require "neap.packs.versions"

local upgrades = {}

---The version of the data of each pack that an origin knows.
---@param origin neap.Origin
---@return table<string, string>
function upgrades.versions_of(origin)
  local all = tables.shallow(origin.packs)
  for name, version in pairs(origin.migrated) do
    all[name] = version
  end
  for name, version in pairs(all) do
    if not versions.parse(version) then all[name] = nil end
  end
  return all
end

---Adds to a list the migrations that a pack's data has not had. The last of them brings it to the pack's version; if
---there is none, this does.
---@param state neap.State
---@param pack neap.Pack
---@param is_new boolean? the state has never had the pack
---@param due neap.Migration[]
function upgrades.add_due(state, pack, is_new, due)
  if not pack.version or pack.standard then return end
  local migrated, count = state.origin.migrated, #due
  -- A save of format 1 doesn't say.
  local had = is_new and pack.version or migrated[pack.name] or "0"
  for _, migration in ipairs(pack.migrations or {}) do
    if versions.is_later(migration.version, had) then due[#due + 1] = tables.shallow(migration) end
  end
  if #due > count then due[#due].reaches = pack.version end
  migrated[pack.name] = #due == count and versions.is_later(pack.version, had) and pack.version or had
end

---How to bring the data of an absent pack up to date.
upgrades.ADVICE = "save, and load that into a new world that has the pack; world:reload upgrades a pack that is loaded"

---For a pack that comes after a load, or comes back after it was unloaded.
---@param state neap.State
---@param pack neap.Pack
---@return string? problem
function upgrades.check_late(state, pack)
  local had = state.origin.migrated[pack.name]
  for _, migration in ipairs(had and pack.migrations or {}) do
    if versions.is_later(migration.version, had) then
      local problem = "the world's data is of its version %s, and needs migration %s; %s"
      return problem:format(had, migration.version, upgrades.ADVICE)
    end
  end
end

return upgrades
