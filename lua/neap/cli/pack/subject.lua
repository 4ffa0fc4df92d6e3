-- Finding the pack that a `neap pack` command is about.
local files = require "neap.base.files"
local languages = require "neap.base.languages"
local manifest = require "neap.packs.manifest"
local resolve = require "neap.packs.resolve"
local search = require "neap.packs.search"
local versions = require "neap.packs.versions"

local subject = {}

---The pack in a folder, a bare library, or a pack by its name.
---@param given string
---@return neap.Pack
function subject.find(given)
  local path = files.real(given) or not given:find "/" and search.by_name(given, search.folders { "packs" })
  if not path then error(("%s: no such folder; `neap pack new` writes a pack to start from"):format(given), 0) end
  path = path:gsub("/pack%.lua$", "")
  if not files.is_folder(path) and (languages.of(path) or path:find "%.h$") then
    error(("%s is a source file; give its pack's folder"):format(given), 0)
  end
  return resolve.read(resolve.new { "packs" }, path)
end

---A name for the mod list. A shell completes one as "packs/air/" or "packs/air-1.0.zip".
---@param given string
---@return string
function subject.name(given)
  local file = given:gsub("/+$", ""):match "[^/]*$"
  local name = manifest.is_name(file) and file or versions.split((file:gsub("%.so$", "")))
  if manifest.is_name(name) then return name end
  error(("'%s' is not a pack's name; `neap pack list` has them"):format(given), 0)
end

return subject
