-- The `neap` command: reads the command line, and hands it to one of the commands.
local ffi = require "ffi"
local text = require "neap.base.text"

ffi.cdef "int ferror(void *file);"

local cli = {}

---@class neap.Command
---@field declare fun(parser: any) adds the command to the argparse parser
---@field run fun(args: table): integer returns the exit code; an error that it raises is exit 1
---@field conflict (fun(args: table): string?)? says what is wrong with the options together

-- Each is a neap.Command in the module neap.cli.NAME.
local COMMANDS =
  { "run", "plan", "lua", "pack", "bake", "ship", "check", "sweep", "inspect", "repl", "serve", "types" }

---@param name string
---@return neap.Command
local function command(name) return (require("neap.cli." .. name)) end

local function refuse(parser, message)
  io.stderr:write(parser:get_usage(), "\n\n")
  text.complain(message)
  os.exit(2, true)
end

local function print_version()
  print(("neap %s (%s)"):format(require("neap").version, jit.version))
  os.exit(0, true)
end

-- argparse would take the number in `--seed -5` for an option.
local function join_negatives(arguments)
  local joined = {}
  for _, word in ipairs(arguments) do
    if word:find "^%-%.?%d" and (joined[#joined] or ""):find "^%-%-[%w-]+$" then
      joined[#joined] = joined[#joined] .. "=" .. word
    else
      joined[#joined + 1] = word
    end
  end
  return joined
end

local function parse(arguments)
  local parser = require "argparse"("neap", "Runs worlds of entities, components and systems, declared in Lua.")
  parser:command_target "command"
  parser:help_max_width(100)
  parser:epilog "`neap COMMAND --help` lists a command's options."
  parser:flag("--version", "Show the version and exit."):action(print_version)
  parser.error = refuse
  -- Loading every command would be most of a short run.
  local is_named = (" " .. table.concat(COMMANDS, " ") .. " "):find(" " .. tostring(arguments[1]) .. " ", 1, true)
  for _, name in ipairs(COMMANDS) do
    if not is_named or name == arguments[1] then command(name).declare(parser) end
  end
  local args = parser:parse(join_negatives(arguments))
  local conflict = command(args.command).conflict
  local problem = require("neap.cli.options").clash(args) or conflict and conflict(args)
  if problem then refuse(parser, problem) end
  return args
end

---For a Lua state that is Neap's alone. Each Lua system has loops of its own, and on reaching a limit LuaJIT drops all
---compiled code. A side trace through views costs as much as hundreds of exits, so it is made later than by default.
function cli.tune_jit() jit.opt.start("maxtrace=60000", "maxmcode=131072", "hotexit=100") end

---@param arguments string[] with the program's path at 0
---@return integer code
function cli.main(arguments)
  cli.tune_jit()
  _G.arg = arguments

  -- What follows `lua FILE` is the file's own, so argparse must not see it.
  local verbatim = arguments[1] == "lua" and arguments[2] and not arguments[2]:find "^%-."
  local args = verbatim and { command = "lua", file = arguments[2], args = { unpack(arguments, 3) } }
    or parse(arguments)
  args.program = arguments[0]

  local done, result = pcall(command(args.command).run, args)
  local _, problem = io.stdout:flush()
  -- A write that has failed may leave nothing to flush. musl writes the first line at once.
  if not problem and ffi.C.ferror(io.stdout) ~= 0 then problem = "some of the output was lost" end
  if done and not problem then return result end
  text.complain(done and "can't write to stdout: " .. problem or tostring(result))
  return 1
end

return cli
