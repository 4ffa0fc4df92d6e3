-- Grids: `ctx:cell`, `ctx:size`, and the `c` of a body or a loop that is over one.
--
-- A cell is known by its number. Its fields are among the kernel's lookups, or for a system's own cell its columns.
local cells = require "neap.access.cells"
local commands = require "neap.compile.commands"
local entity = require "neap.compile.entity"
local fields = require "neap.compile.fields"
local loops = require "neap.compile.loops"
local operations = require "neap.compile.operations"
local rules = require "neap.access.rules"
local runtime = require "neap.access.grids"
local searches = require "neap.compile.searches"
local sequences = require "neap.compile.sequences"
local types = require "neap.compile.types"
local unrolling = require "neap.compile.unrolling"
local where = require "neap.access.where"

---The grid that a system is over, and what the later steps find out about its body.
---@class neap.Over
---@field grid neap.Schema
---@field sides neap.Operation[]
---@field position neap.Operation[] the row's coordinates
---@field cell neap.Operation and its number
---@field rereads boolean? a row may read what it would itself have written, if it were done twice
---@field interior neap.Interior? if it has a vector loop
---@field lane string? see narrow.lua

local grids = { METHODS = {} }

local AXES = { x = 1, y = 2, z = 3, "x", "y", "z" }

local MOST_CELLS = 2 ^ 30
local function whole_from(low) return { low = low, high = MOST_CELLS, is_whole = true } end

-- A place is -1 where it is outside its grid.
local SIDE, INSIDE, PLACE = whole_from(1), whole_from(0), whole_from(-1)

local define, INTEGER_FORMS = operations.define, operations.INTEGER_FORMS

define("int", nil, { is_nan = "$1 != $1", is_far = "__builtin_fabs($1) >= 0x1p50", is_inside = "$1 >= 0" })
define("double", nil, {
  wrap = "wrap($1, $2)",
  clip = "clip($1, $2)",
  -- The number of a cell that is outside is never used.
  cell_number = "(int32_t)((uint32_t)(int32_t)$1 + (uint32_t)$2 * (uint32_t)(int32_t)$3)",
  own_cell = "first_cell + at",
  own_x = "IS_SHUFFLED ? (uint32_t)at % line.width : i - line.start",
  own_y = function(y)
    return "IS_SHUFFLED ? (uint32_t)at / line.width" .. (y.is_last and "" or " % line.height") .. " : line.y"
  end,
  own_z = "IS_SHUFFLED ? (uint32_t)at / line.width / line.height : line.z",
})
for op, code in pairs {
  is_nan = "0",
  is_far = "$1 >= 1LL << 50 || $1 <= -(1LL << 50)",
  is_inside = "!RARELY($1 < 0)",
  wrap = "wrap_whole($1, $2)",
  clip = "clip_whole($1, $2)",
} do
  INTEGER_FORMS[op] = { code = code }
end

define("cell_cursor", "acts", { cells_begin = "cells_begin(NULL, $1, $2, $1 * $2 * $3)" })
sequences.define("cell_cursor", "acts", { listed_begin = "cells_begin($view->items, $1, $2, $view->count)" })
define("int", "acts", { next_cell = "cells_next(&$1)" })
sequences.define("double", nil, { of_cursor = "$1.$member" })

---How many cells a grid has along each axis. They are params, so that one library serves for any size.
---@param checker neap.Checker
---@param grid neap.Schema
---@return neap.Operation[]
function grids.sides(checker, grid)
  checker.sides = checker.sides or {}
  if not checker.sides[grid] then
    checker.sides[grid] = {}
    for axis, side in ipairs(grid.size) do
      local param = checker:param(side)
      checker.sides[grid][axis], param.known, param.range = param, side, SIDE
    end
  end
  return checker.sides[grid]
end

-- ---- Finding a cell ----

