-- Unpacks a pack that is a zip into the cache, so that all else sees a folder. Every entry is checked before anything
-- is written, and only plain files and folders are ever made.
local cache = require "neap.compile.cache"
local disk = require "neap.base.disk"
local ffi = require "ffi"
local files = require "neap.base.files"
local native = require "neap.base.native"
local paths = require "neap.base.paths"
local scratch = require "neap.base.scratch"
local text = require "neap.base.text"
local C = native.C

local zips = {}

local BYTE_LIMIT, FILE_LIMIT, PATH_LIMIT, BLOCK_BYTES = 2 ^ 30, 50000, 1000, 2 ^ 16
local KEPT_SECONDS = 30 * 86400
local KIND_BITS, KINDS = 0xF000, { [0] = "file", [0x8000] = "file", [0x4000] = "folder", [0xA000] = "link" }
local DAMAGED = "it is damaged, or is not a zip; download or make it again"

local function refuse(format, ...) error(format:format(...), 0) end

---@param path string
---@return boolean
function zips.is_zip(path) return path:lower():find "%.zip$" ~= nil and files.is_file(path) end

local function each_entry(zip, visit)
  ---@type any
  local entry = ffi.new "neap_zip_entry"
  for number = 1, math.huge do
    local moved = C.neap_bridge_zip_next(zip, number == 1, entry)
    if moved == 0 then return end
    if moved < 0 then refuse(DAMAGED) end
    visit(entry, number)
  end
end

