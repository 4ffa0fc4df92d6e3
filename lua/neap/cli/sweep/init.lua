-- `neap sweep`: runs a script for every combination of parameters, and gathers one CSV.
local cutoffs = require "neap.cli.sweep.cutoffs"
local design = require "neap.cli.sweep.design"
local disk = require "neap.base.disk"
local files = require "neap.base.files"
local folder = require "neap.cli.sweep.folder"
local grid = require "neap.cli.sweep.grid"
local limit = require "neap.cli.limit"
local merge = require "neap.cli.sweep.merge"
local meter = require "neap.cli.sweep.meter"
local modules = require "neap.code.modules"
local options = require "neap.cli.options"
local platforms = require "neap.base.platforms"
local pool = require "neap.cli.sweep.pool"
local recheck = require "neap.cli.sweep.recheck"
local script = require "neap.cli.script"
local slurm = require "neap.cli.sweep.slurm"
local sources = require "neap.cli.sweep.sources"
local table_files = require "neap.cli.sweep.table_files"
local table_rows = require "neap.cli.table_rows"
local text = require "neap.base.text"
local C = require("neap.base.native").C

---@class neap.Sweep
---@field args table
---@field grid neap.Grid
---@field folder neap.SweepFolder
---@field meter neap.Meter

local command = {}

local WRONG_CALL, SIGNALLED = 2, 128

local function shard(given)
  local index, count = given:match "^(%d+)/(%d+)$"
  index, count = tonumber(index), tonumber(count)
  if index and index >= 1 and index <= count and count <= grid.MOST_RUNS then
    return { index = index, count = count }
  end
  return nil, ("--shard must be I/N, with I from 1 to N and N at most %d, not '%s'"):format(grid.MOST_RUNS, given)
end

---@param parser any
function command.declare(parser)
  local sweep = parser:command("sweep", "Run a script for many parameters and seeds, into one CSV.")
  local function whole(...) return options.add_whole(sweep, ...) end
  script.declare(sweep)
  sweep:epilog "Here --set takes a list, NAME=a,b,c, or a range, NAME=FROM:TO:STEP."
  sweep
    :option("--design", "A CSV file with a column for each param, and a row for each combination to run.")
    :argname("FILE")
    :convert(options.table)
  whole("--repeat", "The runs of each combination, each with a seed of its own.", 1, grid.MOST_RUNS):default "1"
  whole("--seed", "The first run's seed; each run's is one more.", -2 ^ 53, 2 ^ 53):default "1"
  sweep:flag("--same-seeds", "Give every combination the same seeds, so that their runs pair up.")
  whole("--ticks", "The most ticks of a run. (default: 600, or with --until no limit)", 0, 2 ^ 53)
  limit.declare(sweep)
  whole("--every", "The ticks between a run's rows. (default: only its last tick)", 1, 2 ^ 53)
  options.add_output(sweep, "--csv", "The file to write. The sweep can then be resumed. (default: stdout)", "FILE")
  options.add_output(sweep, "--plot", "Plot the metrics' means and spreads, as SVG or PNG.", "FILE", ".svg", ".png")
  whole("--jobs", "Runs at once, or on Slurm the tasks of the array. (default: all cores, or 100)", 1, 10000)
  table_rows.declare(sweep)
  whole("--threads", "Threads in each run.", 1, 1024):default "1"
  sweep:option("--shard", "Do only every Nth run, from the Ith."):argname("I/N"):convert(shard)
  sweep:option("--on", "Where the runs go. (default: local)"):choices { "local", "slurm" }
  sweep:option("--sbatch", "An option for sbatch, as in --sbatch=--time=60."):argname("OPTION"):count "*"
  sweep:flag("--retry", "Do the failed runs again.")
  sweep:flag("--fresh", "Drop the runs that are kept for this CSV, and start again.")
  sweep:flag("--quiet", "Show no progress bar or summary.")
  options.add_bytes(sweep, "--max-memory", "The most that a run's core may hold.")
  options.add_deadline(sweep)
end

---@return string?
local function conflict(args)
  if args.on == "slurm" and platforms.IS_WINDOWS then return "--on slurm needs Linux; run it on the cluster itself" end
  if args.on == "slurm" and not args.csv then return "--on slurm needs --csv, on a disk that the nodes share" end
  if args.on == "slurm" and args.shard then return "--on slurm makes its own shards; leave out --shard" end
  if args.on ~= "slurm" and args.sbatch[1] then return "--sbatch needs --on slurm" end
  if args.fresh and args.shard then
    return "--fresh would drop the other shards' runs; delete the sweep's folder before any starts"
  end
  if args.csv and (disk.symlinkattributes(args.csv, "mode") or "file") ~= "file" then
    return ("--csv must be a plain file, which '%s' is not; leave it out to write to stdout"):format(args.csv)
  end
  return table_files.conflict(args)
end

---All that the results depend on, but for the files that the script reads, which each run reports.
local function describe(args, plan)
  local sets = {}
  for i, assignment in ipairs(args.set) do
    sets[i] = ("%q"):format(assignment.key .. "=" .. assignment.value)
  end
  local description = {
    { "the version of Neap", require("neap").version .. "+" .. assert(files.read(files.HOME .. "/revision")) },
    { "the script", sources.digest_file(args.script) },
    { "--set", table.concat(sets, " ") },
    { "--pack", table.concat(args.pack, " ") },
  }
  for _, key in ipairs { "repeat", "seed", "ticks", "every" } do
    table.insert(description, { "--" .. key, args[key] and ("%.0f"):format(args[key]) or "" })
  end
  if args["until"] then table.insert(description, { "--until", text.number(args["until"]) }) end
  if args.design then table.insert(description, { "the design", design.digest(plan.axes) }) end
  if args.same_seeds then table.insert(description, { "--same-seeds", "on" }) end
  if args.table[1] then table.insert(description, { "--table", table_files.describe(args) }) end
  return description
