-- Encodes a save's origin, which records how its world was declared: the seed, `dt`, the params that were set, the
-- packs, the systems that have been removed and the patches that have been undone since, and the last migration of the
-- script and of each pack.
local errors = require "neap.base.errors"
local ffi = require "ffi"
local native = require "neap.base.native"
local tables = require "neap.base.tables"

---@class neap.Origin
---@field seed integer?
---@field dt number?
---@field is_noted boolean? false for a save of format 1, or of a C host, which has none of the rest
---@field params table<string, number|string|boolean|{ digest: string }>
---@field packs table<string, string> the version of each
---@field data table<string, string> what each has declared: see pack_data.lua
---@field migrated table<string, string> the version of each pack's data; a save has it only if it differs
---@field removed table<string, true> the systems that the run has removed
---@field undone table<string, string> see packs/failed_patches.lua
---@field asked table<string, string> each param that declaring asked for, with its value as a message shows it
---@field systems table<string, true> of a save that didn't list its packs, those that nothing has declared
---@field in_setup table<string, true|"absent"> what setups have declared: see world/setups.lua
---@field versions table<string, integer> by pack, and under "" the script's

local origin = {}

-- The kinds of entry whose values are text or `true`, each with its key in an origin.
local TEXTS = { asked = "asked", pack = "packs", data = "data", migrated = "migrated", removed = "removed" }
TEXTS.system, TEXTS.undone, TEXTS.setup = "systems", "undone", "in_setup"
-- Those whose values are `true`.
local SETS = { removed = true, system = true, setup = true }

---@return neap.Origin
function origin.new()
  local self = { params = {}, versions = {} }
  for _, key in pairs(TEXTS) do
    self[key] = {}
  end
  return self
end

local function spell(value, seen)
  if type(value) == "number" then return ("%a"):format(value) end
  if type(value) ~= "table" or seen[value] then return tables.PLAIN[type(value)] and tostring(value) or type(value) end
  seen[value] = true
  local text = tables.canonical_text(value, function(key, item) return spell(key, seen) .. "=" .. spell(item, seen) end)
  seen[value] = nil
  return native.digest(text)
end

---The form in which a param's value is saved. A table may be large or hold code, so only its digest is.
---@param value any
---@return number|string|boolean|{ digest: string }
function origin.record(value)
  if tables.PLAIN[type(value)] then return value end
  return { digest = spell(value, {}) }
end

-- ---- Bytes: see docs/formats.md ----

local function put(parts, kind, name, value)
  parts[#parts + 1] = ("%s %d:%s%d:%s\n"):format(kind, #name, name, #value, value)
end

---@param self neap.Origin
---@return string
function origin.encode(self)
  local parts = { "origin 0:0:\n" }
  for name, value in pairs(self.params) do
    local kind = type(value)
    put(
      parts,
      kind,
      name,
      kind == "number" and ("%.17g"):format(value) or kind == "table" and value.digest or tostring(value)
    )
  end
  for kind, key in pairs(TEXTS) do
    for name, value in pairs(self[key]) do
      put(parts, kind, name, value == true and "" or value)
    end
  end
  for name, version in pairs(self.versions) do
    put(parts, "version", name, ("%d"):format(version))
  end
  table.sort(parts)
  return table.concat(parts)
end

local READERS = {
  boolean = function(self, name, text) self.params[name] = text == "true" end,
  number = function(self, name, text) self.params[name] = tonumber(text) end,
  string = function(self, name, text) self.params[name] = text end,
  table = function(self, name, text) self.params[name] = { digest = text } end,
  version = function(self, name, text) self.versions[name] = tonumber(text:sub(1, 9):match "^%d*") end,
}

local function take_text(bytes, at)
  local length, first = bytes:match("^(%d+):()", at)
  if not length or first + length > #bytes then return nil end
  return bytes:sub(first, first + length - 1), first + length
end

local function decode(self, bytes)
  local at = 1
  while at <= #bytes do
    local kind, start = bytes:match("^(%l+) ()", at)
    local name, middle = take_text(bytes, start or at)
    local text, last = take_text(bytes, middle or at)
    if not (kind and name and text) then return nil end
    if TEXTS[kind] then self[TEXTS[kind]][name] = SETS[kind] or text end
    if READERS[kind] then READERS[kind](self, name, text) end
    self.is_noted, at = true, last + 1
  end
  return self
end

local HEADER_WORDS = 2

local function read_world(section)
  local self, words, count = origin.new(), ffi.cast("const int64_t *", section), math.floor(#section / 8)
  if section:sub(1, 4) ~= "WRLD" or count <= HEADER_WORDS then return nil end
  local tick = HEADER_WORDS + 2 + math.floor(tonumber(words[HEADER_WORDS]) / 8)
  if tick < HEADER_WORDS or tick + 5 >= count then return nil end
  self.seed, self.dt = tonumber(words[tick + 1]), ffi.cast("const double *", words)[tick + 5]
  local size = tick + 6 < count and tonumber(words[tick + 6]) or 0
  if size < 0 or size > #section then return nil end
  return decode(self, section:sub((tick + 7) * 8 + 1, (tick + 7) * 8 + size))
end

---@param section string the first of a body
---@param failure string how a message starts
---@return neap.Origin
function origin.of_section(section, failure)
  local self = read_world(section)
  if not self or not (self.dt > 0 and self.dt < math.huge) then
    errors.fail("%s: it is damaged: its start makes no sense (section WRLD); use another copy", failure)
  end
  return self --[[@as neap.Origin]]
end

---Reads only the start of a save.
---@param path string
---@return neap.Origin
function origin.of_file(path)
  local section, problem = native.core.peek(path)
  if not section then errors.fail("%s", problem) end
  return origin.of_section(section, ("can't load '%s'"):format(path))
end

return origin
