-- Chooses how a body over a grid gets the fields that it writes: see "Grids" in neap/compiled.h.
--
-- A field is buffered, as a Lua body's always is, unless nothing could tell. Reads of the row's own cell that come
-- before any write then go to the array that is being replaced. So a field that every row stores needs no copying.
local operations = require "neap.compile.operations"
local tables = require "neap.base.tables"

local CANNOT_FAIL = { own_x = true, own_y = true, own_z = true, own_cell = true, draw = true, reduce = true }
CANNOT_FAIL.store, CANNOT_FAIL.jump, CANNOT_FAIL.element = true, true, true

---A body that looks at a cell counts as one that can fail, as a coordinate may be NaN.
local function can_fail(code)
  for _, operation in ipairs(code) do
    local form = operations.FORMS[operation.op] or { cheap = not operation.is_loop }
    if not (form.cheap or form.pure or CANNOT_FAIL[operation.op]) then return true end
  end
  return false
end

---@alias neap.Stored table<neap.Place, "surely"|"perhaps"> the columns that a row has stored to by some point

---@param a neap.Stored? nil where no row gets
---@param b neap.Stored?
---@return neap.Stored?
local function join(a, b)
  if not (a and b) or a == b then return a or b end
  local both = {}
  for _, one in ipairs { a, b } do
    for place in pairs(one) do
      both[place] = a[place] == b[place] and a[place] or "perhaps"
    end
  end
  return both
end

---What has been stored before each load, and by the end.
---@return table<neap.Operation, neap.Stored>
---@return neap.Stored
local function follow_stores(code)
  local arriving, before = {}, {}
  local stored
  -- The second time round, a loop's label has what its jumps back bring. A third is for loops within loops, and so on.
  repeat
    local passed, has_grown = {}, false
    stored = {}
    for _, operation in ipairs(code) do
      local op, place, label = operation.op, operation.place, operation.label
      if op == "label" then
        stored, passed[operation] = join(stored, arriving[operation]), true
        arriving[operation] = stored
      elseif op == "jump" then
        local old = arriving[label] or {}
        arriving[label] = join(arriving[label], stored)
        for held, how in pairs(passed[label] and arriving[label] or {}) do
          has_grown = has_grown or old[held] ~= how
        end
      elseif stored and op == "store" and place.list == "columns" and stored[place] ~= "surely" then
        stored = tables.shallow(stored)
        stored[place] = place.field.count == 1 and "surely" or "perhaps"
      end
      before[operation] = stored
      if (op == "jump" or op == "fail") and operation[1] == true then stored = nil end
    end
  until not has_grown
  return before, stored or {}
end

---@param program neap.Checker
return function(program)
  local is_stored, is_reread, old = {}, {}, {}
  local before, at_end = follow_stores(program.code)
  for _, operation in ipairs(program.code) do
    if operation.op == "store" then is_stored[operation.place] = true end
  end
  local buffers = can_fail(program.code)
  for _, place in ipairs(program.columns) do
    if not is_stored[place] then
      place.access = "READ"
    elseif buffers and not program.system.lookups[place.schema.name] then
      old[place] = program:place("lookups", "READ", place.schema, place.field)
    end
  end
  for _, load in ipairs(program.code) do
    local place = load.op == "load" and before[load] and load.place
    if old[place] and not before[load][place] then
      load.place, load[2] = old[place], program.over.cell
    elseif is_stored[place] and before[load][place] ~= "surely" then
      is_reread[place] = true
    end
  end
  for place in pairs(old) do
    if at_end[place] == "surely" and not is_reread[place] then place.access = "REPLACE" end
  end
  program.over.rereads = next(is_reread) ~= nil
end
