-- The folder beside the CSV in which a sweep keeps its runs:
--
--   sweep.json      what was asked for
--   runs/K/N.jsonl  the result of run N, in thousands; N.log is what it printed, if anything
--   work-*/         one process's unfinished files
--   failed.csv      in place of the CSV, if every run failed and there was a CSV
--   merged          written with the CSV
--
-- A file gets its name by a rename, once it is whole. So a kill loses only the runs in progress, and
-- any number of processes on any machines can share the folder with no lock.
local disk = require "neap.base.disk"
local files = require "neap.base.files"
local json = require "cjson.safe"
local native = require "neap.base.native"
local results = require "neap.cli.sweep.results"
local scratch = require "neap.base.scratch"
local sources = require "neap.cli.sweep.sources"

---@class neap.SweepFolder
---@field path string
---@field work string
---@field args table
---@field close fun() removes this process's files
---@field other_version string? of the Neap that began the sweep, unless that is this one
---@field temporary boolean
---@field identity string a digest of what was asked for
---@field digests table<string, string> of the sources as they were first seen
local Folder = {}
Folder.__index = Folder

local folder = {}

local function make(path)
  local made, problem = disk.mkdir(path)
  files.check(path, made or files.is_folder(path), problem)
end

---@param what string
function Folder:refuse(what)
  if self.temporary then error(what .. " during the sweep", 0) end
  local message =
    "%s since the sweep in %s began; undo that to go on, or name another --csv, or add --fresh to drop its runs"
  error(message:format(what, self.path), 0)
end

---@param run integer
---@param ending string?
---@return string
function Folder:file(run, ending)
  return ("%s/runs/%d/%d.%s"):format(self.path, math.floor(run / 1000), run, ending or "jsonl")
end

---Refuses a result that came from other files than are there now.
---@param result neap.Result
function Folder:check_sources(result)
  for name, digest in pairs(result.sources) do
    self.digests[name] = self.digests[name] or sources.digest(self.args, name)
    if self.digests[name] ~= digest then self:refuse(sources.path(self.args.script, name) .. " has changed") end
  end
end

---A run's result, unless it is missing or not whole.
---@param run integer
---@return neap.Result?
function Folder:result(run)
  local result = results.read(self:file(run))
  if not (result and result.sealed) then return nil end
  if result.sealed ~= self.identity then self:refuse(self:file(run) .. " has come from another sweep") end
  self:check_sources(result)
  return result
end

---Marks a finished run's result with the sweep's identity, and renames its files into place.
---@param run integer
---@param stem string their path, less the ending
---@param failure string?
function Folder:keep(run, stem, failure)
  files.write(stem .. ".jsonl", "\n" .. results.line { sealed = self.identity, failure = failure }, "ab")
  make(files.parent(self:file(run)))
  disk.remove(self:file(run, "log"))
  if disk.attributes(stem .. ".log", "size") ~= 0 then disk.rename(stem .. ".log", self:file(run, "log")) end
  disk.remove(stem .. ".log")
  files.check(self:file(run), disk.rename(stem .. ".jsonl", self:file(run)))
end

---@param any_succeeded boolean
function Folder:mark_merged(any_succeeded)
  files.write(self.path .. "/merged", any_succeeded and "results\n" or "failures\n")
end

---Refuses to add runs to those of another Neap, whose results may differ.
function Folder:check_version()
  if not self.other_version then return end
  local message = "the sweep in %s was begun by Neap %s, whose results may differ from this one's; "
    .. "finish it with that Neap, or name another --csv, or add --fresh to drop its runs"
  error(message:format(self.path, self.other_version), 0)
end

---Opens the result folders, which makes NFS drop its cached "no such file" answers.
---@param runs integer in the sweep
function Folder:refresh(runs)
  local function touch(path)
    local opened, _, listing = pcall(disk.dir, path)
    if opened and listing then listing:close() end
  end
  touch(self.path .. "/runs")
  for run = 0, runs, 1000 do
    touch(files.parent(self:file(run)))
  end
end

---Removes abandoned work folders. Call it only once every run has a result, when no other machine can be using one.
function Folder:clear_work()
  if not self.temporary then scratch.clear(self.path .. "/work-", self.work) end
end

local function read_description(path)
  local earlier = json.decode(files.read(path .. "/sweep.json") or "")
  if type(earlier) ~= "table" or not earlier[1] then return nil end
  for _, part in ipairs(earlier) do
    if type(part) ~= "table" then return nil end
  end
  return earlier
end

---Says how the requested sweep differs from the stored one, or nil. The first part, Neap's version, is checked
---separately, and only if runs remain. A part that is left out counts as empty.
---@return string?
local function difference(earlier, description)
  local labels, old, new = {}, {}, {}
  for _, side in ipairs { { description, new }, { earlier, old } } do
    for i = 2, #side[1] do
      labels[#labels + 1] = tostring(side[1][i][1])
      side[2][labels[#labels]] = tostring(side[1][i][2])
    end
  end
  for _, label in ipairs(labels) do
    local before, now = old[label] or "", new[label] or ""
    if before ~= now then
      return label .. " has changed" .. (label:find "^%-" and (" from '%s' to '%s'"):format(before, now) or "")
    end
  end
end

---Two shards may start at once, so the description is linked into place: only one link can win.
local function claim(self, description)
  local path, draft = self.path .. "/sweep.json", self.work .. "/sweep.json"
  files.write(draft, results.line(description))
  if not (disk.link(draft, path) or files.is_file(path)) then files.check(path, disk.rename(draft, path)) end
  local earlier = read_description(self.path) or self:refuse(path .. " has been damaged")
  local change = difference(earlier, description)
  if change then self:refuse(change) end
  self.identity = native.digest(results.line(earlier))
  self.other_version = earlier[1][2] ~= description[1][2] and tostring(earlier[1][2]) or nil
  make(self.path .. "/runs")
end

---Whether a finished sweep may be dropped without --fresh: all its runs failed, or its CSV is gone and another sweep is
---requested.
local function is_disposable(path, csv, description)
  local merged = files.read(path .. "/merged")
  if merged == "failures\n" then return true end
  if not merged or disk.attributes(csv) then return false end
  local earlier = read_description(path)
  return not earlier or difference(earlier, description) ~= nil
end

---@param args table
---@param description string[][] a label and a text for each thing that the results depend on
---@param validate fun(log: string) raises if the sweep is invalid; called before it begins or drops any run
---@return neap.SweepFolder
function folder.open(args, description, validate)
  local self = setmetatable({ args = args, temporary = not args.csv, digests = {} }, Folder)
  local path = args.csv and args.csv .. ".sweep"
  local is_begun = path and files.is_file(path .. "/sweep.json")
  local drops = is_begun and (args.fresh or not args.shard and is_disposable(path, args.csv, description))
  local is_made = path and not files.is_folder(path)
  if path then make(path) end
  self.work, self.close = scratch.make(path and path .. "/work-" or files.temporary_folder() .. "/neap-sweep-")
  self.path = path or self.work .. "/sweep"
  local claimed, problem = pcall(function()
    make(self.path)
    if drops or not is_begun then validate(self.work .. "/params.log") end
    -- The description goes last, so that a kill leaves a folder that is still known as a sweep's.
    for _, name in ipairs(drops and files.list(path) or {}) do
      local entry = path .. "/" .. name
      if entry ~= self.work and name ~= "sweep.json" then files.remove(entry) end
    end
    if drops then disk.remove(path .. "/sweep.json") end
    claim(self, description)
  end)
  if claimed then return self end
  self.close()
  if is_made then disk.remove(path) end
  error(problem, 0)
end

return folder
