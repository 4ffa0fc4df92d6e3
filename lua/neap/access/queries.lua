-- `each` and `count`, for the world and for `ctx`.
local adopt = require "neap.code.adopt"
local current = require "neap.code.current"
local errors = require "neap.base.errors"
local grids = require "neap.access.grids"
local loops = require "neap.access.loops"
local native = require "neap.base.native"
local rules = require "neap.access.rules"
local schemas = require "neap.data.schemas"
local states = require "neap.data.state"
local tables = require "neap.base.tables"
local where = require "neap.access.where"
local C = native.C

local queries = {}

local LISTS = { "read", "write", "with", "without", "optional", "any" }
local COUNT_KEYS = { read = "table", write = "table", with = "table", without = "table", any = "table" }
COUNT_KEYS.where = true
local EACH_KEYS = tables.shallow(COUNT_KEYS)
EACH_KEYS.optional, EACH_KEYS.order = "table", "string"
local CELL_COUNT_KEYS = { over = "string", read = "table", where = true }

local function is_over_cells(state, spec)
  return type(spec) == "table" and rawget(spec, "over") ~= nil and not state.is_worker
end

function queries.refuse_worker()
  errors.fail "a parallel system has no ctx:each or ctx:count; use an index, or a reduction"
end

---Checks a query, and returns a string that identifies it but for its order and the tests in its `where`.
local function signature(state, system, spec, known, what)
  if state.is_worker then queries.refuse_worker() end
  errors.keys(spec, known, what)
  local text = ""
  for i = 1, #LISTS do
    local key = LISTS[i]
    if spec[key] then
      for _, name in ipairs(errors.names(spec[key], key)) do
        grids.refuse_in_query(state, name)
        local schema = schemas.find(state, name, "component")
        if system then rules.query(system, name, key == "write") end
        if key == "write" and schema.shared then
          errors.fail("%s is shared, so it can't be written in place; read it and use set", name)
        end
      end
      text = text .. i .. table.concat(spec[key], ",") .. ";"
    end
  end
  if spec.where == nil then return text end
  local names = where.check(state, spec)
  for _, name in ipairs(system and names or {}) do
    rules.query(system, name, false)
  end
  return text .. "where " .. table.concat(names, ",")
end

local function check_order(state, system, spec)
  if spec.order and spec.order ~= "shuffle" and system then
    rules.order(system, schemas.find(state, spec.order, "index").name)
  end
end

local function check_optional(spec)
  for _, key in ipairs { "optional", "any" } do
    for _, name in ipairs(spec[key] or {}) do
      for _, written in ipairs(spec.write or {}) do
        if name == written then errors.fail("%s is under both write and %s; use a second loop", name, key) end
      end
    end
  end
end

---Raises unless the system, or with false the host, may count by this query.
---@param state neap.State
---@param system neap.Grants|false
---@param spec any
---@return string key the same for the same query
function queries.check_count(state, system, spec)
  if not is_over_cells(state, spec) then return signature(state, system, spec, COUNT_KEYS, "the query of count") end
  errors.keys(spec, CELL_COUNT_KEYS, "the query of count over a grid")
  return grids.check_each(state, system, spec)
end

---As check_count, for a system's loop.
---@param state neap.State
---@param system neap.Grants
---@param spec any
---@return string key which leaves out the order
function queries.check_each(state, system, spec)
  local key = signature(state, system, spec, EACH_KEYS, "the query of each")
  check_order(state, system, spec)
  check_optional(spec)
  return key
end

---The components that a match of a query must have.
---@param spec table
---@return string[]
function queries.required(spec)
  local with = {}
  for _, list in ipairs { spec.read or {}, spec.write or {}, spec.with or {}, where.names(spec.where) } do
    for _, name in ipairs(list) do
      with[#with + 1] = name
    end
  end
  return with
end

local function find(state, spec, key)
  local query = state.queries[key]
  if query then return query end
  local without = native.list("const char *", spec.without or {})
  local any = native.list("const char *", spec.any or {})
  query = C.neap_bridge_query(state.bridge, native.list("const char *", queries.required(spec)), without, any)
  if query == nil then errors.native(state) end
  state.queries[key] = query
  return query
end

---The core's query for the rows that `count` counts, before its `where`.
---@param state neap.State
---@param spec any
---@return any
function queries.find(state, spec) return find(state, spec, queries.check_count(state, state.running, spec)) end

local function tally(_, total) total[1] = total[1] + 1 end

local function count_cells(state, spec)
  queries.check_count(state, state.running, spec)
  local size, total = state.schemas[spec.over].size, { 0 }
  if not spec.where then return size[1] * size[2] * (size[3] or 1) end
  queries.each(state, spec, tally, total)
  return total[1]
end

---@param state neap.State
---@param spec any
---@return integer
function queries.count(state, spec)
  if spec == nil then spec = {} end
  if is_over_cells(state, spec) then return count_cells(state, spec) end
  local query = queries.find(state, spec)
  local tests = spec.where and where.list(spec.where)
  local count = tests and C.neap_bridge_count_where(state.bridge, query, native.list("const char *", tests))
    or C.neap_bridge_count(state.bridge, query)
  if count < 0 then errors.native(state) end
  return count
end

local function make_loop(state, spec)
  check_optional(spec)
  local style = (spec.order or state.running) and "editing" or "plain"
  return loops.make(state, rules.terms(state, spec), style, "this loop", nil, spec.where ~= nil)
end

---@param state neap.State
---@param spec any
---@param body any
---@param extra any the body's second argument
function queries.each(state, spec, body, extra)
  local has_cells = is_over_cells(state, spec)
  local key = has_cells and grids.check_each(state, state.running, spec)
    or signature(state, state.running, spec, EACH_KEYS, "the query of each")
  errors.expect(body, "function", "the body of each")
  if spec.write and spec.write[1] then states.check_unmeasured(state, "a loop with write") end
  if spec.order and state.paused then states.idle(state.world, "each with an order") end
  if spec.order == "shuffle" then states.check_unmeasured(state, "a shuffle, which draws a random number,") end
  check_order(state, state.running, spec)
  local query = not has_cells and find(state, spec, key) or nil
  local tests = spec.where and where.list(spec.where)
  local variant = (spec.order or state.running) and "editing" or ""
  local loop = loops.cached(state, key .. variant, body, make_loop, spec)
  -- A read-only loop of the host's, such as one that draws, must not use up the world's random numbers.
  if current.state == state or not (spec.write and spec.write[1]) then
    return loops.drive(state, loop, adopt.callees[body], extra, query, spec.order, tests)
  end
  current.call(state, {}, loops.drive, state, loop, adopt.callees[body], extra, query, spec.order, tests)
end

local function make_sampled(state, spec)
  return loops.make(state, rules.terms(state, spec), "sampled", "this loop", nil, spec.where ~= nil)
end

---A loop between ticks that only reads, and visits only some of the matches.
---@param state neap.State
---@param spec any
---@param body fun(e: any, sample: neap.Sample)
---@param sample neap.Sample
function queries.sample(state, spec, body, sample)
  local key = spec.over and grids.check_each(state, false, spec) or signature(state, false, spec, EACH_KEYS, "a view")
  local query = not spec.over and find(state, spec, key) or nil
  local loop = loops.cached(state, key .. "sampled", body, make_sampled, spec)
  loops.drive(state, loop, body, sample, query, nil, spec.where and where.list(spec.where))
end

return queries
