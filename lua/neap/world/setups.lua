-- Runs setups. What they spawn and write is data, which a save has. What they declare is code, which it lacks. So if
-- the data is there and the declarations are not, the setups run again for those alone.
--
-- An origin's `in_setup` names the systems that setups have declared, and has `OTHER` if they declared anything else.
-- A name is true while the world has that, and "absent" while its pack is unloaded.
local checkpoint = require "neap.world.checkpoint"
local current = require "neap.code.current"
local setup_locals = require "neap.variables.setup_locals"
local systems = require "neap.systems"
local tables = require "neap.base.tables"
local variables = require "neap.variables"

local setups = {}

local AS_SETUP, OTHER, ABSENT = { deadlines = current.SETUP_DEADLINES }, "(other)", "absent"

-- The tables of the state that declaring adds to.
local DECLARATIONS =
  { "declared", "tasks", "templates", "schemas", "metrics", "data_tables", "layers", "load_hooks", "closers" }

---The pack whose setup has declared something, or nil for the script.
local function owner_of(name) return (name:match "^(.-)/") end

local function is_other(name) return name:sub(-#OTHER) == OTHER end

local function is_loaded(state, origin, name)
  local owner = owner_of(name)
  return not origin.packs[owner] or state.packs.loaded[owner] ~= nil
end

local function has(state, name)
  return state.declared[name] or is_other(name) and state.origin.in_setup[name] == true
end

---@param state neap.State
---@param setup function
function setups.run(state, setup)
  local before, pack = {}, state.packs.setups[setup]
  for _, kind in ipairs(DECLARATIONS) do
    before[kind] = tables.shallow(state[kind] or {})
  end
  local outer = state.variables.is_setting_up
  state.variables.is_setting_up = true
  local ok, problem = pcall(current.call, state, AS_SETUP, setup, state.world)
  state.variables.is_setting_up = outer
  setup_locals.note(state)
  if not ok then error(problem, 0) end
  for kind, all in pairs(before) do
    for name, declared in pairs(state[kind] or {}) do
      local is_new_system = kind == "declared" and not all[name]
      if declared ~= all[name] then
        state.origin.in_setup[is_new_system and name or (pack and pack.name .. "/" or "") .. OTHER] = true
      end
    end
  end
end

---Whether the world lacks something that an origin's setups declared, and has those setups.
---@param state neap.State
---@param origin neap.Origin
---@param pack string? to look only at its
---@return boolean
function setups.are_needed(state, origin, pack)
  for name, mark in pairs(origin.in_setup) do
    local is_meant = not pack or owner_of(name) == pack and mark == ABSENT
    if is_meant and is_loaded(state, origin, name) and not has(state, name) then return true end
  end
  return false
end

---Declares the setups' systems again, if their locals have been given other values.
---@param state neap.State
function setups.refresh_captures(state)
  for _, name in ipairs(state.variables.has_stale_captures and tables.sorted_keys(state.origin.in_setup) or {}) do
    if state.declared[name] then systems.rewrite(state, name, function() end) end
  end
  state.variables.has_stale_captures = nil
end

---Runs the setups of a pack whose data the world has already, and keeps only what they declare.
---@param state neap.State
---@param first function
function setups.redeclare(state, first)
  local pack = state.packs.setups[first]
  checkpoint.keep_data(state, function()
    setups.run(state, first)
    while state.packs.setups[state.setups[1] or false] == pack do
      table.insert(state.pack_setups, table.remove(state.setups, 1))
      setups.run(state, state.pack_setups[#state.pack_setups])
    end
  end)
  for name in pairs(state.origin.in_setup) do
    if owner_of(name) == pack.name then state.origin.in_setup[name] = has(state, name) and true or nil end
  end
  setups.refresh_captures(state)
end

---What a save records under `in_setup`.
---@param state neap.State
---@return table<string, true>
function setups.record(state)
  local now = {}
  for name, mark in pairs(state.origin.in_setup) do
    now[name] = (mark == ABSENT or has(state, name)) and true or nil
  end
  return now
end

---After a load, notes what the setups of the save's absent packs had declared.
---@param state neap.State
---@param saved neap.Origin
function setups.adopt(state, saved)
  for name in pairs(saved.in_setup) do
    if not is_loaded(state, saved, name) then state.origin.in_setup[name] = ABSENT end
  end
  setups.refresh_captures(state)
end

---Before a pack is unloaded, or with `is_purged` once its data has been dropped.
---@param state neap.State
---@param pack string
---@param is_purged boolean?
function setups.take_out(state, pack, is_purged)
  local own = state.origin.in_setup
  setup_locals.drop(state, variables.group_of { pack = pack }, is_purged)
  for name, mark in pairs(own) do
    if owner_of(name) == pack and (is_purged or mark == true) then
      own[name] = not is_purged and has(state, name) and ABSENT or nil
    end
  end
end

return setups
