-- `neap bake`: builds a script's bodies ahead of time, so that it runs compiled where there is no C compiler.
local cache = require "neap.compile.cache"
local compile = require "neap.compile"
local compiler = require "neap.base.compiler"
local disk = require "neap.base.disk"
local files = require "neap.base.files"
local job = require "neap.compile.job"
local kernels = require "neap.compile.kernels"
local libraries = require "neap.compile.libraries"
local options = require "neap.cli.options"
local paths = require "neap.base.paths"
local platforms = require "neap.base.platforms"
local scratch = require "neap.base.scratch"
local script = require "neap.cli.script"
local states = require "neap.data.state"
local tables = require "neap.base.tables"
local text = require "neap.base.text"
local C = require("neap.base.native").C

---What has been seen of one system's body.
---@class neap.BakedBody
---@field name string
---@field variants table<string, true> the names of its libraries
---@field count integer of those
---@field system neap.System? that last had the name
---@field image neap.DataImage? of its last translation
---@field hints table what its translations have seen in captured data
---@field problem string? why it last didn't translate

local bake = {}

local function output_folder(path)
  local mode = disk.attributes(path, "mode")
  if path ~= "" and (not mode or mode == "directory") then return paths.normal(path) end
  return nil, ("'%s' is not a folder; name one for the libraries, such as baked/ beside the script"):format(path)
end

---@param parser any
function bake.declare(parser)
  local command = parser:command("bake", "Build a script's Lua bodies ahead of time, for players with no C compiler.")
  script.declare(command)
  command:argument("dir", "The folder to write. A world looks in baked/ beside its script."):convert(output_folder)
  options.add_platform(command)
  options.add_whole(command, "--ticks", "How many ticks to run, to meet the bodies' variants.", 0, 2 ^ 53):default "100"
  options.add_seed(command)
end

local function add_variant(body, translation)
  local library = translation.source and libraries.of(body.system.state, translation.source)
  if library and not body.variants[library.name] then
    body.variants[library.name], body.count = true, body.count + 1
  end
end

---@param hints table
---@return neap.Translation
local function translate(body, spec, hints)
  local system = setmetatable({ shape_hints = hints }, { __index = body.system })
  local translation = kernels.translate(system, spec)
  add_variant(body, translation)
  if translation.is_first then add_variant(body, kernels.translate_again(system, spec)) end
  return translation
end

---A world translates a body whenever it has become busy, and again, with what it has seen, when its captures change
---their shape. This does both.
---@param is_thorough boolean also if nothing is seen to have changed
local function follow(body, system, spec, is_thorough)
  local is_new = body.system ~= system
  local has_changed = not is_new and body.image and not body.image:refresh()
  if is_new then
    body.system, body.hints = system, {}
  elseif has_changed or is_thorough and (not body.image or body.image:can_change()) then
    translate(body, spec, {})
  end
  if is_new or has_changed or is_thorough and not body.image then
    local translation = translate(body, spec, body.hints)
    body.image, body.problem = translation.image, translation.obstacles[1]
  end
end

local function note_bodies(state, bodies, args, is_thorough)
  for _, number in ipairs(tables.sorted_keys(state.systems)) do
    local system = state.systems[number]
    local declared = state.named[system.name] == system and state.declared[system.name]
    if declared and compile.applies(declared) then
      local spec = declared.spec
      local body = bodies[system.name] or { name = system.name, variants = {}, count = 0 }
      if not bodies[system.name] then table.insert(bodies, body) end
      bodies[system.name] = body
      if spec.compile == false or args.no_compile and not spec.compile then
        body.problem = spec.compile == false and "it has compile = false" or "--no-compile was given"
      else
        follow(body, system, spec, is_thorough)
      end
    end
  end
end

---Runs the script.
---@param args table
---@return neap.BakedBody[]
---@return neap.Library[] all that they translated to
---@return neap.Pack[] that it loaded
function bake.gather(args)
  local bodies, met, packs = {}, {}, nil
  function libraries.on_translated(library)
    if not met[library.name] then table.insert(met, library) end
    met[library.name] = true
  end
  local quiet = setmetatable({ no_compile = true }, { __index = args })
  script.with_world(quiet, { seed = args.seed }, function(world)
    world:start()
    note_bodies(states.open(world, "step"), bodies, args, true)
    for tick = 1, args.ticks do
      local _, stopped = world:step()
      -- Translating every body is slow, so it is done only as the count of ticks doubles.
      note_bodies(states.open(world, "step"), bodies, args, stopped or tick == args.ticks or math.frexp(tick) == 0.5)
      if stopped then break end
    end
    packs = { unpack(states.open(world, "step").packs.order) }
  end)
  return bodies, met, packs or {}
end

---Builds each library for each SIMD level, as many at once as there are cores. Each appears by a rename.
local function build_all(drafts, met, folder, platform)
  local builds, ended, problem = {}, 0, nil
  local function finish_one()
    ended = ended + 1
    local build = builds[ended]
    job.has_ended(build.job)
    local done, fault = pcall(function()
      files.write(drafts .. "/draft", build.job.bytes or error(build.job.problem, 0))
      files.check(folder, disk.rename(drafts .. "/draft", folder .. "/" .. build.file))
    end)
    problem = problem or not done and fault or nil
  end
  for _, seen in ipairs(met) do
    local library = { name = cache.name(seen.source, platform), source = seen.source }
    for _, simd in ipairs(compiler.levels(platform)) do
      if #builds - ended >= C.neap_bridge_core_count() then finish_one() end
      if not problem then
        local file = cache.file(library.name, simd, platform)
        table.insert(builds, { job = job.start(library, simd, { platform = platform }), file = file })
      end
    end
  end
  while ended < #builds do
    finish_one()
  end
  if problem then error(problem, 0) end
end

local function report(bodies, met, folder, platform)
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
  local built = text.counted(#met * #compiler.levels(platform), "library", "libraries")
  text.say("baked %d of %s into %s: %s", count, text.counted(#bodies, "body", "bodies"), folder, built)
end

---Builds what `gather` found into a folder, and lists it.
---@param bodies neap.BakedBody[]
---@param met neap.Library[]
---@param folder string
---@param platform neap.Platform
---@param shown string the folder, as the list names it
function bake.build(bodies, met, folder, platform, shown)
  files.make_folder(folder)
  scratch.within(folder .. "/.bake-", build_all, met, folder, platform)
  report(bodies, met, shown, platform)
end

---@param args table
---@return integer code
function bake.run(args)
  local platform = platforms[args["for"]] or platforms.HERE
  local missing = compiler.missing(platform)
  if missing then error(missing, 0) end
  files.make_folder(args.dir)
  local bodies, met = bake.gather(args)
  bake.build(bodies, met, args.dir, platform, args.dir)
  return 0
end

return bake
