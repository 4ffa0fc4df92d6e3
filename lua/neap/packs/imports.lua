-- `pack.import`, which gives a pack the `exports` of one that it depends on. It may be called at the top of a manifest,
-- before `depends` is known, so those calls are checked afterwards.
local errors = require "neap.base.errors"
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

return imports
