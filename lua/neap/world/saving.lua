-- A world's methods for saves and snapshots.
local current = require "neap.code.current"
local errors = require "neap.base.errors"
local failed_patches = require "neap.packs.failed_patches"
local ffi = require "ffi"
local files = require "neap.base.files"
local marks = require "neap.data.marks"
local native = require "neap.base.native"
local migrating = require "neap.world.migrating"
local origin = require "neap.data.origin"
local purging = require "neap.world.purging"
local resuming = require "neap.world.resuming"
local objects = require "neap.data.objects"
local states = require "neap.data.state"
local subscriptions = require "neap.access.subscriptions"
local variables = require "neap.variables"
local C, core = native.C, native.core

---@class neap.World
local World = require "neap.world.class"

---@class neap.Snapshot
---@field tick integer the world's, when it was taken
---@field size integer in bytes
local Snapshot = {}

local saving = {}

-- The core's snapshot behind each Lua one, out of the script's reach.
local held = setmetatable({}, { __mode = "k" })

local function release(holder) C.neap_snapshot_free(holder[0]) end

local function new_holder() return ffi.gc(ffi.new "neap_snapshot *[1]", release) end

---@return any
local function holder_of(snapshot, method)
  return held[snapshot] or errors.fail("world:%s takes what world:snapshot gave, not %s", method, errors.show(snapshot))
end

