-- Compiling a pack's C and C++ files, once for each SIMD level.
local compiler = require "neap.base.compiler"
local languages = require "neap.base.languages"
local libraries = require "neap.packs.libraries"
local opening = require "neap.building.opening"
local scratch = require "neap.base.scratch"
local shell = require "neap.base.shell"

local building = {}

local setting, LEVELS = shell.setting, compiler.LEVELS

local C = { name = "C", variable = "CC", default = "cc", flags = "CFLAGS" }
local CXX = { name = "C++", variable = "CXX", default = "c++", flags = "CXXFLAGS" }

---The C++ compiler links its runtime, and also compiles any C beside it.
local function driver_of(pack)
  for _, name in ipairs(libraries.sources(pack)) do
    if languages.of(name) == "c++" then return CXX end
  end
  return C
end

local function command(pack, driver, simd, mark, output)
  local words = shell.words(setting(driver.variable, driver.default))
  local function add(...)
    for _, word in ipairs { ... } do
      words[#words + 1] = word
    end
  end
  add("-O3", "-g", "-Wall")
  shell.words(setting(driver.flags, ""), words)
  shell.words(compiler.ROUNDING .. (simd == "avx2" and " -mavx2 -w" or ""), words)
  add("-shared", "-fPIC", "-fvisibility=hidden", "-I", compiler.INCLUDE)
  for _, name in ipairs(libraries.sources(pack)) do
    add("-x", languages.of(name), pack.folder .. "/" .. name)
  end
  add("-Wl,-soname," .. mark, "-o", output, "-lm")
  return words
end

local function compile(pack, drafts)
  local mark, driver = libraries.mark(pack), driver_of(pack)
  for _, simd in ipairs(LEVELS) do
    local pid, problem = compiler.start(command(pack, driver, simd, mark, drafts[simd]))
    if problem then io.stderr:write(problem, "\n") end
    if not (pid and compiler.wait(pid)) then
      local message = 'pack "%s": %s could not build it; mend what it reports above, or set %s to a %s compiler'
      error(message:format(pack.name, setting(driver.variable, driver.default), driver.variable, driver.name), 0)
    end
  end
  -- What would be refused on loading must not replace a library that works.
  local draft = { name = pack.name, path = drafts.baseline, library = drafts.baseline }
  opening.with_kernels(draft, function() end)
  if draft.name ~= pack.name then
    error(('pack "%s": its NEAP_PACK says "%s"; use one name there and in pack.lua'):format(pack.name, draft.name), 0)
  end
  for _, simd in ipairs(LEVELS) do
    local moved, problem = os.rename(drafts[simd], libraries.path(pack, simd))
    if not moved then error(problem, 0) end
  end
end

---Each library is written in a hidden folder and then renamed, so no world meets half of one.
---@param pack neap.Pack
function building.libraries(pack)
  local drafts, folder, remove = {}, scratch.make(pack.folder .. "/.build-")
  for _, simd in ipairs(LEVELS) do
    drafts[simd] = ("%s/%s.%s.tmp"):format(folder, pack.name, simd)
  end
  local ok, problem = pcall(compile, pack, drafts)
  remove()
  for _, path in pairs(drafts) do
    if not ok then problem = tostring(problem):gsub(path:gsub("%p", "%%%0"), '"' .. pack.name .. '"') end
  end
  if not ok then error(problem, 0) end
  for _, simd in ipairs(LEVELS) do
    io.stderr:write("built ", libraries.path(pack, simd), "\n")
  end
end

---Builds a pack whose library is missing or stale.
---@param pack neap.Pack
function building.refresh(pack)
  if pack.folder ~= pack.path or pack.standard or not libraries.sources(pack)[1] then return end
  if not (libraries.choose(pack, "baseline") and libraries.choose(pack, "avx2")) then building.libraries(pack) end
end

return building
