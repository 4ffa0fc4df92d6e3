-- Tells whether two saves differ in more than their numbering: which entity has which id, and the order of events.
local facts = require "neap.saved.facts"

local numbering = {}

-- These have only digests of the numbering, and what the hash leaves out.
local IGNORED = { order = true, system = true, task = true }
-- In these, nothing says whether a number is an id.
local UNTYPED = { variable = true, event = true, relation = true, command = true }

---What a difference is about, with no id and no place in a queue.
local function subject_of(difference)
  local topic = difference.topic
  if topic == "entity" or topic == "command" then return topic .. "\t" .. (difference.detail or "") end
  if topic == "event" or topic == "relation" then return topic .. "\t" .. difference.subject end
  return difference.key
end

local function field_of(difference)
  local path = (difference.topic == "resource" and difference.subject or "") .. (difference.detail or "")
  return (path:gsub("%[%d+%]", ""))
end

---The differences that no numbering would explain.
---@param paths string[]
---@param references table<string, true> the fields that hold entities
---@return neap.Difference[]
function numbering.other_differences(paths, references)
  local _, count = facts.differences(paths, { entities = 1, variables = 0 })
  local differences, moved = facts.differences(paths, { entities = math.max(count, 1), variables = math.huge }), {}
  for _, difference in ipairs(differences) do
    if difference.topic == "entity" then moved[difference.subject] = "id" end
  end
  local function item_of(difference, value)
    if not value or IGNORED[difference.topic] then return nil end
    if references[field_of(difference)] then value = value:gsub("%d+", "id") end
    local item = subject_of(difference) .. "\0" .. value
    return (UNTYPED[difference.topic] or difference.handle) and item:gsub("[%d.]+", moved) or item
  end
  -- A value that has only moved is counted once up and once down.
  local balance, left = { [false] = 0 }, {}
  for _, difference in ipairs(differences) do
    for sign, value in pairs { [1] = difference.value, [-1] = difference.other } do
      local item = item_of(difference, value)
      if item then balance[item] = (balance[item] or 0) + sign end
    end
  end
  for _, difference in ipairs(differences) do
    local first, second = item_of(difference, difference.value), item_of(difference, difference.other)
    if balance[first or false] ~= 0 or balance[second or false] ~= 0 then left[#left + 1] = difference end
  end
  return left
end

return numbering
