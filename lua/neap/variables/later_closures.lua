-- The functions that a setup has given to a world outlive a reload, as no setup runs again. Their upvalues include the
-- old code's variables, which this swaps for the new code's.
local reach = require "neap.code.reach"

local later_closures = {}

---The upvalue of each of a baseline's variables, by its group and name. A name that two have is left out.
local function upvalues_of(base)
  local all = {}
  for key, namesakes in pairs(base.variables) do
    local owner = not namesakes[2] and namesakes[1].parent.value
    for _, upvalue in ipairs(owner and reach.upvalues(owner) or {}) do
      if upvalue.name == namesakes[1].key then all[key] = { fn = owner, index = upvalue.index } end
    end
  end
  return all
end

---For the id of each of the old code's variables, the upvalue of the new code's.
local function successors(old, new)
  local by_id, now = {}, upvalues_of(new)
  for key, was in pairs(upvalues_of(old)) do
    by_id[debug.upvalueid(was.fn, was.index)] = now[key]
  end
  return by_id
end

local function join(fn, index, to)
  local spare = {}
  local function holder() return spare end
  debug.upvaluejoin(holder, 1, fn, index)
  debug.upvaluejoin(fn, index, to.fn, to.index)
  return function() debug.upvaluejoin(fn, index, holder, 1) end
end

---Returns a function that has all that a value reaches use the new code's variables in place of the old code's, and
---says whether that changed anything. LuaJIT's traces must then be flushed, as they take some upvalues for constants.
---@param old neap.Baseline
---@param new neap.Baseline
---@param undo function[] gets what takes each change back
---@return fun(root: any): boolean
function later_closures.rejoiner(old, new, undo)
  local seen, by_id = {}, nil
  return function(root)
    local stack, has_changed = { root }, false
    local function push(value)
      local kind = type(value)
      if not (kind == "function" and reach.is_open(value) or kind == "table" and reach.is_data(value)) then return end
      has_changed = has_changed or seen[value] == "changed"
      if seen[value] then return end
      seen[value], stack[#stack + 1] = true, value
    end
    while stack[1] do
      local value = table.remove(stack)
      for _, item in next, type(value) == "table" and value or {} do
        push(item)
      end
      for _, upvalue in ipairs(type(value) == "function" and reach.upvalues(value) or {}) do
        local id = debug.upvalueid(value, upvalue.index)
        by_id = by_id or old.met[id] and not new.met[id] and successors(old, new)
        if by_id and by_id[id] and not new.met[id] then
          undo[#undo + 1], seen[value], has_changed = join(value, upvalue.index, by_id[id]), "changed", true
        elseif not (upvalue.is_foreign or new.met[id]) then
          push(upvalue.value)
        end
      end
    end
    return has_changed
  end
end

return later_closures
