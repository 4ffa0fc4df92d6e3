-- What a run gets from C code, another program or the environment can't be watched. So before a sweep counts on such
-- runs, it does one of them again, and compares the results.
local native = require "neap.base.native"
local pool = require "neap.cli.sweep.pool"
local results = require "neap.cli.sweep.results"

local recheck = {}

---A digest of each column of a result, and of each table. Nil if the run didn't finish.
---@return table<string|integer, string>?
local function digests(path)
  local all = {}
  local function add(key, text) all[key] = native.digest((all[key] or "") .. text) end
  local result = results.read(path, function(cells)
    for column, cell in ipairs(cells) do
      add(column, cell)
    end
  end, function(name, lines) add(name, table.concat(lines, "\n")) end)
  return result and result.finished and all or nil
end

---Whether the new results differ from the kept one. A column in which they differ from each other, such as a timing,
---doesn't count.
local function differs(kept, first, second)
  for key, digest in pairs(first) do
    if digest ~= kept[key] and digest == second[key] then return true end
  end
  return false
end

---Raises an error if a kept run would now give other results.
---@param sweep neap.Sweep
---@param run integer
---@return integer? signal that interrupted it
function recheck.run(sweep, run)
  local kept, stem, new = digests(sweep.folder:file(run)), sweep.folder.work .. "/again", {}
  for turn = 1, kept and 2 or 0 do
    local signal = pool.run_one(sweep, run, stem .. turn)
    new[turn] = not signal and digests(stem .. turn .. ".jsonl")
    if not (new[turn] and differs(kept, new[1], new[turn])) then return signal end
  end
  if not kept then return end
  local message = "run %d now gives other results, so what it gets from C code, another program or the environment"
  sweep.folder:refuse(message:format(run) .. " has changed")
end

return recheck
