-- `ctx:each` and `ctx:count`. A loop becomes one over the query's chunks, which finds their columns, round one over a
-- chunk's rows, in which the callback is inlined.
local C = require("neap.base.native").C
local commands = require "neap.compile.commands"
local field_types = require "neap.data.field_types"
local entity = require "neap.compile.entity"
local fields = require "neap.compile.fields"
local grids = require "neap.compile.grids"
local grid_queries = require "neap.access.grids"
local handles = require "neap.data.handles"
local loops = require "neap.compile.loops"
local operations = require "neap.compile.operations"
local operators = require "neap.compile.operators"
local rules = require "neap.access.rules"
local runtime = require "neap.access.queries"
local sequences = require "neap.compile.sequences"
local tables = require "neap.base.tables"
local types = require "neap.compile.types"
local views = require "neap.access.views"
local where = require "neap.access.where"

---A loop whose callback is being compiled.
---@class neap.OpenLoop
---@field cursor neap.Operation
---@field present table<neap.Schema, neap.Operation> whether the chunk has a component
---@field columns table<neap.Field, neap.Operation>

local queries = {}

local define = sequences.define

define("row_cursor", "acts", { rows_begin = "rows_begin($view)" })
define("int", "acts", { next_span = "rows_next_span(&$1)" })
define("int", nil, { has_row = "$1.row < $1.end" })
operations.define("int", nil, {
  is_member = function(operation) return ("is_member(run, $1, %d)"):format(operation.place.number) end,
})
define("neap_entity", nil, { row_entity = "$1.entities[$1.row]" })
define("uint32_t", nil, { first_column = "column_map_find((const column_map *)$1.chunk->table, (uint32_t)$2)" })
define("void *", nil, { row_column = "$2 ? $1.chunk->columns[$2 + $index] : NULL" })
define(nil, "acts", { next_row = "$1.row++", order_rows = "if (!run->calls->order(batch, $sequence, $1)) return" })
define(nil, "acts", { join_early = "if (!run->calls->join_early(batch, $sequence)) return" })
define("double", nil, {
  count = "$view->count",
  count_left = "run->calls->count(batch, $sequence)",
})

local function cell(operation, operands)
  local field, element = operation.field, operation[3]
  element = type(element) == "number" and ("%d"):format(element) or "(size_t)(int32_t)" .. operands[3]
  local row = operation.is_shared and "" or ("$1.row * %d + "):format(field.count)
  return ("((%s *)$2)[%s%s]"):format(field_types.of(field).ctype, row, element)
end

operations.define("double", nil, { row_load = cell })
operations.define(nil, "acts", {
  row_store = function(operation, operands)
    return cell(operation, operands) .. " = " .. operations.stored(operation.field, operands[4])
  end,
})

-- ---- Queries ----

---Runs `run` on each plain Lua value that a query, or a part of one, may be.
local function each_form(checker, value, depth, run)
  return checker:dispatch(value, function(one)
    if one.kinds == types.STRING then
      return checker:by_name(one, function(name) return run(types.text(name)) end)
    end
    if not one.object or depth == 0 then return run(checker:example(one.object or one.kinds)) end
    if not one.object.entries or operators.metamethod(checker, one, "__index").kinds ~= types.NIL then
      checker:refuse 'a query must be a plain table of lists, as in { read = { "Position" } }'
    end
    local entries = one.object.entries(checker, one)
    local keys = tables.sorted_keys(entries)
    local function fill(made, at)
      if at > #keys then return run(made) end
      return each_form(checker, entries[keys[at]], depth - 1, function(item)
        local fuller = tables.shallow(made)
        fuller[keys[at]] = item
        return fill(fuller, at + 1)
      end)
    end
    return fill({}, 1)
  end)
end

local function each_query(checker, value, run)
  local spec = checker.memory.spec
  if spec.parallel or spec.thread then checker:refuse("%s", checker.quote(runtime.refuse_worker)) end
  return each_form(checker, value or types.none, 2, run)
end

---Applies one of the checks of access/queries.lua, and refuses what it raises for.
local function check(checker, check_query, query)
  local system = setmetatable({ who = "it" }, { __index = checker.system })
  local ok, key = pcall(check_query, checker.state, system, query)
  return ok and key or checker:refuse("%s", checker.quote(check_query, checker.state, system, query))
end

local function sequence_of(checker, kind, key, query)
  local sequence = { kind = kind, name = query.order, with = runtime.required(query), without = query.without }
  sequence.any, sequence.where = query.any, where.list(query.where)
  return sequences.number(checker, kind .. " " .. key .. table.concat(sequence.where, "\0"), sequence)
end

---@param checker neap.Checker
---@param given neap.Value?
---@return neap.Value
function queries.count(checker, given)
  return each_query(checker, given, function(query)
    if query == nil then query = {} end
    local key = check(checker, runtime.check_count, query)
    if query.over then return { types.number(grids.count(checker, query)) } end
    local sequence = sequence_of(checker, "COUNT", key, query)
    if commands.makes_gone(checker) or query.where and checker.system.edits then
      return { types.number(checker:add { op = "count_left", sequence = sequence }) }
    end
    return { types.number(checker:hoist { op = "count", sequence = sequence }) }
  end)[1]
end

-- ---- The callback's `e` ----

---@return neap.OpenLoop
local function open_loop(checker, site, label)
  return checker.open_loops[site]
    or checker:refuse("%s is used after its ctx:each has ended; keep ids and values instead", label)
end

local function row_entity(checker, loop) return checker:add { op = "row_entity", loop.cursor, has_row = true } end

local function is_present(checker, loop, schema)
  if not schema.sparse then return loop.present[schema] end
  return checker:add { op = "is_member", row_entity(checker, loop), place = fields.lookup_place(checker, schema) }
end

