-- A shipped game's game/: its files, its packs' libraries for the platform, and its baked bodies.
local bake = require "neap.cli.bake"
local baked = require "neap.compile.baked"
local building = require "neap.building"
local compiler = require "neap.base.compiler"
local files = require "neap.base.files"
local leftovers = require "neap.cli.ship.leftovers"
local libraries = require "neap.packs.libraries"
local paths = require "neap.base.paths"
local platforms = require "neap.base.platforms"
local sources = require "neap.cli.sweep.sources"
local subject = require "neap.cli.pack.subject"
local tables = require "neap.base.tables"
local text = require "neap.base.text"
local tree = require "neap.cli.ship.tree"
local zips = require "neap.packs.zips"

local game = {}

---Whether a folder is one that `neap ship` made.
---@param folder string
---@return boolean
function game.is_shipped(folder) return files.is_file(folder .. "/runtime/neap_home/revision") end

local function is_pack(path) return files.is_file(path .. "/pack.lua") end

local function is_output(job, folder) return folder == job.parent or paths.name(folder) == "dist" end

---Whether a file or folder of the game's is its own, and not what `neap ship` is given or has left there.
local function is_own(job, path)
  if path == job.args.runtime or path == job.args.love or game.is_shipped(path) then return false end
  local stem = path:match "^(.*%-windows)%.zip$" or path:match "^(.*%-linux)%.tar%.gz$"
  if stem and (game.is_shipped(stem) or is_output(job, files.parent(path))) then return false end
  if not (is_output(job, path) and files.is_folder(path)) then return true end
  for _, name in ipairs(files.list(path)) do
    if is_own(job, path .. "/" .. name) then return true end
  end
  return false
end

---The nearest of --include and --exclude decides for a file or folder of the game's.
local function is_left_out(job, path, name, is_folder)
  local above = name ---@type string?
  while above and job.chosen[above] == nil do
    above = above:match "^(.*)/"
  end
  if not above then return leftovers.is_leftover(path, name, is_folder) end
  for chosen, is_wanted in pairs(job.chosen) do
    if is_wanted and paths.is_within(chosen, name) then return false end
  end
  return not job.chosen[above]
end

local function is_script(path)
  local code = "\n" .. files.without_bom(files.read(path) or "")
  return code:find "[\r\n]return%s+function%s*%(%s*world%f[^%w_]" ~= nil
end

