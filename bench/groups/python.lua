-- The Python package (peers/frames.py): a frame against a copy of its columns, and what a call costs.
local lfs = require "lfs"

local FOLDER = arg[0]:match "^(.*)/" or "."
local PYTHON = FOLDER .. "/../build-peers/bin/python"

return function(bench)
  if not lfs.attributes(PYTHON) then return print "  skipped: pandas is not installed" end
  local command = "PYTHONPATH='%s/python' '%s' '%s/peers/frames.py'"
  local pipe, rows = assert(io.popen(command:format(arg[-1]:match "^(.*)/", PYTHON, FOLDER))), 0
  for line in pipe:lines() do
    local label, ours, theirs, most = line:match "^(.-)\t(.-)\t(.-)\t(.*)$"
    bench.ratio(label, tonumber(ours), tonumber(theirs), tonumber(most) and { at_most = tonumber(most) })
    rows = rows + 1
  end
  pipe:close()
  assert(rows > 0, "frames.py failed")
end
