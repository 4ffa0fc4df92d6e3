-- A shipped game's archive.
local disk = require "neap.base.disk"
local files = require "neap.base.files"
local platforms = require "neap.base.platforms"
local tree = require "neap.cli.ship.tree"

local archive = {}

-- Where a zip's two kinds of header have their flags and the lengths of what follows them, and their own sizes.
local HEADERS = {
  ["PK\3\4"] = { flags = 6, lengths = { 26, 28 }, packed = 18, size = 30 },
  ["PK\1\2"] = { flags = 8, lengths = { 28, 30, 32 }, size = 46 },
}
local UTF8_BIT, TOO_LARGE = 8, 2 ^ 32 - 1

local function number_at(file, at, size)
  file:seek("set", at)
  local bytes, value = file:read(size), 0
  for i = size, 1, -1 do
    value = value * 256 + bytes:byte(i)
  end
  return value
end

---Windows reads a zip's names in its own code page unless they are flagged as UTF-8, which `zip` does only where the
---locale en_US.UTF-8 is installed.
local function flag_as_utf8(path)
  local file, at = files.check(path, disk.open(path, "r+b")), 0
  local header = HEADERS[file:read(4)]
  while header do
    local flags = number_at(file, at + header.flags + 1, 1)
    file:seek("cur", -1)
    files.put(path, file, string.char(bit.bor(flags, UTF8_BIT)), true)
    local after = at + header.size
    for _, place in ipairs(header.lengths) do
      after = after + number_at(file, at + place, 2)
    end
    local packed = header.packed and number_at(file, at + header.packed, 4) or 0
    -- A larger size ends the header, as `zip -X` writes no other extra field.
    at = after + (packed == TOO_LARGE and number_at(file, after - 8, 8) or packed)
    file:seek("set", at)
    header = HEADERS[file:read(4)]
  end
  files.check(path, file:close())
end

---Packs the draft of the shipped folder into a file beside it.
---@param job neap.Shipment
---@return string name of that file
function archive.make(job)
  assert(require("lfs").chdir(files.parent(job.out)))
  local name = job.name .. (job.platform == platforms.windows and ".zip" or ".tar.gz")
  if job.platform == platforms.windows then
    tree.execute { "zip", "-qrX", "./" .. name, "./" .. job.name }
    flag_as_utf8(name)
  else
    tree.execute { "tar", "--owner=0", "--group=0", "--numeric-owner", "-czf", "./" .. name, "--", job.name }
  end
  return name
end

return archive
