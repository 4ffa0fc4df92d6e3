-- The lines of a C function in the making, and the names that it gives to a program's operations.
local integers = require "neap.compile.integers"
local operations = require "neap.compile.operations"
local slices = require "neap.compile.slices"
local FORMS = operations.FORMS

---@class neap.Writer
---@field live table<neap.Operation, true> the operations that have an effect, and those that they use
---@field ranges table<neap.Operation, neap.Range|false> see integers.lua
---@field names table<neap.Operation, string>
---@field lines string[]
---@field count integer of the names
local Writer = {}
Writer.__index = Writer

local function find_live(program)
  local live, waiting = {}, { unpack(program.needed or {}) }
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
  return setmetatable(
    { live = find_live(program), ranges = integers.find(program, {}), names = {}, lines = {}, count = 0 },
    Writer
  )
end

---Takes in a second program, which may use the head of the first.
---@param program { head: neap.Operation[], code: neap.Operation[], tables: number[][], needed: neap.Operand[] }
function Writer:include(program)
  for operation in pairs(find_live(program)) do
    self.live[operation] = true
  end
  integers.find(program, self.ranges)
end

---Gives each live operation of a head a constant.
---@param head neap.Operation[]
function Writer:constants(head)
  for _, operation in ipairs(head) do
    local ctype = self:ctype(operation)
    if self.live[operation] then
      self:line("%s%s;", ctype and ("const %s %s = "):format(ctype, self:name(operation)) or "", self:code(operation))
    end
  end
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
  if type(operand) ~= "table" then
    return operations.constant(operand --[[@as number|boolean]])
  end
  if not self.names[operand] then
    self.count = self.count + 1
    self.names[operand] = "v" .. self.count
  end
  return self.names[operand]
end

---The C type of the variable for an operation or a phi; nil if it has no result.
---@param operation neap.Operation
---@return string?
function Writer:ctype(operation)
  local form = FORMS[operation.op]
  return integers.ctype(self.ranges[operation]) or operation.op == "phi" and "double" or form and form.type
end

---The C for an operand as an integer; nil if it may not be whole.
---@param operand neap.Operand
---@return string?
function Writer:integer(operand)
  local ctype = integers.ctype(integers.range(self.ranges, operand))
  if not ctype or type(operand) == "table" then return ctype and self:name(operand) end
  return ("(%.0f%s)"):format(operand, ctype == "int64_t" and "LL" or "")
end

---The C for an operand, in the type that its form gives it.
---@param operand neap.Operand
---@return string
function Writer:value(operand)
  local name = self:name(operand)
  return type(operand) == "table" and self:integer(operand) and ("((double)%s)"):format(name) or name
end

---Whether an operation's integer form gives the same as its usual one. Two numbers that a double may have rounded could
---compare differently as integers.
local function can_use_integers(self, operation, form)
  local inexact = 0
  for at = form.first_number or 1, form.last_number or #operation do
    local range = integers.range(self.ranges, operation[at])
    if not (range and range.is_whole) then return false end
    if not integers.is_exact(range) then inexact = inexact + 1 end
  end
  if form.is_arithmetic then return self:integer(operation) ~= nil end
  return inexact <= 1
end

---The scalar C for an operation.
---@param operation neap.Operation
---@return string
function Writer:code(operation)
  ---@type neap.IntegerForm?, string[]
  local form, operands = operations.INTEGER_FORMS[operation.op], {}
  while form and not can_use_integers(self, operation, form) do
    form = form.otherwise
  end
  for at = 1, #operation do
    local is_number = form and at >= (form.first_number or 1) and at <= (form.last_number or at)
    operands[at] = is_number and self:integer(operation[at]) or self:value(operation[at])
  end
  return operations.expand((form or FORMS[operation.op]).code, operation, operands)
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
