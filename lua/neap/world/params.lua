-- A world's methods for the numbers and switches that a run can override.
local errors = require "neap.base.errors"
local states = require "neap.data.state"
local tables = require "neap.base.tables"

---@class neap.World
local World = require "neap.world.class"

---@class neap.Param
---@field value any
---@field default any
---@field options neap.ParamOptions?
---@field number integer rises in the order that params are first asked for
---@field by_declaring boolean?
---@field is_left_over boolean? the script asked for it only before a reload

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

---@class neap.ParamOptions
---@field min number?
---@field max number?
---@field step number? how far a slider moves
---@field choices (number|string|boolean)[]?

local OPTIONS = { min = "number", max = "number", step = "number", choices = "table" }

local function read_options(name, default, given)
  local what = ('the options of the param "%s"'):format(name)
  errors.keys(given, OPTIONS, what)
  local options = { min = given.min, max = given.max, step = given.step }
  if given.choices then
    if next(options) then errors.fail("%s have choices, so they take no min, max or step", what) end
    errors.sequence(given.choices, what .. ": choices")
    options.choices = tables.shallow(given.choices)
    local kind = type(options.choices[1])
    for i = 1, math.max(#options.choices, 1) do
      if type(options.choices[i]) ~= kind or not (kind == "number" or kind == "string" or kind == "boolean") then
        errors.fail("%s: choices must list numbers, or strings, or booleans", what)
      end
    end
  elseif next(options) and default ~= nil and type(default) ~= "number" then
    errors.fail("%s: min, max and step are for a number, and the default is %s", what, errors.show(default))
  end
  if not ((options.min or -math.huge) <= (options.max or math.huge) and (options.step or 1) > 0) then
    errors.fail("%s: min must be at most max, and step above 0", what)
  end
  return options
end

local function check_range(what, value, options)
  local low, high, shown = options.min, options.max, {}
  for i, choice in ipairs(options.choices or {}) do
    if choice == value then return end
    shown[i] = errors.show(choice)
  end
  local wanted = shown[1] and "one of " .. table.concat(shown, ", ")
    or (low or high) and not (value >= (low or -math.huge) and value <= (high or math.huge))
      and (not high and "at least " .. low or not low and "at most " .. high or ("from %s to %s"):format(low, high))
  if wanted then errors.fail("%s must be %s, not %s", what, wanted, errors.show(value)) end
end

---What a param that has been asked for would be if it were given this. Raises if that is not allowed.
---@param name string
---@param asked neap.Param
---@param given any
---@return any
function params.check(name, asked, given)
  local options, like = asked.options or {}, asked.default
  if like == nil and options.choices then like = options.choices[1] end
  if like == nil and not options.choices and next(options) then like = 0 end
  local value = convert(name, given, like)
  check_range(('the param "%s"'):format(name), value, options)
  return value
end

---Sets a param, or with nil unsets it, for the next reload.
---@param state neap.State
---@param name string
---@param value number|string|boolean|nil
function params.give(state, name, value)
  state.given[name], state.origin.params[name], state.chosen[name] = value, value, value ~= nil or nil
end

---The value that `--set` or the option `params` gives, or else the default. One that is left out is the last call's.
---@generic T
---@param name string
---@param default T
---@param options neap.ParamOptions? the values that it may have
---@return T
function World:param(name, default, options)
  local state = states.outside(self, "param")
  errors.name(name, "a param's name")
  local given, earlier = state.given[name], state.params[name] or {}
  if default == nil then default = earlier.default end
  if given == nil and default == nil then errors.fail('the param "%s" has no default, so it must be set', name) end
  local asked = { value = default, default = default, number = earlier.number or states.next_serial() }
  asked.options = options ~= nil and read_options(name, default, options) or earlier.options
  if options and default ~= nil then
    check_range(('the default of the param "%s"'):format(name), default, asked.options)
  end
  asked.by_declaring = state.variables.depth > 0
  if earlier.by_declaring then asked.by_declaring = true end
  state.params[name] = asked
  if given ~= nil then asked.value = params.check(name, asked, given) end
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
