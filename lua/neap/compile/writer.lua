-- The lines of a C function in the making, and the names that it gives to a program's operations.
local operations = require "neap.compile.operations"
local slices = require "neap.compile.slices"
local FORMS = operations.FORMS

---@class neap.Writer
---@field live table<neap.Operation, true> the operations that have an effect, and those that they use
---@field names table<neap.Operation, string>
---@field lines string[]
---@field count integer of the names
local Writer = {}
Writer.__index = Writer

local function find_live(program)
  local live, waiting = {}, {}
  for _, list in ipairs { program.head, program.code } do
    for _, operation in ipairs(list) do
      if not FORMS[operation.op] or FORMS[operation.op].acts then waiting[#waiting + 1] = operation end
    end
  end
  while waiting[1] do
    local operation = table.remove(waiting)
    if type(operation) == "table" and not live[operation] then
      live[operation] = true
      for i = 1, #operation do
        waiting[#waiting + 1] = operation[i]
      end
    end
  end
  return live
end

---@param program neap.Program
---@return neap.Writer
function Writer.new(program)
  return setmetatable({ live = find_live(program), names = {}, lines = {}, count = 0 }, Writer)
end

---@param format string
---@param ... any
function Writer:line(format, ...)
  slices.pause()
  self.lines[#self.lines + 1] = format:format(...)
end

---@param lines string[]?
function Writer:append(lines)
  for _, line in ipairs(lines or {}) do
    self.lines[#self.lines + 1] = line
  end
end

---The C for an operand: a constant, or the name of an operation's result.
---@param operand neap.Operand
---@return string
function Writer:name(operand)
  if type(operand) ~= "table" then return operations.constant(operand) end
  if not self.names[operand] then
    self.count = self.count + 1
    self.names[operand] = "v" .. self.count
  end
  return self.names[operand]
end

---The scalar C for an operation.
---@param operation neap.Operation
---@return string
function Writer:code(operation)
  local operands = {}
  for i = 1, #operation do
    operands[i] = self:name(operation[i])
  end
  return operations.expand(FORMS[operation.op].code, operation, operands)
end

---The assignments that a jump makes to phis which are used, as pairs of a phi and its value.
---@param jump neap.Operation
---@return neap.Operand[][]
function Writer:moves(jump)
  local moves = {}
  for _, move in ipairs(jump.moves) do
    if self.live[move[1]] then moves[#moves + 1] = move end
  end
  return moves
end

return Writer
