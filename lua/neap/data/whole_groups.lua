-- Generates the fast paths for a table or a view that gives every member of a small, flat group, as `{ x = 1, y = 2 }`
-- does. They have no loop, which would end the trace of the body that calls them. Each returns false, having done
-- nothing, for anything else. Its errors are those of the general path.
local errors = require "neap.base.errors"
local handles = require "neap.data.handles"

local whole_groups = {}

local MOST_MEMBERS = 16

local SOURCE = [[
local type, rawget, next, schema_of, signature_of, signature, fields, encode = ...
return function(state, given, to, at, stride)
  local $names
  if type(given) == "table" then
    $names = $raw
    if $missing or $after ~= nil then return false end
  else
    local source = schema_of(given)
    if not source or signature_of(source) ~= signature then return false end
    $names = $read
  end
  $first
  $second
  return true
end]]

---The group's keys as one text, or false if it has no fast path.
local function signature_of(group)
  if group.signature ~= nil then return group.signature end
  local keys, fits = {}, #group.members > 0 and #group.members <= MOST_MEMBERS
  for i, member in ipairs(group.members) do
    keys[i], fits = member.key, fits and not (member.members or member.is_array or member.is_list)
  end
  group.signature = fits and table.concat(keys, ".")
  return group.signature
end

local function declines() return false end

local function generate(group, encode, first, second)
  if not signature_of(group) then return declines end
  local fields, count = {}, #group.members
  local function each(template, joint)
    local lines = {}
    for i, member in ipairs(group.members) do
      fields[i] = member.element or member
      lines[i] = template:gsub("#", i):gsub("@", function() return ("%q"):format(member.key) end)
    end
    return table.concat(lines, joint)
  end
  local source = SOURCE:gsub("%$(%a+)", {
    names = each("v#", ", "),
    raw = each("rawget(given, @)", ", "),
    read = each("given[@]", ", "),
    missing = each('type(v#) == "nil"', " or "),
    after = ("next(given, ("):rep(count) .. "next(given)" .. ("))"):rep(count),
    first = each(first, "\n"),
    second = each(second, "\n"),
  })
  return errors.generate(source, type, rawget, next, handles.schema_of, signature_of, group.signature, fields, encode)
end

---@param group any
---@param encode function values.encode
---@return fun(state: neap.State, given: any, view: any): boolean writes the values through a view
function whole_groups.writer(group, encode)
  group.writer = group.writer or generate(group, encode, "encode(state, fields[#], v#)", "to[@] = v#")
  return group.writer
end

---@param group any a list of records
---@param encode function values.encode
---@return fun(state: neap.State, given: any, numbers: any, at: integer, stride: integer): boolean
function whole_groups.encoder(group, encode)
  group.encoder = group.encoder
    or generate(group, encode, "to[at + (# - 1) * stride] = encode(state, fields[#], v#)", "")
  return group.encoder
end

return whole_groups
