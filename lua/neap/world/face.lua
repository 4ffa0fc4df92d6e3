-- The table that scripts hold as a world. Sandboxed packs hold it too, so none of Neap's own data is in it, its
-- metatable is locked, and their code can neither replace a method nor look up one that reaches outside the world.
local World = require "neap.world.class"
local errors = require "neap.base.errors"
local marks = require "neap.data.marks"
local sandbox = require "neap.code.sandbox"
local set_of = require("neap.code.dump").set_of
local states = require "neap.data.state"

local face = {}

---The methods that any code may have. One that is not listed is the host's.
face.FOR_ALL = set_of [[
  component resource event relation index grid rule prefab phase schedule system observe background thread task metric
  view camera param check_params setup start step advance run post handled on_close on_load migrate
  spawn spawn_now spawn_many despawn alive add set remove get has each count cell size emit cancel
  random uniform normal exponential poisson choice find first pick range near nearest in_box along raycast
  relate unrelate related targets sources degree enable remove_system patch remove_task
  events hash measure plan stats monitor failures packs components prefabs systems indexes extend table]]

---Those that read the file that is their first argument. Sandboxed code has them for its pack's own files.
face.READING = set_of "read_csv spawn_csv relate_csv"

-- Neap's layers that act as a host. Its others look up keys that a script chose in tables that a script gave, and might
-- pass on what they found.
local HOSTS = set_of "building cli lockstep python reload replay saved serve"

local function reading(box, name)
  return function(world, path, ...) return World[name](world, sandbox.path(box, path), ...) end
end

---`world:pack`, which for sandboxed code loads nothing.
local function expect_packs(world, ...)
  local packs = states.open(world, "pack").packs
  for _, name in ipairs { ... } do
    if not packs.loaded[name] then
      errors.fail("a sandboxed pack can't load the pack %s; list it under depends instead", errors.show(name))
    end
  end
end

---`world:purge`, with which sandboxed code drops only what its own pack has left.
local function purging_own(box)
  return function(world, name)
    if name ~= box.name then sandbox.refuse(box, ('use world:purge, except as world:purge "%s"'):format(box.name)) end
    return World.purge(world, name)
  end
end

---`world:use`, with which sandboxed code can't have a file run outside the sandbox.
local function using_functions(box)
  return function(world, script)
    if type(script) == "string" then sandbox.refuse(box, "use world:use with a path") end
    return World.use(world, script)
  end
end

local function find(methods, name)
  local method = World[name]
  if face.FOR_ALL[name] then methods[name] = method end
  if face.FOR_ALL[name] or not method then return method end
  local asker = debug.getinfo(2, "fS") or {}
  local box = sandbox.box_of(asker.func)
  if box and face.READING[name] then return reading(box, name) end
  if box and name == "use" then return using_functions(box) end
  if box and name == "pack" then return expect_packs end
  if box and name == "purge" then return purging_own(box) end
  if box then sandbox.refuse(box, "use world:" .. name) end
  if asker.source and errors.is_own(asker.source) and not HOSTS[errors.layer_of(asker.source)] then return nil end
  return method
end

---The host would call a method's replacement with no deadline, and might believe that it had saved.
local function assign(world, key, value)
  local box = rawget(World, key) and sandbox.box_of((debug.getinfo(2, "f") or {}).func)
  if box then sandbox.refuse(box, "replace world:" .. key) end
  rawset(world, key, value)
end

---What a world's metatable has as its `__index`.
face.METHODS = setmetatable({}, { __index = find })

---@param state neap.State
---@return neap.World
function face.new(state)
  local meta = { [states.KEY] = state, __index = face.METHODS, __newindex = assign, __metatable = "neap world" }
  marks.put("engine", meta)
  return marks.put("engine", setmetatable({ tick = 0, res = state.res }, meta))
end

return face
