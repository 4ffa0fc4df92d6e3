-- Starting child processes and waiting for them. No shell is involved.
local buffer = require "string.buffer"
local disk = require "neap.base.disk"
local ffi = require "ffi"
local files = require "neap.base.files"
local native = require "neap.base.native"
local platforms = require "neap.base.platforms"

local C = native.C

local children = {}

local LOG_TAIL = 2000

local function start(words, how)
  local pid = C.neap_bridge_start_process(native.list("const char *", words), ffi.new("neap_starting", how))
  if pid >= 0 then return pid end
  local cause, writing = native.cause(), how.output and ", to write to " .. how.output or ""
  error(("can't start %s%s: %s"):format(words[1], writing, cause), 0)
end

---Starts a program that dies with this one, which must hold no world.
---@param log string the file for its stdout and stderr
---@param words string[]
---@return integer pid
function children.start(log, words) return start(words, { output = log, is_tied = true }) end

---Waits for one child, whatever signals come.
---@param pid integer
---@return boolean succeeded
function children.finish(pid)
  local ending = ffi.new "neap_ending" --[[@as any]]
  C.neap_bridge_wait_process(pid, true, ending)
  return ending.code == 0 and ending.signal == 0
end

---Runs a program that shares this one's stdout and stderr.
---@param words string[]
---@return boolean succeeded
function children.run(words)
  io.stdout:flush()
  return children.finish(start(words, { shares_stdout = true }))
end

---The words that run one of Neap's modules as the main program of a new `neap`.
---@param program string
---@param module string
---@param ... string its arguments
---@return string[]
function children.lua(program, module, ...)
  return { program, "lua", assert(files.real(assert(package.searchpath(module, package.path)))), ... }
end

---A call of a module's function. The arguments are plain data.
---@class neap.ChildCall
---@field module string
---@field name string
---@field arguments any[]

---Makes the call, and ends this process.
---@param call neap.ChildCall
function children.perform(call)
  local done, problem = pcall(function() require(call.module)[call.name](unpack(call.arguments)) end)
  if not done then io.stderr:write(tostring(problem), "\n") end
  C.neap_bridge_leave(done and 0 or 1)
end

---Makes a call in a new `neap`. Where it can, that is a fork of this one, which takes a quarter of the time to start.
---This process holds no world and has run none of the script, so the fork is as clean.
---@param log string the file for the child's stdout and stderr
---@param program string
---@param call neap.ChildCall
---@return integer pid
function children.call(log, program, call)
  if platforms.IS_WINDOWS then
    local request = log .. ".call"
    files.write(request, buffer.encode(call))
    return children.start(log, children.lua(program, "neap.cli.child", request))
  end
  local pid = C.neap_bridge_fork(log)
  if pid < 0 then error(("can't start a process that writes to %s: %s"):format(log, native.cause()), 0) end
  if pid == 0 then children.perform(call) end
  return pid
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

---Waits for one child. If a signal to stop comes first, it ends the child, and gives that signal with a `pid` of 0.
---@param pid integer
---@return { pid: integer, code: integer, signal: integer }
function children.await(pid)
  local ending
  repeat
    ending = children.wait(60)
  until ending.pid == pid or ending.pid == 0 and ending.signal ~= 0
  if ending.pid == 0 then C.neap_bridge_end_child(pid) end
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