---A sparse component has no column in the loop's chunk, so it is looked up for each row.
local function access_sparse(checker, loop, term, field, element, number)
  local id, place =
    row_entity(checker, loop), checker:place("lookups", number and "WRITE" or "READ", term.schema, field)
  place.whole = fields.lookup_place(checker, term.schema)
  if not number then return checker:add { op = "load", element, id, place = place } end
  checker:add { op = "edit", id, place = place.whole }
  return checker:add { op = "store", element, number, id, place = place }
end

local function row_view(checker, site, term)
  local schema = term.schema
  local function access(self, op, field, element, number)
    local loop = open_loop(self, site, "e." .. schema.name)
    -- A view moves on with its loop, perhaps to a row that lacks the component.
    if term.optional then self:fail_with(self:negate(is_present(self, loop, schema)), self.quote(handles.stale)) end
    if schema.sparse then return access_sparse(self, loop, term, field, element, number), loop end
    local column = loop.columns[field]
    local operation = { op = op, loop.cursor, column, element, number, field = field }
    operation.is_shared, operation.is_optional = schema.shared, term.optional
    return self:add(operation), loop
  end
  return fields.make_view(checker, site .. schema.name, {
    schema = schema,
    access = term.writes and "WRITE" or "READ",
    who = "this loop",
    entity = function(self) return self:id_value(row_entity(self, open_loop(self, site, "e"))).data end,
    load = function(self, field, element) return (access(self, "row_load", field, element)) end,
    store = function(self, field, element, number)
      local _, loop = access(self, "row_store", field, element, number)
      if self.followed[schema.name] and not field.element then self:op("touch", row_entity(self, loop)) end
    end,
  })
end

local function loop_entity(checker, site, terms)
  local function index(self, _, key)
    local loop, term = open_loop(self, site, "e"), entity.term(self, key, terms, "this loop")
    if not term then return self:id_value(row_entity(self, loop)) end
    local view = types.object(row_view(self, site, term))
    return term.optional and self:either(is_present(self, loop, term.schema), view, types.none) or view
  end
  return types.object(checker:unique(site, entity.make(index, views.entity_keys(terms), "e")))
end

-- ---- Loops ----

---Finds a component's columns in the chunk that the cursor has come to. Those that go unused cost nothing.
local function find_columns(checker, loop, term)
  local schema = term.schema
  local place = fields.lookup_place(checker, schema)
  place.id = place.id or checker:param(schema.id)
  local first = checker:op("first_column", loop.cursor, place.id)
  loop.present[schema] = checker:op("some", first)
  for _, field in ipairs(schema.fields) do
    loop.columns[field] = checker:add { op = "row_column", loop.cursor, first, index = field.index }
  end
  if term.writes then checker:add { op = "edit", row_entity(checker, loop), place = place } end
end

local function begin_rows(checker, site, query)
  local key, order = check(checker, runtime.check_each, query), query.order
  local index = order and order ~= "shuffle" and checker.state.schemas[order]
  if index and not C.neap_bridge_index_is_sorted(checker.state.bridge, index.id) then
    checker:refuse("the index %s gives no order; declare it with sorted = true", order)
  end
  local joins = (checker.memory.spawns_now or query.where and checker.system.edits) and not order
  local sequence = sequence_of(checker, "ROWS", (order or joins) and site or key, query)
  if joins then checker:add { op = "join_early", sequence = sequence } end
  if order then checker:add { op = "order_rows", index and 0 or checker:op "draw", sequence = sequence } end
  return checker:add { op = "rows_begin", sequence = sequence, is_ordered = order ~= nil }
end

local function run_loop(checker, site, query, call)
  local loop = { cursor = begin_rows(checker, site, query), present = {}, columns = {} }
  local terms = rules.terms(checker.state, query)
  local e = loop_entity(checker, site, terms)
  checker.open_loops[site], checker.outermost_loop = loop, checker.outermost_loop or loop
  loops.generate(checker, function() return checker:op("next_span", loop.cursor) end, function()
    for _, term in ipairs(terms) do
      if not term.schema.sparse then find_columns(checker, loop, term) end
    end
    loops.generate(checker, function() return checker:op("has_row", loop.cursor) end, function()
      local is_there = commands.is_alive(checker, row_entity(checker, loop))
      checker:branch(is_there, function() call(e) end, function() end)
      checker:op("next_row", loop.cursor)
    end)
  end)
end

---@param checker neap.Checker
---@param given neap.Value?
---@param body neap.Value?
---@param context neap.Value the callback's second argument
function queries.each(checker, given, body, context)
  local function call(e)
    checker:dispatch(body or types.none, function(callback)
      if (callback.object or {}).type ~= "function" then
        checker:refuse "the body of this ctx:each may not be a function; test it first"
      end
      checker.frame.hides_caller = true
      operators.call(checker, callback, { e, context }, 0)
    end)
  end
  if checker.caught then checker:refuse "pcall can't be compiled round ctx:each; put it inside the loop's function" end
  local outer_place, outermost = checker.catch_place, checker.outermost_loop
  checker.open_loops = checker.open_loops or {}
  each_query(checker, given, function(query)
    local has_cells = type(query) == "table" and query.over ~= nil
    local site = checker:site "each" .. check(checker, (has_cells and grid_queries or runtime).check_each, query)
    site = site .. (has_cells and query.order or "") .. table.concat(where.list(query.where), "\0")
    checker.catch_place = outer_place or checker:where "file"
    if has_cells then checker.outermost_loop = outermost or {} end
    local outcome = checker:attempt(has_cells and grids.run_loop or run_loop, checker, site, query, call)
    checker.catch_place, checker.open_loops[site], checker.outermost_loop = outer_place, nil, outermost
    checker.pass_on(outcome)
  end)
end

return queries
