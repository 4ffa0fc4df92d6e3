-- What goes into a manual run and what comes out: the input for each Lua body, and its result with real ids.
local errors = require "neap.base.errors"
local ffi = require "ffi"
local marks = require "neap.data.marks"
local names = require "neap.systems.names"
local plain = require "neap.sharing.plain"
local schedules = require "neap.systems.schedules"
local C = require("neap.base.native").C
local FIRST_PLACEHOLDER = require("neap.data.values").FIRST_PLACEHOLDER

local manual = {}

local WEAK_VALUES = { __mode = "v" }
local size = ffi.new "size_t[1]"

---@param listed table<string, string> each system that has been met, with the name that it was listed by
local function gather(state, name, found, listed)
  local declared = state.declared[name]
  found[#found + 1] = state.named[name]
  for _, member in ipairs(declared.spec.members or {}) do
    local full = names.find(state, member, declared.pack)
    if full and not listed[full] then
      listed[full] = schedules.bare(member)
      gather(state, full, found, listed)
    end
  end
  return found
end

---The Lua systems that running this name may run. The list is kept until a system is declared or removed.
---@param state neap.State
---@param name string
---@return neap.System[]
function manual.members(state, name)
  if not state.declared[name] then return {} end
  state.members = state.members or {}
  if not state.members[name] then
    local listed = { [name] = name }
    state.members[name] = gather(state, name, { listed = listed }, listed)
  end
  return state.members[name]
end

local function check_input(system, input)
  if system.thread then plain.pack(input, "the input of " .. system.who) end
end

local function give(system, input)
  system.last_input = system.last_input or setmetatable({}, WEAK_VALUES)
  system.input, system.last_input[1] = input, input
end

---Raises, with nothing changed, if the input can't go to a member's thread.
---@param members neap.System[]
---@param input any
function manual.give(members, input)
  -- A loop here would keep LuaJIT from compiling the caller's.
  if #members == 1 then
    check_input(members[1], input)
    give(members[1], input)
    return
  end
  for _, system in ipairs(members) do
    check_input(system, input)
  end
  for _, system in ipairs(members) do
    give(system, input)
  end
end

local function real(state, spawners, number)
  if number >= FIRST_PLACEHOLDER then
    for _, name in ipairs(spawners) do
      number = C.neap_bridge_real_id(state.bridge, name, number)
    end
  end
  return number
end

---Replaces placeholders in place, among the keys and the values of all the tables that this one leads to.
local function make_real(state, spawners, root)
  local queue, seen = { root }, { [root] = true }
  local function visit(value)
    if type(value) == "number" then return real(state, spawners, value) end
    if type(value) == "table" and not (seen[value] or marks.engine[value] or marks.constant[value]) then
      queue[#queue + 1], seen[value] = value, true
    end
    return value
  end
  for _, map in ipairs(queue) do
    local moves
    for key, value in next, map do
      rawset(map, key, visit(value))
      local id = visit(key)
      if not rawequal(id, key) then
        moves = moves or {}
        moves[key] = id
      end
    end
    for placeholder, id in pairs(moves or {}) do
      rawset(map, id, rawget(map, placeholder))
      rawset(map, placeholder, nil)
    end
  end
  return root
end

local function take_result(state, system)
  local result = system.result
  system.input, system.result = nil, nil
  if system.ctx then system.ctx.input = nil end
  local bytes = system.thread and C.neap_bridge_manual_result(state.bridge, system.name, size)
  if not bytes or bytes == nil then return result end
  return (plain.unpack(bytes, size[0]))
end

---Takes the input back, and returns the result. A schedule's has each of its members', by the name that lists it.
---@param state neap.State
---@param name string
---@param members neap.System[]|{ listed: table<string, string> }
---@param went_well boolean
---@return any
function manual.take(state, name, members, went_well)
  if state.named[name] then
    local result = take_result(state, members[1])
    local may_hold_ids = type(result) == "table" or type(result) == "number" and result >= FIRST_PLACEHOLDER
    if not (went_well and may_hold_ids and C.neap_bridge_has_spawned(state.bridge, name)) then return result end
    return make_real(state, { name }, { result })[1]
  end
  local results, spawners, taken = {}, {}, {}
  for _, system in ipairs(members) do
    local listed = members.listed[system.name]
    results[taken[listed] and system.name or listed], taken[listed] = take_result(state, system), true
    if went_well and C.neap_bridge_has_spawned(state.bridge, system.name) then table.insert(spawners, system.name) end
  end
  if spawners[1] then make_real(state, spawners, results) end
  return next(results) and results
end

---@param options any the third argument of world:run
---@return number
function manual.target(options)
  errors.keys(options, { target = "number" }, "run's options")
  if not options.target then
    errors.fail "run's target is nil; give an entity's id, or no options to run on them all"
  end
  return options.target
end

return manual
