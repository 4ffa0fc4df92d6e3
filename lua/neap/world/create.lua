-- Making a world from its options.
local adopt = require "neap.code.adopt"
local compile = require "neap.compile"
local dispatcher = require "neap.dispatcher"
local errors = require "neap.base.errors"
local face = require "neap.world.face"
local ffi = require "ffi"
local files = require "neap.base.files"
local native = require "neap.base.native"
local new_state = require "neap.data.new_state"
local origin = require "neap.data.origin"
local resuming = require "neap.world.resuming"
local relations = require "neap.access.relations"
local sandbox = require "neap.code.sandbox"
local specs = require "neap.bodies.specs"
local states = require "neap.data.state"
local tables = require "neap.base.tables"
local variables = require "neap.variables"
local views = require "neap.access.views"
local C = native.C

---@class neap.Options
---@field seed integer? by default 1
---@field threads integer? counts the caller; by default the cores that this process may use
---@field dt number? by default 1/60
---@field params table<string, any>? overrides for world:param
---@field load string? a save to go on from, which gives the seed, dt and params that these options don't
---@field on_error "stop"|"disable"|nil
---@field deadline number|false|nil the seconds that one batch may take
---@field simd "auto"|"baseline"|nil
---@field compile boolean? false: compile only the bodies that have compile = true
---@field baked string? a folder to look in first for the bodies that `neap bake` built
---@field fuse boolean? false: put a fence between any two systems that depend on each other
---@field profile boolean? time every system
---@field trace neap.Trace? where to write what each thread does
---@field pack_path string[]? folders to look for packs in first
---@field trust string[]? the packs that may run outside the sandbox, if their manifests ask to
---@field native boolean? false: refuse packs that have native code
---@field sandbox_memory integer? the bytes of Lua's heap past which sandboxed code fails; by default 1 GiB
---@field max_entities integer?
---@field max_memory integer? bytes; by default the machine's memory

---@class neap.State
---@field options neap.Options
---@field res any what world.res is

local OPTIONS = {
  seed = "number",
  threads = "number",
  dt = "number",
  params = "table",
  load = "string",
  on_error = "string",
  deadline = true,
  simd = "string",
  compile = "boolean",
  baked = "string",
  fuse = "boolean",
  profile = "boolean",
  trace = true,
  max_entities = "number",
  max_memory = "number",
  pack_path = "table",
  trust = "table",
  native = "boolean",
  sandbox_memory = "number",
}

local function choose(options, key, default, choices)
  local choice = options[key] or default
  if choices[choice] == nil then
    errors.fail("%s can't be %s%s", key, errors.show(choice), errors.suggest(choice, choices))
  end
  return choices[choice]
end

local function whole(options, key, high) return options[key] and errors.whole(options[key], 1, high, key) end

local function definition(options, saved)
  if saved and options.seed and options.seed ~= saved.seed then
    errors.fail("the save has its own seed, %.0f; leave out the option `seed`, or `load`", saved.seed)
  end
  if options.dt and not (options.dt > 0 and options.dt < math.huge) then
    errors.fail("dt must be a positive number, not %s", errors.show(options.dt))
  end
  return ffi.new("neap_world_def", {
    seed = ffi.cast("int64_t", saved and saved.seed or errors.whole(options.seed or 1, -2 ^ 53, 2 ^ 53, "seed")),
    threads = whole(options, "threads", 1024),
    dt = options.dt or saved and saved.dt or 1 / 60,
    on_error = choose(options, "on_error", "stop", { stop = C.NEAP_STOP, disable = C.NEAP_DISABLE }),
    baseline = choose(options, "simd", "auto", { auto = false, baseline = true }),
    deadline = specs.deadline(options.deadline, "deadline"),
    unfused = options.fuse == false,
    profile = options.profile,
    max_entities = whole(options, "max_entities", 2 ^ 28 - 1),
    max_memory = whole(options, "max_memory", 2 ^ 53),
  })
end

local function baked_folder(path)
  if files.is_folder(path) then return files.absolute(path) end
  errors.fail("the option `baked` names %s, which is no folder; name one that `neap bake` wrote", errors.show(path))
end

local function copy_params(params)
  local given = {}
  for name, value in pairs(params) do
    given[errors.name(name, "each key of params")] = value
  end
  return given
end

---@param options neap.Options?
---@return neap.World
return function(options)
  if options == nil then options = {} end
  errors.keys(options, OPTIONS, "the world's options")
  local saved = options.load and origin.of_file(errors.name(options.load, "the option `load`"))
  local def, given = definition(options, saved), copy_params(options.params or {})
  if options.trace then require("neap.world.trace").attach(options.trace, def) end
  local pack_path = errors.names(options.pack_path or {}, "pack_path")
  local trust = { unpack(errors.names(options.trust or {}, "trust")) }
  if options.sandbox_memory then errors.whole(options.sandbox_memory, 2 ^ 24, 2 ^ 53, "sandbox_memory") end
  local baked = options.baked and baked_folder(options.baked)
  ---@type userdata, any
  local vm, problem = native.core.new_vm(adopt.helpers, sandbox.boxes), ffi.new "neap_error"
  ---@type any
  local bridge = ffi.cast("neap_bridge *", vm)
  if not C.neap_bridge_open(bridge, def, problem) then errors.fail("%s", ffi.string(problem.message)) end
  local state = new_state(bridge)
  state.vm, state.given, state.pack_path = vm, given, { unpack(pack_path) }
  state.templates, state.declared, state.named, state.system_count = {}, {}, {}, 0
  state.patches = { system = {}, prefab = {}, billed = {} }
  local setups = setmetatable({}, { __mode = "k" })
  state.packs = { loaded = {}, order = {}, unfinished = {}, setups = setups, hooks = {}, prefabs = {}, scripts = {} }
  state.phases, state.undone_by = {}, options.on_error == "disable" and {} or nil
  state.loops, state.queries, state.setups, state.closers, state.params = {}, {}, {}, {}, {}
  state.options, state.res = tables.shallow(options), views.world_resources(state)
  state.options.baked, state.options.trust = baked, trust
  state.script_files = { (errors.calling_file()) }
  state.dt, state.pending_load, state.origin, state.chosen = def.dt, options.load, origin.new(), {}
  for name, value in pairs(given) do
    state.chosen[name], state.origin.params[name] = true, origin.record(value)
  end
  if saved then resuming.adopt_params(state, saved) end
  state.variables, state.on_module = variables.new(), variables.note_module
  state.compiler = compile.new(options.compile)
  if options.profile then require("neap.bodies.jit_notes").start(state) end
  relations.declare(state, "ChildOf", nil, { exclusive = true, cascade = true })
  state.dispatch = dispatcher(state)
  state.world = face.new(state)
  states.show_origin(state)
  return state.world
end
