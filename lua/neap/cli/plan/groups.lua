-- A plan's entries, gathered into phases and their stages.
local groups = {}

---@class neap.PlanGroup
---@field title string
---@field phase string? nil for the observers
---@field staged boolean whether it is part of the tick; if not, all its entries are under one stage
---@field stages neap.PlanEntry[][]

---@param entries neap.PlanEntry[]
---@return neap.PlanGroup[]
function groups.of(entries)
  local list = {}
  for _, entry in ipairs(entries) do
    local group = list[#list]
    if not group or group.phase ~= entry.phase then
      local title = entry.stage and "phase " .. entry.phase or entry.phase and "manual systems" or "observers"
      group = { title = title, phase = entry.phase, staged = entry.stage ~= nil, stages = {} }
      list[#list + 1] = group
    end
    local stage = entry.stage or 1
    for i = #group.stages + 1, stage do
      group.stages[i] = {}
    end
    table.insert(group.stages[stage], entry)
  end
  return list
end

---The entries that have bodies, and the schedules.
---@param entries neap.PlanEntry[]
---@return neap.PlanEntry[] systems
---@return neap.PlanEntry[] schedules
function groups.split(entries)
  local systems, schedules = {}, {}
  for _, entry in ipairs(entries) do
    table.insert(entry.members and schedules or systems, entry)
  end
  return systems, schedules
end

---@param schedule neap.PlanEntry
---@return string
function groups.schedule_title(schedule)
  local state = schedule.enabled and "" or " (disabled)"
  return ("schedule %s%s: %s"):format(schedule.name, state, table.concat(schedule.members, ", "))
end

---What an entry waits for: each system once, with all the causes.
---@param entry neap.PlanEntry
---@return { system: string, causes: string[] }[]
function groups.waits(entry)
  local list, named, seen = {}, {}, {}
  for _, wait in ipairs(entry.waits) do
    if not named[wait.system] then
      named[wait.system] = { system = wait.system, causes = {} }
      list[#list + 1] = named[wait.system]
    end
    local pair = wait.system .. "\0" .. wait.cause
    if not seen[pair] then table.insert(named[wait.system].causes, wait.cause) end
    seen[pair] = true
  end
  return list
end

---The names of each fused group's members, by the group's number.
---@param entries neap.PlanEntry[]
---@return string[][]
function groups.fused(entries)
  local members = {}
  for _, entry in ipairs(entries) do
    if entry.group then
      members[entry.group] = members[entry.group] or {}
      table.insert(members[entry.group], entry.name)
    end
  end
  return members
end

return groups
