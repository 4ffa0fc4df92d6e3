-- The mod list: a folder's enabled.txt, with a pack's name on each line. "#" starts a comment.
local disk = require "neap.base.disk"
local environment = require "neap.code.environment"
local errors = require "neap.base.errors"
local files = require "neap.base.files"
local manifest = require "neap.packs.manifest"
local paths = require "neap.base.paths"
local scratch = require "neap.base.scratch"
local versions = require "neap.packs.versions"

local mod_list = {}

local BYTE_LIMIT = 2 ^ 20

---@param folder string
---@return string
function mod_list.path(folder) return folder:gsub("/+$", "") .. "/enabled.txt" end

---@return string? text nil if there is no list
local function read_text(path)
  local found = disk.attributes(path)
  if not found then return nil end
  if found.mode ~= "file" or found.size > BYTE_LIMIT then
    errors.fail("%s must be a file of at most 1 MiB, with a pack's name on each line", path)
  end
  local text, problem = files.read(path)
  if not text then errors.fail("can't read %s", problem) end
  ---@cast text string
  if text:find "%z" or text:find "^\255\254" then errors.fail("%s is UTF-16 or not text; save it as UTF-8", path) end
  return text
end

---The lines, each with its ending.
local function lines_of(text)
  local lines = {}
  for line in text:gmatch "[^\r\n]*\r?\n?" do
    lines[#lines + 1] = line ~= "" and line or nil
  end
  return lines
end

---What a line has before its comment. Text that is pasted from a page brings no-break spaces.
local function entry_of(line)
  local text = files.without_bom(line:match "^[^#]*"):gsub("\194\160", " ")
  return text:find "%S" and text:match "^%s*(.*%S)" or ""
end

local function fault_of(entry)
  local name = versions.split(paths.name((entry:gsub("[/\\]+$", ""))))
  local advice = manifest.is_name(name) and ('write "%s"'):format(name) or "write one name on each line"
  return ("%s is not a pack's name; %s"):format(errors.show(entry), advice)
end

---@class neap.ModList
---@field names string[] each once, in the file's order
---@field lines table<string, integer> where each name first is
---@field faults string[] a message for each line that is no name

---A folder's list, or nil if it has none.
---@param folder string
---@return neap.ModList?
function mod_list.read(folder)
  local path = mod_list.path(folder)
  if environment.on_read then environment.on_read(path) end
  local text = read_text(path)
  if not text then return nil end
  local list = { names = {}, lines = {}, faults = {} }
  for number, line in ipairs(lines_of(text)) do
    local entry = entry_of(line)
    if manifest.is_name(entry) and not list.lines[entry] then
      list.names[#list.names + 1], list.lines[entry] = entry, number
    elseif entry ~= "" and not list.lines[entry] then
      table.insert(list.faults, ("%s:%d: %s"):format(path, number, fault_of(entry)))
    end
  end
  return list
end

---The new file is renamed into place, so that no game meets half of it.
local function write_text(path, text)
  local target = files.real(path) or path
  files.make_folder(files.parent(target))
  scratch.within(files.parent(target) .. "/.enabled-", function(folder)
    files.write(folder .. "/enabled.txt", text)
    files.check(path, disk.rename(folder .. "/enabled.txt", target))
  end)
end

---Adds lines to the end of a folder's list, with the line ending that it has.
---@param folder string
---@param names string[]
function mod_list.add(folder, names)
  local path = mod_list.path(folder)
  local text = read_text(path) or ""
  local ending = text:match "\r?\n" or text:match "\r" or "\n"
  if files.without_bom(text):find "[^\r\n]$" then text = text .. ending end
  write_text(path, text .. table.concat(names, ending) .. ending)
end

---Removes the lines that have these names. One that also has a comment becomes all comment.
---@param folder string
---@param names table<string, true>
function mod_list.remove(folder, names)
  local path = mod_list.path(folder)
  local lines = lines_of(read_text(path) or "")
  for i, line in ipairs(lines) do
    if names[entry_of(line)] then lines[i] = line:find "#" and "# " .. files.without_bom(line) or "" end
  end
  write_text(path, table.concat(lines))
end

return mod_list
