-- Finding the pack that a `neap pack` command is about.
local current = require "neap.code.current"
local errors = require "neap.base.errors"
local files = require "neap.base.files"
local languages = require "neap.base.languages"
local manifest = require "neap.packs.manifest"
local neap = require "neap"
local paths = require "neap.base.paths"
local resolve = require "neap.packs.resolve"
local search = require "neap.packs.search"
local states = require "neap.data.state"
local versions = require "neap.packs.versions"
local C = require("neap.base.native").C

local subject = {}

---Calls a function that reads manifests. They run as the code of an empty world, which limits their time and memory.
---@generic T
---@param trust string[]? the packs whose manifests may run outside the sandbox
---@param body fun(...: any): T
---@param ... any
---@return T
function subject.reading(trust, body, ...)
  local world = neap.world { threads = 1, trust = trust }
  local state = states.idle(world, "pack")
  if not C.neap_bridge_guard(state.bridge) then errors.native(state) end
  local ok, result = pcall(current.call, state, {}, body, ...)
  world:close()
  if not ok then error(result, 0) end
  return result
end

---The pack in a folder, a bare library, or a pack by its name.
---@param given string
---@param is_authors boolean? its code is about to be built or run anyway, so it is trusted if it asks to be
---@return neap.Pack
function subject.find(given, is_authors)
  local path = files.real(given) or not paths.has_folder(given) and search.by_name(given, search.folders { "packs" })
  if not path then error(("%s: no such folder; `neap pack new` writes a pack to start from"):format(given), 0) end
  path = path:gsub("/pack%.lua$", "")
  if not files.is_folder(path) and (languages.of(path) or path:find "%.h$") then
    error(("%s is a source file; give its pack's folder"):format(given), 0)
  end
  local trust = is_authors and { (versions.split(paths.name(path))) } or nil
  return subject.reading(trust, resolve.read, resolve.new { "packs" }, path)
end

---A name for the mod list. A shell completes one as "packs/air/" or "packs/air-1.0.zip".
---@param given string
---@return string
function subject.name(given)
  local file = paths.name((paths.normal(given):gsub("/+$", "")))
  local name = manifest.is_name(file) and file or versions.split(paths.library_stem(file) or file)
  if manifest.is_name(name) then return name end
  error(("'%s' is not a pack's name; `neap pack list` has them"):format(given), 0)
end

return subject
