-- A world's methods for async work, which runs while the world ticks: background systems and tasks.
local background = require "neap.systems.background"
local errors = require "neap.base.errors"
local monitor = require "neap.world.monitor"
local named_threads = require "neap.systems.named_threads"
local names = require "neap.systems.names"
local plain = require "neap.sharing.plain"
local states = require "neap.data.state"
local tasks = require "neap.systems.tasks"
local C = require("neap.base.native").C

---@class neap.World
local World = require "neap.world.class"

---Declares a background system. On each tick it applies the last step's result, collects input, and starts the next
---step on its own thread.
---A step's kernel lists its events as NEAP_WRITE bundles, with no strings or lists; they need not be under `emit`.
---A step's waiting events are dropped if it fails, or if a patch or a load finds that the system doesn't emit them.
---@param spec table
function World:background(spec) background.declare(states.idle(self, "background"), spec) end

---Copies a message for a background system's next step. A main-thread system may call it too.
---@param name string
---@param message any plain data
---@return integer number for world:handled
function World:post(name, message)
  local state = states.open(self, "post")
  local bytes = plain.pack(message, "a message")
  local number = C.neap_bridge_send(state.bridge, names.meant(state, name), bytes, #bytes)
  if number < 0 then errors.native(state) end
  return number
end

---Whether a step that took the message has been applied.
---@param name string
---@param number integer
---@return boolean
function World:handled(name, number)
  local state = states.open(self, "handled")
  errors.expect(number, "number", "a message's number")
  local handled = C.neap_bridge_handled(state.bridge, names.meant(state, name), number)
  if handled < 0 then errors.native(state) end
  return handled == 1
end

---Gives a named thread a function that runs in its Lua state before any body. They find its result in `ctx.thread`.
---@param name string
---@param spec { init: (fun(argument: any): any), argument: any }
function World:thread(name, spec) named_threads.set_init(states.idle(self, "thread"), name, spec) end

---@param name string
---@param spec table `run` or `kernel`, and `result`; also `input`, `params`, `queue` and `deadline`
function World:task(name, spec) tasks.declare(states.idle(self, "task"), name, spec) end

---Cancels the task's requests, and waits for any that are running.
---@param name string
function World:remove_task(name) tasks.remove(states.idle(self, "remove_task"), name) end

---A read-only world with an entity for each thread, as they are now. It has `each`, `get`, `has`, `alive` and `count`.
---@return table
function World:monitor() return (monitor.refresh(states.idle(self, "monitor"))) end
