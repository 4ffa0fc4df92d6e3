-- Where the core enters the main Lua state. This file stays at the top: engine/host/hang.c takes whatever lies
-- under its folder for Neap's own code, in which a hung body is never interrupted.
local auto_parallel = require "neap.compile.auto_parallel"
local compile = require "neap.compile"
local runs = require "neap.bodies.runs"
local states = require "neap.data.state"

---Makes the function that the core calls. With a system's number, it runs the system. With "prepare" after that, it
---readies one that runs in a worker Lua state, and with "refresh" it says whether one that is compiled, or parallel
---unasked, can run so. With a name, it calls that function of variables/transfer.lua.
---@param state neap.State
---@return fun(number: integer|string, ...): any
return function(state)
  return function(number, ...)
    if type(number) == "string" then return require("neap.variables.transfer")[number](state, ...) end
    local system = state.systems[number]
    if ... == "refresh" then return (system.compiled and compile or auto_parallel).refresh(system) end
    if ... == "prepare" then return system.prepare(system) end
    states.show_time(state)
    if system.candidate then return compile.timed(system, runs.run) end
    if system.is_sampled then return auto_parallel.timed(system, runs.run) end
    runs.run(system)
  end
end
