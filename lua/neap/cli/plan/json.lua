-- A plan as JSON, with a line for each system.
local json = require "neap.base.json"

local plan_json = {}

local function prepare(entry)
  entry.runs, entry.rows, entry.seconds, entry.billed = nil, nil, nil, nil
  json.object(entry.uses)
  for _, member in ipairs(entry.systems or {}) do
    prepare(member)
  end
  return entry
end

---@param entries neap.PlanEntry[] which lose their measurements
---@return string
function plan_json.render(entries)
  local lines = {}
  for i, entry in ipairs(entries) do
    lines[i] = "\n  " .. json.encode(prepare(entry), true)
  end
  return '{"systems": [' .. table.concat(lines, ",") .. "\n]}\n"
end

return plan_json
