-- The options of `emit`, which may delay an event.
local errors = require "neap.base.errors"

local delays = {}

local OPTIONS = { after = true }

---@param options any that are no table
function delays.refuse_options(options)
  errors.fail("emit's options are a table, as in { after = 0.5 }, not %s", errors.show(options))
end

---@param after any
function delays.refuse(after)
  errors.fail("after must be a finite number of seconds, 0 or more, not %s", errors.show(after))
end

---@param options any not nil
---@return number seconds
function delays.of(options)
  if type(options) ~= "table" then delays.refuse_options(options) end
  -- A loop here would keep LuaJIT from tracing the body.
  if next(options) ~= "after" or next(options, "after") ~= nil then errors.keys(options, OPTIONS, "emit's options") end
  local after = rawget(options, "after")
  if type(after) == "nil" then return 0 end
  if not (type(after) == "number" and after >= 0 and after < math.huge) then delays.refuse(after) end
  return after
end

return delays
