-- `neap pack list`: the packs of a folder, and which of them its mod list loads. No library is loaded.
local files = require "neap.base.files"
local libraries = require "neap.packs.libraries"
local manifest = require "neap.packs.manifest"
local mod_list = require "neap.packs.mod_list"
local paths = require "neap.base.paths"
local resolve = require "neap.packs.resolve"
local text = require "neap.base.text"
local versions = require "neap.packs.versions"
local zips = require "neap.packs.zips"

local list = {}

---@class neap.PackRow
---@field name string
---@field pack neap.Pack?
---@field file string?
---@field state string?
---@field problem string?

local function attempt(body, ...)
  local ok, result = pcall(body, ...)
  if ok then return result end
  return nil, (tostring(result):gsub("^can't load the pack .-: ", ""):gsub("\n", "; "))
end

local function is_pack(path)
  if files.is_folder(path) then return not path:find "/__MACOSX$" end
  return zips.is_zip(path) or not (paths.library_stem(path) or ".avx2"):find "%.avx2$"
end

---Notes whether a file's pack is the one that its name finds, and has the library that it needs.
---@param row neap.PackRow
local function check_file(resolution, row)
  local pack = row.pack --[[@as neap.Pack]]
  local file = row.file --[[@as string]]
  local short, _, stem = versions.split(paths.library_stem(file) or file)
  if pack.name ~= short and pack.name ~= stem then
    row.problem = ('its name is not that of its file; rename that to "%s"'):format(
      pack.name .. (zips.is_zip(pack.path) and ".zip" or "")
    )
    return
  end
  local found = attempt(resolve.find, resolution, pack.name)
  if found and found.path ~= pack.path then
    row.state = "hidden by " .. (found.standard and "a standard pack" or paths.name(found.path))
    return
  end
  row.problem = pack.folder and select(2, libraries.choose(pack, "baseline")) or nil
end

---Finds the packs among these that couldn't be loaded even by themselves. Most can, so they are tried in halves.
---@param rows neap.PackRow[]
local function check_dependencies(resolution, rows, first, last)
  local names = {}
  for i = first, last do
    if not (rows[i].problem or rows[i].state) then names[#names + 1] = rows[i].name end
  end
  local _, problem = attempt(resolve.order, resolution, names)
  if not problem then return end
  if first == last then
    rows[first].problem = problem
    return
  end
  local middle = math.floor((first + last) / 2)
  check_dependencies(resolution, rows, first, middle)
  check_dependencies(resolution, rows, middle + 1, last)
end

---@return neap.PackRow[]
local function rows_of(resolution, folder, enabled)
  local rows, has_row = {}, {}
  for _, file in ipairs(files.list(folder)) do
    local path = files.real(folder .. "/" .. file)
    if path and is_pack(folder .. "/" .. file) then
      local short, _, stem = versions.split(file)
      local pack, problem = attempt(resolve.read, resolution, path)
      local row = { name = pack and pack.name or manifest.is_name(stem) and not enabled.lines[short] and stem or short }
      row.pack, row.file, row.problem = pack, file, problem
      if pack then check_file(resolution, row) end
      rows[#rows + 1], has_row[row.name] = row, true
    end
  end
  for _, name in ipairs(enabled.names) do
    if not has_row[name] then rows[#rows + 1] = { name = name, pack = attempt(resolve.find, resolution, name) } end
  end
  check_dependencies(resolution, rows, 1, #rows)
  return rows
end

---For each pack that the list brings in, the first that requires it; and what is wrong with them all together.
local function try_together(resolution, rows, enabled)
  local names, needed = {}, {}
  for _, row in ipairs(rows) do
    if enabled.lines[row.name] and not (row.problem or row.state) then names[#names + 1] = row.name end
  end
  local ok, result = pcall(resolve.order, resolution, names)
  for _, pack in ipairs(resolution.packs) do
    for _, dependency in ipairs(pack.depends) do
      if not dependency.optional then needed[dependency.name] = needed[dependency.name] or pack.name end
    end
  end
  return needed, not ok and tostring(result) or nil
end

---@param args { dir: string }
---@return integer code
function list.run(args)
  if not files.is_folder(args.dir) then
    error(("there is no folder %s; run this beside a game's script, or name its packs/"):format(args.dir), 0)
  end
  local enabled = mod_list.read(args.dir) or { names = {}, lines = {}, faults = {} }
  local resolution = resolve.new { args.dir }
  local rows = rows_of(resolution, args.dir, enabled)
  local needed, clash = try_together(resolution, rows, enabled)
  local cells = {}
  for i, row in ipairs(rows) do
    local name, pack = row.name, row.pack or {}
    local state = enabled.lines[name] and "enabled" or needed[name] and "needed by " .. needed[name] or "disabled"
    local note = row.problem and "broken: " .. row.problem or pack.description or ""
    if pack.trusted and not row.problem then note = ("needs --trust %s. %s"):format(name, note):gsub("%. $", "") end
    cells[i] = { text.printable(name), pack.version or "-", text.printable(row.state or state), text.printable(note) }
  end
  io.stdout:write(text.columns(cells, 4))
  if not rows[1] then text.say("no packs in %s", args.dir) end
  for _, fault in ipairs(enabled.faults) do
    text.say("broken: %s", fault)
  end
  if clash then text.say("broken together: %s", clash) end
  return 0
end

return list
