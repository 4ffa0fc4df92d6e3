-- Names for the tables and functions that declaring made. A name is a path, from a root or a variable and then through
-- keys, by which another process or an edited script finds the same object.
local errors = require "neap.base.errors"
local native = require "neap.base.native"

---@class neap.Name
---@field kind "root"|"variable"|"key"|"metatable"
---@field parent neap.Name? a key's or a metatable's table; the function through which a variable was found
---@field key any a root's label, a variable's name, or a key, which is a neap.Name unless it is plain
---@field group string? of a root or a variable: "script", or the pack
---@field via string? tells a variable from its group's others of that name
---@field is_unique boolean? there are no others
---@field value any as declaring left it
---@field digest string? see names.digest
---@field rank string? see names.rank

local names = {}

local LONGEST_PATH = 8

---Calls `finish` on a name, after the names that it depends on, skipping those that are done. It doesn't recurse, as
---paths can be very long.
---@param name neap.Name
---@param is_done fun(name: neap.Name): any
---@param finish fun(name: neap.Name)
---@param through_variables boolean whether a variable depends on its function
function names.in_order(name, is_done, finish, through_variables)
  local stack = { name }
  while stack[1] do
    local top = stack[#stack]
    local parent = (through_variables or top.kind ~= "variable") and top.parent
    if is_done(top) then
      stack[#stack] = nil
    elseif parent and not is_done(parent) then
      stack[#stack + 1] = parent
    elseif type(top.key) == "table" and not is_done(top.key) then
      stack[#stack + 1] = top.key
    else
      finish(top)
    end
  end
end

local function digest_with(name, field, start)
  local key = name.key
  key = type(key) == "table" and key[field] or type(key) == "number" and ("%a"):format(key) or tostring(key)
  return native.digest(table.concat({ start, name.kind, type(name.key), key }, "\0"))
end

local function has_digest(name) return name.digest end
local function put_digest(name)
  name.digest = digest_with(name, "digest", name.parent and name.parent.digest or name.group)
end

---A digest of the whole path from a root.
---@param name neap.Name
---@return string
function names.digest(name)
  if not name.digest then names.in_order(name, has_digest, put_digest, true) end
  return name.digest
end

---@param name neap.Name a variable's
---@return string
function names.via(name) return name.via or names.digest(name) end

local function has_rank(name) return name.rank end

local function put_rank(name)
  local via = name.kind == "variable" and not name.is_unique and names.via(name) or ""
  name.rank = digest_with(name, "rank", name.group and name.group .. via or name.parent.rank)
end

---A sort key that is the same in every process. Unlike the digest, it ignores the path to a variable whose name is
---unique.
---@param name neap.Name
---@return string
function names.rank(name)
  if not name.rank then names.in_order(name, has_rank, put_rank, false) end
  return name.rank
end

---A key as it is written after its table.
---@param key any
---@return string
function names.step(key)
  if type(key) == "string" and key:find "^[%a_][%w_]*$" then return "." .. key end
  return "[" .. (type(key) == "table" and "…" or errors.show(key)) .. "]"
end

---A name as messages show it, such as `walls[3]` or `cache of the pack "frost"`.
---@param name neap.Name
---@param tail string? goes after the path
---@return string
function names.show(name, tail)
  local path, steps = tail or "", 0
  while name.kind == "key" or name.kind == "metatable" do
    steps = steps + 1
    local step = name.kind == "metatable" and ".(metatable)" or names.step(name.key)
    path = (steps <= LONGEST_PATH and step or steps == LONGEST_PATH + 1 and "…" or "") .. path
    name = name.parent --[[@as neap.Name]]
  end
  local is_global = name.kind == "root" and name.key == "globals" and path:find "^%."
  path = is_global and path:sub(2) or tostring(name.key) .. path
  return ((name.group == "script" and path or ("%s of %s"):format(path, name.group)):gsub("%c", "?"))
end

return names
