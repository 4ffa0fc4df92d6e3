-- Forces Lua bodies to run compiled, interpreted or serially, for `neap check`. Normally that depends on how long they
-- take.
local compile = require "neap.compile"
local parallel = require "neap.sharing.parallel"

local bodies = {}

---Makes every body run as Lua, even with compile = true, in every world of this Lua state.
function bodies.compile_none()
  rawset(compile, "ahead", function() end)
end

---Makes bodies with parallel = true run on the main thread, in every world of this Lua state.
function bodies.share_none()
  rawset(parallel, "check", function() end)
end

---@class neap.Bodies
---@field asking integer how many have compile = true
---@field parallel integer how many have parallel = true
---@field others integer how many more have been compiled
---@field refusal string? why the first body that couldn't be compiled was refused

---@param state neap.State
---@param eager boolean also compile every body that can be
---@return neap.Bodies
function bodies.prepare(state, eager)
  local counts = { asking = 0, parallel = 0, others = 0 }
  for _, entry in ipairs(state.world:plan()) do
    local system, declared = state.named[entry.name], state.declared[entry.name]
    local spec = system and declared and declared.spec or {}
    if spec.compile then counts.asking = counts.asking + 1 end
    if spec.parallel then counts.parallel = counts.parallel + 1 end
    if eager and system and compile.applies(declared) and spec.compile == nil then
      local problem = compile.now(system)
      counts.others = counts.others + (problem and 0 or 1)
      counts.refusal = counts.refusal or problem and ('"%s": %s'):format(entry.name, problem)
    end
  end
  return counts
end

return bodies
