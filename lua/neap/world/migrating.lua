-- Migrations: a script's own code for bringing an older state up to date.
local World = require "neap.world.class"
local as_saved = require "neap.world.as_saved"
local current = require "neap.code.current"
local errors = require "neap.base.errors"
local objects = require "neap.data.objects"
local states = require "neap.data.state"
local tables = require "neap.base.tables"
local upgrades = require "neap.packs.upgrades"
local variables = require "neap.variables"

---@class neap.Migration
---@field number integer? if world:migrate declared it
---@field version string? if it is under a manifest's `migrate`
---@field reaches string? the version that the pack's data has after it, if that is a later one
---@field body fun(world: neap.World, old: neap.World)
---@field pack string "" for the script

---@class neap.State
---@field migrations table<string, neap.Migration[]>? by pack, in ascending order

local migrating = {}

---Has `body` run once for a save, or a reloaded world, from before this number. A pack's numbers are its own.
---@param number integer
---@param body fun(world: neap.World, old: neap.World) `old` has the data as it was written. The migrations of one
---load share it, and it is closed afterwards
function World:migrate(number, body)
  local state = states.idle(self, "migrate")
  errors.whole(number, 1, 999999999, "a migration's number")
  errors.expect(body, "function", "a migration")
  local pack = state.pack or ""
  if number > (state.origin.versions[pack] or number) then
    local advice = state.pack and upgrades.ADVICE or "declare this before the load"
    errors.fail("the data that was loaded has not had migration %d; %s", number, advice)
  end
  local list = tables.shallow(state.migrations and state.migrations[pack] or {})
  for _, other in ipairs(list) do
    if other.number == number then
      errors.fail("there is a migration %d already; give this one the next number", number)
    end
  end
  list[#list + 1] = { number = number, body = variables.adopt(state, "migration " .. number, body, true), pack = pack }
  table.sort(list, function(a, b) return a.number < b.number end)
  state.migrations = tables.shallow(state.migrations or {})
  state.migrations[pack] = list
end

local function owner(pack) return pack == "" and "the script" or ('the pack "%s"'):format(pack) end

---The migrations that data of these versions has not had: the script's, and then each pack's, as they were loaded.
---@param state neap.State
---@param versions table<string, integer> by pack; an entry is added for each pack that has migrations
---@param new table<string, true> packs that the state has never had
---@param report string[]
---@return neap.Migration[]
function migrating.due(state, versions, new, report)
  local due, all = {}, state.migrations or {}
  local function add_numbered(pack)
    if not all[pack] then return end
    versions[pack] = new[pack] and all[pack][#all[pack]].number or versions[pack] or 0
    for _, migration in ipairs(all[pack]) do
      if migration.number > versions[pack] then due[#due + 1] = migration end
    end
  end
  add_numbered ""
  for _, pack in ipairs(state.packs.order) do
    add_numbered(pack.name)
    upgrades.add_due(state, pack, new[pack.name], due)
  end
  for _, pack in ipairs(tables.sorted_keys(versions)) do
    local is_here = pack == "" or state.packs.loaded[pack]
    if is_here and versions[pack] > (all[pack] and all[pack][#all[pack]].number or 0) then
      local line = "differs: the data has had migration %d of %s, which this version lacks"
      report[#report + 1] = line:format(versions[pack], owner(pack))
    end
  end
  return due
end

---Makes the `old` world of a migration, which declares exactly the data in the save, carried fields included.
local function open_old(state, fill, values)
  local old, inner = as_saved.open(state.options.max_memory, fill)
  inner.objects = objects.new()
  inner.objects.values = values
  return old
end

---Runs the migrations in order. If one raises, the caller must roll the world back.
---@param state neap.State
---@param due neap.Migration[]
---@param fill fun(blank: neap.State): string? loads the old state into a world, or gives the problem
---@param values table<integer, any> its objects, by key
---@param report string[]
function migrating.run(state, due, fill, values, report)
  local old = open_old(state, fill, values)
  for _, migration in ipairs(due) do
    local name = ("migration %s of %s"):format(migration.number or migration.version, owner(migration.pack))
    local ok, problem =
      pcall(current.call, state, { deadlines = current.SETUP_DEADLINES }, migration.body, state.world, old)
    if not ok then
      World.close(old)
      error(("%s failed: %s"):format(name, tostring(problem)), 0)
    end
    if migration.number then state.origin.versions[migration.pack] = migration.number end
    if migration.version then state.origin.migrated[migration.pack] = migration.reaches or migration.version end
    report[#report + 1] = "altered: by " .. name
  end
  World.close(old)
end

return migrating
