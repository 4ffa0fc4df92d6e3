-- A world's method for swapping its script. It is loaded after world/, whose methods the journal wraps.
local errors = require "neap.base.errors"
local journal = require "neap.reload.journal"

---@class neap.World
local World = require "neap.world.class"

---Puts a script in place of the one that was used, and keeps the data. If it can't be loaded, declared
---or planned, this raises the error and nothing has changed.
---@param script fun(world: neap.World)|string a script, or the path of its file
---@return string[] report a line for each thing that was dropped, altered or carried along
function World:reload(script)
  local sources, succession = require "neap.reload.sources", require "neap.reload.succession"
  local state = succession.ready(self)
  ---@type neap.Succession
  local made
  if type(script) == "function" then
    made = succession.begin(self, script, false)
  elseif type(script) == "string" then
    local packs = sources.packs_beside(errors.name(script, "a script's path"))
    local function use(body) made = succession.begin(self, body, false, packs) end
    local ok, problem = pcall(sources.load, script, journal.of(state).born, use)
    if not ok then error(sources.explain(problem), 0) end
  else
    errors.fail("world:reload takes a function(world), or the path of a script, not %s", errors.show(script))
  end
  made:commit()
  succession.call_hooks(self)
  return made.report
end
