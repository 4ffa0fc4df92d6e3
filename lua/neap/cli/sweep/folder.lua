-- The folder beside the CSV in which a sweep keeps its runs:
--
--   sweep.json      what was asked for
--   runs/K/N.jsonl  the result of run N, in thousands; N.log is what it printed, if anything
--   work-XXXXXX/    one process's unfinished files
--   merged          written with the CSV
--
-- A file gets its name by a rename, once it is whole. So a kill loses only the runs in progress, and
-- any number of processes on any machines can share the folder with no lock.
local files = require "neap.base.files"
local json = require "cjson.safe"
local lfs = require "lfs"
local native = require "neap.base.native"
local results = require "neap.cli.sweep.results"
local sources = require "neap.cli.sweep.sources"

---@class neap.SweepFolder
---@field path string
---@field work string
---@field script string
---@field temporary boolean
---@field identity string a digest of what was asked for
---@field digests table<string, string> of the sources as they were first seen
local Folder = {}
Folder.__index = Folder

local folder = {}

local function make_private(prefix) return files.check(prefix, files.make_private(prefix)) end

local function remove(path)
  if lfs.symlinkattributes(path, "mode") == "directory" then
    for _, name in ipairs(files.list(path)) do
      remove(path .. "/" .. name)
    end
  end
  os.remove(path)
end

local function make(path)
  local made, problem = lfs.mkdir(path)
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

---Refuses a result that came from other code than is there now.
---@param result neap.Result
function Folder:check_sources(result)
  for name, digest in pairs(result.sources) do
    self.digests[name] = self.digests[name] or sources.digest_file(sources.path(self.script, name))
    if self.digests[name] ~= digest then self:refuse(sources.path(self.script, name) .. " has changed") end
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

---Seals a finished run's files and moves them in.
---@param run integer
---@param stem string their path, less the ending
---@param failure string?
function Folder:keep(run, stem, failure)
  files.write(stem .. ".jsonl", "\n" .. results.line { sealed = self.identity, failure = failure }, "ab")
  make(files.parent(self:file(run)))
  os.remove(self:file(run, "log"))
  if lfs.attributes(stem .. ".log", "size") ~= 0 then os.rename(stem .. ".log", self:file(run, "log")) end
  os.remove(stem .. ".log")
  files.check(self:file(run), os.rename(stem .. ".jsonl", self:file(run)))
end

---@param any_succeeded boolean
function Folder:mark_merged(any_succeeded)
  files.write(self.path .. "/merged", any_succeeded and "results\n" or "failures\n")
end

function Folder:close() remove(self.temporary and self.path or self.work) end

---Two shards may start at once, so the description is linked into place: only one link can win.
local function claim(self, description)
  local path, draft = self.path .. "/sweep.json", self.work .. "/sweep.json"
  files.write(draft, results.line(description))
  if not (lfs.link(draft, path) or files.is_file(path)) then files.check(path, os.rename(draft, path)) end
  local earlier = json.decode(files.read(path) or "")
  if type(earlier) ~= "table" or #earlier ~= #description then self:refuse(path .. " has been damaged") end
  for i, part in ipairs(description) do
    local before = type(earlier[i]) == "table" and tostring(earlier[i][2])
    if before ~= part[2] then
      self:refuse(
        part[1] .. " has changed" .. (part[1]:find "^%-" and (" from '%s' to '%s'"):format(before, part[2]) or "")
      )
    end
  end
  make(self.path .. "/runs")
end

---An ended sweep has nothing to lose if all its runs failed, or if its CSV has been taken away.
local function is_spent(path, csv, description)
  local merged = files.read(path .. "/merged")
  if merged == "failures\n" then return true end
  return merged and not lfs.attributes(csv) and files.read(path .. "/sweep.json") ~= results.line(description)
end

---@param args table
---@param description string[][] a label and a text for each thing that the results depend on
---@return neap.SweepFolder
function folder.open(args, description)
  local path = args.csv and args.csv .. ".sweep" or make_private(files.temporary_folder() .. "/neap-sweep-")
  local may_clear = args.fresh or not args.shard and is_spent(path, args.csv, description)
  if may_clear and files.is_file(path .. "/sweep.json") then
    -- The description goes last, so that a kill leaves a folder that is still known as a sweep's.
    remove(path .. "/runs")
    remove(path)
  end
  make(path)
  local self = setmetatable({ path = path, script = args.script, temporary = not args.csv, digests = {} }, Folder)
  self.work, self.identity = make_private(path .. "/work-"), native.digest(results.line(description))
  local claimed, problem = pcall(claim, self, description)
  if claimed then return self end
  self:close()
  error(problem, 0)
end

return folder
