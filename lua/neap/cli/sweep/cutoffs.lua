-- Telling of the runs that a limit ended before their script did, whose last rows are not final results.
local files = require "neap.base.files"
local sources = require "neap.cli.sweep.sources"
local text = require "neap.base.text"

local cutoffs = {}

---When no run has stopped, only the source shows that one could have.
---@param sweep neap.Sweep
local function calls_stop(sweep)
  for name in pairs(sweep.folder.digests) do
    local source = name:find "%.lua$" and files.read(sources.path(sweep.args.script, name)) or ""
    if source:gsub("%-%-[^\n]*", ""):find ":stop%s*%(%s*%)" then return true end
  end
  return false
end

---What to add to the sweep's last line.
---@param sweep neap.Sweep
---@param summary neap.SweepSummary
---@return string
function cutoffs.describe(sweep, summary)
  local stops, line = summary.endings.script or calls_stop(sweep), ""
  for _, option in ipairs { "--ticks", "--until" } do
    local count = summary.endings[option]
    local wanted = stops and "the script stopped" or option == "--ticks" and sweep.args["until"] and "--until"
    if count and wanted then
      local share = text.grouped(count) .. " of " .. text.grouped(summary.runs)
      line = ("%s; %s hit %s before %s"):format(line, share, option, wanted)
    end
  end
  return line
end

return cutoffs
