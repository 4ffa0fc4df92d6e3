-- neap.State is all that Lua keeps about a world, hidden from scripts. This module finds it from the world's table, and
-- checks that a method may be called at this moment.
local errors = require "neap.base.errors"
local ffi = require "ffi"
local C = require("neap.base.native").C

---@class neap.State
---@field world neap.World
---@field vm userdata the C side, which owns the core's world
---@field bridge any an FFI pointer to `vm`, which the neap_bridge functions take
---@field handle any the core's world; nil once closed, and while the host runs beside a tick
---@field stepping neap.Step? that tick
---@field dispatch fun(number: integer)
---@field schemas table<string, neap.Schema>
---@field schema_count integer
---@field published_schemas integer? the schema_count when schemas were last sent to worker Lua states
---@field is_worker boolean? this is a worker Lua state, which has only what is needed to run a body
---@field stop_jit_notes function?
---@field closers function[]
---@field load_hooks function[]?
---@field prefabs table<string, neap.BundleNode>
---@field templates table<string, table> the prefabs, as declared
---@field phases table<string, { after: string?, before: string?, pack: string?, source: string? }> but the built-in
---@field schedules table<string, true>?
---@field members table<string, neap.System[]>? see systems/manual.lua
---@field declared table<string, neap.Declared> every system and observer, as declared
---@field pack string? the pack whose declarations are running
---@field pack_path string[]
---@field bundles neap.BundleNode
---@field numbers any room for the numbers of one bundle or schema
---@field capacity integer of `numbers`
---@field objects neap.Objects?
---@field systems table<integer, neap.System> those with Lua bodies, by number
---@field named table<string, neap.System>
---@field system_count integer
---@field compiler neap.Compiler
---@field found neap.SearchIterator[]
---@field loops table<string, neap.Loop[]>
---@field queries table<string, any>
---@field setups function[]
---@field given table<string, any> the params that the world was made with
---@field params table<string, neap.Param> those asked for
---@field task_inputs table<number, neap.Schema>? of the tasks that take fields, by version
---@field monitor neap.Monitor?
---@field started boolean?
---@field running neap.System|false
---@field paused boolean? the prompt or the browser holds a tick between two systems
---@field depth integer how many loops are open between ticks
---@field unfinished table<neap.SearchIterator, true>|false searches of an edited index that have pages left to fetch
---@field serial integer identifies the present run or outermost loop, or 0; a reference is valid only during its own
---@field era integer moves on whenever a list may change without access/lists.lua knowing

local state = {
  ---Where a world's metatable keeps its state. No script can get hold of this key, and so none can forge a world.
  KEY = {},
}

-- The methods refused in a paused tick. A search, for one, would rebuild an index that the rest of the phase must see
-- unchanged.
local NOT_WHILE_PAUSED = {
  find = true,
  first = true,
  pick = true,
  range = true,
  near = true,
  nearest = true,
  in_box = true,
  along = true,
  emit = true,
  cancel = true,
  random = true,
}

-- The methods of an idle world that change no list which a view can show between ticks.
local KEEP_LISTS = {
  spawn = true,
  spawn_many = true,
  despawn = true,
  add = true,
  remove = true,
  set = true,
  relate = true,
  unrelate = true,
  prefab = true,
  hash = true,
}

-- The methods that read or change what a load replaces.
local USE_DATA = {}
local DATA_METHODS = [[get has alive count each cell raycast find first pick range near nearest in_box along related
  degree targets sources hash measure picture spawn spawn_many spawn_now spawn_csv despawn add set remove relate
  relate_csv unrelate emit cancel post]]
for name in DATA_METHODS:gmatch "%S+" do
  USE_DATA[name] = true
end

local KEY, get_metatable = state.KEY, debug.getmetatable
local last_serial = 0

---@return integer
function state.next_serial()
  last_serial = last_serial % 0x7fffffff + 1
  return last_serial
end

---The state behind a world, open or closed. False or nil for anything else.
---@param world any
---@return any
function state.of(world)
  local meta = type(world) == "table" and get_metatable(world)
  return meta and rawget(meta, KEY)
end

