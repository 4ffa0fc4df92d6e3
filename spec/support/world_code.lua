-- What the specs of world code share.
local lfs = require "lfs"
local support = require "spec.support"

local world_code = {}

---What a function returns when a system calls it.
function world_code.in_world(body, options)
  local world = support.world(options)
  world:system { name = "s", phase = "manual", run = function() return { body() } end }
  return unpack(world:run "s")
end

function world_code.pack(folder, name, text)
  lfs.mkdir(folder .. "/" .. name)
  local path = ("%s/%s/pack.lua"):format(folder, name)
  support.write(path, (text:gsub("NAME", ("name = %q, version = '1'"):format(name))))
  return folder .. "/" .. name
end

return world_code
