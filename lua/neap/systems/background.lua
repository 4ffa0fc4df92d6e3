-- Declares background systems. Each is an ordinary `run` system that calls `apply` and `collect`, and then asks the
-- core to run `step` on another thread.
local closures = require "neap.sharing.closures"
local errors = require "neap.base.errors"
local ffi = require "ffi"
local native = require "neap.base.native"
local pack_data = require "neap.data.pack_data"
local parallel = require "neap.sharing.parallel"
local schemas = require "neap.data.schemas"
local specs = require "neap.bodies.specs"
local systems = require "neap.systems"
local tables = require "neap.base.tables"
local views = require "neap.access.views"
local C = native.C

local background = {}

local OWN_KEYS = {
  state = "table",
  collect = "function",
  apply = "function",
  step = "function",
  on_message = "function",
  init = "function",
  argument = true,
  kernel = "string",
  params = "table",
  deadline = true,
}
local KEYS = tables.shallow(OWN_KEYS)
for key in
  ("name read write lookup edit changed emit consume reduce accumulate phase before after every when"):gmatch "%S+"
do
  KEYS[key] = specs.SYSTEM_KEYS[key]
end

local function check(spec)
  local who = specs.check_keys(spec, "background system", KEYS)
  if (spec.step == nil) == (spec.kernel == nil) then errors.fail("%s needs exactly one of step and kernel", who) end
  if spec.step and spec.params then errors.fail("%s has params, which only a kernel takes; use Lua locals", who) end
  if spec.init and not (spec.step or spec.on_message) then
    errors.fail("%s has init, which is for a Lua step or on_message; a kernel keeps its own data", who)
  end
  return who
end

---The spec of that `run` system. It has no rows, so a component or a grid under read or write moves to lookup or
---edit, for ctx:each, ctx:get and ctx:cell.
local function access_of(state, spec, who)
  local access = specs.copy(spec)
  for key in pairs(OWN_KEYS) do
    access[key] = nil
  end
  for from, to in pairs { read = "lookup", write = "edit" } do
    access[from] = {}
    for _, name in ipairs(errors.names(spec[from] or {}, who .. ": " .. from)) do
      local kind = state.schemas[name] and state.schemas[name].kind
      local key = (kind == "component" or kind == "grid") and to or from
      access[key] = access[key] or {}
      table.insert(access[key], name)
    end
  end
  return access
end

local function declare_in_core(state, spec, who, fields, def, number, patch)
  local params, held = specs.params(spec.params, who)
  local whole = native.struct("neap_background_def", {
    system = def,
    state = fields.fields,
    kernel = spec.kernel and errors.name(spec.kernel, who .. ": kernel"),
    params = params,
    deadline = specs.own_deadline(spec, who),
  }, { def, fields, held })
  closures.start(state)
  return C.neap_bridge_background(state.bridge, whole, number, spec.step ~= nil, spec.on_message ~= nil, patch)
end

local function send(state, spec, source, pack, patch)
  local who, bridge = check(spec), state.bridge
  spec = specs.copy(spec)
  for _, key in ipairs { "collect", "apply", "step", "on_message", "init" } do
    systems.adopt(state, { spec = spec, who = who, pack = pack }, key)
  end
  local schema, fields = schemas.read(state, "resource", "state", spec.state or {}, {})
  local packed = (spec.step or spec.on_message) and closures.capture_three(spec.step, spec.on_message, nil, who)
  local code = { form = "step", name = spec.name, who = who, source = source, events = {} }
  code.init = closures.capture_init(spec, who)
  local access, collect, apply, view = access_of(state, spec, who), spec.collect, spec.apply, nil
  function access.run(ctx)
    if C.neap_bridge_take_step(bridge) and apply then apply(view, ctx) end
    if collect and collect(view, ctx) == false then return end
    if packed then closures.refresh(state, packed, code) end
    C.neap_bridge_want_step(bridge)
  end
  local declared = { spec = access, who = who, observes = false, source = source, pack = pack }
  function declared.declare_in_core(def, number)
    schema.id = declare_in_core(state, spec, who, fields, def, number, patch)
    return schema.id >= 0
  end
  systems.send(state, declared, patch)
  declared.spec = specs.copy(spec)
  function declared.resend(edited, is_patch) send(state, edited, source, pack, is_patch) end
  schemas.locate_fields(state, schema)
  if not patch then pack_data.note(state, ffi.string(C.neap_bridge_schema_name(bridge, schema.id))) end
  code.schema = parallel.describe(schema)
  for _, name in ipairs(spec.emit or {}) do
    code.events[name] = parallel.describe(state.schemas[name])
  end
  view = views.record(state, schema, state.named[spec.name], C.neap_bridge_resource(bridge, schema.id))
end

---@param state neap.State
---@param spec any
function background.declare(state, spec)
  send(state, systems.with_full_name(state, spec), errors.where(), state.pack, false)
end

return background
