-- `neap pack test`: runs a pack's own specs, then the kernel tester on each kernel.
local building = require "neap.building"
local children = require "neap.cli.children"
local ffi = require "ffi"
local files = require "neap.base.files"
local opening = require "neap.building.opening"
local scratch = require "neap.base.scratch"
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

local function named(kernels, name)
  for _, kernel in ipairs(kernels or {}) do
    if ffi.string(kernel.name) == name then return kernel end
  end
end

---Tries one kernel, and writes the verdict to a file. It is called in a process of its own, since on Windows the
---tester has only a thread to run the kernel in.
---@param pack neap.Pack
---@param name string
---@param seconds number
---@param path string
function test.try_kernel(pack, name, seconds, path)
  opening.with_kernels(pack, function(baseline, avx2)
    local twin, verdict = named(avx2, name), ffi.new "neap_error" --[[@as any]]
    if avx2 and not twin then return files.write(path, "FAIL the AVX2 library lacks it") end
    local passed = C.neap_bridge_test_kernel(named(baseline, name), twin, seconds, verdict)
    files.write(path, (passed and "ok " or "FAIL ") .. ffi.string(verdict.message))
    -- A kernel that was cut short may hold a lock that closing the world needs.
    C.neap_bridge_leave(0)
  end)
end

---@return string[] failed
local function try_kernels(folder, pack, names, args)
  local failed, log, path = {}, folder .. "/log", folder .. "/verdict"
  local plain =
    { name = pack.name, path = pack.path, folder = pack.folder, library = pack.library, standard = pack.standard }
  for _, name in ipairs(names) do
    files.write(path, "FAIL it ended the process; use neap_fail instead")
    local arguments = { plain, name, args.deadline, path }
    local call = { module = "neap.cli.pack.test", name = "try_kernel", arguments = arguments }
    children.finish(children.call(log, args.program, call))
    io.stdout:write(files.read(log) or "")
    local verdict, message = assert(files.read(path)):match "^(%a+) (.*)$"
    print(text.printable(("%-4s %s.%s%s"):format(verdict, pack.name, name, message:gsub("^.", ": %0"))))
    if verdict ~= "ok" then failed[#failed + 1] = text.printable(pack.name .. "." .. name) end
  end
  return failed
end

---@param args { program: string, dir: string, deadline: number }
---@return integer code
function test.run(args)
  local pack, names = subject.find(args.dir, true), {}
  building.refresh(pack)
  local has_avx2 = opening.with_kernels(pack, function(baseline, avx2)
    for i, kernel in ipairs(baseline) do
      names[i] = ffi.string(kernel.name)
    end
    return avx2 ~= nil
  end)
  local specs_passed = run_specs(pack, args.program, args.deadline)
  local failed = scratch.within(files.temporary_folder() .. "/neap-test-", try_kernels, pack, names, args)
  if names[1] and not has_avx2 then print "this processor has no AVX2, so only the baseline was tried" end
  if not specs_passed then table.insert(failed, 1, "its specs") end
  if failed[1] then error(('pack "%s" failed: %s'):format(pack.name, table.concat(failed, ", ")), 0) end
  return 0
end

return test
