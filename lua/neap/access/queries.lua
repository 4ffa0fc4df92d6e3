-- `each` and `count`, for the world and for `ctx`.
local adopt = require "neap.code.adopt"
local current = require "neap.code.current"
local errors = require "neap.base.errors"
local loops = require "neap.access.loops"
local native = require "neap.base.native"
local rules = require "neap.access.rules"
local schemas = require "neap.data.schemas"
local states = require "neap.data.state"
local tables = require "neap.base.tables"
local C = native.C

local queries = {}

local LISTS = { "read", "write", "with", "without", "optional" }
local COUNT_KEYS = { read = "table", write = "table", with = "table", without = "table" }
local EACH_KEYS = tables.shallow(COUNT_KEYS)
EACH_KEYS.optional, EACH_KEYS.order = "table", "string"

---Checks a query, and returns a string that identifies it, for use as a cache key.
local function signature(state, spec, known, what)
  if state.is_worker then errors.fail "a parallel system has no ctx:each or ctx:count; use an index, or a reduction" end
  errors.keys(spec, known, what)
  local text = ""
  for i = 1, #LISTS do
    local key = LISTS[i]
    if spec[key] then
      for _, name in ipairs(errors.names(spec[key], key)) do
        local schema = schemas.find(state, name, "component")
        if state.running then rules.query(state.running, name, key == "write") end
        if key == "write" and schema.shared then
          errors.fail("%s is shared, so it can't be written in place; read it and use set", name)
        end
      end
      text = text .. i .. table.concat(spec[key], ",") .. ";"
    end
  end
  return text
end

local function find(state, spec, key)
  local query = state.queries[key]
  if query then return query end
  local with = {}
  for _, list in ipairs { spec.read or {}, spec.write or {}, spec.with or {} } do
    for _, name in ipairs(list) do
      with[#with + 1] = name
    end
  end
  local without = native.list("const char *", spec.without or {})
  query = C.neap_bridge_query(state.bridge, native.list("const char *", with), without)
  if query == nil then errors.native(state) end
  state.queries[key] = query
  return query
end

---@param state neap.State
---@param spec any
---@return integer
function queries.count(state, spec)
  if spec == nil then spec = {} end
  local query = find(state, spec, signature(state, spec, COUNT_KEYS, "the query of count"))
  local count = C.neap_bridge_count(state.bridge, query)
  if count < 0 then errors.native(state) end
  return count
end

local function make_loop(state, spec)
  for _, name in ipairs(spec.optional or {}) do
    for _, written in ipairs(spec.write or {}) do
      if name == written then errors.fail("%s is under both write and optional; use a second loop", name) end
    end
  end
  local style = (spec.order or state.running) and "editing" or "plain"
  return loops.make(state, rules.terms(state, spec), style, "this loop")
end

---@param state neap.State
---@param spec any
---@param body any
---@param extra any the body's second argument
function queries.each(state, spec, body, extra)
  local key = signature(state, spec, EACH_KEYS, "the query of each")
  errors.expect(body, "function", "the body of each")
  if spec.write and spec.write[1] then states.check_unmeasured(state, "a loop with write") end
  if spec.order and state.paused then states.idle(state.world, "each with an order") end
  if spec.order == "shuffle" then states.check_unmeasured(state, "a shuffle, which draws a random number,") end
  if spec.order and spec.order ~= "shuffle" and state.running then
    rules.order(state.running, schemas.find(state, spec.order, "index").name)
  end
  local query = find(state, spec, key)
  local variant = (spec.order or state.running) and "editing" or ""
  local loop = loops.cached(state, key .. variant, body, make_loop, spec)
  -- A read-only loop of the host's, such as one that draws, must not use up the world's random numbers.
  if current.state == state or not (spec.write and spec.write[1]) then
    return loops.drive(state, loop, adopt.callees[body], extra, query, spec.order)
  end
  current.call(state, {}, loops.drive, state, loop, adopt.callees[body], extra, query, spec.order)
end

return queries
