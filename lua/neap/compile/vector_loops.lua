-- Vector forms for the loops of `ctx:each`. A turn that carries nothing over to the next is the same work as a body's
-- row. So it is copied as a program of its own, whose columns are the chunk's, and given to vectors.lua.
local field_types = require "neap.data.field_types"
local tables = require "neap.base.tables"
local vectors = require "neap.compile.vectors"

---@class neap.VectorLoop
---@field cursor neap.Operation
---@field writer neap.Writer
---@field stored table<neap.Field, true> the fields that the turn writes
---@field inside table<neap.Operation, true> what the turn computes, but for what is `invariant`
---@field invariant neap.Operation[] what it reads of other rows, which can be read once for many turns
---@field copies table<neap.Operation, neap.Operation>
---@field places table<any, neap.Place> of the chunk's columns: a list, and by field

-- These concern the system's own row, or some other. All rows of the loop also draw from the own row's numbers.
local OF_OTHER_ROWS = { load = true, present = true, own = true, row_load = true, row_entity = true }
local IN_TURN = { store = true, row_store = true, draw = true }

local RESUME = [[
turns += i - @.row;
@.scalar_end = scalar_end(&@.scalar_run, i - @.row, i, @.end);
@.row = i;
}]]

local function field_of(operation) return operation.field or operation.place and operation.place.field end

---Whether the operation gives the same in each turn, and is safe even if no turn comes to it.
local function is_invariant(loop, operation)
  local place = operation.place or {}
  for _, operand in ipairs(operation) do
    if loop.inside[operand] then return false end
  end
  if operation.op == "load" and (place.list == "lookups" or place.access == "OPTIONAL") then return false end
  local element = operation.op == "load" and operation[1] or operation.op == "row_load" and operation[3] or 0
  return type(element) == "number" and not operation.is_optional and not loop.stored[field_of(operation) or loop]
end

local function copy_of(loop, operand)
  if not loop.inside[operand] then return operand end
  if not loop.copies[operand] then
    loop.copies[operand] = { op = operand.op, is_loop = operand.is_loop }
    loop.writer.live[loop.copies[operand]] = loop.writer.live[operand]
  end
  return loop.copies[operand]
end

local function place_of(loop, operation)
  local places, field = loop.places, operation.field
  if not places[field] then
    local access = operation.is_optional and "OPTIONAL" or "WRITE"
    places[field] = { list = "columns", number = #places, field = field, access = access, column = operation[2] }
    places[#places + 1] = places[field]
  end
  return places[field]
end

---What an operation is in the copy, whose row is the cursor's.
local function translate(loop, operation)
  local op, is_own = operation.op, operation[1] == loop.cursor and not operation.is_shared
  if is_own and op == "row_entity" then return { op = "own" } end
  if is_own then return { op = op:sub(5), operation[3], operation[4], place = place_of(loop, operation) } end
  -- This has no vector form, so the rows that come to it take the scalar loop.
  if OF_OTHER_ROWS[op] or IN_TURN[op] then return { op = "next_row" } end
  return tables.shallow(operation)
end

local function copy_turn(loop, turn)
  local code = {}
  for _, operation in ipairs(turn) do
    local is_own = operation[1] == loop.cursor and not operation.is_shared
    if OF_OTHER_ROWS[operation.op] and not is_own and is_invariant(loop, operation) then
      table.insert(loop.invariant, operation)
    else
      loop.inside[operation] = true
      local form, copy = translate(loop, operation), copy_of(loop, operation)
      for key, member in pairs(form) do
        copy[key] = type(key) == "number" and copy_of(loop, member) or member
      end
      if operation.op == "jump" then
        loop.inside[operation.label], copy.moves = true, {}
        for i, move in ipairs(operation.moves) do
          loop.inside[move[1]] = true
          copy.moves[i] = { copy_of(loop, move[1]), copy_of(loop, move[2]) }
        end
        copy.label = copy_of(loop, operation.label)
      end
      code[#code + 1] = copy
    end
  end
  return code
end

local function write_loop(loop, group)
  local writer, cursor, text = loop.writer, loop.writer:name(loop.cursor), table.concat(group, "\n")
  local lines = { ("if (%s.row >= %s.scalar_end) {"):format(cursor, cursor), "__label__ scalar;" }
  local function add(format, ...) lines[#lines + 1] = format:format(...) end
  for label in text:gmatch "(w%d+_label):" do
    add("__label__ %s;", label)
  end
  for _, operation in ipairs(loop.invariant) do
    add("%s = %s;", writer:name(operation), writer:code(operation))
  end
  for _, place in ipairs(loop.places) do
    add("%s *const c%d = %s;", field_types.of(place.field).ctype, place.number, writer:name(place.column))
  end
  add("const neap_entity *const entities = %s.entities;\nsize_t i = %s.row;", cursor, cursor)
  add("for (; i + LANES <= %s.end; i += LANES) {\n%s\n}\nscalar:;", cursor, text)
  add("%s", (RESUME:gsub("@", cursor)))
  return lines
end

---The live operations of the turn that this test begins, if none of its values goes on to the next turn.
local function turn_after(code, at, writer)
  local turn, stored, cursor = {}, {}, code[at][1]
  while code[at].op ~= "jump" do
    at = at + 1
  end
  for next_at = at + 1, #code do
    local operation = code[next_at]
    if operation.op == "next_row" and operation[1] == cursor then
      while code[next_at].op ~= "jump" do
        next_at = next_at + 1
      end
      return not writer:moves(code[next_at])[1] and turn or nil, stored
    end
    turn[#turn + 1] = writer.live[operation] and operation or nil
    if operation.op == "row_store" then stored[operation.field] = true end
  end
end

---Gives the test of each loop that can have one the `vector_lines` that take most of its rows.
---@param program neap.Program
---@param writer neap.Writer
---@return boolean any
return function(program, writer)
  local any = false
  for at, test in ipairs(program.sequences and program.code or {}) do
    local turn, stored = nil, nil
    if test.op == "has_row" and not test[1].is_ordered then
      turn, stored = turn_after(program.code, at, writer)
    end
    local loop =
      { cursor = test[1], writer = writer, stored = stored, inside = {}, invariant = {}, copies = {}, places = {} }
    local group = turn and vectors({ code = copy_turn(loop, turn) } --[[@as any]], writer)
    test.vector_lines, any = group and write_loop(loop, group) or nil, any or group ~= nil
  end
  return any
end
