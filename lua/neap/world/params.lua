-- A world's methods for the numbers and switches that a run can override.
local errors = require "neap.base.errors"
local states = require "neap.data.state"
local tables = require "neap.base.tables"

---@class neap.World
local World = require "neap.world.class"

local BOOLEANS = { ["true"] = true, ["false"] = false }

local params = {}

---The command line gives only text, which takes the type of the default.
---@param given any
---@param default any
---@return any value nil if it doesn't convert
function params.convert(given, default)
  local kind = type(default)
  if type(given) == kind or default == nil then return given end
  if type(given) == "string" and kind == "number" then return tonumber(given) end
  if type(given) == "string" and kind == "boolean" then return BOOLEANS[given:lower()] end
end

local function convert(name, given, default)
  local value, kind = params.convert(given, default), type(default)
  if value == nil or value ~= value and type(given) == "string" then
    local wanted = kind == "boolean" and "true or false" or "a " .. kind
    errors.fail('the param "%s" must be %s, not %s', name, wanted, errors.show(given))
  end
  return value
end

---The value that `--set` or the option `params` gives, or else the default.
---@generic T
---@param name string
---@param default T
---@return T
function World:param(name, default)
  local state = states.outside(self, "param")
  errors.name(name, "a param's name")
  local given = state.given[name]
  if given == nil and default == nil then errors.fail('the param "%s" has no default, so it must be set', name) end
  local asked = { value = default, default = default }
  asked.by_declaring = state.variables.depth > 0
  if state.params[name] and state.params[name].by_declaring then asked.by_declaring = true end
  state.params[name] = asked
  if given ~= nil then asked.value = convert(name, given, default) end
  return asked.value
end

---Raises an error if a param was set that no script has asked for. The first start does this.
function World:check_params()
  local state = states.outside(self, "check_params")
  for _, name in ipairs(tables.sorted_keys(state.chosen)) do
    if not state.params[name] then errors.fail('unknown param "%s"%s', name, errors.suggest(name, state.params)) end
  end
end

return params
