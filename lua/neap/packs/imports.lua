-- `pack.import`, which gives a pack the `exports` of one that it depends on. It may be called at the top of a manifest,
-- before `depends` is known, so those calls are checked afterwards.
local baseline = require "neap.variables.baseline"
local current = require "neap.code.current"
local errors = require "neap.base.errors"
local marks = require "neap.data.marks"
local tables = require "neap.base.tables"

---@class neap.Importer
---@field import fun(name: string): table?
---@field find (fun(name: string): neap.Pack?)? only while the manifest is being read
---@field found table<string, neap.Pack|false> what that found
---@field misses string why it didn't, to end a message with
---@field allowed table<string, true> the names in `depends`

local imports = {}

local NOT_LISTED = '%sit imports "%s" without depending on it; add "%s" to its depends, or "%s?" if it may be absent'

local function find_early(self, name)
  if self.found[name] ~= nil then return self.found[name] end
  -- The dependency may be optional. If it is not, the same failure is met again when it is resolved.
  local ok, result = pcall(self.find, name)
  self.found[name] = ok and result or false
  if not ok then self.misses = ('%s\npack.import "%s" gave nil: %s'):format(self.misses, name, tostring(result)) end
  return self.found[name]
end

---@param loaded table<string, neap.Pack> the world's packs
---@param find fun(name: string): neap.Pack?
---@return neap.Importer
function imports.new(loaded, find)
  local self = { find = find, found = {}, misses = "", allowed = {} }
  function self.import(name)
    errors.name(name, "a pack's name")
    if not name:find "^[^/.]+$" then errors.fail("pack.import takes a pack's name, not %s", errors.show(name)) end
    if not (self.find or self.allowed[name]) then errors.fail(NOT_LISTED, "", name, name, name) end
    local pack = self.find and find_early(self, name) or loaded[name]
    return pack and (pack.exports or {}) or nil
  end
  return self
end

---Ends the reading of a manifest, and checks what it has imported.
---@param self neap.Importer
---@param depends neap.Dependency[]
---@param what string starts a message
function imports.finish(self, depends, what)
  self.find = nil
  for _, dependency in ipairs(depends) do
    self.allowed[dependency.name] = true
  end
  for _, name in ipairs(tables.sorted_keys(self.found)) do
    if not self.allowed[name] then errors.fail(NOT_LISTED, what .. ": ", name, name, name) end
  end
end

---Copies all that a pack's exports reach, unless that has been done.
---@param copies table<neap.Pack, neap.Baseline>
---@param pack neap.Pack?
function imports.watch(copies, pack)
  if not (pack and pack.exports) or copies[pack] then return end
  local root = { group = pack.name, label = "exports", value = pack.exports, stage = baseline.STAGES.exports }
  copies[pack] = baseline.new()
  baseline.extend(copies[pack], { root }, current.state and current.state.hosts or {})
end

local function has_changed(copy)
  local changed, assigned = baseline.changes(copy)
  for name in pairs(changed) do
    if not marks.weakness(name.value) then return true end
  end
  return next(assigned) ~= nil
end

---Refuses a manifest that has changed what it imported. Manifests are read in no fixed order, some of them twice, and
---some are never loaded, so the result would depend on more than which packs load.
---@param copies table<neap.Pack, neap.Baseline>
---@param pack neap.Pack
function imports.check_unchanged(copies, pack)
  for _, name in ipairs(tables.sorted_keys(pack.imported)) do
    local other = pack.imported[name]
    if other and copies[other] and has_changed(copies[other]) then
      copies[other] = nil
      local message = 'can\'t load the pack "%s": %s changes what "%s" exports as it is read; do that in its declare'
      errors.fail(message, pack.name, pack.scripts[1], name)
    end
  end
end

return imports
