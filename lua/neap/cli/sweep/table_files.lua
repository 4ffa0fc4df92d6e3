-- A sweep's tables: each run keeps their rows in its result file, from which they are joined into a CSV for each.
local csv = require "neap.base.csv"
local disk = require "neap.base.disk"
local files = require "neap.base.files"
local merge = require "neap.cli.sweep.merge"
local results = require "neap.cli.sweep.results"
local table_rows = require "neap.cli.table_rows"

local table_files = {}

---@param args table
---@return string?
function table_files.conflict(args)
  for _, option in ipairs(args.table) do
    if option.path == "-" or (disk.symlinkattributes(option.path, "mode") or "file") ~= "file" then
      return ("a sweep's --table must be a plain file, which '%s' is not"):format(option.path)
    elseif not files.is_folder(files.parent(option.path)) and files.parent(option.path) ~= "" then
      return ("can't write %s: there is no folder '%s'"):format(option.path, files.parent(option.path))
    end
  end
end

---The tables' names, for the sweep's description. Their files may change from one command to the next.
---@param args table
---@return string
function table_files.describe(args)
  local names = {}
  for i, option in ipairs(args.table) do
    names[i] = ("%q"):format(option.name)
  end
  table.sort(names)
  return table.concat(names, " ")
end

---For a run: gives a function that adds the present tick's rows to its result.
---@param world neap.World
---@param args table
---@param put fun(entry: table)
---@return fun(is_last: boolean?)
function table_files.recorder(world, args, put)
  local columns, takers, recorded, pieces = {}, {}, {}, 0
  for i, option in ipairs(args.table) do
    columns[option.name], takers[i] = table_rows.open(world, option.name)
  end
  if takers[1] then put { tables = columns } end
  return function(is_last)
    for i, option in ipairs(args.table) do
      local before = pieces
      local function add(lines)
        put { { option.name }, lines }
        pieces = pieces + 1
      end
      if recorded[i] ~= world.tick then takers[i](add, is_last) end
      if pieces > before then
        recorded[i] = world.tick
        put { pieces = pieces }
      end
    end
  end
end

---Moves the cells of a line, after the tick, to their places among `count` columns.
local function rearrange(line, places, count)
  local cells, row = csv.split(line), {}
  for i = 0, count do
    row[i] = ""
  end
  for i, cell in ipairs(cells) do
    row[places[i - 1] or 0] = cell
  end
  return table.concat(row, ",", 0, count) .. "\n"
end

local function write_run(sweep, run, outputs)
  local result, prefix, count = assert(sweep.folder:result(run)), merge.lead(sweep, run), 0
  results.read(sweep.folder:file(run), nil, function(name, lines)
    count = count + 1
    if count > (result.pieces or 0) then return end
    local output, places = outputs[name], {}
    local is_same = #result.tables[name] == #output.names
    for i, column in ipairs(result.tables[name]) do
      places[i], is_same = output.column[column], is_same and output.column[column] == i
    end
    for i = 1, is_same and 0 or #lines do
      lines[i] = rearrange(lines[i], places, #output.names)
    end
    files.put(output.path, output.file, prefix .. table.concat(lines, prefix))
  end)
end

local function write_all(sweep, summary, first, stride, outputs)
  for _, option in ipairs(sweep.args.table) do
    local output = summary.tables[option.name] or { names = {}, column = {} }
    -- Beside the table, which may be on another disk than the sweep's folder.
    local private = files.check(option.path, files.make_private(option.path .. "."))
    outputs[option.name], output.path, output.private = output, option.path, private
    output.file = files.check(option.path, disk.open(private .. "/rows", "wb"))
    files.put(option.path, output.file, merge.header(sweep.grid.axes, output.names, "table."))
  end
  for run = first, sweep.grid.runs, stride do
    write_run(sweep, run, outputs)
  end
  for _, option in ipairs(sweep.args.table) do
    local output = outputs[option.name]
    files.check(option.path, output.file:close())
    files.check(option.path, disk.rename(output.private .. "/rows", option.path))
  end
end

---Writes the tables of the runs, of which none may be missing. If all of those failed, it writes nothing.
---@param sweep neap.Sweep
---@param summary neap.SweepSummary
---@param first integer
---@param stride integer
function table_files.write(sweep, summary, first, stride)
  if not sweep.args.table[1] or #summary.failed == summary.runs then return end
  local outputs = {}
  local done, problem = pcall(write_all, sweep, summary, first, stride, outputs)
  for _, output in pairs(outputs) do
    files.remove(output.private)
  end
  if not done then error(problem, 0) end
end

return table_files