end

local function report(sweep, summary, ending, written)
  local done, new = sweep.meter.before, summary.runs - #summary.missing - sweep.meter.before
  if summary.failed[1] then
    local message = "%s of %s failed, the first being run %d; %s"
    local where = "the CSV's error column says why"
    if written and written ~= sweep.args.csv then
      where = ("%s says why, and %s stays as it was"):format(written, sweep.args.csv)
    end
    text.complain(
      message:format(text.grouped(#summary.failed), text.counted(summary.runs, "run"), summary.failed[1], where)
    )
  end
  if sweep.args.quiet then return end
  local line = ("%s in %s"):format(text.counted(new, "run"), text.duration(C.neap_bridge_now() - sweep.meter.began))
  ending = cutoffs.describe(sweep, summary) .. ending
  io.stderr:write(line, done > 0 and (", %s done before"):format(text.grouped(done)) or "", ending, "\n")
end

---Writes the CSV if every run has a result. Each shard checks after storing its own last run, so the last shard to
---finish sees them all.
---@return integer code
local function conclude(sweep, first, stride)
  local args, own = sweep.args, merge.summarize(sweep, first, stride)
  if own.missing[1] then
    local where = args.on == "slurm" and (", for which see the Slurm logs in " .. sweep.folder.path) or ""
    error(("%s left no result%s; repeat the command to do those"):format(text.counted(#own.missing, "run"), where), 0)
  end
  ---@type neap.SweepSummary?
  local all = own
  if args.csv and stride > 1 then
    sweep.folder:refresh(sweep.grid.runs)
    all, first, stride = merge.is_complete(sweep) and merge.summarize(sweep, 1, 1) or nil, 1, 1
  end
  if not all or all.missing[1] then
    report(sweep, own, "; the CSV waits for other shards")
  else
    table_files.write(sweep, all, first, stride)
    local written = merge.write(sweep, all, first, stride)
    if not args.shard then sweep.folder:clear_work() end
    local made = { written }
    for _, option in ipairs(#all.failed < all.runs and args.table or {}) do
      made[#made + 1] = option.path
    end
    if args.plot and #all.failed < all.runs then
      require("neap.cli.sweep.plot").write(sweep, all, first, stride)
      made[#made + 1] = args.plot
    end
    report(sweep, own, made[1] and "; wrote " .. table.concat(made, " and ") or "", written)
  end
  return own.failed[1] and 1 or 0
end

---@param sweep neap.Sweep
---@return integer code
local function carry_out(sweep)
  local args = sweep.args
  local first, stride = args.shard and args.shard.index or 1, args.shard and args.shard.count or 1
  local summary = merge.summarize(sweep, first, stride)
  local runs = summary.missing
  if runs[1] or args.retry and summary.failed[1] then sweep.folder:check_version() end
  -- On Slurm, each shard sees to its own runs.
  if summary.unseen and args.on ~= "slurm" and not sweep.folder.other_version then
    C.neap_bridge_supervise()
    local signal = recheck.run(sweep, summary.unseen)
    if signal then return SIGNALLED + signal end
  end
  for _, run in ipairs(args.retry and summary.failed or {}) do
    disk.remove(sweep.folder:file(run))
    runs[#runs + 1] = run
  end
  sweep.meter = meter.new(summary.runs - #runs, summary.runs, args.quiet)
  if not runs[1] then return conclude(sweep, first, stride) end
  disk.remove(sweep.folder.path .. "/merged")
  C.neap_bridge_supervise()
  local signal = (args.on == "slurm" and slurm or pool).run(sweep, runs)
  sweep.meter:clear()
  if not signal then return conclude(sweep, first, stride) end
  local advice = args.csv and "repeat the command to go on" or "with --csv, a sweep can be resumed"
  local message = "interrupted after %s of %s; %s"
  text.complain(message:format(text.grouped(sweep.meter.done), text.counted(summary.runs, "run"), advice))
  return SIGNALLED + signal
end

---@param args table
---@return integer code
function command.run(args)
  if args.csv == "-" then args.csv = nil end
  if not args["until"] then args.ticks = args.ticks or limit.DEFAULT_TICKS end
  local columns = args.design and design.read(args.design)
  local plan, problem = grid.make(args, columns)
  problem = problem or conflict(args)
  if columns and plan and not problem then
    C.neap_bridge_supervise()
    local params, signal = pool.list_params(args, plan)
    if signal then return SIGNALLED + signal end
    design.match_case(columns, params)
    plan, problem = grid.make(args, columns)
  end
  if problem then
    text.complain(problem)
    return WRONG_CALL
  end
  modules.compile(modules.new_scope(), args.script)
  if args.plot then files.check_writable(args.plot) end
  C.neap_bridge_catch_size_limit()
  local signal
  local function validate(log)
    if not (args.set[1] or args.table[1] or columns) then return end
    C.neap_bridge_supervise()
    signal = pool.check_params(args, assert(plan), log)
    if signal then error("interrupted", 0) end
  end
  local opened, kept = pcall(folder.open, args, describe(args, plan), validate)
  if signal then return SIGNALLED + signal end
  if not opened then error(kept, 0) end
  local sweep = { args = args, grid = plan, folder = kept }
  local done, result = pcall(carry_out, sweep)
  if sweep.meter then sweep.meter:clear() end
  sweep.folder.close()
  if not done then error(result, 0) end
  return result
end

return command
