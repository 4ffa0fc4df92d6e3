-- `neap pack build`: compiles a folder's C, C++ or Rust.
local building = require "neap.building"
local libraries = require "neap.packs.libraries"
local platforms = require "neap.base.platforms"
local subject = require "neap.cli.pack.subject"

local build = {}

---@param args table
---@return integer code
function build.run(args)
  local pack = subject.find(args.dir, true)
  if pack.folder ~= pack.path then error(("%s is a file; give a pack's folder"):format(args.dir), 0) end
  if pack.standard then
    io.stderr:write(('"%s" is a standard pack, which is built with Neap itself\n'):format(pack.name))
  elseif not libraries.sources(pack)[1] then
    local buried = libraries.any_source(pack)
    if buried then
      error(('pack "%s": only sources beside pack.lua are built; move %s there'):format(pack.name, buried), 0)
    end
    io.stderr:write(('"%s" has no C, C++ or Rust files, so there is nothing to build\n'):format(pack.name))
  else
    building.announced(pack, platforms[args["for"]] or platforms.HERE)
  end
  return 0
end

return build
