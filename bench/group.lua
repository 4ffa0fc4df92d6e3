-- Runs one group in this process. A group is a file in groups/ that returns a function of the harness.
local folder = arg[0]:match "^(.*)/" or "."
local bench = dofile(folder .. "/harness.lua")

io.stdout:setvbuf "line"
dofile(("%s/groups/%s.lua"):format(folder, arg[1]))(bench)
bench.close()
