-- Tells a sandboxed pack's code from other code, and says what it may read and how long it may take.
--
-- A function is sandboxed if its environment is one of a box's. A closure inherits its environment, and
-- sandbox_globals.lua lists each one that such code can give to a function.
local errors = require "neap.base.errors"
local files = require "neap.base.files"
local paths = require "neap.base.paths"
local platforms = require "neap.base.platforms"
local C = require("neap.base.native").C

---The sandbox of one pack.
---@class neap.Box
---@field name string the pack's
---@field folder string with no links in its path

---@class neap.State
---@field is_sandboxed boolean? it has read a sandboxed pack

local sandbox = {
  ---The box of each environment of sandboxed code. The core reads it too.
  ---@type table<table, neap.Box>
  boxes = setmetatable({}, { __mode = "k" }),
  ---The box of each sandboxed chunk, by the name that LuaJIT's messages give it.
  ---@type table<string, neap.Box>
  chunks = setmetatable({}, { __mode = "v" }),
}

local DEFAULT_MEMORY, MOST_DEADLINES = 2 ^ 30, 10

---Readies a world for sandboxed code: from now on it has a deadline, and a limit on Lua's heap.
---@param state neap.State
function sandbox.start(state)
  if state.is_sandboxed then return end
  if not C.neap_bridge_start_sandbox(state.bridge, state.options.sandbox_memory or DEFAULT_MEMORY) then
    errors.native(state)
  end
  state.is_sandboxed = true
end

---@param value any
---@return neap.Box? box if the value is a sandboxed function
function sandbox.box_of(value) return type(value) == "function" and sandbox.boxes[getfenv(value)] or nil end

---Whether a value is a function that may lead into sandboxed code, as those of the library and of coroutine.wrap may.
---@param value any
---@return boolean
function sandbox.is_suspect(value)
  local info = type(value) == "function" and debug.getinfo(value, "S")
  return info and (sandbox.box_of(value) ~= nil or info.what == "C" or errors.is_own(info.source))
end

---The deadline of a system or a task, cut down to what a sandboxed body may ask for.
---@param state neap.State
---@param spec table
---@param seconds number?
---@return number?
function sandbox.deadline(state, spec, seconds)
  if not (state.is_sandboxed and seconds) or state.options.deadline == false then return seconds end
  for _, value in pairs(spec) do
    if sandbox.is_suspect(value) then
      return math.min(seconds, MOST_DEADLINES * C.neap_bridge_deadline(state.bridge))
    end
  end
  return seconds
end

local function advice(box)
  local text = "if it needs that, put trusted = true in its manifest, and load it with --trust %s (or the world option "
    .. "`trust`)"
  return text:format(box.name)
end

---Raises the error for something that sandboxed code can't have.
---@param box neap.Box
---@param what string as in "use world:save"
function sandbox.refuse(box, what)
  errors.fail('the pack "%s" is in a sandbox, where it can\'t %s; %s', box.name, what, advice(box))
end

---Adds the cause to LuaJIT's message about a global that the sandbox lacks. Anything else comes back as it is.
---@param problem any
---@return any
function sandbox.explain(problem)
  if type(problem) ~= "string" or problem:sub(-13) ~= "(a nil value)" then return problem end
  local chunk, name = problem:match "^([^\n]-):%d+: attempt to %a+ %a+ '([%w_]+)' %(a nil value%)$"
  local box = sandbox.chunks[chunk]
  if not box or rawget(_G, name) == nil then return problem end
  return ('%s: the pack "%s" is in a sandbox, which has no %s; %s'):format(problem, box.name, name, advice(box))
end

local function climbs_out(path)
  local depth = 0
  for part in path:gmatch "[^/]+" do
    depth = depth + (part == ".." and -1 or part == "." and 0 or 1)
    if depth < 0 then return true end
  end
  return false
end

---The path of a file in a pack's folder, once its dots and links have been followed. There may be no such file.
---@param box neap.Box
---@param path string absolute, or from the folder
---@return string
function sandbox.path(box, path)
  local whole = paths.join(box.folder, errors.name(path, "a file's path"))
  local function refuse() sandbox.refuse(box, ("read %s, which is outside its folder"):format(errors.show(path))) end
  -- A path that went out and came back would tell which folders there are. It could also give a chunk a name that
  -- starts as Neap's own do, and such code is never interrupted.
  if not paths.is_within(whole, box.folder) or climbs_out(whole:sub(#box.folder + 1)) then refuse() end
  -- Windows would open a device just to say where such a path leads.
  if platforms.IS_WINDOWS and paths.reserved_part(whole:sub(#box.folder + 1)) then refuse() end
  -- What is missing is judged by the nearest folder that is there, so that no answer tells what lies outside.
  local known, real = whole, files.real(whole)
  while not real and known:find "/" do
    known = files.parent(known)
    real = files.real(known .. "/")
  end
  local is_inside = real and paths.is_within(real, box.folder)
  for part in (known == whole and "" or whole:sub(#known + 1)):gmatch "[^/]+" do
    is_inside = is_inside and part ~= ".."
  end
  if not is_inside then refuse() end
  if known == whole and not (files.is_file(whole) or files.is_folder(whole)) then
    errors.fail("can't read %s: it is not an ordinary file", whole)
  end
  return whole
end

return sandbox
