-- Running the C compiler on a body's source, and leaving the library in the cache.
--
-- The compiler runs in a process that is nobody's child and cleans up after itself, so a world can
-- be closed at any time, and a run too short to use the library still leaves it for the next.
local C = require("neap.base.native").C
local files = require "neap.base.files"
local shell = require "neap.base.shell"

---@class neap.Job
---@field log file*
---@field output file*
---@field began number

local job = {}

local quote = shell.quote
local LONGEST_BUILD = 300

local BUILD = [[
work=$(mktemp -d) && %s -x c - -o "$work/body.so" -lm <&3 >&2 && cat "$work/body.so"
status=$?
[ $status = 0 ] && cache=%s && [ -n "$cache" ] && {
  mkdir -p -m 700 "$cache" && draft=$(mktemp "$cache/%s.XXXXXX") &&
    { cat "$work/body.so" "$work/body.so" >"$draft" && mv -f "$draft" "$cache/%s.so" || rm -f "$draft"; }
  find "$cache" -maxdepth 1 -type f -name 'body-????????????????.*' -mtime +30 -delete
} >/dev/null 2>&1
rm -rf "$work"
printf '\nstatus %%s\n' $status >&2
]]

---A new temporary file, for the caller to remove.
---@param bytes string
---@return string path
function job.spill(bytes)
  local path = files.make_temporary()
  local file = assert(io.open(path, "wb"))
  local written, problem = file:write(bytes)
  if file:close() and written then return path end
  os.remove(path)
  error(("can't write %s: %s"):format(path, problem or "the disk is full"), 0)
end

---Starts the compiler. It raises if there is no room for temporary files.
---@param tools neap.Tools
---@param name string
---@param text string the source
---@param wait boolean return only when it has finished
---@return neap.Job
function job.start(tools, name, text, wait)
  local source, log, output = job.spill(text), files.make_temporary(), files.make_temporary()
  local self = { log = assert(io.open(log, "rb")), output = assert(io.open(output, "rb")), began = C.neap_bridge_now() }
  local script = BUILD:format(("%s -DNAME='\"%s\"'"):format(tools.command, name), quote(tools.folder or ""), name, name)
  local command = "export TMPDIR=%s; exec </dev/null 3<%s >%s 2>%s; rm -f %s %s %s; sh -c %s" .. (wait and "" or " &")
  source, log, output = quote(source), quote(log), quote(output)
  os.execute(command:format(quote(files.temporary_folder()), source, output, log, source, output, log, quote(script)))
  if wait then self.began = -math.huge end
  return self
end

---Neither result while the job runs.
---@param self neap.Job
---@return string? library its bytes
---@return string? problem
function job.poll(self)
  self.log:seek "set"
  local text = self.log:read "*a" or ""
  local report, status = text:match "^(.*)\nstatus (%d+)\n$"
  if not status and C.neap_bridge_now() - self.began < LONGEST_BUILD then return nil end
  local library = self.output:read "*a"
  self.log:close()
  self.output:close()
  if status == "0" then return library end
  local cause = (report or text):match "[^\n]*error[^\n]*" or (report or text):match "[^\n]+" or "it said nothing"
  return nil,
    ("the C compiler (%s) %s: %s"):format(shell.setting("CC", "cc"), status and "failed" or "didn't finish", cause)
end

return job
