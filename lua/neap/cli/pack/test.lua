-- `neap pack test`: runs a pack's own specs, then the kernel tester on each kernel.
local building = require "neap.building"
local children = require "neap.cli.children"
local ffi = require "ffi"
local files = require "neap.base.files"
local opening = require "neap.building.opening"
local subject = require "neap.cli.pack.subject"
local text = require "neap.base.text"
local C = require("neap.base.native").C

local test = {}

---Runs the pack's specs from its folder. They get a process of their own, since a kernel may crash it.
local function run_specs(pack, program, seconds)
  local roots = {}
  for _, name in ipairs(pack.folder and files.list(pack.folder) or {}) do
    if name == "spec" or name:find "_spec%.lua$" then roots[#roots + 1] = "./" .. name end
  end
  if not roots[1] then
    print "no specs"
    return true
  end
  if not package.searchpath("busted.runner", package.path) then
    text.complain "the pack's specs need busted; install lua-busted, or `luarocks --lua-version 5.1 install busted`"
    return false
  end
  local runner = "neap.cli.pack.runner"
  return children.run(children.lua(program, runner, pack.folder, tostring(seconds), pack.name, unpack(roots)))
end

local function partner(kernels, name)
  for _, kernel in ipairs(kernels or {}) do
    if ffi.string(kernel.name) == name then return kernel end
  end
end

local function try_kernels(pack, baseline, avx2, seconds)
  local failed = {}
  ---@type any
  local verdict = ffi.new "neap_error"
  for _, kernel in ipairs(baseline) do
    local name = ffi.string(kernel.name)
    local twin, passed, message = partner(avx2, name), false, "the AVX2 library lacks it"
    if twin or not avx2 then
      passed = C.neap_bridge_test_kernel(kernel, twin, seconds, verdict)
      message = ffi.string(verdict.message)
    end
    local line = ("%-4s %s.%s%s"):format(passed and "ok" or "FAIL", pack.name, name, message:gsub("^.", ": %0"))
    print(text.printable(line))
    if not passed then failed[#failed + 1] = text.printable(pack.name .. "." .. name) end
  end
  if baseline[1] and not avx2 then print "this processor has no AVX2, so only the baseline was tried" end
  return failed
end

---@param args { program: string, dir: string, deadline: number }
---@return integer code
function test.run(args)
  local pack = subject.find(args.dir, true)
  building.refresh(pack)
  return opening.with_kernels(pack, function(baseline, avx2)
    local specs_passed = run_specs(pack, args.program, args.deadline)
    local failed = try_kernels(pack, baseline, avx2, args.deadline)
    if not specs_passed then table.insert(failed, 1, "its specs") end
    if failed[1] then error(('pack "%s" failed: %s'):format(pack.name, table.concat(failed, ", ")), 0) end
    return 0
  end)
end

return test
