-- Doing a sweep's runs on Slurm: a job array in which each task is the same command with a --shard.
local children = require "neap.cli.children"
local disk = require "neap.base.disk"
local files = require "neap.base.files"
local native = require "neap.base.native"
local shell = require "neap.base.shell"
local C = native.C

local slurm = {}

local DEFAULT_TASKS = 100
local POLL_SECONDS, POLLED_FILES = 1, 1000

-- The longest array that Slurm takes unless its MaxArraySize has been changed.
local USUAL_MOST_TASKS = 1000

-- By default NFS may go on calling a file missing for 60 s.
local LATE_SECONDS = 65

local quote = shell.quote

local function job_script(args, tasks)
  local words = { quote(args.program), "sweep", "--jobs=1", ('--shard="$SLURM_ARRAY_TASK_ID/%d"'):format(tasks) }
  local function add(option, value) words[#words + 1] = option .. "=" .. quote(value) end
  for key in ("repeat seed ticks until every threads deadline max_memory sandbox_memory"):gmatch "%S+" do
    local value = args[key]
    if value ~= nil then add("--" .. key:gsub("_", "-"), value and ("%.17g"):format(value) or "false") end
  end
  for _, assignment in ipairs(args.set) do
    add("--set", assignment.key .. "=" .. assignment.value)
  end
  for _, option in ipairs(args.table) do
    add("--table", option.name .. "=" .. option.path)
  end
  for _, name in ipairs(args.pack) do
    add("--pack", name)
  end
  if args.same_seeds then words[#words + 1] = "--same-seeds" end
  for _, name in ipairs(args.trust) do
    add("--trust", name)
  end
  if args.no_native then words[#words + 1] = "--no-native" end
  if args.baked then add("--baked", args.baked) end
  if args.no_compile then words[#words + 1] = "--no-compile" end
  if args.design then add("--design", args.design) end
  if args.plot then add("--plot", args.plot) end
  add("--csv", args.csv)
  words[#words + 1] = "-- " .. quote(args.script)
  return ("#!/bin/sh\ncd %s || exit 1\nexec %s\n"):format(quote(assert(disk.currentdir())), table.concat(words, " "))
end

---@return integer pid of sbatch
local function submit(sweep, tasks, log)
  local args, home = sweep.args, assert(files.real(sweep.folder.path))
  local script = assert(files.real(sweep.folder.work)) .. "/job.sh"
  files.write(script, job_script(args, tasks))
  -- In a log's name Slurm expands "%", unless there is a backslash, which it drops.
  local output = home:find "\\" and "/dev/null" or home:gsub("%%", "%%%%") .. "/slurm-%A_%a.log"
  local words = { "sbatch", "--parsable", "--wait", "--job-name=neap-sweep", "--array=1-" .. tasks }
  table.insert(words, "--cpus-per-task=" .. args.threads)
  table.insert(words, "--output=" .. output)
  for _, option in ipairs(args.sbatch) do
    table.insert(words, option)
  end
  table.insert(words, script)
  return children.start(log, words)
end

---Counts the runs whose results have appeared. It checks a limited number of files, to spare a shared disk.
local function poll(sweep, waiting, at)
  sweep.folder:refresh(sweep.grid.runs)
  for _ = 1, math.min(#waiting, POLLED_FILES) do
    at = at % #waiting + 1
    local result = sweep.folder:result(waiting[at])
    if result then
      sweep.meter:count(waiting[at], result.failure)
      waiting[at] = waiting[#waiting]
      waiting[#waiting], at = nil, at - 1
    end
  end
  return at
end

local function job_of(log) return ("\n" .. children.log_tail(log) .. "\n"):match "\n(%d+)[;\n]" end

---@return integer? signal
local function await_late_results(sweep, waiting)
  local at, last_news = 0, C.neap_bridge_now()
  while waiting[1] and C.neap_bridge_now() - last_news < LATE_SECONDS do
    local count = #waiting
    at = poll(sweep, waiting, at)
    if #waiting < count then last_news = C.neap_bridge_now() end
    local signal = C.neap_bridge_wait_stop(#waiting < count and 0 or POLL_SECONDS)
    if signal ~= 0 then return signal end
  end
end

---Submits the array and waits for it. The tasks go on if this process is ended, and the last merges.
---@param sweep neap.Sweep
---@param runs integer[] those that are missing
---@param tasks integer? by default, as --jobs asks
---@return integer? signal that interrupted the wait
function slurm.run(sweep, runs, tasks)
  tasks = tasks or math.min(sweep.args.jobs or DEFAULT_TASKS, sweep.grid.runs)
  local log = sweep.folder.work .. "/sbatch.log"
  local pid, at, job = submit(sweep, tasks, log), 0, nil
  local ending
  repeat
    ending = children.wait(POLL_SECONDS)
    at = poll(sweep, runs, at)
    if not job and job_of(log) then
      job = job_of(log)
      sweep.meter:clear()
      if not sweep.args.quiet then io.stderr:write(("submitted Slurm job %s, an array of %d\n"):format(job, tasks)) end
    end
    sweep.meter:draw()
  until ending.pid == pid or ending.pid == 0 and ending.signal ~= 0
  sweep.meter:clear()
  if ending.pid ~= pid then C.neap_bridge_end_child(pid) end
  local signal = ending.pid == 0 and ending.signal or ending.signal ~= 0 and C.neap_bridge_wait_stop(POLL_SECONDS) or 0
  if signal ~= 0 then
    local message = "neap: any job that was submitted goes on, and writes the CSV; `scancel %s` ends it\n"
    io.stderr:write(message:format(job or "--name=neap-sweep"))
    return signal
  end
  -- If every task ended well, every result has been written.
  if ending.code == 0 and ending.signal == 0 then return await_late_results(sweep, runs) end
  if job then return sweep.folder:refresh(sweep.grid.runs) end
  local refusal = children.log_tail(log)
  if tasks == 1 or not refusal:find "Invalid job array specification" then
    error("Slurm didn't take the job: " .. refusal, 0)
  end
  -- The array is past MaxArraySize. Fewer tasks do the same runs.
  return slurm.run(sweep, runs, tasks > USUAL_MOST_TASKS and USUAL_MOST_TASKS or math.ceil(tasks / 2))
end

return slurm
