-- Joining the runs' results into one CSV, in the order of their numbers and a row at a time.
local csv = require "neap.base.csv"
local disk = require "neap.base.disk"
local files = require "neap.base.files"
local grid = require "neap.cli.sweep.grid"
local results = require "neap.cli.sweep.results"

local merge = {}

---@class neap.SweepSummary
---@field names string[] every run's metrics, as first met
---@field column table<string, integer> each one's place among those
---@field tables table<string, { names: string[], column: table<string, integer> }> the same for each table
---@field missing integer[]
---@field failed integer[]
---@field endings table<string, integer> how many runs had each `ended_by`
---@field runs integer
---@field unseen integer? the first run that may have read what the sweep can't watch

local function unite(known, names)
  for _, name in ipairs(names) do
    if not known.column[name] then
      table.insert(known.names, name)
      known.column[name] = #known.names
    end
  end
end

---Reads which runs are missing or failed, and which metrics they have, for every `stride`th run from `first`.
---@param sweep neap.Sweep
---@param first integer
---@param stride integer
---@return neap.SweepSummary
function merge.summarize(sweep, first, stride)
  local summary = { names = {}, column = {}, tables = {}, missing = {}, failed = {}, endings = {}, runs = 0 }
  for run = first, sweep.grid.runs, stride do
    local result = sweep.folder:result(run)
    summary.runs = summary.runs + 1
    if not result then table.insert(summary.missing, run) end
    if result and result.failure then table.insert(summary.failed, run) end
    local ending = result and not result.failure and result.ended_by
    if ending then summary.endings[ending] = (summary.endings[ending] or 0) + 1 end
    summary.unseen = summary.unseen or ending and result and result.unseen and run or nil
    unite(summary, result and result.names or {})
    for name, columns in pairs(result and result.tables or {}) do
      summary.tables[name] = summary.tables[name] or { names = {}, column = {} }
      unite(summary.tables[name], columns)
    end
  end
  return summary
end

local function common_divisor(a, b) return b == 0 and a or common_divisor(b, a % b) end

---Whether every run has a result file. Usually one is missing, so the runs are visited in golden-ratio steps, which
---finds a gap early in whatever order the shards finish.
---@param sweep neap.Sweep
---@return boolean
function merge.is_complete(sweep)
  local runs = sweep.grid.runs
  local at, leap = sweep.args.shard.index % runs, math.floor(runs * 0.618)
  while common_divisor(leap, runs) ~= 1 do
    leap = leap + 1
  end
  for _ = 1, runs do
    at = (at + leap) % runs
    if not files.is_file(sweep.folder:file(at + 1)) then return false end
  end
  return true
end

---A CSV's header. On a clash of names, a measured column is prefixed to avoid the fixed ones, and a parameter to avoid
---both.
---@param axes neap.Axis[]
---@param measured string[]
---@param mark string the prefix for those
---@param has_errors boolean?
---@return string
function merge.header(axes, measured, mark, has_errors)
  local taken = { run = true, seed = true, tick = true, error = true }
  local function unique(name, prefix)
    while taken[name] do
      name = prefix .. name
    end
    taken[name] = true
    return name
  end
  local names = { "run", "seed" }
  for i, name in ipairs(measured) do
    names[3 + #axes + i] = unique(name, mark)
  end
  for i, axis in ipairs(axes) do
    names[2 + i] = unique(axis.key, "param.")
  end
  names[3 + #axes] = "tick"
  if has_errors then names[4 + #axes + #measured] = "error" end
  return csv.line(names)
end

---What each of a run's rows starts with.
---@param sweep neap.Sweep
---@param run integer
---@return string
function merge.lead(sweep, run)
  local seed, assignments = grid.point(sweep.grid, run)
  ---@type any[]
  local lead = { run, seed }
  for i, assignment in ipairs(assignments) do
    lead[2 + i] = assignment.value
  end
  return csv.line(lead, ",")
end

local function write_run(sweep, summary, run, put)
  local prefix, result = merge.lead(sweep, run), assert(sweep.folder:result(run))
  local row = {}
  for i = 1, 1 + #summary.names + (summary.failed[1] and 1 or 0) do
    row[i] = ""
  end
  results.read(sweep.folder:file(run), function(cells)
    row[1] = cells[1]
    for i, name in ipairs(result.names) do
      row[1 + summary.column[name]] = cells[1 + i]
    end
    put(prefix .. table.concat(row, ",") .. "\n")
  end)
  if result.failure then put(prefix .. (","):rep(1 + #summary.names) .. csv.cell(result.failure) .. "\n") end
end

---Writes the runs, of which none may be missing, to the --csv file or else to stdout. If all of them failed, an
---existing CSV is left as it is.
---@param sweep neap.Sweep
---@param summary neap.SweepSummary
---@param first integer
---@param stride integer
---@return string? path
function merge.write(sweep, summary, first, stride)
  local path, draft = sweep.args.csv, sweep.folder.work .. "/merged.csv"
  local any_succeeded = #summary.failed < summary.runs
  if path and not any_succeeded and files.is_file(path) then path = sweep.folder.path .. "/failed.csv" end
  local file = path and files.check(path, disk.open(draft, "wb")) or io.stdout
  local function put(line) files.put(path or "to stdout", file, line) end
  put(merge.header(sweep.grid.axes, summary.names, "metric.", summary.failed[1] ~= nil))
  for run = first, sweep.grid.runs, stride do
    write_run(sweep, summary, run, put)
  end
  if not path then return nil end
  files.check(path, file:close())
  files.check(path, disk.rename(draft, path))
  sweep.folder:mark_merged(any_succeeded)
  return path
end

return merge
