-- A world's methods for the numbers and switches that a run can override.
local errors = require "neap.base.errors"
local states = require "neap.data.state"
local tables = require "neap.base.tables"

---@class neap.World
local World = require "neap.world.class"

local BOOLEANS = { ["true"] = true, ["false"] = false }

-- The command line gives only text, which takes the type of the default.
local function convert(name, given, default)
  local kind = type(default)
  if type(given) == kind or default == nil then return given end
  local value
  if type(given) == "string" and kind == "number" then value = tonumber(given) end
  if type(given) == "string" and kind == "boolean" then value = BOOLEANS[given:lower()] end
  if value == nil or value ~= value then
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
  state.params[name] = true
  if given == nil then return default end
  return convert(name, given, default)
end

---Raises an error if a param was set that no script has asked for. The first start does this.
function World:check_params()
  local state = states.outside(self, "check_params")
  for _, name in ipairs(tables.sorted_keys(state.given)) do
    if not state.params[name] then errors.fail('unknown param "%s"%s', name, errors.suggest(name, state.params)) end
  end
end
