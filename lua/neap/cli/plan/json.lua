-- A plan as JSON. cjson writes the values; the brackets are written here, because cjson orders keys
-- differently in each process, and writes an empty list as an object.
local cjson = require "cjson"
local tables = require "neap.base.tables"
local text = require "neap.base.text"

local json = {}

local MEASUREMENTS = { "runs", "rows", "seconds", "billed" }
local LISTS = { waits = true, members = true, systems = true }

local function encode(value, name)
  if type(value) ~= "table" then return cjson.encode(value) end
  local is_list = value[1] ~= nil or LISTS[name]
  local members = {}
  for i, key in ipairs(tables.sorted_keys(value)) do
    members[i] = (is_list and "" or cjson.encode(key) .. ": ") .. encode(value[key], key)
  end
  return (is_list and "[%s]" or "{%s}"):format(table.concat(members, ", "))
end

local function drop_measurements(entry)
  for _, key in ipairs(MEASUREMENTS) do
    entry[key] = nil
  end
  for _, member in ipairs(entry.systems or {}) do
    drop_measurements(member)
  end
end

---@param entries neap.PlanEntry[] which lose their measurements
---@return string
function json.render(entries)
  local lines = {}
  for i, entry in ipairs(entries) do
    drop_measurements(entry)
    lines[i] = "\n  " .. encode(entry)
  end
  return '{"systems": [' .. text.as_utf8(table.concat(lines, ","), "\\u%04x") .. "\n]}\n"
end

return json
