-- Starts a new `neap` process for each execution of `neap check`. A fork without exec would keep this process's
-- addresses.
local buffer = require "string.buffer"
local children = require "neap.cli.children"
local disk = require "neap.base.disk"
local files = require "neap.base.files"
local native = require "neap.base.native"
local scratch = require "neap.base.scratch"

local C = native.C

local process = {}

local POLL_SECONDS = 0.01

-- The os.time at which the last child ended.
local ended = 0

local function stop(signal) error({ signal = signal }, 0) end

---Calls `body` with a scratch folder, which is removed even after Ctrl-C or SIGTERM.
---@param body fun(folder: string): integer
---@return integer code
function process.supervise(body)
  C.neap_bridge_supervise()
  local done, result = pcall(scratch.within, files.temporary_folder() .. "/neap-check.", body)
  if done then return result end
  if type(result) ~= "table" then error(result, 0) end
  return 128 + result.signal
end

---Waits until os.time differs from any value that an earlier child saw.
function process.await_next_second()
  while os.time() == ended do
    local signal = C.neap_bridge_wait_stop(POLL_SECONDS)
    if signal ~= 0 then stop(signal) end
  end
end

---@param folder string
---@param request neap.CheckRequest
---@return neap.CheckOutcome
function process.run(folder, request)
  local asked, answered, log = folder .. "/request", folder .. "/reply", folder .. "/log"
  local words = children.lua(request.args.program, "neap.cli.check.child", asked, answered)
  files.write(asked, buffer.encode(request))
  disk.remove(answered)
  local ending = children.await(children.start(log, words))
  if ending.pid == 0 then stop(ending.signal) end
  ended = os.time()
  local reply = ending.signal == 0 and ending.code == 0 and files.read(answered)
  if reply then
    return buffer.decode(reply) --[[@as neap.CheckOutcome]]
  end
  local how = ending.signal ~= 0 and "was killed: " .. native.cause(ending.signal)
    or ("exited early, with code %d"):format(ending.code)
  local said = children.log_tail(log)
  error(("the run %s %s%s"):format(request.way.name, how, said ~= "" and "\n" .. said or ""), 0)
end

---What the last child wrote to stderr.
---@param folder string
---@return string
function process.warnings(folder) return files.read(folder .. "/log") or "" end

return process