---The game's scripts, from its top.
---@param job neap.Shipment
---@return string[]
function game.find_scripts(job)
  local found = {}
  tree.walk(job.folder, function(path, name, is_folder)
    if name ~= "" and is_left_out(job, path, name, is_folder) then return false end
    if is_folder then return name == "" or is_own(job, path) and not is_pack(path) end
    if name:find "%.lua$" and is_script(path) then found[#found + 1] = name end
  end)
  return found
end

---The file that a library for the other platform has in its place, if this is one.
local function twin_of(job, path)
  local stem = path:match("^(.*)%" .. platforms.other(job.platform).library .. "$")
  return stem and stem .. job.platform.library
end

---Gives a copy of a pack, a folder or a zip, its libraries for the platform, or raises.
local function fit_pack(job, original, copy)
  local folder = zips.is_zip(original) and zips.unpack(original) or original
  local has_code = libraries.sources({ folder = folder } --[[@as any]])[1]
  for _, name in ipairs(files.list(folder)) do
    has_code = has_code or twin_of(job, name)
  end
  if not (has_code and is_pack(folder)) then return end
  local pack = subject.find(original, true)
  local _, problem = libraries.choose(pack, "baseline", job.platform)
  problem = problem or select(2, libraries.choose(pack, "avx2", job.platform))
  if not problem then return end
  if folder ~= original or not libraries.sources(pack)[1] then error(("%s: %s"):format(original, problem), 0) end
  building.libraries(setmetatable({ folder = copy, path = copy }, { __index = pack }), job.platform)
  text.say('built the pack "%s" for %s', pack.name, job.platform.title)
end

---Windows refuses some names, and takes two that differ only in case for one.
local function check_name(job, path, name, seen)
  if job.platform ~= platforms.windows then return end
  if paths.reserved_part(name, job.platform) or name:find "\\" then
    error(("Windows allows no file named as %s is; rename it"):format(path), 0)
  end
  if seen[name:lower()] then
    error(("Windows takes %s and %s for one file; rename one"):format(seen[name:lower()], path), 0)
  end
  seen[name:lower()] = path
end

---Copies the game or a pack, without the libraries for the other platform.
local function copy(job, from, to)
  local seen, packs = {}, { [from] = (is_pack(from) or zips.is_zip(from)) and to or nil }
  tree.copy(from, to, function(path, name, is_folder)
    if not is_own(job, path) then return false end
    if from == job.folder and is_left_out(job, path, name, is_folder) then
      job.left_out[name] = true
      return false
    end
    local twin, parent = not is_folder and twin_of(job, path), files.parent(path)
    if twin and not (files.is_file(twin) or is_pack(parent) or paths.name(parent) == baked.FOLDER) then
      text.complain(("%s is left out, and there is no %s to take its place"):format(path, paths.name(twin)))
    end
    if twin then return false end
    check_name(job, path, name, seen)
    if is_pack(path) or zips.is_zip(path) and paths.name(parent) == "packs" then packs[path] = to .. "/" .. name end
    return true
  end)
  for _, path in ipairs(tables.sorted_keys(packs)) do
    fit_pack(job, path, packs[path])
  end
end

---A pack from NEAP_PATH, or an installed one, goes where the shipped Neap finds it by name.
local function add_outside_pack(job, pack)
  local path = pack.path
  if pack.standard or paths.is_within(path, job.folder) then return end
  if files.real(("%s/game/packs/%s"):format(job.out, paths.name(path))) then return end
  if not pack.folder then path = twin_of(job, path) or path end
  if not files.real(path) then error(('the pack "%s" needs %s too'):format(pack.name, path), 0) end
  local to = job.out .. "/runtime/neap_home/packs/" .. paths.name(path)
  if not files.real(to) then copy(job, path, to) end
end

local function warn_of_outside(job, read, packs)
  for _, name in ipairs(tables.sorted_keys(read)) do
    local path = files.is_file(name) and files.real(name)
    local is_outside = paths.is_absolute(name) or ("/" .. name):find "/%.%./"
    local is_missed = path and is_outside and not paths.is_within(path, job.folder)
    is_missed = is_missed and not files.is_file(job.out .. "/runtime/" .. paths.name(name))
    for _, pack in ipairs(packs) do
      is_missed = is_missed and not paths.is_within(path --[[@as string]], pack.path)
    end
    if is_missed then text.complain(("the game reads %s, which players won't have; move it in"):format(path)) end
  end
end

---A file that the scripts read is the game's data, whatever it looks like.
local function add_read_files(job, read)
  for _, given in ipairs(tables.sorted_keys(read)) do
    local name = paths.normal(given):gsub("^%./", "")
    if job.left_out[name] and job.chosen[name] == nil and files.is_file(name) then
      tree.copy(name, job.out .. "/game/" .. name)
      job.left_out[name] = nil
    elseif files.is_file(name) and not (paths.is_absolute(name) or files.is_file(job.out .. "/game/" .. name)) then
      local is_inside = not name:find "^%.%./" and not twin_of(job, name)
      if is_inside then text.complain(("the game reads %s, which is left out"):format(name)) end
    end
  end
end

---Runs each script from the game's folder, as the launcher will. A file that only looked like one may be a part that
---can't run alone.
local function run_scripts(job)
  local args, read, all_packs, count = job.args, {}, {}, 0
  assert(require("lfs").chdir(job.folder))
  sources.watch({ script = "./main.lua" }, function(name, digest) read[name] = digest end)
  for _, script in ipairs(job.scripts) do
    local call = { script = script, program = args.program, ticks = args.ticks, seed = 1, trust = args.trust }
    call.set, call.pack = {}, {}
    local ran, bodies, met, packs = pcall(bake.gather, call)
    if not ran and not job.are_guesses then error(bodies, 0) end
    if not ran then text.complain(("%s is not baked, as it doesn't run alone: %s"):format(script, bodies)) end
    for _, pack in ipairs(ran and packs or {}) do
      add_outside_pack(job, pack)
      all_packs[#all_packs + 1] = pack
    end
    if ran and not args.no_bake then
      local folder = "game/" .. paths.split(script) .. baked.FOLDER
      bake.build(bodies, met, job.out .. "/" .. folder, job.platform, folder)
      count = count + 1
    end
  end
  if count == 0 and job.scripts[1] and not args.no_bake then
    error("none of the game's scripts runs; mend one, name another with --script, or give --no-bake", 0)
  end
  add_read_files(job, read)
  warn_of_outside(job, read, all_packs)
  if count == 0 and not args.no_bake then
    text.complain "no body is baked; name a file that returns a function(world) with --script"
  end
end

---@param job neap.Shipment
function game.add(job)
  local missing = job.scripts[1] and not job.args.no_bake and compiler.missing(job.platform)
  if missing then error(missing .. "; or ship the bodies as Lua, with --no-bake", 0) end
  copy(job, job.folder, job.out .. "/game")
  run_scripts(job)
end

return game
