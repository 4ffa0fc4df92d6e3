-- The program that `neap pack test` starts: runner.lua DEADLINE SPECS... Its worlds have a deadline unless
-- a spec says otherwise, so a kernel that crashes or hangs fails its spec by name.
local neap = require "neap"

local deadline, create = tonumber(table.remove(arg, 1)), neap.world

---@param options neap.Options?
---@return neap.World
function neap.world(options)
  if options ~= nil and type(options) ~= "table" then return create(options) end
  local merged = { deadline = deadline }
  for key, value in pairs(options or {}) do
    merged[key] = value
  end
  return create(merged)
end

require "busted.runner" { standalone = false }
