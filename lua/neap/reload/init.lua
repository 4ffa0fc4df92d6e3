-- world:reload, and world:use with a path. This is loaded after world/, because the declaration log wraps the methods
-- defined there.
local declaration_log = require "neap.reload.declaration_log"
local errors = require "neap.base.errors"
local files = require "neap.base.files"
local states = require "neap.data.state"

---@class neap.World
local World = require "neap.world.class"

local function find_script(path)
  errors.name(path, "a script's path")
  return not files.is_file(path) and require("neap.packs.search").by_path(path) or path
end

local use_function = World.use

rawset(World, "use", function(world, script)
  if type(script) ~= "string" then return use_function(world, script) end
  local function use(declare) use_function(world, declare) end
  require("neap.reload.sources").add(states.idle(world, "use"), find_script(script), use)
  return world
end)

---Puts a script in place of the one that was used, and keeps the data. If it can't be loaded, declared
---or planned, this raises the error and nothing has changed. An error in `on_load` is raised with the new code in
---place.
---
---What a setup declares, or a script that was called as `script(world)`, counts as the host's own and is declared
---again. A new resource has what the script writes to it as it declares. A component whose rule is gone stays.
---
---Rows are copied if a component's fields change, a rule moves entities, or a component gains or loses its change
---filters. If there is no room, the old code stays, and observers that have had their exits enter those entities again.
---Otherwise the time doesn't grow with the entities, unless they hold objects.
---@param script fun(world: neap.World)|string a script, or its path: in the working directory, or beside the caller
---@return string[] report a line for each thing that was dropped, altered or carried along
function World:reload(script)
  local sources, hot_reload = require "neap.reload.sources", require "neap.reload.hot_reload"
  local how = { created_at = declaration_log.of(hot_reload.ready(self)).created_at }
  if type(script) == "string" then
    script = find_script(script)
    how.packs = sources.packs_beside(script)
  elseif type(script) ~= "function" then
    errors.fail("world:reload takes a function(world), or the path of a script, not %s", errors.show(script))
  end
  local ok, made = pcall(hot_reload.begin, self, script, how)
  if not ok then error(how.packs and sources.explain(made) or made, 0) end
  made:commit()
  hot_reload.call_hooks(self)
  return made.report
end
