-- The locals of a setup, which the systems that it declares may go on using. They come after the baseline, so they have
-- no names in it. Instead they are copied into one table that has, for as long as the variables are being encoded, and
-- taken out of it again after those have been put in place. What no present function has stays there.
local marks = require "neap.data.marks"
local reach = require "neap.code.reach"
local tables = require "neap.base.tables"
local unsaved = require "neap.variables.unsaved"

---@class neap.Variables
---@field setup_bodies table<string, function>? what setups have given to the world, by group and label
---@field setup_locals table<string, any[]>? that table: each value in a list, by the label and the local's name
---@field has_stale_captures boolean? a local has changed that compiled and parallel bodies take for a constant

local setup_locals = {}

local function walk(base, fn, label, seen, visit)
  if seen[fn] or not reach.is_open(fn) then return end
  seen[fn] = true
  for _, upvalue in ipairs(reach.upvalues(fn)) do
    if not (upvalue.is_foreign or base.met[debug.upvalueid(fn, upvalue.index)]) then
      local key = upvalue.name .. " of " .. label
      if type(upvalue.value) ~= "function" then
        visit(key, fn, upvalue)
      elseif not base.names[upvalue.value] then
        walk(base, upvalue.value, key, seen, visit)
      end
    end
  end
end

local function each_local(self, visit)
  for label, body in pairs(self.setup_bodies) do
    walk(self.baseline, body, label, {}, visit)
  end
end

---Calls a function that encodes the variables, with the locals among them.
---@param state neap.State
---@param encode function
---@param ... any
---@return any, any, any
function setup_locals.with(state, encode, ...)
  local self = state.variables
  if not self.setup_bodies then return encode(...) end
  local held, added, holds_unsaved = assert(self.setup_locals), {}, unsaved.finder(self.baseline)
  each_local(self, function(key, _, upvalue)
    local value = upvalue.value
    local is_apart = marks.constant[value] or marks.transient[value] or state.hosts and state.hosts[value] == true
    held[key], added[key] = not (is_apart or holds_unsaved(value)) and { value } or nil, true
  end)
  local ok, bytes, notes, anchors = pcall(encode, ...)
  for key in pairs(added) do
    held[key] = nil
  end
  if not ok then error(bytes, 0) end
  return bytes, notes, anchors
end

---Call it once the variables have been put in place.
---@param state neap.State
function setup_locals.put(state)
  local self, is_stale = state.variables, false
  if not self.setup_bodies then return end
  local held = assert(self.setup_locals)
  each_local(self, function(key, fn, upvalue)
    if type(held[key]) == "table" and not tables.is_identical(held[key][1], upvalue.value) then
      debug.setupvalue(fn, upvalue.index, held[key][1])
      is_stale = is_stale or reach.is_fixed(fn, upvalue.index)
    end
    held[key] = nil
  end)
  -- Traces take it for a constant too.
  if is_stale then jit.flush() end
  self.has_stale_captures = self.has_stale_captures or is_stale
end

---Drops the locals of one pack's setups.
---@param state neap.State
---@param group string
function setup_locals.drop(state, group)
  for _, all in ipairs { state.variables.setup_bodies, state.variables.setup_locals } do
    for key in pairs(all) do
      if key:sub(-#group) == group then all[key] = nil end
    end
  end
end

return setup_locals
