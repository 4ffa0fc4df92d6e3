-- `neap plan`: shows how a script's systems will run, without running them.
local C = require("neap.base.native").C
local ffi = require "ffi"
local script = require "neap.cli.script"

local plan = {}

---@param parser any
function plan.declare(parser)
  local command = parser:command("plan", "Show the systems' order, what runs together and where, and why.")
  script.declare(command)
  command:flag("--all", "Also say why reports, and run bodies with no loop, are not compiled.")
  command:mutex(command:flag("--dot", "Write a Graphviz graph."), command:flag("--json", "Write JSON."))
end

local function entries_of(world)
  script.check_params(world)
  return world:plan()
end

---@param args table
---@return integer code
function plan.run(args)
  local format = require("neap.cli.plan." .. (args.dot and "dot" or args.json and "json" or "listing"))
  local stdout = C.neap_bridge_divert_stdout(false)
  local output = format.render(script.with_world(args, { threads = 1 }, entries_of), args.all)
  if not C.neap_bridge_write(stdout, output, #output) then
    error(("can't write to stdout (error %d)"):format(ffi.errno()), 0)
  end
  return 0
end

return plan
