-- What the commands that take a script share: its options, loading it, and its world's lifetime.
local C = require("neap.base.native").C
local adopt = require "neap.code.adopt"
local errors = require "neap.base.errors"
local files = require "neap.base.files"
local neap = require "neap"
local options = require "neap.cli.options"
local patch_notes = require "neap.cli.patch_notes"
local replays = require "neap.cli.replays"
local sources = require "neap.reload.sources"
local states = require "neap.data.state"

local script = {}

---Adds the script, and the options for its params, packs and compiled bodies, to a command.
---@param command any
function script.declare(command)
  command:argument("script", "A Lua file that returns a function(world)."):convert(options.file)
  command:option("--set", "Override a world:param."):argname("NAME=VALUE"):count("*"):convert(options.assignment)
  command:option("--pack", "Load a pack, after the script."):argname("NAME"):count "*"
  options.add_trust(command)
  command:flag("--no-native", "Refuse packs that have native code.")
  options.add_bytes(command, "--sandbox-memory", "The size of Lua's heap at which sandboxed packs fail. (default: 1G)")
  command:option("--baked", "Look here first for what `neap bake` built."):argname("DIR"):convert(options.folder)
  command:flag("--no-compile", "Compile only the Lua bodies that have compile = true.")
end

---Adds the options with which `run`, `repl` and `serve` start their one world.
---@param command any
function script.declare_start(command)
  options.add_whole(command, "--threads", "Threads, the main one included. (default: all cores)", 1, 1024)
  options.add_seed(command)
  command:option("--load", "Go on from a save, in place of running the setups."):argname("FILE"):convert(options.save)
end

script.explain = sources.explain

---Loads the mod list and each --pack, in one call. A replay has its record's packs in place of the list.
---@param world neap.World
---@param args table
function script.add_packs(world, args)
  if args.replay then return replays.add_packs(world, args) end
  world:pack_all(states.open(world, "pack_all").pack_path[1], unpack(args.pack))
  patch_notes.warn(world)
end

---Has the script declare its things, and then loads the packs.
---@param world neap.World
---@param args table
function script.load(world, args)
  local state = states.open(world, "use")
  state.mod_list = "awaited"
  sources.load(state, args.script, nil, function(declare) world:use(declare) end)
  script.add_packs(world, args)
end

local function list_outputs(args)
  local outputs = {}
  for _, output in ipairs { { path = args.csv }, unpack(args.table or {}) } do
    local real = output.path and output.path ~= "-" and files.real(output.path)
    if real then outputs[real] = output.name and "--table " .. output.name or "--csv" end
  end
  return outputs
end

---Makes the script's world, gives it to `body`, and closes it whatever happens.
---@generic T
---@param args table with what script.declare added. Under `watch`, declaring is left to `body`.
---@param settings table the world's options, to which the params and the pack path are added
---@param body fun(world: neap.World): T?
---@param prepare fun(state: neap.State)? called before anything is declared
---@return T
function script.with_world(args, settings, body, prepare)
  adopt.has_host = false
  _G.arg = { [-1] = args.program, [0] = args.script }
  settings.pack_path = { sources.packs_beside(args.script) }
  settings.compile, settings.baked = not args.no_compile, args.baked
  settings.trust, settings.native, settings.sandbox_memory = args.trust, not args.no_native, args.sandbox_memory
  settings.params = {}
  for _, assignment in ipairs(args.set) do
    settings.params[assignment.key] = assignment.value
  end
  settings.load = args.load
  if args.replay then replays.configure(args, settings) end

  local world = neap.world(settings)
  local done, result = pcall(function()
    local state = states.open(world, "step")
    if not C.neap_bridge_guard(state.bridge) then errors.native(state) end
    state.outputs = list_outputs(args)
    if prepare then prepare(state) end
    if args.watch then return body(world) end
    script.load(world, args)
    return body(world)
  end)
  local closed, problem = pcall(world.close, world)
  if done and closed then return result end
  local messages = {}
  if not done then messages[1] = script.explain(result) end
  if not closed then messages[#messages + 1] = "while closing the world: " .. script.explain(problem) end
  error(table.concat(messages, "\n"), 0)
end

---For a command that steps nothing. Setups can be slow, so they run only if one may be what asks for a param.
---@param world neap.World
function script.check_params(world)
  if not pcall(world.check_params, world) then world:start() end
end

return script
