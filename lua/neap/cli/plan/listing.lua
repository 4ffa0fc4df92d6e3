-- A plan as text for people.
local groups = require "neap.cli.plan.groups"
local patch_notes = require "neap.cli.patch_notes"
local tables = require "neap.base.tables"
local text = require "neap.base.text"

local listing = {}

local LEGEND = [[
Systems are numbered in the listed order: a tick computes what they would, one at a time.
Those of one stage run together, the main thread's in turn. Commands land at each phase's end.
]]
local FUSED = "The kernels of a fused group take turns on each stretch of rows, while it is in the cache.\n"

local function describe_compiling(entry, detail)
  detail("compiled", entry.body == "compiled" and "yes" or entry.not_compiled and "no: " .. entry.not_compiled)
  for i = 2, #(entry.obstacles or {}) do
    detail("", "and: " .. entry.obstacles[i])
  end
  detail("compiled", entry.will_compile and "once it is busy, in the background")
end

local function describe(entry, position, add, shows_all)
  local function detail(label, value)
    if value then add(("       %-9s %s"):format(label, value)) end
  end
  local mark = entry.stage and ("%5d."):format(position) or "     -"
  add(
    ("%s %s%s%s"):format(
      mark,
      entry.name,
      entry.enabled and "" or " (disabled)",
      entry.source and "  " .. entry.source or ""
    )
  )
  detail("kernel", entry.kernel)
  detail("pack", not entry.kernel and entry.pack)
  for _, note in ipairs(patch_notes.of(entry)) do
    detail(note[1], note[2])
  end
  local where = entry.where .. (entry.why and ": " .. entry.why or "")
  detail("runs on", entry.once_busy and ("%s (%s)"):format(entry.once_busy, where) or where)
  if shows_all or not entry.minor then describe_compiling(entry, detail) end
  detail("parallel", entry.not_parallel and "no: " .. entry.not_parallel)
  detail("parallel", entry.will_parallel and "once it is busy, if that is faster")
  for _, warning in ipairs(entry.warnings or {}) do
    detail("warning", warning)
  end
  detail("fused", entry.group and "in group " .. entry.group)
  detail("every", entry.every > 1 and text.counted(entry.every, "tick"))
  detail("when", entry.when)
  if not entry.uses.order then detail("order", entry.order) end
  for _, key in ipairs(tables.sorted_keys(entry.uses)) do
    if key ~= "when" then detail(key, table.concat(entry.uses[key], ", ")) end
  end
  for _, wait in ipairs(groups.waits(entry)) do
    detail("waits for", wait.system .. ": " .. table.concat(wait.causes, "; "))
  end
end

---@return boolean has_fused
local function add_groups(entries, add, shows_all, is_schedule)
  local positions, fused = {}, groups.fused(entries)
  for position, entry in ipairs(entries) do
    positions[entry] = position
  end
  for _, group in ipairs(groups.of(entries)) do
    if not is_schedule then add(group.title) end
    for number, stage in ipairs(group.stages) do
      if group.staged then
        add(("  stage %d%s"):format(number, #stage > 1 and (", %d systems"):format(#stage) or ""))
      end
      for _, entry in ipairs(stage) do
        local members = fused[entry.group] or {}
        if members[1] == entry.name then
          add(("    fused group %d: %s"):format(entry.group, table.concat(members, ", ")))
        end
      end
      for _, entry in ipairs(stage) do
        describe(entry, positions[entry], add, shows_all)
      end
    end
    add ""
  end
  return fused[1] ~= nil
end

---@param entries neap.PlanEntry[]
---@param shows_all boolean? also whether `minor` bodies are compiled
---@return string
function listing.render(entries, shows_all)
  if not entries[1] then return "The script declares no systems.\n" end
  local lines, systems, schedules = {}, groups.split(entries)
  local function add(line) lines[#lines + 1] = text.printable(line) .. "\n" end
  local has_fused = add_groups(systems, add, shows_all, false)
  for _, schedule in ipairs(schedules) do
    add(groups.schedule_title(schedule) .. (schedule.source and "  " .. schedule.source or ""))
    for _, note in ipairs(patch_notes.of(schedule)) do
      add(("  %s %s"):format(note[1], note[2]))
    end
    has_fused = add_groups(schedule.systems, add, shows_all, true) or has_fused
  end
  return table.concat(lines) .. LEGEND .. (has_fused and FUSED or "")
end

return listing
