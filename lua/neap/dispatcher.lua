-- Where the core enters the main Lua state. This file stays at the top: engine/host/hang.c takes whatever lies
-- under its folder for Neap's own code, in which a hung body is never interrupted.
local compile = require "neap.compile"
local runs = require "neap.bodies.runs"
local states = require "neap.data.state"

---Makes the function that the core calls. With a system's number, it runs the system. With "prepare" after that, it
---readies one that runs in a worker Lua state, and with "refresh" it says whether a compiled one can run. With a name,
---it calls that function of variables/transfer.lua.
---@param state neap.State
---@return fun(number: integer|string, ...): any
return function(state)
  return function(number, ...)
    if type(number) == "string" then return require("neap.variables.transfer")[number](state, ...) end
    local system = state.systems[number]
    if ... == "refresh" then return compile.refresh(system) end
    if ... == "prepare" then return system.prepare(system) end
    state.world.tick = states.tick(state)
    if system.candidate then return compile.timed(system, runs.run) end
    runs.run(system)
  end
end
