-- What the commands that take a script share: its options, loading it, and its world's lifetime.
local C = require("neap.native").C
local errors = require "neap.errors"
local lfs = require "lfs"
local neap = require "neap"
local options = require "neap.cli.options"
local states = require "neap.state"

local script = {}

-- LuaJIT's messages keep only the end of a long path. These are the whole paths, by that end.
---@type table<string, string>
local whole_paths = {}

---Adds the script, --set, --pack and --no-compile to a command.
---@param command any
function script.declare(command)
  command:argument("script", "A Lua file that returns a function(world)."):convert(options.file)
  command:option("--set", "Override a world:param."):argname("NAME=VALUE"):count("*"):convert(options.assignment)
  command:option("--pack", "Load a pack, after the script."):argname("NAME"):count "*"
  command:flag("--no-compile", "Compile only the Lua bodies that have compile = true.")
end

---An error as text, with whole paths.
---@param problem any
---@return string
function script.explain(problem)
  if type(problem) == "table" and not getmetatable(problem) and problem.message then problem = problem.message end
  local message = tostring(problem)
  for short, path in pairs(whole_paths) do
    message = message:gsub(short:gsub("%p", "%%%0"), function() return path end)
  end
  return message
end

-- LuaJIT reads one as a letter, and then complains of something else.
local function no_break_space_hint(text)
  local at = text:find("\194\160", 1, true)
  if not at then return "" end
  local _, breaks = text:sub(1, at):gsub("\n", "")
  return ("; line %d has a no-break space, which Lua doesn't take for a space"):format(breaks + 1)
end

local function compile(path)
  local file, problem = io.open(path, "rb")
  if not file then error("can't open " .. problem, 0) end
  local text = file:read "*a" or ""
  file:close()
  if text:find "^\255\254" or text:find "^\254\255" or text:find "^.%z" or text:find "^%z" then
    error(path .. ": this is UTF-16, or not text; save it as UTF-8", 0)
  end
  local short = debug.getinfo(assert(load("", "@" .. path)), "S").short_src
  if short ~= path then whole_paths[short] = path end
  local chunk, fault = load(text, "@" .. path)
  return chunk or error(fault .. no_break_space_hint(text), 0)
end

script.compile = compile

-- A searcher, as package.path can't hold a folder with "?" or ";" in its name.
local function search_beside(folder)
  table.insert(package.loaders, 2, function(name)
    local stem = folder .. name:gsub("%.", "/")
    for _, path in ipairs { stem .. ".lua", stem .. "/init.lua" } do
      if lfs.attributes(path, "mode") == "file" then return compile(path) end
    end
    return ("\n\tno file '%s.lua'"):format(stem)
  end)
end

local function declare_all(world, args)
  local declare = compile(args.script)()
  if type(declare) ~= "function" then
    local message = "%s: a script must return a function(world), not %s; end it with `return function(world) … end`"
    error(message:format(args.script, errors.show(declare)), 0)
  end
  world:use(declare)
  if args.pack[1] then world:pack(unpack(args.pack)) end
end

---Makes the script's world, gives it to `body`, and closes it whatever happens.
---@generic T
---@param args table with what script.declare added
---@param settings table the world's options, to which the params and the pack path are added
---@param body fun(world: neap.World): T?
---@return T
function script.with_world(args, settings, body)
  local folder = args.script:match "^.*/" or ""
  search_beside(folder)
  _G.arg = { [-1] = args.program, [0] = args.script }
  settings.pack_path = { folder .. "packs" }
  settings.compile = not args.no_compile
  settings.params = {}
  for _, assignment in ipairs(args.set) do
    settings.params[assignment.key] = assignment.value
  end

  local world = neap.world(settings)
  local done, result = pcall(function()
    local state = states.open(world, "step")
    if not C.neap_bridge_guard(state.bridge) then errors.native(state) end
    declare_all(world, args)
    return body(world)
  end)
  local closed, problem = pcall(world.close, world)
  if done and closed then return result end
  local messages = {}
  if not done then messages[1] = script.explain(result) end
  if not closed then messages[#messages + 1] = "while closing the world: " .. script.explain(problem) end
  error(table.concat(messages, "\n"), 0)
end

return script
