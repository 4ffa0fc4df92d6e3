-- `neap ship`: makes a folder and an archive that a player can run.
local archive = require "neap.cli.ship.archive"
local disk = require "neap.base.disk"
local files = require "neap.base.files"
local game = require "neap.cli.ship.game"
local launchers = require "neap.cli.ship.launchers"
local options = require "neap.cli.options"
local paths = require "neap.base.paths"
local platforms = require "neap.base.platforms"
local runtime = require "neap.cli.ship.runtime"
local scratch = require "neap.base.scratch"
local shell = require "neap.base.shell"
local tables = require "neap.base.tables"
local text = require "neap.base.text"
local tree = require "neap.cli.ship.tree"

---@class neap.Shipment
---@field args table
---@field platform neap.Platform
---@field folder string the game's, with no links
---@field parent string of the shipped folder, with no links
---@field name string of the shipped folder
---@field out string the draft of that
---@field host "love"|"run"|"lua" what plays it: LÖVE, or a command of `neap`
---@field entry string the file that the host is given, from the game's top
---@field scripts string[] to bake, from there
---@field are_guesses boolean? nobody named those
---@field chosen table<string, boolean> the paths of --include, and with false of --exclude, from the game's top
---@field left_out table<string, true> such paths
---@field love_program string? in the folder of --love

local ship = {}

local DIGEST = "/runtime/digest"

local function existing(path)
  local real = files.real(path)
  if real then return real end
  return nil, ("there is no '%s'"):format(path)
end

---@param parser any
function ship.declare(parser)
  local command = parser:command("ship", "Make a folder and an archive that a player can run.")
  command:argument("game", "The game's folder, or the Lua file at its top that starts it."):convert(existing)
  options.add_platform(command)
  command:option("--out", "The folder to make them in.", "dist"):argname "DIR"
  command:option("--name", "The game's name. (default: that of GAME)")
  command:option("--love", "A folder with LÖVE for the platform, to include."):argname("DIR"):convert(existing)
  command:option("--runtime", "The folder of Neap for Windows."):argname("DIR"):convert(existing)
  command:option("--script", "A script to bake. (default: each that is found)"):argname("FILE"):count "*"
  command:option("--include", "A file or folder to ship, though it looks like yours alone."):argname("PATH"):count "*"
  command:option("--exclude", "A file or folder to leave out."):argname("PATH"):count "*"
  options.add_whole(command, "--ticks", "How many ticks to run each, to meet its bodies.", 0, 2 ^ 53):default "100"
  options.add_trust(command)
  command:flag("--no-bake", "Bake nothing, so that bodies need no compiler here.")
  command:flag("--serve", "Include the server of world:serve, on Linux.")
end

---@param args table
---@return string?
function ship.conflict(args)
  local is_windows = args["for"] == "windows"
  if args.runtime and not is_windows then return "--runtime is Neap for Windows; add --for windows" end
  if args.serve and is_windows then return "there is no server for Windows; leave out --serve" end
  if args.name and (args.name:find "[/\\]" or not args.name:find "^[^.]") then
    return ("--name must be a plain name, not '%s'; --out sets the folder"):format(args.name)
  end
  for _, name in ipairs(args.trust) do
    if name:find '[%c"]' then return ("--trust takes a pack's name, not '%s'"):format(name) end
  end
end

local function uses_love(folder)
  local code = (files.read(folder .. "/conf.lua") or "") .. "\n" .. (files.read(folder .. "/main.lua") or "")
  return code:find "%f[%w_]love%.%a" ~= nil
end

---Whether a file is for `neap run`, and not a program that makes its own world.
local function returns_function(path)
  local code = "\n" .. files.without_bom(files.read(path) or "")
  return code:find "[\r\n]return%s" ~= nil and not code:find "%.world%s*[({]"
end

