-- Keeps a script's references to `world.res` valid across a hot reload.
local handles = require "neap.data.handles"

---Redirects a state's `world.res`, and each view taken from it, to whichever state the world has at the time of an
---access.
---@param state neap.State
---@return fun() undo
return function(state)
  local world, finders, undone = state.world, {}, {}
  local function add(view, group, find)
    finders[view] = find
    for _, member in ipairs(not group.is_list and group.members or {}) do
      local key = member.key
      if member.members or member.is_array or member.is_list then
        add(view[key], member, function() return find()[key] end)
      end
    end
  end
  finders[state.res] = function() return world.res end
  for name, view in pairs(debug.getmetatable(state.res).__index) do
    add(view, state.schemas[name], function() return world.res[name] end)
  end
  for view, find in pairs(finders) do
    local meta = debug.getmetatable(view)
    undone[view], handles.find(view).forward = { meta.__index, meta.__newindex, meta.__len }, find
    meta.__index = function(_, key) return find()[key] end
    meta.__newindex = function(_, key, value) find()[key] = value end
    meta.__len = function() return #find() end
  end
  return function()
    for view, methods in pairs(undone) do
      local meta = debug.getmetatable(view)
      handles.find(view).forward = nil
      meta.__index, meta.__newindex, meta.__len = unpack(methods)
    end
  end
end
