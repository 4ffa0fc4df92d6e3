-- The locals at the top of a script's file, when it is the host that has loaded it: `world:use(require "game")`. They
-- are the world's, as they would be if Neap had loaded the file.
local bytecode = require "neap.code.bytecode"
local files = require "neap.base.files"
local reach = require "neap.code.reach"

local script_file = {
  ---Takes the place of `true` in a state's `hosts`, for such a file's tables and the ids of its upvalues.
  OWN = "own",
}

jit.off(true, true)

---Whether a file takes no arguments, and returns the function that begins at this line.
local function returns(path, line)
  local text = path and files.is_file(path) and files.read(path)
  local chunk = text and files.compile(text, path)
  if not chunk then return false end
  local main, count, is_returned = bytecode.of(chunk), 0, false
  local last = main.code[#main.code]
  for _, ins in ipairs(last.op == "RET1" and main.code or {}) do
    if ins.op == "VARG" then return false end
    count = count + (ins.op == "FNEW" and 1 or 0)
    if ins.op == "FNEW" and ins.a == last.a then is_returned = main.children[count].first_line == line end
  end
  return is_returned
end

---The host's modules and globals, and what each holds directly.
local function shared_values()
  local shared = {}
  for _, module in next, package.loaded do
    shared[module] = true
    for _, member in next, type(module) == "table" and module or {} do
      if type(member) == "table" then shared[member] = true end
    end
  end
  return shared
end

local function is_module(script)
  for _, module in next, package.loaded do
    if rawequal(module, script) then return true end
  end
end

---If a host's function is what its file returns, gives the world that file's locals, and the tables that they hold but
---for those of the host's modules and globals.
---@param state neap.State
---@param script function that adopt.given has had
function script_file.claim(state, script)
  if not reach.is_open(script) or bytecode.of(script).is_rewritten or not reach.upvalues(script)[1] then return end
  local info = debug.getinfo(script, "S")
  if not (is_module(script) or returns(info.source:match "^@(.*)", info.linedefined)) then return end
  local hosts, shared = assert(state.hosts), shared_values()
  local seen, stack = { [script] = true }, { script }
  local function push(value)
    if not hosts[value] or seen[value] or shared[value] then return end
    if type(value) == "function" and debug.getinfo(value, "S").source ~= info.source then return end
    seen[value], stack[#stack + 1] = true, value
  end
  while stack[1] do
    local value = table.remove(stack)
    if type(value) == "table" then
      hosts[value] = script_file.OWN
      for key, item in next, value do
        push(key)
        push(item)
      end
      push(debug.getmetatable(value))
    else
      for _, upvalue in ipairs(reach.upvalues(value)) do
        hosts[debug.upvalueid(value, upvalue.index)] = script_file.OWN
        push(upvalue.value)
      end
    end
  end
end

return script_file
