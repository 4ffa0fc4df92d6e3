-- Copying files into a shipped game, and running the system's programs on them.
local compiler = require "neap.base.compiler"
local disk = require "neap.base.disk"
local files = require "neap.base.files"
local native = require "neap.base.native"

local tree = {}

---Runs a program, and raises if it fails.
---@param words string[]
---@param log string? the file for its output
function tree.execute(words, log)
  local pid, problem = compiler.start(words, log)
  if not pid then error(("%s; install %s"):format(problem, words[1]), 0) end
  if not compiler.wait(pid) then error(("%s failed\n%s"):format(words[1], log and files.read(log) or ""), 0) end
end

---What a program prints, if it runs and succeeds.
---@param words string[]
---@return string?
function tree.output(words)
  local log = files.make_temporary()
  local printed = pcall(tree.execute, words, log) and files.read(log) or nil
  disk.remove(log)
  return printed
end

local function walk(path, name, visit, above)
  local real = files.real(path) or error(("%s is a link to nothing; mend or remove it"):format(path), 0)
  if above[real] then error(("%s is a link to a folder that it lies in; remove it"):format(path), 0) end
  local mode = disk.attributes(path, "mode")
  if mode ~= "file" and mode ~= "directory" or visit(path, name, mode == "directory") == false then return end
  if mode == "file" then return end
  if not pcall(disk.dir, path) then error(("can't read the folder %s; mend or remove it"):format(path), 0) end
  above[real] = true
  for _, entry in ipairs(files.list(path)) do
    walk(path .. "/" .. entry, name == "" and entry or name .. "/" .. entry, visit, above)
  end
  above[real] = nil
end

---Visits a file, or a folder and then all in it that is not hidden, through links. `name` is the path from the top.
---@param top string
---@param visit fun(path: string, name: string, is_folder: boolean): boolean? false leaves out what a folder holds
function tree.walk(top, visit) walk(top, "", visit, {}) end

---Copies what `walk` visits. Programs stay programs.
---@param from string
---@param to string
---@param is_wanted (fun(path: string, name: string, is_folder: boolean): boolean)?
function tree.copy(from, to, is_wanted)
  files.make_folder(files.parent(to))
  tree.walk(from, function(path, name, is_folder)
    if name ~= "" and is_wanted and not is_wanted(path, name, is_folder) then return false end
    local target = name == "" and to or to .. "/" .. name
    if is_folder then return files.make_folder(target) end
    files.copy(path, target)
    if disk.attributes(path, "permissions"):find "^..x" then tree.execute { "chmod", "+x", target } end
  end)
end

---A digest of the names and the contents of all in a folder, hidden or not. It follows no link.
---@param path string
---@param left_out string? a path that doesn't count
---@return string
function tree.digest(path, left_out)
  local mode = disk.symlinkattributes(path, "mode")
  local parts = { mode, mode == "file" and files.digest(path) or nil }
  for _, name in ipairs(mode == "directory" and files.list(path, "") or {}) do
    if name ~= "." and name ~= ".." and path .. "/" .. name ~= left_out then
      parts[#parts + 1] = name .. "\0" .. tree.digest(path .. "/" .. name, left_out)
    end
  end
  return native.digest(table.concat(parts, "\0"))
end

return tree
