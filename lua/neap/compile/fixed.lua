-- Telling the upvalues that no code assigns.
local ffi = require "ffi"

-- LuaJIT marks each upvalue that no code assigns, and its own compiler relies on the mark. No API
-- shows it, so it is read from the upvalue's header, and trusted only if two known ones bear it out.
local function marked(fn, index)
  return ffi.cast("const uint8_t *", debug.upvalueid(fn, index))[ffi.abi "gc64" and 11 or 7] == 1
end

local fixed, assigned = {}, {}
local function witness() assigned = fixed[assigned] end
local MARKS_WORK = marked(witness, 1) ~= marked(witness, 2)
  and marked(witness, debug.getupvalue(witness, 1) == "fixed" and 1 or 2)

---Whether an upvalue keeps its first value for good.
---@param fn function
---@param index integer from 1
---@return boolean
return function(fn, index) return MARKS_WORK and marked(fn, index) end
