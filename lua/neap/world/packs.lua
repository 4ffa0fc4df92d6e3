-- A world's methods for packs.
local errors = require "neap.errors"
local lfs = require "lfs"
local states = require "neap.state"
local C = require("neap.native").C

---@class neap.World
local World = require "neap.world.class"

---Loads a pack's library. A relative path is looked for beside the calling script, then in the
---working directory.
---@param path string
function World:pack(path)
  local state = states.idle(self, "pack")
  errors.name(path, "a pack's path")
  local folder = path:sub(1, 1) ~= "/" and (errors.where() or ""):match "^(.*/)"
  if folder and lfs.attributes(folder .. path) then path = folder .. path end
  errors.check(state, C.neap_world_load_pack(state.handle, path))
end
