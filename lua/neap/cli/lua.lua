-- `neap lua`: plain LuaJIT, with neap on the path.
local disk = require "neap.base.disk"

local lua = {}

---@param parser any
function lua.declare(parser)
  local command = parser:command("lua", "Run a Lua file as luajit would, with neap on the path.")
  command:argument("file", "The file, or - for stdin.")
  command:argument("args", "Given to the file as they are."):args "*"
end

-- As in luajit, error(nil) fails with no message. The traceback leaves out this program's frames.
local function with_traceback(problem)
  if problem == nil then return nil end
  local trace = debug.traceback(tostring(problem), 2)
  return trace:match "^(.*)\n\t%[C%]: in function 'xpcall'" or trace
end

---@param args { program: string, file: string, args: string[] }
---@return integer code
function lua.run(args)
  _G.arg = { [-1] = args.program, [0] = args.file, unpack(args.args) }
  local chunk, problem = disk.loadfile(args.file ~= "-" and args.file or nil)
  if not chunk then error(problem, 0) end
  local done, message = xpcall(chunk, with_traceback, unpack(args.args))
  if done then return 0 end
  if message then error(message, 0) end
  return 1
end

return lua
