-- Makes a world that declares exactly the data in a save, carried fields included, and holds its state.
local World = require "neap.world.class"
local errors = require "neap.base.errors"
local field_specs = require "neap.data.field_specs"
local native = require "neap.base.native"
local states = require "neap.data.state"
local tables = require "neap.base.tables"
local C, core = native.C, native.core

local as_saved = {}

local function blank_world(max_memory, fill, shapes)
  local world = require "neap.world.create" { threads = 1, max_memory = max_memory }
  local blank = states.open(world, "load")
  C.neap_bridge_drop_script(blank.bridge)
  for name, shape in pairs(shapes) do
    local whole = shapes[shape.owner]
    for key, spec in pairs(whole and shape.fields or {}) do
      whole.carried = whole.carried or {}
      whole.carried[key] = whole.carried[key] or spec
    end
    if shape.owner or shape.transient then shapes[name] = nil end
  end
  for _, name in ipairs(tables.sorted_keys(shapes)) do
    local specs = {}
    for _, flat in ipairs { shapes[name].fields, shapes[name].carried or {} } do
      for _, key in ipairs(tables.sorted_keys(flat)) do
        field_specs.add(specs, key, flat[key])
      end
    end
    world[shapes[name].kind](world, name, specs, shapes[name].options)
  end
  local problem = fill(blank)
  if problem then World.close(world) end
  if problem then errors.fail("%s", problem) end
  world.tick = states.tick(blank)
  return world, blank
end

---@param max_memory integer?
---@param fill fun(blank: neap.State): string? loads the state into a world, or gives the problem
---@return neap.World
---@return neap.State
function as_saved.open(max_memory, fill)
  local first, blank = blank_world(max_memory, fill, {})
  local shapes = core.describe(blank.vm)
  World.close(first)
  return blank_world(max_memory, fill, shapes)
end

return as_saved