local function named_script(job, given)
  local path = files.real(paths.join(job.folder, given)) or files.real(given)
  if path and files.is_file(path) and paths.is_within(path, job.folder) then return path:sub(#job.folder + 2) end
  error(("--script: %s is no file in %s"):format(given, job.folder), 0)
end

---A link is named by its own path, and not by where it leads.
local function choose(job, option, is_wanted)
  for _, given in ipairs(job.args[option]) do
    local parent, base = paths.split((given:gsub("/+$", "")))
    local folder = files.real(paths.join(job.folder, given)) and paths.join(job.folder, parent .. ".") or parent .. "."
    local path = ("%s/%s"):format(files.real(folder), base)
    if not (files.real(path) and paths.is_within(path, job.folder)) or base:find "^%." then
      error(("--%s: %s is not in %s, or is hidden"):format(option, given, job.folder), 0)
    end
    job.chosen[path:sub(#job.folder + 2)] = is_wanted
  end
end

---Works out what plays the game, and what to bake.
---@param job neap.Shipment
local function plan(job)
  local args = job.args
  local entry = args.game ~= job.folder and paths.name(args.game) or nil
  job.chosen, job.left_out = {}, {}
  choose(job, "include", true)
  choose(job, "exclude", false)
  for i, given in ipairs(args.script) do
    job.scripts[i] = named_script(job, given)
  end
  if not job.scripts[1] then
    job.scripts, job.are_guesses = game.find_scripts(job), true
  end
  if not entry and files.is_file(job.folder .. "/main.lua") then entry = "main.lua" end
  if not (entry or job.scripts[2]) then entry = job.scripts[1] end
  if not entry then error(("%s has no main.lua; name the file that starts the game"):format(job.folder), 0) end
  if not entry:find "%.lua$" then error(("%s is not a Lua file; name the game's folder"):format(args.game), 0) end
  job.entry, job.chosen[entry] = entry, true
  if entry == "main.lua" and (args.love or uses_love(job.folder)) then
    job.host = "love"
  elseif args.love then
    error(("LÖVE starts a game at main.lua, not %s; leave out --love"):format(entry), 0)
  elseif returns_function(job.folder .. "/" .. entry) then
    job.host = "run"
    if job.are_guesses then
      job.scripts, job.are_guesses = { entry }, false
    end
  end
end

---A game is played from its folder, so its saves are there. A folder that is not as it was shipped is kept.
local function put_aside(job, drafts)
  local target = job.parent .. "/" .. job.name
  if not disk.symlinkattributes(target) then return end
  local place, count = target .. ".old", 1
  while disk.symlinkattributes(place) do
    count = count + 1
    place = ("%s.old%d"):format(target, count)
  end
  local is_unchanged = files.read(target .. DIGEST) == tree.digest(target, target .. DIGEST)
  files.check(target, disk.rename(target, is_unchanged and drafts .. "/earlier" or place))
  if not is_unchanged then text.say("%s has changed since it was shipped, so it is kept as %s", job.name, place) end
end

---Nothing appears, and nothing earlier is replaced, until all is made.
local function make(drafts, job)
  job.out = drafts .. "/" .. job.name
  runtime.add(job)
  game.add(job)
  local launcher = launchers.add(job)
  files.write(job.out .. DIGEST, tree.digest(job.out))
  local held, file = files.list(job.out .. "/game"), archive.make(job)
  put_aside(job, drafts)
  for _, name in ipairs { job.name, file } do
    files.check(job.parent .. "/" .. name, disk.rename(drafts .. "/" .. name, job.parent .. "/" .. name))
  end
  local shown = job.args.out:gsub("/*$", "/", 1)
  text.say("game/ has %s", table.concat(held, ", "))
  local left_out = table.concat(tables.sorted_keys(job.left_out), ", ")
  if left_out ~= "" then text.say("left out %s; if the game needs one, name it with --include", left_out) end
  local megabytes = disk.attributes(job.parent .. "/" .. file, "size") / 1e6
  text.say("made %s%s, and %s%s of %.1f MB; players start %s", shown, job.name, shown, file, megabytes, launcher)
end

---@param args table
---@return integer code
function ship.run(args)
  if platforms.IS_WINDOWS then error("neap ship runs only on Linux, from where it ships for Windows too", 0) end
  local platform = platforms[args["for"]] or platforms.HERE
  local folder = files.is_folder(args.game) and args.game or files.parent(args.game)
  if paths.is_within(files.real(shell.setting("HOME", "/")) or "/", folder) or folder == "/" then
    error(("all of %s would be shipped; move the game to a folder of its own"):format(args.game), 0)
  end
  if platform == platforms.windows then runtime.check_windows(args.runtime) end
  if args.serve and not files.is_file(files.HOME .. "/neap_serve.so") then
    error("this build of Neap has no server; leave out --serve, or build it with NEAP_SERVE", 0)
  end
  local is_named = args.game ~= folder and paths.name(args.game) ~= "main.lua"
  local name = args.name or is_named and paths.name(args.game):gsub("%.lua$", "") or paths.name(folder)
  ---@type any
  local job = { args = args, platform = platform, folder = folder, host = "lua", scripts = {} }
  job.name = name .. "-" .. platform.name
  if paths.reserved_part(job.name, platform) then
    error(("Windows allows no folder named %s; set --name"):format(job.name), 0)
  end
  job.love_program = args.love and launchers.love_program(args.love, platform)
  plan(job)

  files.make_folder(args.out)
  job.parent = files.real(args.out)
  local target = job.parent .. "/" .. job.name
  local is_earlier = game.is_shipped(target) and not paths.is_within(folder, target)
  if disk.symlinkattributes(target) and not is_earlier then
    error(("%s is in the way; move it, or set --out or --name"):format(target), 0)
  end
  scratch.within(job.parent .. "/.ship-", make, job)
  return 0
end

return ship
