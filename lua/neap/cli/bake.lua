-- `neap bake`: builds a script's bodies ahead of time, so that it runs compiled where there is no C compiler.
local cache = require "neap.compile.cache"
local compiler = require "neap.base.compiler"
local files = require "neap.base.files"
local job = require "neap.compile.job"
local kernels = require "neap.compile.kernels"
local lfs = require "lfs"
local libraries = require "neap.compile.libraries"
local options = require "neap.cli.options"
local scratch = require "neap.base.scratch"
local script = require "neap.cli.script"
local states = require "neap.data.state"
local text = require "neap.cli.text"
local C = require("neap.base.native").C

---What has been seen of one system's body.
---@class neap.BakedBody
---@field name string
---@field variants table<string, true> the names of its libraries
---@field count integer of those
---@field system neap.System? that last had the name
---@field kernel neap.Kernel? its last translation
---@field problem string? why it last didn't translate

local bake = {}

local function output_folder(path)
  local mode = lfs.attributes(path, "mode")
  if path ~= "" and (not mode or mode == "directory") then return path end
  return nil, ("'%s' is not a folder; name one for the libraries, such as baked/ beside the script"):format(path)
end

---@param parser any
function bake.declare(parser)
  local command = parser:command("bake", "Build a script's Lua bodies ahead of time, for players with no C compiler.")
  script.declare(command)
  command:argument("dir", "The folder to write. A world looks in baked/ beside its script."):convert(output_folder)
  options.add_whole(command, "--ticks", "How many ticks to run, to meet the bodies' variants.", 0, 2 ^ 53):default "100"
  options.add_whole(command, "--seed", "The seed of all random numbers.", -2 ^ 53, 2 ^ 53):default "1"
end

local function translate(body, system, spec)
  body.system, body.kernel, body.problem = system, kernels.translate(system, spec)
  local name = body.kernel and body.kernel.library.name
  if name and not body.variants[name] then
    body.variants[name], body.count = true, body.count + 1
  end
end

---Translates each body that is new, or whose captures have changed shape.
---@param retries boolean also those that didn't translate before
local function survey(state, bodies, args, retries)
  for _, entry in ipairs(state.world:plan()) do
    local system, declared = state.named[entry.name], state.declared[entry.name]
    local spec = system and declared and declared.spec
    if spec and spec.each and not spec.tail then
      local body = bodies[entry.name] or { name = entry.name, variants = {}, count = 0 }
      if not bodies[entry.name] then table.insert(bodies, body) end
      bodies[entry.name] = body
      local is_current = body.kernel and body.kernel.is_current
      if spec.compile == false or args.no_compile and not spec.compile then
        body.problem = spec.compile == false and "it has compile = false" or "--no-compile was given"
      elseif body.system ~= system or is_current and not is_current() or retries and not body.kernel then
        translate(body, system, spec)
      end
    end
  end
end

---Runs the script.
---@return neap.BakedBody[]
---@return neap.Library[] all that they translated to
local function gather(args)
  local bodies, met = {}, {}
  function libraries.on_translated(library)
    if not met[library.name] then table.insert(met, library) end
    met[library.name] = true
  end
  local quiet = setmetatable({ no_compile = true }, { __index = args })
  script.with_world(quiet, { seed = args.seed }, function(world)
    world:start()
    survey(states.open(world, "step"), bodies, args, true)
    for tick = 1, args.ticks do
      local _, stopped = world:step()
      -- A refusal seldom ends, so those are tried again only as the count of ticks doubles.
      survey(states.open(world, "step"), bodies, args, stopped or tick == args.ticks or math.frexp(tick) == 0.5)
      if stopped then break end
    end
  end)
  return bodies, met
end

---Builds each library for each SIMD level, as many at once as there are cores. Each appears by a rename.
local function build_all(met, drafts, folder)
  local builds, ended, problem = {}, 0, nil
  local function finish_one()
    ended = ended + 1
    local build = builds[ended]
    job.has_ended(build.job)
    local done, fault = pcall(function()
      files.write(drafts .. "/draft", build.job.bytes or error(build.job.problem, 0))
      files.check(folder, os.rename(drafts .. "/draft", folder .. "/" .. build.file))
    end)
    problem = problem or not done and fault or nil
  end
  for _, library in ipairs(met) do
    for _, simd in ipairs(compiler.LEVELS) do
      if #builds - ended >= C.neap_bridge_core_count() then finish_one() end
      if not problem then
        table.insert(builds, { job = job.start(library, simd, {}), file = cache.file(library.name, simd) })
      end
    end
  end
  while ended < #builds do
    finish_one()
  end
  if problem then error(problem, 0) end
end

local function report(bodies, met, folder)
  local count = 0
  for _, body in ipairs(bodies) do
    local variants = body.count > 1 and (", in %d variants"):format(body.count) or ""
    if body.count == 0 then
      text.say('"%s" stays Lua: %s', body.name, body.problem)
    else
      count = count + 1
      text.say(
        '"%s" is baked%s%s',
        body.name,
        variants,
        body.problem and ", but later goes back to Lua: " .. body.problem or ""
      )
    end
  end
  local built = text.counted(#met * #compiler.LEVELS, "library", "libraries")
  text.say("baked %d of %s into %s: %s", count, text.counted(#bodies, "body", "bodies"), folder, built)
end

---@param args table
---@return integer code
function bake.run(args)
  local missing = compiler.missing()
  if missing then error(missing, 0) end
  files.make_folder(args.dir)
  local drafts, remove = scratch.make(args.dir .. "/.bake-")
  local done, problem = pcall(function()
    local bodies, met = gather(args)
    build_all(met, drafts, args.dir)
    report(bodies, met, args.dir)
  end)
  remove()
  if not done then error(problem, 0) end
  return 0
end

return bake
