-- The `where` of a system or a query. The core parses and tests the conditions; Lua only needs the names in them.
local errors = require "neap.base.errors"
local native = require "neap.base.native"
local C = native.C

local where = {}

local NONE = {}

---The conditions as a list, which may be empty.
---@param given any
---@param what string? for the message
---@return string[]
function where.list(given, what)
  what = what or "where"
  if given == nil then return NONE end
  if type(given) == "string" then return { errors.name(given, what) } end
  if type(given) ~= "table" or given[1] == nil and next(given) ~= nil then
    errors.fail(
      '%s is a condition such as "Health.hp < 10", or a list of them, not %s; for any other test, use an `if`',
      what,
      errors.show(given)
    )
  end
  return errors.names(given, what)
end

---The component or grid that each condition names.
---@param given string|string[]|nil
---@return string[]
function where.names(given)
  if given == nil then return NONE end
  local names = {}
  for i, text in ipairs(where.list(given)) do
    names[i] = text:match "^[ \t]*not [ \t]*([^.]*)" or text:match "^[ \t]*([^.]*)"
  end
  return names
end

---Raises unless the conditions suit the rows of a query.
---@param state neap.State
---@param spec { where: any, over: string? }
---@return string[] names as where.names gives
function where.check(state, spec)
  local list = where.list(spec.where)
  local over = spec.over and state.schemas[spec.over].id or -1
  if list[1] and not C.neap_bridge_check_where(state.bridge, native.list("const char *", list), over) then
    errors.native(state)
  end
  return where.names(spec.where)
end

return where