---An entry's path with no "." and no empty parts. Windows PowerShell writes backslashes between them.
---@return string? path nil for the zip's own top, and for what macOS adds
local function path_of(name)
  local parts, shown = {}, text.printable(name)
  for part in name:gmatch "[^/\\]+" do
    parts[#parts + 1] = part ~= "." and part or nil
  end
  local path = "/" .. table.concat(parts, "/") .. "/"
  if name:find "^[/\\]" or name:find "^%a:" or path:find "/%.%.+ */" or name:find "%z" then
    refuse('its path "%s" leads out of it; zip the pack from its own folder', shown)
  end
  local reserved = paths.reserved_part(path)
  if reserved then refuse('Windows allows no file named "%s"; rename that', text.printable(reserved)) end
  if parts[1] and not (path:find "/__MACOSX/" or path:find "/%._" or path:find "/%.DS_Store/") then
    return path:sub(2, -2)
  end
end

---@class neap.ZipPlan
---@field paths table<integer, string> of the files, by their entries' numbers
---@field kinds table<string, "file"|"folder">
---@field count integer of `kinds`
---@field bytes number

local function claim(plan, path, kind)
  if plan.kinds[path] == "folder" and kind == "folder" then return end
  if plan.kinds[path] then refuse('it has "%s" twice; make it again', text.printable(path)) end
  plan.kinds[path], plan.count = kind, plan.count + 1
  if path:find "/" then claim(plan, files.parent(path), "folder") end
end

local function plan_entry(plan, entry, number)
  if entry.name_length > PATH_LIMIT then refuse("it has a path of over %d bytes; shorten that", PATH_LIMIT) end
  local name = ffi.string(entry.name, entry.name_length)
  local path, kind = path_of(name), name:find "[/\\]$" and "folder" or KINDS[bit.band(entry.mode, KIND_BITS)]
  if path and kind ~= "folder" then
    local shown = text.printable(path)
    if kind ~= "file" then refuse('"%s" is a symbolic link or a device; put a plain file in its place', shown) end
    if entry.is_encrypted then refuse('"%s" has a password; zip it without one', shown) end
    if not entry.is_readable then refuse('"%s" is compressed in an unusual way; zip it with deflate', shown) end
    plan.paths[number], plan.bytes = path, plan.bytes + entry.size
  end
  if path then claim(plan, path, kind) end
  if plan.bytes > BYTE_LIMIT then refuse "it unpacks to over 1 GiB; split the pack, or ship it as a folder" end
  -- macOS adds an entry for each file.
  if plan.count > FILE_LIMIT or number > 3 * FILE_LIMIT then
    refuse("it has over %s files and folders; ship it as a folder", text.grouped(FILE_LIMIT))
  end
end

---The folder of the pack.lua that is nearest the top, as a prefix.
local function top_of(plan)
  local tops, least = {}, math.huge
  for _, path in pairs(plan.paths) do
    local top = ("/" .. path):match "^/(.-)%f[^/]pack%.lua$"
    local depth = top and select(2, top:gsub("/", ""))
    if depth and depth < least then
      tops, least = {}, depth
    end
    if depth == least then tops[#tops + 1] = top end
  end
  table.sort(tops)
  if not tops[1] then refuse "it has no pack.lua" end
  if tops[2] then
    refuse("it has several packs, such as %s; unzip it", text.printable(tops[1] .. " and " .. tops[2]))
  end
  return tops[1]
end

local function copy_entry(zip, size, path, block)
  files.make_folder(files.parent(path))
  if disk.symlinkattributes(path) then
    refuse('it has two names that this disk takes for "%s"; rename one', text.printable(paths.name(path)))
  end
  local file, copied = files.check(path, disk.open(path, "wb")), 0
  local ok, problem = pcall(function()
    repeat
      local count = C.neap_bridge_zip_read(zip, copied == 0, block, BLOCK_BYTES)
      copied = copied + count
      if count < 0 or copied > size or count == 0 and copied < size then refuse(DAMAGED) end
      files.put(path, file, ffi.string(block, count))
    until count == 0
  end)
  local closed, cause = file:close()
  if not ok then error(problem, 0) end
  files.check(path, closed, cause)
end

---Removes what other versions of this zip left, and what no world has loaded for a month. Each is first moved away, so
---that no process finds half of one.
local function prune(place, draft)
  local parent, own = place:match "^(.*)/(.*)$"
  for _, name in ipairs(files.list(parent)) do
    local path = parent .. "/" .. name
    local is_stale = (disk.attributes(path, "modification") or math.huge) < os.time() - KEPT_SECONDS
    local is_older = name:match "^%x+" == own:match "^%x+"
    if name ~= own and (is_stale or is_older) then disk.rename(path, draft .. "/" .. name) end
  end
end

local function extract(zip, place, name)
  local plan = { paths = {}, kinds = {}, count = 0, bytes = 0 }
  each_entry(zip, function(entry, number) plan_entry(plan, entry, number) end)
  local top, block = top_of(plan), ffi.new("char[?]", BLOCK_BYTES)
  local is_made, cause = pcall(files.make_folder, files.parent(place))
  if not is_made then refuse("%s; set XDG_CACHE_HOME to a folder that can be written", cause) end
  local draft, remove = scratch.make(files.parent(place) .. "/.unzip-")
  local ok, problem = pcall(each_entry, zip, function(entry, number)
    local path = plan.paths[number]
    if not path or path:sub(1, #top) ~= top then return end
    -- The size is counted down again, as the file may have changed since it was checked.
    plan.bytes = plan.bytes - entry.size
    if plan.bytes < 0 then refuse(DAMAGED) end
    copy_entry(zip, entry.size, ("%s/new/%s/%s"):format(draft, name, path:sub(#top + 1)), block)
  end)
  if ok then
    ok, problem = disk.rename(draft .. "/new", place)
    prune(place, draft)
  end
  remove()
  -- Another process may have got there first.
  if not (ok or files.is_folder(place)) then error(problem, 0) end
end

---Whether a file is one that was unpacked from a zip.
---@param path string with no links
---@return boolean
function zips.is_unpacked(path)
  local parent = files.real(cache.path "zips" or "")
  return parent ~= nil and paths.is_within(path, parent)
end

local function unpack_once(path)
  local stamp, name = ffi.new "char[128]", paths.name(path)
  C.neap_bridge_file_stamp(path, stamp, ffi.sizeof(stamp))
  local parent = cache.path_to_write "zips" or refuse "there is no cache to unpack it in; set HOME or XDG_CACHE_HOME"
  local place = ("%s/%s-%s"):format(parent, native.digest(path), native.digest(ffi.string(stamp)))
  if not files.is_file(("%s/%s/pack.lua"):format(place, name)) then
    local zip = C.neap_bridge_zip_open(path)
    if zip == nil then
      local file, problem = disk.open(path, "rb")
      refuse("%s", file and file:close() and DAMAGED or problem)
    end
    local ok, problem = pcall(extract, zip, place, name)
    C.neap_bridge_zip_close(zip)
    if not ok then error(problem, 0) end
  end
  disk.touch(place)
  return files.real(place .. "/" .. name)
end

---The folder that has a zip's pack. It is named as the zip is, so that messages name that.
---@param path string absolute
---@return string? folder
---@return string? problem
function zips.unpack(path)
  local ok, result = pcall(unpack_once, path)
  if ok then return result end
  return nil, result
end

return zips