-- Runs any pending setups, since a save is always of a started world, and gives the core the origin to save.
local function started(world, method)
  local state = states.idle(world, method)
  if state.setups[1] or state.pending_load then world:start() end
  state = states.idle(world, method)
  failed_patches.settle(state)
  local now = resuming.origin_of(state)
  local bytes = origin.encode(now)
  if not C.neap_bridge_set_origin(state.bridge, bytes, #bytes) then errors.native(state) end
  return state, now
end

local function take_report(state) return require("neap.variables.transfer").finish(state) end

---Calls what on_load was given. Its random numbers are not the world's own, which a load must leave as they were.
---@param state neap.State
function saving.call_hooks(state)
  for i, hook in ipairs(state.load_hooks or {}) do
    local stream = ("on_load %d %.0f"):format(i, state.world.tick)
    current.call(state, { deadlines = current.SETUP_DEADLINES, stream = stream }, hook, state.world)
  end
  subscriptions.notify(state)
end

---@class neap.Source
---@field origin neap.Origin
---@field fill fun(into: neap.State): string?, integer? the core's load
---@field path string?
---@field anchored neap.Anchored?

---@param snapshot neap.Snapshot
---@return neap.Source
function saving.source_of(snapshot)
  local holder, meta = holder_of(snapshot, "restore"), getmetatable(snapshot)
  local function fill(into) return core.restore(into.vm, into.dispatch, holder) end
  return { origin = meta.origin, anchored = meta.anchored, fill = fill }
end

local function add_core_report(state, report)
  for line in ffi.string(C.neap_world_load_report(state.handle)):gmatch "[^\n]+" do
    report[#report + 1] = line
  end
  return report
end

---@return string? problem of an observer, with the state in place
---@return table<integer, any> objects
local function put_in_place(state, source, report)
  state.variables.anchored = source.anchored
  -- What a system has seen is saved for the body that it then had.
  local undone = failed_patches.record(state)
  failed_patches.match(state, source.origin.undone, report)
  local problem, status = source.fill(state)
  local lines, anchored = take_report(state)
  if problem and status ~= C.NEAP_FAILED then
    failed_patches.match(state, undone, {})
    errors.fail("%s", problem)
  end
  state.pending_load, state.has_loaded = nil, true
  states.show_origin(state)
  resuming.adopt(state, source.origin, add_core_report(state, report))
  for _, line in ipairs(lines) do
    report[#report + 1] = line
  end
  return problem, anchored and anchored.objects or {}
end

---Runs the migrations after a load. If one fails, the data is left as it was saved, and the file is loaded again before
---the next tick.
local function migrate(state, due, source, values, report)
  local setups = state.setups
  state.setups = {}
  local before = saving.source_of(World.snapshot(state.world))
  local ok, problem = pcall(migrating.run, state, due, source.fill, values, report)
  if not ok then put_in_place(state, before, {}) end
  state.setups, state.pending_load = setups, not ok and source.path or nil
  if not ok then error(problem, 0) end
end

local function resume(state, source)
  local report = resuming.compare(state, source.origin)
  resuming.declare_from_setups(state, source.origin)
  local new = resuming.new_packs(state, source.origin, source.path, report)
  local problem, values = put_in_place(state, source, report)
  resuming.keep_setups(state, new)
  local due = migrating.due(state, state.origin.versions, new, report)
  if problem then error(problem, 0) end
  if due[1] then migrate(state, due, source, values, report) end
  objects.collect(state, true)
  if state.setups[1] then state.world:start() end
  saving.call_hooks(state)
  return report
end

---Runs the pending setups, then writes all that the next tick depends on. It writes and syncs `PATH.NUMBER.tmp`, and
---renames that. The next save to the path clears any such file that a kill has left. Missing folders are made.
---@param path string
---@return string[] report a line for each variable or field that holds something that can't be saved
function World:save(path)
  errors.path(path, "a save's path")
  local state = started(self, "save")
  files.make_parent(path)
  local problem = core.save(state.vm, state.dispatch, path)
  if problem then errors.fail("%s", problem) end
  return (take_report(state))
end

---Puts a save's state in place of the world's. Of the pending setups, only those of a pack that is new to it run;
---but if one declared a system that the save has, all run first.
---
---An observer that fails doesn't stop the load: its error is raised with the save in place, before the migrations. An
---`exit` or `enter` that was still due at the save comes at the next sync point. Such an `exit` reads the saved values,
---with no objects, and has had no `enter` since the load.
---@param path string
---@return string[] report a line for each thing that was dropped, altered or carried along
function World:load(path)
  local state = states.idle(self, "load")
  local function fill(into) return core.load(into.vm, into.dispatch, path) end
  return resume(state, { origin = origin.of_file(errors.path(path, "a save's path")), fill = fill, path = path })
end

---A save in memory.
---@param reused neap.Snapshot? one to write over and return, which is faster than making another
---@return neap.Snapshot
function World:snapshot(reused)
  local state, now = started(self, "snapshot")
  local holder = reused ~= nil and holder_of(reused, "snapshot") or new_holder()
  local problem = core.snapshot(state.vm, state.dispatch, holder)
  if problem then errors.fail("%s", problem) end
  local snapshot = reused or marks.put("engine", setmetatable({}, { __index = Snapshot }))
  held[snapshot] = holder
  local meta = getmetatable(snapshot)
  meta.origin, meta.report, meta.anchored = now, take_report(state)
  snapshot.tick, snapshot.size = self.tick, tonumber(C.neap_snapshot_size(holder[0])) --[[@as integer]]
  -- The collector can't see how much a snapshot holds.
  if not reused then collectgarbage("step", snapshot.size / 1024) end
  return snapshot
end

---The first thing that a snapshot could not keep, as `world:save` reports it.
---@param snapshot neap.Snapshot
---@return string?
function saving.left_out(snapshot) return getmetatable(snapshot).report[1] end

---About how many bytes of Lua's tables a snapshot keeps from being collected: they take twice what their encoding does.
---@param snapshot neap.Snapshot
---@return integer
function saving.lua_size(snapshot)
  local anchored = getmetatable(snapshot).anchored
  return anchored and anchored.anchors.tables[1] and 2 * anchored.size or 0
end

---Frees a snapshot now, and not when it is collected.
---@param snapshot neap.Snapshot
function saving.discard(snapshot)
  release(ffi.gc(held[snapshot], nil))
  held[snapshot] = nil
end

---The snapshot as a string, for `world:restore` in any process. It is what a save file would hold.
---@return string
function Snapshot:bytes()
  if not held[self] then errors.fail "call it on a snapshot, with a colon: snapshot:bytes()" end
  local data, size = ffi.new "const void *[1]", ffi.new "size_t[1]"
  local status = C.neap_snapshot_bytes(held[self][0], data, size)
  if status == C.NEAP_INVALID then errors.fail "this snapshot is empty, as taking it failed; take another" end
  if status ~= C.NEAP_OK then errors.fail "out of memory for the snapshot's bytes" end
  return ffi.string(data[0], size[0])
end

---@class neap.ReadOptions
---@field max_size integer? the most bytes that the state may unpack to, in place of 256 MiB

local function max_size_of(options, method)
  local most = errors.options(options, { max_size = "number" }, method).max_size
  if most and (most < 1 or most ~= most) then
    errors.fail("max_size must be a number of bytes, not %s", errors.show(most))
  end
  return math.min(most or 0, 2 ^ 53)
end

---Restores the snapshot that `make` puts in a holder, and frees it at once, as the collector can't see its size.
local function resume_foreign(state, failure, make)
  local holder, size = new_holder(), ffi.new "size_t[1]"
  local ok, result = pcall(function()
    make(holder)
    local section = C.neap_bridge_first_section(holder[0], size)
    local function fill(into) return core.restore(into.vm, into.dispatch, holder) end
    local saved = origin.of_section(ffi.string(section, size[0]), failure)
    resuming.check_foreign(state, saved, failure)
    return resume(state, { origin = saved, fill = fill })
  end)
  release(ffi.gc(holder, nil))
  if ok then return result end
  objects.collect(state, true)
  error(result, 0)
end

---As `load`, from a snapshot of this world or any other, or from its bytes, which need not be trusted.
---@param snapshot neap.Snapshot|string
---@param options neap.ReadOptions?
---@return string[] report
function World:restore(snapshot, options)
  local state, most = states.idle(self, "restore"), max_size_of(options, "restore")
  if type(snapshot) ~= "string" then return resume(state, saving.source_of(snapshot)) end
  if snapshot:sub(2, 5) ~= "NEAP" and #snapshot >= 5 then
    local advice = "give what snapshot:bytes gave. A delta goes to world:apply, and a file's name to world:load"
    errors.fail("can't restore the string: it is not a Neap save; %s", advice)
  end
  return resume_foreign(state, "can't restore the string", function(holder)
    if not C.neap_bridge_unpack(state.bridge, snapshot, #snapshot, most, holder) then errors.native(state) end
  end)
end

---What has changed since a snapshot, for `apply` on a world that is in the snapshot's state. It first runs the pending
---setups. With no changes it is under 1 kB for a small script, and a row that comes, goes or moves adds its own size.
---@param since neap.Snapshot
---@return string
function World:delta(since)
  local holder = holder_of(since, "delta")
  local state = started(self, "delta")
  local problem, _, bytes = core.delta(state.vm, state.dispatch, holder)
  take_report(state)
  if problem then errors.fail("%s", problem) end
  return bytes
end

---As `restore`, for the state that a delta leads to. It need not be trusted. A world in another state refuses it.
---
---The state that must agree is the tick, seed and random stream; entities, their order and the ids that come next;
---resources, grids and links; delayed events, and the number emitted since the last tick; and variables and objects.
---All else that a save holds is sent whole in each delta. A change filter that the sender lacks takes every row as
---changed.
---@param delta string
---@param options neap.ReadOptions?
---@return string[] report
function World:apply(delta, options)
  errors.expect(delta, "string", "a delta")
  local most, state = max_size_of(options, "apply"), started(self, "apply")
  return resume_foreign(state, "can't apply the delta", function(holder)
    local problem = core.read_delta(state.vm, state.dispatch, holder, delta, most)
    take_report(state)
    if problem then errors.fail("%s", problem) end
  end)
end

---Drops what loads and reloads have carried along: data, fields and variables that nothing declares. Given a pack's
---name, it drops only what that pack has left, and the entities that hold nothing else, unless despawning one would
---cascade to one that stays.
---
---What another absent pack has declared too stays until that one is purged as well. So does a field that the pack added
---to data which is itself carried. For a loaded pack, this drops what its earlier versions have left. For a name that
---the save doesn't know, it does nothing.
---@param ... string a pack's name, or nothing
---@return string[] report a line for each
function World:purge(...)
  local pack = select("#", ...) > 0 and errors.name((...), "the name of the pack to purge")
  if pack == "" then errors.fail "a pack's name can't be empty" end
  if select("#", ...) > 1 then errors.fail "world:purge takes one pack's name; call it for each" end
  local state = started(self, "purge")
  local report = pack and purging.pack(state, pack) or purging.all(state)
  objects.collect(state, true)
  return report
end

---Has a function run after each load and restore: the place to rebuild what a save leaves out.
---@param body fun(world: neap.World)
function World:on_load(body)
  local state = states.idle(self, "on_load")
  errors.expect(body, "function", "what on_load runs")
  body = variables.adopt(state, variables.numbered(state, "on_load"), body, true)
  state.load_hooks, state.packs.hooks[body] = state.load_hooks or {}, state.pack
  table.insert(state.load_hooks, body)
end

return saving