---The core's count of ticks, which `world.tick` follows.
---@param self neap.State
---@return integer
function state.tick(self) return C.neap_bridge_ticks(self.bridge) end

---Brings `world.tick` and `world.time` up to date.
---@param self neap.State
function state.show_time(self)
  local world, tick = self.world, C.neap_bridge_ticks(self.bridge)
  world.tick, world.time = tick, tick * self.dt
end

---The same, with `world.dt` and `world.seed`: for a world that is new, or has taken in another's state.
---@param self neap.State
function state.show_origin(self)
  state.show_time(self)
  self.world.dt, self.world.seed = self.dt, C.neap_bridge_seed(self.bridge)
end

---@param self neap.State
---@return string
function state.simd(self) return ffi.string(C.neap_world_stats(self.handle).simd) end

---Why the core's last call on the world failed.
---@param self neap.State
---@return string
function state.core_error(self) return ffi.string(C.neap_world_error(self.handle)) end

---Refuses a use of the world while step_async has it.
---@param self neap.State
---@param what string
function state.check_not_stepping(self, what)
  if not self.stepping then return end
  local advice = "call wait() on what step_async returned, or do this before step_async"
  errors.fail("%s can't be used while tick %.0f is under way; %s", what, self.world.tick + 1, advice)
end

local function refuse(self, name, instead)
  if not self then errors.fail("call it with a colon, as world:%s(…)", name) end
  if not self.handle then
    state.check_not_stepping(self, "world:" .. name)
    errors.fail("world:%s: the world is closed", name)
  end
  if self.running then
    errors.fail(
      'world:%s can\'t be used inside system "%s"; %s',
      name,
      self.running.name,
      instead and "use " .. instead or "use ctx, or call it between ticks"
    )
  end
  if self.paused then
    errors.fail("world:%s can't be used while tick %.0f is paused; finish it with step", name, self.world.tick + 1)
  end
  errors.fail("world:%s can't be used inside a loop over entities; collect the ids and do it after", name)
end

---Refuses a use of the data while the save of the option `load` has yet to replace it. A script that is declaring may
---use it, as before any load.
---@param self neap.State
---@param what string
function state.check_loaded(self, what)
  if not self.pending_load or self.has_loaded or self.running or self.variables.depth > 0 then return end
  local advice = "call world:start() first, once everything is declared"
  errors.fail("%s can't be used yet, as the world loads '%s' when it starts; %s", what, self.pending_load, advice)
end

---The state of a world that is open.
---@param world any
---@param name string the method's
---@return neap.State
function state.open(world, name)
  local self = state.of(world)
  if not (self and self.handle) then refuse(self, name) end
  if self.pending_load and USE_DATA[name] then state.check_loaded(self, "world:" .. name) end
  if self.journal then self.journal:enter(name) end
  return self --[[@as neap.State]]
end

---The state of a world that is between ticks, though perhaps in a loop.
---@param world any
---@param name string
---@param instead string? what a system would use
---@return neap.State
function state.outside(world, name, instead)
  local self = state.open(world, name)
  if self.running or self.paused and NOT_WHILE_PAUSED[name] then refuse(self, name, instead) end
  return self
end

---Refuses a change while a metric or a view is read.
---@param self neap.State
---@param what string
function state.check_unmeasured(self, what)
  if self.measuring then errors.fail("%s would change the world, which a metric or a view may only read", what) end
end

-- `world.dt` is a plain field, so an assignment to it shows only at the next call.
local function refuse_dt(self, world)
  world.dt = self.dt
  errors.fail "world.dt has been assigned to, but a world keeps its dt; give it as in neap.world { dt = 0.1 }"
end

---The state of a world that is idle: no system, loop or metric is running, so entities and declarations may change.
---@param world any
---@param name string
---@param instead string?
---@return neap.State
function state.idle(world, name, instead)
  local self = state.open(world, name)
  if self.measuring then state.check_unmeasured(self, "world:" .. name) end
  if self.running or self.depth > 0 or self.paused then refuse(self, name, instead) end
  if world.dt ~= self.dt then refuse_dt(self, world) end
  if not KEEP_LISTS[name] then self.era = self.era + 1 end
  return self
end

return state
