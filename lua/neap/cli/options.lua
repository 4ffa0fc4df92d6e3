-- What the commands' options have in common. A converter for argparse returns the value of an option's text, or
-- nil and what is wrong.
local disk = require "neap.base.disk"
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

---@param name string
---@return fun(text: string): number|false|nil, string?
function options.seconds_or_false(name)
  return function(text)
    if text == "false" then return false end
    local value = tonumber(text)
    if value and value > 0 and value < math.huge then return value end
    return refuse(name, "a positive number of seconds, or false", text)
  end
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
  local files = require "neap.base.files"
  if files.is_folder(path) then return files.absolute(path) end
  return nil, ("there is no folder '%s'; name one that `neap bake` wrote"):format(path)
end

---A file to write.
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

---Adds --for to a command.
---@param command any
function options.add_platform(command)
  command:option("--for", "The platform that will run it. (default: this one)"):choices { "linux", "windows" }
end

return options
