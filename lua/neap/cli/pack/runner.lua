-- The program that `neap pack test` starts: runner.lua FOLDER DEADLINE PACK SPECS... Unless a spec says otherwise, its
-- worlds trust that pack, and have a deadline, so a kernel that crashes or hangs fails its spec by name.
local neap = require "neap"

assert(require("lfs").chdir(table.remove(arg, 1)))
local deadline, create = tonumber(table.remove(arg, 1)), neap.world
local pack = table.remove(arg, 1)

---@param options neap.Options?
---@return neap.World
function neap.world(options)
  if options ~= nil and type(options) ~= "table" then return create(options) end
  local merged = { deadline = deadline, trust = { pack } }
  for key, value in pairs(options or {}) do
    merged[key] = value
  end
  return create(merged)
end

require "busted.runner" { standalone = false }
