-- Keeps a script's references to `world.res` valid across a hot reload, or an extension of a resource.
local handles = require "neap.data.handles"
local states = require "neap.data.state"

local forward = {}

local function add(finders, view, group, find)
  finders[view] = find
  for _, member in ipairs(not group.is_list and group.members or {}) do
    local key = member.key
    if member.members or member.is_array or member.is_list then
      add(finders, view[key], member, function() return find()[key] end)
    end
  end
  return finders
end

local function redirect(finders)
  local undone = {}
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

---The views that `world.res` has given out, by name.
---@param state neap.State
---@return table<string, any>
function forward.views(state) return handles.find(state.res).given_out end

local function add_resource(finders, state, name)
  local world = state.world
  return add(finders, forward.views(state)[name], state.schemas[name], function() return states.of(world).res[name] end)
end

---Redirects a state's `world.res`, and each view taken from it, to whichever state the world has at the time of an
---access.
---@param state neap.State
---@return fun() undo
function forward.all(state)
  local world = state.world
  local finders = { [state.res] = function() return states.of(world).res end }
  for name in pairs(forward.views(state)) do
    add_resource(finders, state, name)
  end
  return redirect(finders)
end

---Has `world.res` make a new view of a resource when it is next asked, and redirects the old one to that.
---@param state neap.State
---@param name string
function forward.one(state, name)
  if not rawget(forward.views(state), name) then return end
  redirect(add_resource({}, state, name))
  forward.views(state)[name] = nil
end

return forward
