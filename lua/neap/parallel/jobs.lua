-- Runs async jobs, which are background steps, tasks and tails, in a worker Lua state. The world keeps ticking
-- meanwhile, so a job knows only what is in its serialized closure. sharing/closures.lua is the sending side.
local arguments = require "neap.data.arguments"
local buffer = require "string.buffer"
local delays = require "neap.data.delays"
local errors = require "neap.base.errors"
local ffi = require "ffi"
local loops = require "neap.access.loops"
local plain = require "neap.sharing.plain"
local restore = require "neap.sharing.restore"
local runs = require "neap.bodies.runs"
local tables = require "neap.base.tables"
local thread_values = require "neap.parallel.thread_values"
local values = require "neap.data.values"
local views = require "neap.access.views"
local C = require("neap.base.native").C

local jobs = {}

local job = ffi.new "neap_job" --[[@as any]]
local size = ffi.new "size_t[1]" --[[@as any]]

---For each kind of job, a function that takes its definition and its restored body, and returns the function that runs
---one job.
local FORMS = {}

local function put_element(state, field, element, value)
  local one = field.element or field
  local text = one.type == "string" and type(value) == "string" and value or nil
  local number = (text or value == nil) and 0 or values.encode(state, one, value)
  if not C.neap_bridge_result(state.bridge, field.index, element, number, text, text and #text or 0) then
    errors.native(state)
  end
end

local function keep(field, value, item) item[field] = value end

local function put_list(state, list, given)
  local items = {}
  for i = 1, values.list_length(list, given) do
    items[i] = {}
    values.each_column(list, given[i], keep, items[i])
  end
  for _, field in ipairs(list.columns) do
    if not C.neap_bridge_result(state.bridge, field.index, 0, 0, "", 0) then errors.native(state) end
    for i, item in ipairs(items) do
      if item[field] == nil and field.element.defaults then item[field] = field.element.defaults[1] end
      put_element(state, field, i, item[field])
    end
  end
end

local function put_field(field, value, state)
  value = tables.thaw(value)
  if field.is_list then return put_list(state, field, value) end
  if not field.is_array then return put_element(state, field, 0, value) end
  if type(value) ~= "table" then errors.expect(value, "table", field.path) end
  values.check_indexes(field, value)
  for key, item in pairs(value) do
    put_element(state, field, key - 1, item)
  end
end

local function put_result(state, schema, result)
  result = tables.thaw(result)
  if result ~= true and type(result) ~= "table" then
    errors.fail("a task returns a table of %s's fields, true or nil, not %s", schema.name, errors.show(result))
  end
  C.neap_bridge_result(state.bridge, -1, 0, 0, nil, 0)
  if result ~= true then values.each_given(schema, result, put_field, state) end
end

function FORMS.task(state, definition, body)
  local schema, input =
    restore.schema(state, definition.schema), definition.input and restore.schema(state, definition.input)
  return function()
    local text = C.neap_bridge_input(state.bridge, size, state.numbers)
    local result = body(input and views.event(state, input) or plain.unpack(text, size[0]))
    if result ~= nil then put_result(state, schema, result) end
  end
end

local function strict(what, advice)
  return { __index = function(_, key) errors.fail("%s has no %s; %s", what, errors.show(key), advice) end }
end

local function set_time(state, ctx)
  ctx.dt, ctx.tick, ctx.time = job.dt, job.tick, job.tick * C.neap_world_dt(state.bridge.world)
end

local function step_context(state, definition)
  local advice = "it runs while the world goes on, with only dt, tick, time, emit, random and what init returns"
  local ctx, events = setmetatable({}, strict("a step's ctx", advice)), {}
  for name, schema in pairs(definition.events) do
    events[name] = restore.schema(state, schema)
  end
  local function check(self)
    if self ~= ctx then errors.fail "call ctx's methods with a colon, as in ctx:random()" end
    if state.running ~= definition then errors.fail("this ctx was kept past a patch of %s", definition.who) end
  end
  function ctx.emit(self, name, given, options)
    check(self)
    local schema = events[name]
    if not schema then
      errors.fail("%s emits %s, which it has not declared; add it to emit = {…}", definition.who, errors.show(name))
    end
    local after = delays.of(options)
    if not C.neap_bridge_draft_event(state.bridge, schema.id) then errors.native(state) end
    if given ~= true and type(given) ~= "nil" then values.each_given(schema, given, put_field, state) end
    if not C.neap_bridge_send_event(state.bridge, after) then errors.native(state) end
  end
  function ctx.random(self, m, n)
    check(self)
    return (arguments.random(state, m, n))
  end
  return ctx
end

function FORMS.step(state, definition, body)
  local step, on_message = body()
  local view =
    views.record(state, restore.schema(state, definition.schema), definition, C.neap_bridge_step_state(state.bridge))
  local ctx = step_context(state, definition)
  return function()
    set_time(state, ctx)
    if definition.init then ctx.thread = thread_values.of(state, definition.init) end
    while true do
      local message = C.neap_bridge_next_message(state.bridge, size)
      if message == nil then break end
      on_message(view, plain.unpack(message, size[0]), ctx)
    end
    if step then step(view, ctx) end
  end
end

function FORMS.tail(state, definition, body)
  local function refuse_write(field) errors.fail("%s is a tail, so it can't write %s", definition.who, field.path) end
  local res = setmetatable({}, strict("a tail's ctx.res", "add it to read = {…}"))
  for _, schema in ipairs(definition.resources) do
    local record = C.neap_bridge_copied_resource(state.bridge, schema.id)
    res[schema.name] = views.record(state, restore.schema(state, schema), definition, record, refuse_write)
  end
  for _, term in ipairs(definition.terms) do
    restore.schema(state, term.schema)
  end
  local ctx =
    setmetatable({ res = res }, strict("a tail's ctx", "it works on a copy, with only dt, tick, time and res"))
  local loop = definition.style and loops.make(state, definition.terms, "copied", definition.who)
  return function()
    set_time(state, ctx)
    if definition.init then ctx.thread = thread_values.of(state, definition.init) end
    if loop then return loop.run(body, ctx) end
    body(ctx)
  end
end

local function decode(bytes, length)
  return buffer.decode(ffi.string(bytes, length)) --[[@as any]]
end

---@param state neap.State
---@return fun(number: integer)
function jobs.runner(state)
  local known, latest = {}, {}
  return function(number)
    C.neap_bridge_job(state.bridge, job)
    local definition = known[number]
    if not definition then
      local code = decode(job.code, job.code_size)
      local body, update, is_sandboxed = restore.body(code[2])
      definition = code[1]
      definition.number, definition.is_sandboxed = number, is_sandboxed
      definition.state, definition.update, definition.run =
        state, update, FORMS[definition.form](state, definition, body)
      -- A patch gives the definition a new number, and the old one is never used again.
      known[latest[definition.who] or number], latest[definition.who] = nil, number
      known[number] = definition
    end
    if definition.overlay_version ~= job.upvalues_version then
      definition.update(decode(job.upvalues, job.upvalues_size))
      definition.overlay_version = job.upvalues_version
    end
    runs.run(definition, definition.run)
  end
end

return jobs
