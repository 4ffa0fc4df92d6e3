-- Tracks which world the running code belongs to, which decides where `math.random` draws from. Also applies deadlines
-- to world code that runs outside a system.
local errors = require "neap.base.errors"
local native = require "neap.base.native"
local number = require("neap.base.numbers").of
local order = require "neap.code.order"
local sandbox = require "neap.code.sandbox"
local C, within = native.C, native.core.within

---@alias neap.Stream { name: string, draws: integer, declares: boolean?, run: any }

---@class neap.State
---@field stream neap.Stream? what math.random uses in place of the world's own
---@field drew_declaring boolean? its declarations depend on its seed

local current = {
  ---@type neap.State|false false while a host's own code runs
  state = false,
  ---@type table<thread, thread>|false what to resume in place of each coroutine that is barred: see variables/guard.lua
  stand_ins = false,
}

---The time allowed for a script's first load, and for each setup, as a multiple of the world's deadline.
current.SETUP_DEADLINES = 10

---@class neap.Call
---@field deadlines number? the time allowed, as a multiple of the world's deadline; by default unlimited
---@field stream string? names a random stream to use instead of the world's
---@field declares boolean?

---What to raise for an error. Whoever catches it will want its text, which sandboxed code gets no more time to give.
local function settled(state, problem)
  local meta = state.is_sandboxed and state.handle and type(problem) == "table" and debug.getmetatable(problem)
  local show = meta and rawget(meta, "__tostring")
  if not show or type(show) == "function" and not sandbox.is_suspect(show) then return sandbox.explain(problem) end
  local _, text = within(state.vm, state.dispatch, 1, tostring, problem)
  return type(text) == "string" and text or "an error that is a table"
end

local function finish(state, outer, stream, ok, ...)
  current.state, state.stream = outer, stream
  if not ok then error(settled(state, (...)), 0) end
  return ...
end

---Calls world code between ticks.
---@param state neap.State
---@param how neap.Call
---@param body function
---@param ... any
---@return any ...
function current.call(state, how, body, ...)
  local outer, stream = current.state, state.stream
  order.forget()
  current.state = state
  if how.stream then
    state.stream = { name = how.stream, draws = 0, declares = how.declares, run = state.running or false }
  end
  if not how.deadlines or state.running then return finish(state, outer, stream, pcall(body, ...)) end
  return finish(state, outer, stream, within(state.vm, state.dispatch, how.deadlines, body, ...))
end

local EXCUSED = { deadlines = math.huge }

---Calls Neap's own slow work, such as running the C compiler, so that it counts towards no deadline.
---@param state neap.State
---@param body function
---@param ... any
---@return any ...
function current.excused(state, body, ...) return current.call(state, EXCUSED, body, ...) end

local floor, stock_random, stock_seed = math.floor, math.random, math.randomseed

local function draw(state)
  local stream = state.stream
  if not stream or stream.run ~= (state.running or false) then return (C.neap_bridge_random(state.bridge)) end
  stream.draws, state.drew_declaring = stream.draws + 1, state.drew_declaring or stream.declares
  return (C.neap_bridge_stream_random(state.bridge, stream.name, stream.draws))
end

---`math.random`. It scales a number as LuaJIT does, which for whole bounds is as `ctx:random` does.
---@param ... number
---@return number
function current.random(...)
  local state, count, m, n = current.state, select("#", ...), ...
  if not (state and state.handle) then return stock_random(...) end
  if count == 0 then return (draw(state)) end
  if count == 1 and number(m) then return floor(draw(state) * m) + 1 end
  if number(m) and number(n) then return floor(draw(state) * (n - m + 1)) + m end
  return stock_random(...)
end

local stock_resume = coroutine.resume

---`coroutine.resume`.
---@param ... any
---@return any ...
function current.resume(...)
  local stand_in = current.stand_ins and current.stand_ins[(...)]
  if stand_in then return stock_resume(stand_in) end
  return stock_resume(...)
end

local said = false

---`math.randomseed`.
---@param ... number
function current.randomseed(...)
  local state = current.state
  if not state then return stock_seed(...) end
  if said or state.is_worker then return end
  said = true
  local advice = "its numbers come from the world's seed; set that with --seed, or the option `seed`"
  io.stderr:write(("neap: %s: math.randomseed has no effect, as %s\n"):format(errors.where() or "?", advice))
end

return current
