-- Loads the C core. `core` is its Lua C module, which has the calls that may run Lua code, and `C` has all the others,
-- through the FFI.
require "neap.base.fit"
local core = require "neap_core"
local ffi = require "ffi"

-- C types outlive this module, which a test runner or a host may load again.
if not pcall(ffi.typeof, "neap_bridge") then ffi.cdef(core.headers) end

local native = {
  core = core,
  ---@type table<string, any>
  C = ffi.load(assert(package.searchpath("neap_core", package.cpath))),
}

---A C array of the items with a zeroed one after them, as the core takes its lists. The array
---borrows any strings, so the items must stay reachable until it has been used.
---@param ctype string
---@param items any[]
---@return any
function native.list(ctype, items)
  local array = ffi.new(ctype .. "[?]", #items + 1)
  for i, item in ipairs(items) do
    array[i - 1] = item
  end
  return array
end

local borrowed = setmetatable({}, { __mode = "k" })

---A C struct that keeps its members, and whatever else is given, reachable for as long as it is.
---@param ctype string
---@param members table
---@param also any
---@return any
function native.struct(ctype, members, also)
  local struct = ffi.new(ctype, members)
  borrowed[struct] = { members, also }
  return struct
end

---@param pointer any
---@return string?
function native.text(pointer) return pointer ~= nil and ffi.string(pointer) or nil end

---@param text string
---@return string hex 16 digits, the same in every process
function native.digest(text)
  local hex = ffi.new "char[17]"
  native.C.neap_bridge_digest(text, #text, hex)
  return ffi.string(hex)
end

---@return string hex 16 digits that no one can guess
function native.secret()
  local hex = ffi.new "char[17]"
  if not native.C.neap_bridge_secret(hex) then error("the system gives no random bytes: " .. native.cause(), 0) end
  return ffi.string(hex)
end

---The operating system's description of a signal or, without one, of errno.
---@param signal integer?
---@return string
function native.cause(signal) return ffi.string(native.C.neap_bridge_cause(signal or 0)) end

return native
