-- An unrolled `pairs` loop. A real loop inside a system's body would end the body's trace, so that LuaJIT compiles the
-- body in pieces or not at all.
local errors = require "neap.base.errors"

local unrolled_pairs = {}

local UNROLLED = 16
local HEAD = "local visit, next = ...\nreturn function(state, carried, given)\nlocal key, value\n"
local STEP = [[
key, value = next(given, key)
if key == nil then return carried end
carried = visit(state, carried, key, value)
]]
local REST = [[
for later, its in next, given, key do carried = visit(state, carried, later, its) end
return carried
end]]

---A function that visits a table's entries in the order of `pairs`. Each visit gets what the one before returned.
---@generic T
---@param visit fun(state: neap.State, carried: T, key: any, value: any): T
---@return fun(state: neap.State, carried: T, given: table): T
function unrolled_pairs.make(visit)
  return errors.generate(HEAD .. STEP:rep(UNROLLED) .. REST, visit, next)
end

return unrolled_pairs
