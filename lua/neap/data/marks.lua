-- What has been said of single tables: by a script, through `neap.transient` and `neap.constant`, and by Neap.
local errors = require "neap.base.errors"

local function weak_set() return setmetatable({}, { __mode = "k" }) end

local marks = {
  ---Not saved, hashed or rolled back.
  transient = weak_set(),
  ---Never changed, nor is anything in it, so it needn't be compared or copied.
  constant = weak_set(),
  ---The engine's own, such as a world or a `ctx`.
  engine = weak_set(),
}

---@generic T
---@param kind "transient"|"constant"|"engine"
---@param map T
---@return T
function marks.put(kind, map)
  errors.expect(map, "table", "what neap." .. kind .. " is given")
  marks[kind][map] = true
  return map
end

---A weak table counts too, as what it holds depends on the collector.
---@param map table
---@return boolean
function marks.is_transient(map)
  local meta = debug.getmetatable(map)
  return marks.transient[map] or meta ~= nil and rawget(meta, "__mode") ~= nil
end

return marks
