-- `neap lua`: plain LuaJIT, with neap on the path.
local lua = {}

---@param parser any
function lua.declare(parser)
  local command = parser:command("lua", "Run a Lua file as luajit would, with neap on the path.")
  command:argument("file", "The file, or - for stdin.")
  command:argument("args", "Given to the file as they are."):args "*"
end

local function with_traceback(problem) return debug.traceback(tostring(problem), 2) end

---@param args { program: string, file: string, args: string[] }
---@return integer code
function lua.run(args)
  _G.arg = { [-1] = args.program, [0] = args.file, unpack(args.args) }
  local chunk, problem = loadfile(args.file ~= "-" and args.file or nil)
  if not chunk then error(problem, 0) end
  local done, message = xpcall(chunk, with_traceback, unpack(args.args))
  if not done then error(message, 0) end
  return 0
end

return lua
