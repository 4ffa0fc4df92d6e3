-- A plan as a Graphviz graph: a box for each phase, a node for each system, an arrow for each wait.
local groups = require "neap.cli.plan.groups"
local tables = require "neap.base.tables"
local text = require "neap.base.text"

local dot = {}

local HEADER = [[
digraph plan {
  compound=true; fontname="sans-serif"; labeljust=l;
  node [shape=box, style="rounded,filled", fontname="sans-serif", fontsize=11];
  edge [fontname="sans-serif", fontsize=9];
]]
local COLOURS = { ["all threads"] = "#d5ecd4", ["main thread"] = "#fde8c8" }
local OTHER_COLOUR = "#d9e4f5"

-- Graphviz reads both backslash escapes and HTML entities in a label.
local ESCAPES = { ["\\"] = "\\\\", ['"'] = '\\"', ["&"] = "&amp;" }

local function label(lines)
  local escaped = {}
  for i, line in ipairs(lines) do
    escaped[i] = text.printable(line):gsub('[\\"&]', ESCAPES)
  end
  return '"' .. table.concat(escaped, "\\n") .. '"'
end

local function node(entry, id)
  local lines = { entry.name, entry.kernel }
  lines[#lines + 1] = (entry.stage and ("stage %d, "):format(entry.stage) or "") .. entry.where
  lines[#lines + 1] = entry.group and "fused in group " .. entry.group
  if not entry.enabled then lines[#lines + 1] = "disabled" end
  for _, key in ipairs(tables.sorted_keys(entry.uses)) do
    lines[#lines + 1] = key .. ": " .. table.concat(entry.uses[key], ", ")
  end
  return ('    s%d [label=%s, fillcolor="%s"];\n'):format(id, label(lines), COLOURS[entry.where] or OTHER_COLOUR)
end

local function add_clusters(parts, entries, ids)
  local SYNC = '  s%d -> s%d [ltail=cluster_%d, lhead=cluster_%d, style=dashed, minlen=2, label=" sync point"];\n'
  local last
  for number, group in ipairs(groups.of(entries)) do
    parts[#parts + 1] = ("  subgraph cluster_%d {\n    label=%s;\n"):format(number, label { group.title })
    for _, stage in ipairs(group.stages) do
      for _, entry in ipairs(stage) do
        parts[#parts + 1] = node(entry, ids[entry.name])
      end
    end
    parts[#parts + 1] = "  }\n"
    if last and group.staged then
      parts[#parts + 1] = SYNC:format(ids[last.name], ids[group.stages[1][1].name], number - 1, number)
    end
    local final = group.stages[#group.stages]
    last = final[#final]
  end
end

---A system has a node in each schedule that runs it, so these are numbered on from `first`.
local function add_graph(parts, entries, first, add_nodes)
  local ids = {}
  for i, entry in ipairs(entries) do
    ids[entry.name] = first + i
  end
  add_nodes(parts, entries, ids)
  for i, entry in ipairs(entries) do
    for _, wait in ipairs(groups.waits(entry)) do
      parts[#parts + 1] = ("  s%d -> s%d [label=%s];\n"):format(ids[wait.system], first + i, label(wait.causes))
    end
  end
  return first + #entries
end

---@param entries neap.PlanEntry[]
---@return string
function dot.render(entries)
  local parts, systems, schedules = { HEADER }, groups.split(entries)
  local count = add_graph(parts, systems, 0, add_clusters)
  for number, schedule in ipairs(schedules) do
    count = add_graph(parts, schedule.systems, count, function(_, members, ids)
      local title = label { groups.schedule_title(schedule) }
      parts[#parts + 1] = ("  subgraph cluster_schedule_%d {\n    label=%s;\n"):format(number, title)
      for _, entry in ipairs(members) do
        parts[#parts + 1] = node(entry, ids[entry.name])
      end
      parts[#parts + 1] = "  }\n"
    end)
  end
  return table.concat(parts) .. "}\n"
end

return dot
