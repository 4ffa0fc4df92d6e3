-- Starting child processes and waiting for them. A child is a fork of this process, which holds no
-- world and has run none of the script, so it starts as clean as a new `neap` and much sooner.
local disk = require "neap.base.disk"
local ffi = require "ffi"
local native = require "neap.base.native"

local C = native.C

local children = {}

local LOG_TAIL = 2000

---@param log string the file for the child's stdout and stderr
---@param body fun() runs in the child
---@return integer pid
function children.start(log, body)
  local pid = C.neap_bridge_fork(log)
  if pid < 0 then error(("can't start a process that writes to %s: %s"):format(log, native.cause()), 0) end
  if pid > 0 then return pid end
  local done, problem = pcall(body)
  if not done then io.stderr:write(tostring(problem), "\n") end
  C.neap_bridge_leave(done and 0 or 1)
  return 0
end

---A child's end, or with a `pid` of 0 a signal to stop, or with neither a timeout.
---@param seconds number
---@return { pid: integer, code: integer, signal: integer }
function children.wait(seconds)
  ---@type any
  local ending = ffi.new "neap_ending"
  C.neap_bridge_wait_child(ending, seconds)
  return ending
end

---The last part of a child's log.
---@param log string
---@return string
function children.log_tail(log)
  local file = disk.open(log, "rb")
  if not file then return "" end
  file:seek("set", math.max(0, file:seek "end" - LOG_TAIL))
  local text = file:read "*a" or ""
  file:close()
  return (text:gsub("%s+$", ""))
end

return children
