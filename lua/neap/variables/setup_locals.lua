-- The locals of a setup, which the systems that it declares may go on using. They may depend on the seed and on ids, so
-- none counts as declared. They are copied into one table of the baseline's for as long as the variables are being
-- encoded or put in place. What belongs to no present function stays there.
--
-- The code among them, and whatever else can't be saved, gets a name in the baseline as the setup ends.
local baseline = require "neap.variables.baseline"
local library = require "neap.code.library"
local marks = require "neap.data.marks"
local names = require "neap.variables.names"
local native = require "neap.base.native"
local order = require "neap.code.order"
local reach = require "neap.code.reach"
local tables = require "neap.base.tables"
local unsaved = require "neap.variables.unsaved"

---@class neap.Variables
---@field setup_bodies table<string, function>? what the present setup has given to the world, by label
---@field setup_names neap.Name[] of the setups' locals and code
---@field setup_locals table<string, any[]>? that table: each value in a list, by its label
---@field has_stale_captures boolean? a local has changed that compiled and parallel bodies take for a constant

local setup_locals = {}

local LONGEST_PATH = 200

---Whether a table is a class or a set of functions. An edited script's takes its place, as with the functions.
local function is_code(map)
  for _, value in next, map do
    if type(value) ~= "function" and not rawequal(value, map) then return false end
  end
  return next(map) ~= nil
end

local function is_data(state, value) return unsaved.is_data(value) and (state.hosts or {})[value] ~= true end

local function gets_name(state, value)
  return not tables.PLAIN[type(value)] and (not is_data(state, value) or marks.constant[value] or is_code(value))
end

---Calls `add` for each local that a body reaches, and for each value that gets a name.
local function walk(state, label, body, seen, add)
  local base, queue = state.variables.baseline, {}
  local function push(value, path)
    if tables.PLAIN[type(value)] or seen[value] or library.names[value] or marks.transient[value] then return end
    if base.names[value] and not base.names[value].is_setups then return end
    seen[value], queue[#queue + 1] = true, { value, #path > LONGEST_PATH and native.digest(path) .. " of " or path }
  end
  push(body, "")
  for _, each in ipairs(queue) do
    local value, path = each[1], each[2]
    if gets_name(state, value) then add { kind = "root", key = path .. label, value = value } end
    if is_data(state, value) and not marks.weakness(value) then
      local leading = {}
      for key, item in next, value do
        leading[key] = tables.PLAIN[type(key)] and not tables.PLAIN[type(item)] or nil
      end
      for key in order.pairs(leading) do
        push(rawget(value, key), names.step(key):gsub("^%.", "") .. " in " .. path)
      end
      push(debug.getmetatable(value), "the metatable of " .. path)
    end
    for _, upvalue in ipairs(type(value) == "function" and reach.is_open(value) and reach.upvalues(value) or {}) do
      if not (upvalue.is_foreign or base.met[debug.upvalueid(value, upvalue.index)]) then
        local inner = upvalue.name .. " of " .. path
        if not (reach.is_fixed(value, upvalue.index) and gets_name(state, upvalue.value)) then
          add { kind = "variable", key = inner .. label, fn = value, index = upvalue.index }
        end
        push(upvalue.value, inner)
      end
    end
  end
end

---Call it as a setup ends. A body that replaces another takes over the labels of its locals, but not of its code.
---@param state neap.State
function setup_locals.note(state)
  local self, seen, found, places = state.variables, {}, {}, {}
  local bodies, all = self.setup_bodies, self.setup_names
  if not bodies then return end
  for place, name in ipairs(all) do
    places[name.kind .. name.key] = place
  end
  local function add(name)
    while not name.fn and places[name.kind .. name.key] do
      name.key = "another " .. name.key
    end
    local place = places[name.kind .. name.key] or #all + 1
    name.group, name.is_hashed = "script", true
    places[name.kind .. name.key], all[place], found[#found + 1] = place, name, name
  end
  for _, label in ipairs(tables.sorted_keys(bodies)) do
    walk(state, label, bodies[label], seen, add)
  end
  self.setup_bodies = nil
  baseline.add_setups(self.baseline, found, state.hosts or {})
end

local function each_local(self, visit)
  for _, name in ipairs(self.setup_names) do
    if name.fn then visit(name, reach.upvalue(name.fn, name.index)) end
  end
end

---Calls a function with the locals among the variables, and then gives them the values that it has left there.
---@param state neap.State
---@param body function
---@param ... any
---@return any, any, any
function setup_locals.with(state, body, ...)
  local self, is_stale = state.variables, false
  local held = self.setup_locals
  if not held then return body(...) end
  each_local(self, function(name, value) held[name.key] = { value } end)
  local ok, first, second, third = pcall(body, ...)
  each_local(self, function(name, value)
    local list = held[name.key]
    if type(list) == "table" and not tables.is_identical(rawget(list, 1), value) then
      debug.setupvalue(name.fn, name.index, rawget(list, 1))
      is_stale = is_stale or reach.is_fixed(name.fn, name.index)
    end
    held[name.key] = nil
  end)
  -- Traces take it for a constant too.
  if is_stale then jit.flush() end
  self.has_stale_captures = self.has_stale_captures or is_stale
  if not ok then error(first, 0) end
  return first, second, third
end

---Forgets the setups of a pack that is being unloaded. Their locals are carried, unless it is purged.
---@param state neap.State
---@param group string
---@param is_purged boolean?
function setup_locals.drop(state, group, is_purged)
  local self, kept = state.variables, {}
  for _, name in ipairs(self.setup_names) do
    if name.key:sub(-#group) ~= group then
      kept[#kept + 1] = name
    elseif name.fn then
      self.setup_locals[name.key] = { reach.upvalue(name.fn, name.index) }
    end
  end
  self.setup_names = kept
  for key in pairs(is_purged and self.setup_locals or {}) do
    if key:sub(-#group) == group then self.setup_locals[key] = nil end
  end
end

return setup_locals
