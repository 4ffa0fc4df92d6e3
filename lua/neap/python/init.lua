-- The Lua half of the Python package, which gives each world a Lua state of its own and makes every call through the
-- function that this module returns. Arguments and results are plain data; columns cross as addresses.
local C = require("neap.base.native").C
local adopt = require "neap.code.adopt"
local cli = require "neap.cli"
local errors = require "neap.base.errors"
local filling = require "neap.python.filling"
local frames = require "neap.python.frames"
local handles = require "neap.data.handles"
local library = require "neap.code.library"
local metrics = require "neap.access.metrics"
local neap = require "neap"
local pacing = require "neap.base.pacing"
local script = require "neap.cli.script"
local sources = require "neap.reload.sources"
local states = require "neap.data.state"
local subscriptions = require "neap.access.subscriptions"
local tables = require "neap.base.tables"

local MOST_DEPTH = 100

cli.tune_jit()
adopt.has_host = false
library.replace("os.exit", function() errors.fail "os.exit would end Python; end a run with ctx:stop()" end)

---@type neap.World
local world
---@type fun(): string
local script_path
local pace = pacing.new()

---The calls that are not methods of the world. Each takes the world first.
---@type table<string, function>
local calls = {
  layout = frames.layout,
  copy_rows = frames.copy_rows,
  copy_cells = frames.copy_cells,
  fetch = frames.fetch,
  texts = frames.texts,
  links = frames.links,
  table_text = frames.table_text,
  spawn_rows = filling.spawn_rows,
  relate_rows = filling.relate_rows,
  fill_cells = filling.fill_cells,
}

function calls.open(_, path, options, packs)
  _G.arg, script_path = { [0] = path }, sources.anchor(path)
  options.pack_path = { sources.packs_beside(path), unpack(options.pack_path or {}) }
  world = neap.world(options)
  script.load(world, { script = path, pack = packs })
  world:start()
end

function calls.close()
  if world then world:close() end
end

function calls.reload_script() return world:reload(script_path()) end

function calls.attribute(_, name) return world[name] end

function calls.is_prefab(_, name) return states.open(world, "spawn").templates[name] ~= nil end

function calls.size(_, name) return { world:size(name) } end

function calls.has_views() return states.open(world, "picture").layers ~= nil end

---Runs as many of the ticks that are left as take a moment. To events and subscribers, all such parts are one step.
---@param hears_ctrl_c boolean Ctrl-C will raise an exception, so it may end the step as a system would
---@return { ran: integer, stopped: boolean }
function calls.step(_, left, is_first, hears_ctrl_c)
  local state, began = states.idle(world, "step"), C.neap_bridge_now()
  local ticks = math.min(errors.whole(left, 0, 2 ^ 53, "the number of ticks"), pace:wait())
  if is_first then C.neap_bridge_forget_events(state.bridge) end
  if hears_ctrl_c then C.neap_bridge_share_interrupt(state.bridge) end
  local ok, ran, stopped = subscriptions.hold(state, world.step, world, ticks)
  if hears_ctrl_c then C.neap_bridge_share_interrupt(nil) end
  if not ok then error(ran, 0) end
  pace:note(ran, C.neap_bridge_now() - began)
  if stopped or ran == left then subscriptions.notify(state) end
  return { ran = ran, stopped = stopped }
end

---The metrics as pairs of a name and a value, in the order of the CSV's columns.
function calls.metrics()
  local values, list = world:measure(), {}
  for i, name in ipairs(metrics.names(states.open(world, "measure"))) do
    list[i] = { name = name, value = values[name] }
  end
  return list
end

local function follow(keys, last)
  local view = world.res
  for i = 1, last do
    view = view[keys[i]]
  end
  return view
end

---What is at these keys of `world.res`: a `value`, or the `keys` of a resource or a group.
function calls.read_resource(_, keys)
  local found = follow(keys, #keys)
  if found ~= world.res and not handles.schema_of(found) then return { value = found } end
  return { keys = handles.keys(found) }
end

function calls.write_resource(_, keys, value) follow(keys, #keys - 1)[keys[#keys]] = value end

---A copy that has only tables, numbers, strings and booleans.
local function plain(value, depth)
  if tables.PLAIN[type(value)] then return value end
  value = tables.thaw(handles.copy(value))
  if type(value) ~= "table" then errors.fail("Python can't be given %s", errors.show(value)) end
  if depth > MOST_DEPTH then errors.fail("Python can't be given tables that nest over %d deep", MOST_DEPTH) end
  local copy = {}
  for key, member in next, value do
    if type(key) == "table" then errors.fail "Python can't be given a table that has tables as keys" end
    copy[plain(key, depth)] = plain(member, depth + 1)
  end
  return copy
end

local function call(name, ...) return plain((calls[name] or world[name])(world, ...), 0) end

---@param name string one of `calls`, or a method of the world
---@return boolean ok
---@return any result or the message
return function(name, ...)
  local ok, result = pcall(call, name, ...)
  io.stdout:flush()
  if ok then return true, result end
  return false, sources.explain(result)
end