---Fails as runtime.check_axes does, once each coordinate from `axis` on is one alternative.
local function fail_for_axes(checker, grid, point, axis)
  if axis <= 3 then
    return checker:dispatch(point[axis], function(one)
      local chosen = { unpack(point) }
      chosen[axis] = one
      fail_for_axes(checker, grid, chosen, axis + 1)
    end)
  end
  local examples, numbers = {}, {}
  for at, value in ipairs(point) do
    if value.kinds == types.STRING then checker:refuse "a coordinate here may be a string; use tonumber" end
    numbers[#numbers + 1] = value.kinds == types.NUMBER and value.data or nil
    examples[at] = value.kinds == types.NUMBER and (checker.BLANKS[#numbers] or 0)
      or checker:example(value.object or value.kinds)
  end
  if pcall(runtime.check_axes, grid, unpack(examples, 1, 3)) then error(checker.DEAD_END) end
  if numbers[3] then checker:refuse("%s has two axes, so a cell of it takes only x and y", grid.name) end
  checker:fail_with(true, checker.quote(runtime.check_axes, grid, unpack(examples, 1, 3)), unpack(numbers))
end

local function fail_if_any(checker, test, grid, point, raise)
  for axis = 1, #grid.size do
    checker:fail_with(checker:op(test, point[axis].data), checker.quote(raise, grid))
  end
end

---As `locate` in access/grids.lua.
---@param checker neap.Checker
---@param grid neap.Schema
---@param x neap.Value?
---@param y neap.Value?
---@param z neap.Value?
---@return neap.Operand cell its number
---@return neap.Operand is_inside
function grids.locate(checker, grid, x, y, z)
  local point, sides = { x or types.none, y or types.none, z or types.none }, grids.sides(checker, grid)
  ---@type neap.Operand, neap.Operand, any
  local fits, is_inside, cell = true, true, nil
  for axis, value in ipairs(point) do
    fits = checker:all(fits, checker:is(value, sides[axis] and types.NUMBER or types.NIL))
  end
  checker:branch(fits, function() end, function() fail_for_axes(checker, grid, point, 1) end)
  fail_if_any(checker, "is_nan", grid, point, runtime.refuse_nan)
  if grid.wrap then fail_if_any(checker, "is_far", grid, point, runtime.refuse_far) end
  for axis = #sides, 1, -1 do
    local place = checker:add { op = grid.wrap and "wrap" or "clip", point[axis].data, sides[axis], range = PLACE }
    is_inside = checker:all(is_inside, grid.wrap or checker:op("is_inside", place))
    cell = cell and checker:add { op = "cell_number", place, sides[axis], cell, range = PLACE } or place
  end
  checker.uses_grids = true
  unrolling.ask(checker)
  return cell, is_inside
end

local function place_of(checker, grid, field)
  return checker:place("lookups", checker.system.lookups[grid.name] and "WRITE" or "READ", grid, field)
end

---A view of cells that are looked up.
---@param cell_of fun(checker: neap.Checker, owner: neap.Value): neap.Operand
local function make_view(checker, key, view, cell_of)
  function view.load(self, field, element, owner)
    return self:add { op = "load", element, cell_of(self, owner), place = place_of(self, view.schema, field) }
  end
  function view.store(self, field, element, number, owner)
    self:add { op = "store", element, number, cell_of(self, owner), place = place_of(self, view.schema, field) }
  end
  view.cell_of = cell_of
  return fields.make_view(checker, key, view)
end

local function found_cell(checker, owner)
  unrolling.ask(checker)
  return owner.data
end

function grids.METHODS.cell(checker, name, x, y, z)
  local grid = searches.declared(checker, name, "grid")
  local view = { list = "lookups", schema = grid, access = checker.system.lookups[grid.name] and "WRITE" or "READ" }
  local cell, is_inside = grids.locate(checker, grid, x, y, z)
  return checker:either(
    is_inside,
    types.object(make_view(checker, "cell " .. grid.name, view, found_cell), cell),
    types.none
  )
end

function grids.METHODS.size(checker, name)
  local numbers = {}
  for axis, side in ipairs(grids.sides(checker, commands.named(checker, name, "grid"))) do
    numbers[axis] = types.number(side)
  end
  return unpack(numbers)
end

-- ---- `c` ----

---@param coordinate fun(checker: neap.Checker, axis: integer): neap.Operand
---@param view_of fun(checker: neap.Checker, term: neap.Term): neap.Object
local function make_cell(checker, key, terms, who, coordinate, view_of)
  local function index(self, _, given)
    local teller = who == self.system.who and self.choices == 0 and "it" or who
    local function refuse(name) cells.refuse_key(self.state, teller, terms, name) end
    local name = fields.name(
      self,
      given,
      "a grid's name",
      function(one) cells.refuse_key(self.state, who, terms, one) end
    )
    for _, term in ipairs(terms) do
      if term.schema.name == name then return types.object(view_of(self, term)) end
    end
    if terms[1].schema.size[AXES[name]] then return types.number(coordinate(self, AXES[name])) end
    fields.require_absent(self, self.state.schemas, name)
    self:reject(refuse, name)
  end
  checker.uses_grids = true
  return types.object(checker:unique(key, entity.make(index, cells.keys(terms), "c")))
end

local function own_coordinate(checker, axis) return checker.over.position[axis] end

local function own_view(checker, term)
  return fields.view(checker, "columns", term.writes and "WRITE" or "READ", term.schema)
end

---The first argument of a body that is over a grid.
---@param checker neap.Checker
---@return neap.Value
function grids.own(checker)
  local system, position = checker.system, {}
  local grid = system.terms[1].schema
  for axis = 1, #grid.size do
    position[axis] = checker:add { op = "own_" .. AXES[axis], range = INSIDE, is_last = axis == #grid.size }
  end
  local cell = checker:add { op = "own_cell", range = INSIDE }
  checker.over = { grid = grid, sides = grids.sides(checker, grid), position = position, cell = cell }
  entity.number_enums(checker)
  return make_cell(checker, "c", system.terms, system.who, own_coordinate, own_view)
end

---Has the engine list a query's cells, in their order and as they pass its `where` now.
---@return integer sequence
local function list_cells(checker, site, query)
  -- The kernel of such a system may write its grids in place, where Lua's tests would see them as the run began.
  if query.where and checker.over then
    checker:refuse "in a system over a grid, a query of cells is compiled only without where; use an `if`"
  end
  local kind = query.order and "SHUFFLED_CELLS" or "CELLS"
  local sequence = sequences.number(checker, site, { kind = kind, name = query.over, where = where.list(query.where) })
  checker:add { op = "order_rows", query.order and checker:op "draw" or 0, sequence = sequence }
  return sequence
end

---`ctx:count` over a grid.
---@param checker neap.Checker
---@param query table
---@return neap.Operand
function grids.count(checker, query)
  local tests = where.list(query.where)
  if tests[1] then
    local sequence = list_cells(checker, "count " .. query.over .. "\0" .. table.concat(tests, "\0"), query)
    return checker:add { op = "count", sequence = sequence }
  end
  local width, height, depth = unpack(grids.sides(checker, checker.state.schemas[query.over]))
  return checker:op("mul", checker:op("mul", width, height), depth or 1)
end

---The loop of a `ctx:each` over a grid. Its cells act in turn, on the grids as they are.
---@param checker neap.Checker
---@param site string
---@param query table
---@param call fun(c: neap.Value)
function grids.run_loop(checker, site, query, call)
  local terms = rules.terms(checker.state, query)
  local width, height, depth = unpack(grids.sides(checker, terms[1].schema))
  local sequence = (query.order or where.list(query.where)[1]) and list_cells(checker, site, query)
  local cursor = { op = sequence and "listed_begin" or "cells_begin", width, height, depth or 1, sequence = sequence }
  local function of_turn(self, member)
    if not self.open_loops[site] then self:refuse "c is used after its ctx:each has ended; keep c.x and c.y instead" end
    return self.open_loops[site][member]
  end
  local function view_of(self, term)
    local view = { schema = term.schema, access = term.writes and "WRITE" or "READ", who = "this loop" }
    return make_view(self, site .. term.schema.name, view, function(inner) return of_turn(inner, "cell") end)
  end
  local c = make_cell(
    checker,
    site,
    terms,
    "this loop",
    function(self, axis) return of_turn(self, AXES[axis]) end,
    view_of
  )
  checker:add(cursor)
  loops.generate(checker, function() return checker:op("next_cell", cursor) end, function()
    checker.open_loops[site] = {}
    for _, member in ipairs { "cell", unpack(AXES) } do
      checker.open_loops[site][member] = checker:add { op = "of_cursor", cursor, member = member, range = INSIDE }
    end
    call(c)
  end)
end

return grids
