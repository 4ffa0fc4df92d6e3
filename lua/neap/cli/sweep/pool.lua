-- Doing runs on this machine, a process for each and `--jobs` at a time.
local children = require "neap.cli.children"
local files = require "neap.base.files"
local grid = require "neap.cli.sweep.grid"
local native = require "neap.base.native"
local results = require "neap.cli.sweep.results"
local scratch = require "neap.base.scratch"
local worker = require "neap.cli.sweep.worker"

local C = native.C

local pool = {}

local WAIT_SECONDS = 0.2
local SIGHUP, SIGINT, SIGKILL, SIGTERM = 1, 2, 9, 15

-- Ctrl-C and a scheduler signal every process in turn. A run that they end is missing, not failed,
-- so the sweep waits this long for its own signal before it blames the run.
local GRACE_SECONDS = 0.25
local SENT_TO_ALL = { [SIGHUP] = true, [SIGINT] = true, [SIGKILL] = true, [SIGTERM] = true }

---Calls one of the worker's functions in a child.
---@return integer pid
local function start(log, name, args, plan, run, path)
  local seed, set = grid.point(plan, run)
  local arguments = { args, { seed = seed, set = set }, path }
  return children.call(log, args.program, { module = "neap.cli.sweep.worker", name = name, arguments = arguments })
end

---Why a run failed, if it did.
---@return string?
local function verdict(result, ending, log)
  if result.failure or result.finished then return result.failure end
  local said = {}
  for line in ("\n" .. children.log_tail(log)):gmatch "\nneap: ([^\n]*)" do
    said[#said + 1] = line
  end
  local how = ("the process exited with code %d before the run's end"):format(ending.code)
  if ending.signal ~= 0 then
    how = ("the process was ended by signal %d (%s)"):format(ending.signal, native.cause(ending.signal))
  end
  return said[1] and how .. ": " .. table.concat(said, "; ") or how
end

---@param sweep neap.Sweep
local function collect(sweep, run, ending)
  local stem = ("%s/%d"):format(sweep.folder.work, run)
  local result = results.read(stem .. ".jsonl") or { sources = {}, names = {} }
  if ending.code == worker.CANT_WRITE then
    local cause = children.log_tail(stem .. ".log"):match "[^\n]+$" or "the disk may be full, as its log is empty too"
    error(("can't write %s.jsonl: %s"):format(stem, cause), 0)
  end
  sweep.folder:check_sources(result)
  local failure = verdict(result, ending, stem .. ".log")
  -- Other runs may succeed, and the sweep would then replace this one's input.
  if failure and failure:find " would write over .*, which is read here" then error(failure, 0) end
  -- An address differs from one process to the next, and the CSV must not.
  failure = failure and failure:gsub("0x%x%x%x%x%x%x+", "0x...")
  sweep.folder:keep(run, stem, failure)
  sweep.meter:count(run, failure)
end

---@param sweep neap.Sweep
local function supervise(sweep, runs, running)
  local started, ended, jobs = 0, 0, sweep.args.jobs or math.ceil(C.neap_bridge_core_count() / sweep.args.threads)
  while ended < #runs do
    while started < #runs and started - ended < jobs do
      started = started + 1
      local run = runs[started]
      local stem = ("%s/%d"):format(sweep.folder.work, run)
      running[start(stem .. ".log", "run", sweep.args, sweep.grid, run, stem .. ".jsonl")] = run
    end
    local ending = children.wait(WAIT_SECONDS)
    local run = running[ending.pid]
    running[ending.pid] = nil
    if ending.pid == 0 and ending.signal ~= 0 then return ending.signal end
    if run then
      local signal = SENT_TO_ALL[ending.signal] and C.neap_bridge_wait_stop(GRACE_SECONDS) or 0
      if signal ~= 0 then return signal end
      collect(sweep, run, ending)
      ended = ended + 1
    end
    sweep.meter:draw()
  end
end

---@param sweep neap.Sweep
---@param runs integer[]
---@return integer? signal that interrupted it
function pool.run(sweep, runs)
  local running = {}
  local done, result = pcall(supervise, sweep, runs, running)
  for pid in pairs(running) do
    C.neap_bridge_end_child(pid)
  end
  if not done then error(result, 0) end
  return result
end

---Does one run, whose result is not kept.
---@param sweep neap.Sweep
---@param run integer
---@param stem string the path of its files, less the ending
---@return integer? signal that interrupted it
function pool.run_one(sweep, run, stem)
  local ending = children.await(start(stem .. ".log", "run", sweep.args, sweep.grid, run, stem .. ".jsonl"))
  return ending.pid == 0 and ending.signal or nil
end

---The names of the params that the script asks for.
---@param args table
---@param plan neap.Grid
---@return string[] names
---@return integer? signal that interrupted it
function pool.list_params(args, plan)
  local names = {}
  local ending = scratch.within(files.temporary_folder() .. "/neap-sweep-", function(folder)
    local ending = children.await(start(folder .. "/log", "list_params", args, plan, 1, folder .. "/params"))
    for name in (files.read(folder .. "/params") or ""):gmatch "(%Z+)%z" do
      names[#names + 1] = name
    end
    return ending
  end)
  return names, ending.pid == 0 and ending.signal or nil
end

---Raises an error if the script asks for no param by a name that --set or --design gives.
---@param args table
---@param plan neap.Grid
---@param log string a file to use
---@return integer? signal that interrupted it
function pool.check_params(args, plan, log)
  local ending = children.await(start(log, "check_params", args, plan, 1))
  if ending.pid == 0 then return ending.signal end
  if ending.code == worker.UNKNOWN_PARAM then error(children.log_tail(log):match "[^\n]*$", 0) end
end

return pool
