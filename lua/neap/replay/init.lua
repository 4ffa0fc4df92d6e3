-- world:record and world:replay. A world has at most one journal, which is told of its ticks: a recording or a player.
local declaration_log = require "neap.reload.declaration_log"
local errors = require "neap.base.errors"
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

---@class neap.State
---@field journal neap.Journal?
---@field journal_problem any the last error that one has raised
---@field recorder neap.Recording? the journal, if it is one

local function ready(world, method, path)
  local state = states.idle(world, method)
  if type(path) ~= "string" or path == "" or path:find "%z" then
    errors.fail("world:%s takes the name of a file, not %s", method, errors.show(path))
  end
  if declaration_log.of(state).busy > 0 then
    errors.fail("world:%s can't be used while a script declares, sets up or loads; call it between ticks", method)
  end
  if state.recorder then
    errors.fail("world:%s: the world is being recorded in '%s'; stop that first", method, state.recorder.path)
  end
  return state
end

---Runs the pending setups, and then writes the world's state to a file, and from then on each change between ticks.
---@param path string
---@param options { hash_every: integer? }? the ticks between hashes; by default more for a larger world
---@return { stop: fun() } recording whose `stop` ends the record, as closing the world does
function World:record(path, options)
  local state = ready(self, "record", path)
  if state.journal then errors.fail "world:record: the world is replaying; let that end first" end
  errors.keys(options == nil and {} or options, { hash_every = "number" }, "the options of record")
  local every = options and options.hash_every and errors.whole(options.hash_every, 1, 2 ^ 53, "hash_every")
  self:start()
  local recording = require "neap.replay.recorder"(state, path, every)
  return marks.put("engine", { stop = function() recording:stop() end })
end

---Puts a record's state in place of the world's, and plays it to its end. Raises at the first hash that differs.
---@param path string
---@param options { to: integer? }? a tick to stop at, from which `step` and `advance` go on with the record
---@return { first: integer, last: integer, ticks: integer, is_over: boolean, ending: string? } replay
function World:replay(path, options)
  local state = ready(self, "replay", path)
  errors.keys(options == nil and {} or options, { to = "number" }, "the options of replay")
  local to = options and options.to and errors.whole(options.to, 0, 2 ^ 53, "`to`") or 2 ^ 53
  if state.journal then state.journal:leave() end
  local replay = require "neap.replay.player"(state, path)
  while not replay.is_over and self.tick < to do
    -- A recorded restore may leap ahead, so a count of ticks could overshoot.
    self:step(to < 2 ^ 53 and 1 or to - self.tick)
  end
  return replay
end
