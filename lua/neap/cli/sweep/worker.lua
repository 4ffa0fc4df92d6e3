-- One run of a sweep, in a process of its own. It writes each row as it goes, so a crash loses none.
local disk = require "neap.base.disk"
local files = require "neap.base.files"
local limit = require "neap.cli.limit"
local results = require "neap.cli.sweep.results"
local sampler = require "neap.cli.sampler"
local script = require "neap.cli.script"
local sources = require "neap.cli.sweep.sources"
local table_files = require "neap.cli.sweep.table_files"
local table_rows = require "neap.cli.table_rows"
local tables = require "neap.base.tables"
local C = require("neap.base.native").C

local worker = {}

---The exit code of a run that couldn't write its result, which is no fault of the run's.
worker.CANT_WRITE = 74

local function give_up(problem)
  io.stderr:write("\n", problem, "\n")
  C.neap_bridge_leave(worker.CANT_WRITE)
end

---A run's seed and params.
---@alias neap.Point { seed: integer, set: { key: string, value: string }[] }

local function with_world(args, point, body, prepare)
  local call = setmetatable({ set = point.set }, { __index = args })
  local settings = { seed = point.seed, threads = args.threads, deadline = args.deadline, max_memory = args.max_memory }
  script.with_world(call, settings, body, prepare)
end

---The exit code of `check_params` for a name that the script doesn't ask for.
worker.UNKNOWN_PARAM = 64

---Declares a run's world. Any other fault than an unknown --set or --table is left for the runs to report.
---@param args table
---@param point neap.Point
function worker.check_params(args, point)
  local done, problem = pcall(with_world, args, point, function(world)
    script.check_params(world)
    for _, option in ipairs(args.table) do
      if not pcall(table_rows.find, world, option.name) then world:start() end
      table_rows.find(world, option.name)
    end
  end)
  problem = tostring(problem)
  local unknown = not done and (problem:match 'unknown param "[^\n]*' or problem:match 'unknown table "[^\n]*')
  if not unknown then return end
  io.stdout:flush()
  io.stderr:write("\n", unknown, "\n")
  C.neap_bridge_leave(worker.UNKNOWN_PARAM)
end

---Declares a run's world, and writes the names of the params that it asks for, each ended by a zero byte.
---@param args table
---@param point neap.Point
---@param path string
function worker.list_params(args, point, path)
  local asked = {}
  pcall(with_world, args, point, script.check_params, function(state) asked = state.params end)
  files.write(path, table.concat(tables.sorted_keys(asked), "\0") .. "\0")
end

local function simulate(args, point, put)
  with_world(args, point, function(world)
    world:start()
    local names, row = sampler.columns(world)
    put { names = names, owners = sampler.owners(world, names), dt = world.dt }
    local add_tables = table_files.recorder(world, args, put)
    local samples = sampler.new(world, args.every, function()
      put(row())
      add_tables()
    end)
    local ticks, option = limit.ticks(world, args)
    local _, stopped = samples:step(assert(ticks))
    samples:sample()
    add_tables(true)
    put { ended_by = stopped and "script" or option }
  end)
end

---@param args table
---@param point neap.Point
---@param path string of the result
function worker.run(args, point, path)
  local file, problem = disk.open(path, "wb")
  if not file then return give_up(problem) end
  file:setvbuf "no"
  local function put(entry)
    local written, cause = pcall(files.put, path, file, results.line(entry))
    if not written then give_up((tostring(cause):match("[^:]*$"):gsub("^ ", ""))) end
  end
  local inputs = sources.watch(args, function(name, digest) put { file = name, digest = digest } end)
  for _, assignment in ipairs(point.set) do
    inputs:guess(assignment.value)
  end
  local done, failure = pcall(simulate, args, point, put)
  inputs:finish()
  put(done and { finished = true, unseen = inputs.has_unseen or nil } or { failure = script.explain(failure) })
end

return worker
