-- Finding the pack that a `neap pack` command is about.
local files = require "neap.base.files"
local languages = require "neap.base.languages"
local resolve = require "neap.packs.resolve"
local search = require "neap.packs.search"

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

return subject
