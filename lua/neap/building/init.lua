-- Compiling a pack's sources, once for each SIMD level.
local compiler = require "neap.base.compiler"
local disk = require "neap.base.disk"
local libraries = require "neap.packs.libraries"
local opening = require "neap.building.opening"
local platforms = require "neap.base.platforms"
local scratch = require "neap.base.scratch"
local toolchains = require "neap.building.toolchains"

local building = {}

---What would be refused on loading must not replace a library that works.
local function try_loading(pack, path)
  local draft = { name = pack.name, path = path, library = path }
  opening.with_kernels(draft, function() end)
  if draft.name ~= pack.name then
    error(('pack "%s": its NEAP_PACK says "%s"; use one name there and in pack.lua'):format(pack.name, draft.name), 0)
  end
end

local function compile(pack, drafts, platform, folder)
  local toolchain = toolchains.of(pack)
  for _, words in ipairs(toolchain.commands(pack, drafts, platform, folder)) do
    local pid, problem = compiler.start(words)
    if problem then io.stderr:write(problem, "\n") end
    if not (pid and compiler.wait(pid)) then
      local message = 'pack "%s": %s could not build it; mend what it reports above, or set %s to a %s compiler'
      error(message:format(pack.name, words[1], compiler.variable(toolchain.variable, platform), toolchain.name), 0)
    end
  end
  if platform == platforms.HERE then try_loading(pack, drafts.baseline) end
  for _, simd in ipairs(compiler.levels(platform)) do
    local moved, problem = disk.rename(drafts[simd], libraries.path(pack, simd, platform))
    if not moved then error(problem, 0) end
  end
end

---Each library is written in a hidden folder and then renamed, so no world meets half of one.
---@param pack neap.Pack
---@param platform neap.Platform
function building.libraries(pack, platform)
  local drafts, folder, remove = {}, scratch.make(pack.folder .. "/.build-")
  for _, simd in ipairs(compiler.levels(platform)) do
    drafts[simd] = ("%s/%s.%s.tmp"):format(folder, libraries.mark(pack), simd)
  end
  local ok, problem = pcall(compile, pack, drafts, platform, folder)
  remove()
  for _, path in pairs(drafts) do
    if not ok then problem = tostring(problem):gsub(path:gsub("%p", "%%%0"), '"' .. pack.name .. '"') end
  end
  if not ok then error(problem, 0) end
end

---Builds them, and says so.
---@param pack neap.Pack
---@param platform neap.Platform
function building.announced(pack, platform)
  building.libraries(pack, platform)
  for _, simd in ipairs(compiler.levels(platform)) do
    io.stderr:write("built ", libraries.path(pack, simd, platform), "\n")
  end
end

---Builds a pack whose library is missing or stale.
---@param pack neap.Pack
function building.refresh(pack)
  if pack.folder ~= pack.path or pack.standard or not libraries.sources(pack)[1] then return end
  if libraries.choose(pack, "baseline") and libraries.choose(pack, "avx2") then return end
  building.announced(pack, platforms.HERE)
end

return building
