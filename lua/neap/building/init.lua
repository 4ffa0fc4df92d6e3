-- Compiling a pack's C and C++ files, once for each SIMD level.
local compiler = require "neap.base.compiler"
local ffi = require "ffi"
local languages = require "neap.base.languages"
local libraries = require "neap.packs.libraries"
local opening = require "neap.building.opening"
local scratch = require "neap.base.scratch"
local shell = require "neap.base.shell"

local building = {}

local quote, setting = shell.quote, shell.setting

local LEVELS = ffi.arch == "x64" and { "baseline", "avx2" } or { "baseline" }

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
  local words = { setting(driver.variable, driver.default), "-O3 -g -Wall", setting(driver.flags, "") }
  words[#words + 1] = compiler.ROUNDING .. " -shared -fPIC"
  words[#words + 1] = simd == "avx2" and "-mavx2 -w" or nil
  words[#words + 1] = "-fvisibility=hidden -I " .. quote(compiler.INCLUDE)
  for _, name in ipairs(libraries.sources(pack)) do
    words[#words + 1] = ("-x %s %s"):format(languages.of(name), quote(pack.folder .. "/" .. name))
  end
  words[#words + 1] = ("-Wl,-soname,%s -o %s -lm >&2"):format(mark, quote(output))
  return table.concat(words, " ")
end

local function compile(pack, drafts)
  local mark, driver = libraries.mark(pack), driver_of(pack)
  for _, simd in ipairs(LEVELS) do
    if not shell.succeeds(command(pack, driver, simd, mark, drafts[simd])) then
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
  if not pack.folder or pack.standard or not libraries.sources(pack)[1] then return end
  if not (libraries.choose(pack, "baseline") and libraries.choose(pack, "avx2")) then building.libraries(pack) end
end

return building
