-- `ctx:accumulate`. The kernel appends to its thread's staging array, and calls the engine only when that is full: see
-- engine/kernel/accumulation.h.
local commands = require "neap.compile.commands"
local fields = require "neap.compile.fields"
local grids = require "neap.compile.grids"
local operations = require "neap.compile.operations"
local rules = require "neap.access.rules"
local runtime = require "neap.access.accumulating"
local types = require "neap.compile.types"

local accumulating = { METHODS = {} }

local OPEN = [[accumulator *const staging# = run->calls->accumulator(batch, #);
contribution *staged# = staging#->next, *const staged_end# = staging#->end;]]
local APPEND = [[*staged#++ = (contribution){$1, $2};
if (__builtin_expect(staged# == staged_end#, 0) && !(staged# = run->calls->flush(batch, #))) return]]
local CLOSE = "staging#->next = staged#;"

local function numbered(code, number) return (code:gsub("#", number)) end

operations.define(nil, "acts", { accumulate = function(operation) return numbered(APPEND, operation.number) end })

---Keeps the end of the staged contributions in a variable while the batch runs.
local function open(checker, number)
  checker.accumulated = checker.accumulated or {}
  if checker.accumulated[number] then return end
  checker.accumulated[number] = true
  table.insert(checker.opening_lines, numbered(OPEN, number))
  table.insert(checker.closing_lines, numbered(CLOSE, number))
end

---@param checker neap.Checker
---@param name neap.Value?
---@param ... neap.Value
function accumulating.METHODS.accumulate(checker, name, ...)
  local function refuse(given) rules.accumulate(checker.system, given) end
  local target = fields.name(checker, name, "what is accumulated into", refuse)
  local into, given = checker:allow(rules.accumulate, target), { ... }
  local last = into.grid and #into.grid.size + 1 or 2
  for at = last + 1, math.min(#given, 4) do
    checker:fail_with(
      checker:negate(checker:is(given[at], types.NIL)),
      checker.quote(runtime.refuse_extra, into, target)
    )
  end
  local place, is_inside
  if into.grid then
    place, is_inside = grids.locate(checker, into.grid, unpack(given, 1, last - 1))
  else
    place, is_inside = checker:entity(commands.asked_id(checker, given[1])), true
  end
  local function complain(example) return checker.quote(runtime.refuse_value, example, target) end
  local number = checker:expect(given[last] or types.none, types.NUMBER, complain)
  open(checker, into.number)
  local function append() checker:add { op = "accumulate", place, number.data, number = into.number } end
  checker:branch(is_inside, append, function() end)
end

return accumulating
