-- `neap pack new`: writes a small pack to start from.
local disk = require "neap.base.disk"
local files = require "neap.base.files"
local manifest = require "neap.packs.manifest"
local paths = require "neap.base.paths"
local platforms = require "neap.base.platforms"
local shell = require "neap.base.shell"
local templates = require "neap.cli.pack.templates"

local new = {}

---@param args { dir: string, lang: string }
---@return integer code
function new.run(args)
  local folder = paths.normal(args.dir):gsub("(.)/+$", "%1")
  local last = paths.name(files.real(folder) or folder)
  local name = last:gsub("[^%w_%-\128-\255]+", "_")
  if not manifest.is_name(name) then
    error(("%q can't name a pack; use up to 127 letters, digits, _ and -"):format(last), 0)
  end
  if manifest.STANDARD[name] then error(('"%s" is a standard pack; pick another name'):format(name), 0) end
  if files.list(folder)[1] then error(("%s is not empty; pick a new folder"):format(folder), 0) end
  for path, template in pairs(templates[args.lang]) do
    path = folder .. "/" .. path:gsub("@NAME@", name)
    files.make_folder(files.parent(path))
    if not disk.attributes(path) then files.write(path, (template:gsub("@NAME@", name))) end
  end
  local quoted = platforms.IS_WINDOWS and '"' .. folder .. '"' or shell.quote(folder)
  io.stderr:write(('wrote the pack "%s"; next: neap pack test %s\n'):format(name, quoted))
  if name ~= last then io.stderr:write(("for other packs to depend on it, call its folder %s\n"):format(name)) end
  return 0
end

return new
