-- Flags on individual tables, kept in weak sets. Scripts set them with `neap.transient` and `neap.constant`.
local errors = require "neap.base.errors"

local function weak_set() return setmetatable({}, { __mode = "k" }) end

local marks = {
  ---Not saved, hashed or rolled back.
  transient = weak_set(),
  ---Never changed, nor is anything in it, so it needn't be compared or copied.
  constant = weak_set(),
  ---The engine's own, such as a world or a `ctx`.
  engine = weak_set(),
  ---The module `neap`, or the part of it that a sandboxed pack gets.
  module = weak_set(),
}

---@generic T
---@param kind "transient"|"constant"|"engine"|"module"
---@param map T
---@return T
function marks.put(kind, map)
  errors.expect(map, "table", "what neap." .. kind .. " is given")
  marks[kind][map] = true
  return map
end

---The `__mode` of a weak table.
---@param map table
---@return string?
function marks.weakness(map)
  local meta = debug.getmetatable(map)
  local mode = meta and rawget(meta, "__mode")
  return type(mode) == "string" and mode or nil
end

return marks
