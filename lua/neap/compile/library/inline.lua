-- Library functions that loop, or call the script's functions, are written in Lua and inlined as the script's own are.
-- Such a function captures nothing: all that it needs comes as arguments.
local flow = require "neap.compile.flow"
local prototypes = require "neap.compile.prototypes"
local types = require "neap.compile.types"

local function mark(prototype)
  prototype.is_library = true
  for _, ins in ipairs(prototype.code) do
    if ins.child then mark(ins.child) end
  end
end

---An argument that is a function of the compiler's can be called by `fn`. That gets the values, and returns a list. A
---table that it changes must be an argument too, or a loop's turn could give back memory that the table has taken.
---@param checker neap.Checker
---@param fn function
---@param ... neap.Value|fun(...: neap.Value): neap.Results?
---@return neap.Results
return function(checker, fn, ...)
  local prototype, given = prototypes.of(checker.memory, fn), { ... }
  mark(prototype)
  for i, helper in ipairs(given) do
    if type(helper) == "function" then
      local function call(_, values) return helper(unpack(values)) end
      given[i] = types.object { label = "a function", type = "function", call = call }
    end
  end
  return flow.call(checker, { label = "a function", type = "function", fn = fn, prototype = prototype }, given)
end
