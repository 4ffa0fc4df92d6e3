-- What the commands' options have in common. A converter for argparse returns the value of an option's text, or
-- nil and what is wrong.
local disk = require "neap.base.disk"
local files = require "neap.base.files"
local paths = require "neap.base.paths"

local options = {}

local UNITS = { [""] = 1, K = 2 ^ 10, M = 2 ^ 20, G = 2 ^ 30, T = 2 ^ 40 }

local function refuse(name, wanted, text) return nil, ("%s must be %s, not '%s'"):format(name, wanted, text) end

---@param name string the option's
---@param low number
---@param high number
---@return fun(text: string): number?, string?
function options.whole(name, low, high)
  return function(text)
    local value = tonumber(text)
    if value and value >= low and value <= high and value % 1 == 0 then return value end
    return refuse(name, ("a whole number from %.0f to %.0f"):format(low, high), text)
  end
end

---@param name string
---@return fun(text: string): number?, string?
function options.bytes(name)
  return function(text)
    local digits, unit = text:upper():match "^([%d.]+)([KMGT]?)$"
    local value = math.floor((tonumber(digits) or 0) * (UNITS[unit] or 0))
    if value >= 1 and value <= 2 ^ 53 then return value end
    return refuse(name, "a size such as 65536, 512M or 2G", text)
  end
end

---@return number|false|nil, string?
local function deadline(text)
  if text == "false" then return false end
  local value = tonumber(text)
  if value and value > 0 and value < math.huge then return value end
  return refuse("--deadline", "a positive number of seconds, or false", text)
end

---@param text string
---@return { key: string, value: string }?, string?
function options.assignment(text)
  local key, value = text:match "^([^=]+)=(.*)$"
  if key then return { key = key, value = value } end
  return refuse("--set", "NAME=VALUE", text)
end

local function existing(path, wanted)
  local mode, problem = disk.attributes(path, "mode")
  if mode == "directory" then return nil, ("'%s' is a folder; name %s"):format(path, wanted) end
  if mode then return paths.normal(path) end
  return nil, ("can't open '%s': %s"):format(path, tostring(problem):match("[^:]*$"):sub(2))
end

---@param path string
---@return string?, string?
function options.file(path) return existing(path, "a Lua file") end

---@param path string
---@return string?, string?
function options.save(path) return existing(path, "a save") end

---@param path string
---@return string?, string?
function options.record(path) return existing(path, "a record") end

---@param path string
---@return string?, string?
function options.table(path) return existing(path, "a CSV file") end

---A folder to read, as an absolute path.
---@param path string
---@return string?, string?
function options.folder(path)
  if files.is_folder(path) then return files.absolute(path) end
  return nil, ("there is no folder '%s'; name one that `neap bake` wrote"):format(path)
end

---A file to write, whose folder is made if it is missing.
---@param name string
---@param ... string the endings of which its name must have one
---@return fun(path: string): string?, string?
function options.output(name, ...)
  local endings = { ... }
  return function(path)
    local fits = not endings[1]
    for _, ending in ipairs(endings) do
      fits = fits or path:sub(-#ending):lower() == ending
    end
    if not fits then return refuse(name, "a name that ends in " .. table.concat(endings, " or "), path) end
    if path == "" or disk.attributes(path, "mode") == "directory" then return refuse(name, "a file", path) end
    if path:find "%.lua$" then return refuse(name, "a file to write over, so no Lua script", path) end
    files.make_parent(path)
    return paths.normal(path)
  end
end

---Adds an option that takes a whole number to a command.
---@param command any
---@param name string
---@param description string
---@param low number
---@param high number
---@return any option
function options.add_whole(command, name, description, low, high)
  return command:option(name, description):argname("N"):convert(options.whole(name, low, high))
end

---Adds an option that takes a size.
---@param command any
---@param name string
---@param description string
function options.add_bytes(command, name, description)
  command:option(name, description):argname("SIZE"):convert(options.bytes(name))
end

---Adds an option that names a file to write.
---@param command any
---@param name string
---@param description string
---@param shown string for the file, in the usage
---@param ... string as for options.output
function options.add_output(command, name, description, shown, ...)
  command:option(name, description):argname(shown):convert(options.output(name, ...))
end

---@param command any
function options.add_seed(command)
  options.add_whole(command, "--seed", "The seed of all random numbers. (default: 1)", -2 ^ 53, 2 ^ 53)
end

---@param command any
function options.add_deadline(command)
  local description = "How long a system may take before it counts as hung, or false for no limit."
  command:option("--deadline", description):argname("SECONDS"):convert(deadline)
end

---@param command any
function options.add_trust(command)
  command:option("--trust", "Let a pack that asks for it run outside the sandbox."):argname("NAME"):count "*"
end

---Adds --for to a command.
---@param command any
function options.add_platform(command)
  command:option("--for", "The platform that will run it. (default: this one)"):choices { "linux", "windows" }
end

local function place(path)
  if path == "-" then return path end
  return files.real(path) or (files.real(files.parent(path)) or files.parent(path)) .. "/" .. paths.name(path)
end

---Says so if two options of any command name one file. Only --save may, to replace that of --load.
---@param args table
---@return string?
function options.clash(args)
  local named, owners = {}, {}
  for key in ("load save csv trace film picture plot record replay design"):gmatch "%S+" do
    if type(args[key]) == "string" then named[#named + 1] = { "--" .. key, args[key] } end
  end
  for _, option in ipairs(args.table or {}) do
    named[#named + 1] = { "--table " .. option.name, option.path }
  end
  local is_given = {}
  for _, each in ipairs(named) do
    local option, path = each[1], place(each[2])
    if is_given[option] then return option .. " is given twice" end
    if owners[path] and option ~= "--save" then
      return ("%s and %s name the same file; give each its own"):format(owners[path], option)
    end
    owners[path], is_given[option] = option, true
  end
end

return options
