-- world:record and world:replay. A world has at most one journal, which is told of its ticks: a recording or a player.
local declaration_log = require "neap.reload.declaration_log"
local errors = require "neap.base.errors"
local files = require "neap.base.files"
local marks = require "neap.data.marks"
local states = require "neap.data.state"

---@class neap.World
local World = require "neap.world.class"

---@class neap.Journal
---@field enter fun(self: any, method: string) is called as each method of the world begins
---@field before_ticks fun(self: any, count: integer): integer gives how many of them may run
---@field after_ticks fun(self: any, failure: string?): string? gives an error to raise
---@field advance function? takes the place of the world's
---@field leave fun(self: any)? ends a replay
---@field earliest_restore (fun(self: any): number)? of a replay

---@class neap.State
---@field journal neap.Journal?
---@field journal_problem any the last error that one has raised
---@field recorder neap.Recording? the journal, if it is one

local function ready(world, method, path)
  local state = states.idle(world, method)
  errors.path(path, "a record's path")
  if declaration_log.of(state).busy > 0 then
    errors.fail("world:%s can't be used while a script declares, sets up or loads; call it between ticks", method)
  end
  if state.recorder then
    errors.fail("world:%s: the world is being recorded in '%s'; stop that first", method, state.recorder.path)
  end
  return state
end

---Runs the pending setups, and then writes the world's state to a file, and from then on each change between ticks.
---It replaces the file, and writes to it at each hash and after each `step`, `advance` and `run`. If that fails, the
---record ends, and the call raises the error once its work is done.
---
---The whole state is recorded again, once before the next tick, after: `load`, `restore`, `apply`, `purge`, `spawn_csv`
---and `relate_csv`; a failed `run` or fill; an argument that is not plain data; an object that is shared, changed in
---place or set to nil; any change to variables, if objects hold tables; a tick that was paused at the prompt, or in
---which a system was switched off for failing. The 100th time is said on stderr. Declaring a metric, a view or a setup
---doesn't end the record.
---
---By default hashes are a tick further apart for each 1,000 entities, with cells and Lua tables counting too, and 60
---ticks further with tasks or background systems. Calls of `run` get hashes as ticks do, once more have come in a row
---than ever came before a tick.
---@param path string
---@param options { hash_every: integer? }? the ticks between hashes; by default more for a larger world
---@return { stop: fun() } recording whose `stop` ends the record, as closing the world does
function World:record(path, options)
  local state = ready(self, "record", path)
  if state.journal then errors.fail "world:record: the world is replaying; let that end first" end
  options = errors.options(options, { hash_every = "number" }, "record")
  local every = options.hash_every and errors.whole(options.hash_every, 1, 2 ^ 53, "hash_every")
  self:start()
  files.make_parent(path)
  local recording = require "neap.replay.recorder"(state, path, every)
  return marks.put("engine", { stop = function() recording:stop() end })
end

---Puts a record's state in place of the world's, and plays it to its end. Raises at the first hash that differs.
---A record runs no code, and all its checksums are tested before the world is touched.
---
---A replay can stop only at a tick, so end each turn with a `step` to look at it. If a load leaps to `to` or past it,
---the replay stops one tick after the leap. The changes that followed a tick are made as the next one begins. `step`
---reports a stop at the record's end. After that, or once its code is changed, the world runs freely.
---@param path string
---@param options { to: integer? }? a tick to stop at, from which `step` and `advance` go on with the record;
---0 is the record's first
---@return { first: integer, last: integer, ticks: integer, is_over: boolean, ending: string? } replay where `ticks`
---counts those that were played, and `ending` says why the record ends early, if it does
function World:replay(path, options)
  local state = ready(self, "replay", path)
  options = errors.options(options, { to = "number" }, "replay")
  local to = options.to and errors.whole(options.to, 0, 2 ^ 53, "`to`") or 2 ^ 53
  if state.journal then state.journal:leave() end
  local replay = require "neap.replay.player"(state, path)
  while not replay.is_over and self.tick < to do
    -- A recorded restore may leap ahead, so a count of ticks could overshoot.
    self:step(to < 2 ^ 53 and 1 or to - self.tick)
  end
  return replay
end
