-- Runs the groups of measurements named on the command line, or all in bench/groups/.
-- Each gets a process of its own, so that none inherits another's traces, garbage or heap.
local lfs = require "lfs"

local folder = arg[0]:match "^(.*)/" or "."

local function quote(word) return "'" .. word:gsub("'", "'\\''") .. "'" end

local all, known = {}, {}
for file in lfs.dir(folder .. "/groups") do
  local name = file:match "^(.+)%.lua$"
  if name then
    all[#all + 1], known[name] = name, true
  end
end
table.sort(all)

local names = arg[1] and { unpack(arg) } or all
for _, name in ipairs(names) do
  if not known[name] then
    io.stderr:write(('bench: there is no group "%s"; choose from %s\n'):format(name, table.concat(all, ", ")))
    os.exit(2)
  end
end

local world = require("neap").world()
print(("%d cores, %s kernels, %s"):format(world:stats().threads, world:stats().simd, jit.version))
print "Times are wall-clock medians of runs taken in turns."
world:close()

for _, name in ipairs(names) do
  print("\n" .. name)
  io.stdout:flush()
  local status = os.execute(("%s lua %s %s"):format(quote(arg[-1]), quote(folder .. "/group.lua"), quote(name)))
  if status ~= 0 and status ~= true then os.exit(1) end
end
