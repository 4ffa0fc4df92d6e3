-- The locals at the top of a script's file, when it is the host that has loaded it: `world:use(require "game")`. They
-- are the world's, as they would be if Neap had loaded the file. The first world takes them, and for each other
-- the file runs again.
local adopt = require "neap.code.adopt"
local bytecode = require "neap.code.bytecode"
local errors = require "neap.base.errors"
local files = require "neap.base.files"
local reach = require "neap.code.reach"

local script_file = {
  ---Takes the place of `true` in a state's `hosts`, for such a file's tables and the ids of its upvalues.
  OWN = "own",
}

jit.off(true, true)

-- For each script whose file has variables: the world that has taken them, and a function that runs the file again.
local owners, reruns = setmetatable({}, { __mode = "kv" }), setmetatable({}, { __mode = "k" })

---The chunk of a file, if it takes no arguments, and returns the function that begins at this line.
local function returning(path, line)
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
  return is_returned and chunk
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

local function module_name(script)
  for name, module in next, package.loaded do
    if rawequal(module, script) then return name end
  end
end

local function module_chunk(name)
  for _, search in ipairs(package.loaders) do
    local chunk = search(name)
    if type(chunk) == "function" then return chunk end
  end
end

---Runs a file for one more world. The host's globals stay as they are, but the world sees the file's own functions, as
---those may share its locals.
local function run_again(chunk, name, globals)
  local meta, before = { __index = globals }, getfenv(chunk)
  local own = setmetatable({}, meta)
  local ok, script = pcall(setfenv(chunk, own), name)
  setfenv(chunk, before)
  if not ok then error(script, 0) end
  for key, value in next, own do
    if type(value) ~= "function" and rawget(globals, key) ~= nil then own[key] = nil end
  end
  meta.__newindex = globals
  return script
end

---Gives the world the locals of a script's file, and the tables that they hold but for those of the host's modules and
---globals.
---@return boolean has_variables
local function take_locals(state, script)
  adopt.hosts(state, script)
  local hosts, shared, source, has_variables = state.hosts, shared_values(), debug.getinfo(script, "S").source, false
  local seen, stack = { [script] = true }, { script }
  local function push(value)
    if not hosts[value] or seen[value] or shared[value] then return end
    if type(value) == "function" and debug.getinfo(value, "S").source ~= source then return end
    seen[value], stack[#stack + 1] = true, value
  end
  while stack[1] do
    local value = table.remove(stack)
    if type(value) == "table" then
      hosts[value], has_variables = script_file.OWN, true
      for key, item in next, value do
        push(key)
        push(item)
      end
      push(debug.getmetatable(value))
    else
      for _, upvalue in ipairs(reach.upvalues(value)) do
        hosts[debug.upvalueid(value, upvalue.index)] = script_file.OWN
        has_variables = has_variables or not reach.is_fixed(value, upvalue.index)
        push(upvalue.value)
      end
    end
  end
  return has_variables
end

---A file that makes worlds as it runs is a host, whatever it then returns.
local function is_running(source)
  for level = 2, math.huge do
    local info = debug.getinfo(level, "S")
    if not info then return false end
    if info.what == "main" and info.source == source then return true end
  end
end

local TAKEN = "another world has the variables of %s, which can't be run again; load it anew for each world"

---If a host's function is what its file returns, gives the world that file's locals.
---@param state neap.State
---@param script function
---@return function script another from the same file, if some other world has had this one
function script_file.claim(state, script)
  if not reach.is_open(script) or bytecode.of(script).is_rewritten or not reach.upvalues(script)[1] then
    return script
  end
  local info = debug.getinfo(script, "S")
  if reruns[script] and owners[script] ~= state.world then
    local again = reruns[script](getfenv(script))
    if type(again) ~= "function" then errors.fail(TAKEN, info.short_src) end
    take_locals(state, again)
    return again
  end
  if is_running(info.source) then return script end
  local name = module_name(script)
  local chunk = returning(info.source:match "^@(.*)", info.linedefined)
  if not (name or chunk) or not take_locals(state, script) then return script end
  chunk = chunk or module_chunk(name)
  owners[script], reruns[script] = state.world, function(globals) return chunk and run_again(chunk, name, globals) end
  return script
end

return script_file
