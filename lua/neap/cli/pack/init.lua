-- `neap pack`: writing, building, listing and testing a pack.
local options = require "neap.cli.options"

local pack = {}

local ACTIONS = {
  { "new", "Write a pack that builds and passes its tests as it stands." },
  { "build", "Compile a pack's C, C++ or Rust, for baseline and AVX2." },
  { "info", "List a pack's kernels, with their columns and params." },
  { "test", "Run a pack's specs, then try each kernel on generated rows." },
}

local OF_MOD_LIST = { list = true, enable = true, disable = true }

local function seconds(text)
  local number = tonumber(text)
  if number and number > 0 and number <= 86400 then return number end
  return nil, ("--deadline must be a positive number of seconds, up to 86400, not '%s'"):format(text)
end

local function declare_mod_list(command)
  local list = command:command("list", "List a folder's packs, and which of them are enabled.")
  list:argument("dir", "The folder of packs.", "packs")
  for _, action in ipairs { { "enable", "Add packs to a mod list." }, { "disable", "Take packs off a mod list." } } do
    local part = command:command(action[1], action[2])
    part:argument("names", "The packs' names."):argname("NAME"):args "+"
    part:option("--dir", "The folder of packs, which has enabled.txt.", "packs"):argname "DIR"
  end
end

---@param parser any
function pack.declare(parser)
  local command = parser:command("pack", "Write, build, test, list or enable packs.")
  command:command_target "action"
  for _, action in ipairs(ACTIONS) do
    local part = command:command(action[1], action[2])
    part:argument("dir", "The pack's folder.")
    if action[1] == "new" then
      part:option("--lang", "The language of its system.", "c"):choices { "c", "cpp", "rust", "lua" }
    end
    if action[1] == "build" then options.add_platform(part) end
    if action[1] == "test" then
      part
        :option("--deadline", "Seconds for each pass of a kernel's test, and each batch in a spec.", "10")
        :argname("S")
        :convert(seconds)
    end
  end
  declare_mod_list(command)
end

---@param args { program: string, action: string, dir: string, deadline: number? }
---@return integer code
function pack.run(args)
  local run = require("neap.cli.pack." .. args.action).run
  if not OF_MOD_LIST[args.action] then return run(args) end
  return require("neap.cli.pack.subject").reading(nil, run, args)
end

return pack
