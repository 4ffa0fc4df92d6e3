-- A shipped game's runtime/ and licences/: Neap, LuaJIT and the libraries that they need, laid out as a build is.
local files = require "neap.base.files"
local paths = require "neap.base.paths"
local platforms = require "neap.base.platforms"
local text = require "neap.base.text"
local tree = require "neap.cli.ship.tree"

local runtime = {}

local HOW_TO_GET = "unpack neap-%s-windows-x86_64.zip, which `./dev package --for windows` makes in Neap's checkout, "
  .. "and name its folder with --runtime"
local COMMON = "/usr/share/common-licenses/"
local OF_WINDOWS = { "neap.exe", "neap_core.dll", "lua51.dll", "lfs.dll", "cjson.dll", "lua", "neap_home" }

---Raises unless a folder has Neap for Windows, built from the source that this one was. Any other would translate
---bodies to other C, and so not find the baked ones.
---@param folder string?
function runtime.check_windows(folder)
  local function refuse(cause) error(cause .. "; " .. HOW_TO_GET:format(require("neap").version), 0) end
  if not folder then return refuse "shipping for Windows needs Neap for Windows" end
  for _, name in ipairs(OF_WINDOWS) do
    if not files.real(folder .. "/" .. name) then refuse(("%s has no %s"):format(folder, name)) end
  end
  if files.read(folder .. "/neap_home/revision") ~= files.read(files.HOME .. "/revision") then
    refuse(("%s was built from other sources than this Neap"):format(folder))
  end
end

---Copies neap_home/, but for the packs that a user has installed there and the parts that go elsewhere.
local function copy_home(home, out)
  local standard = require("neap.packs.manifest").STANDARD
  local apart = { licences = true, ["neap-shipped"] = true, ["neap_serve.so"] = true, lib = true, page = true }
  tree.copy(home, out .. "/runtime/neap_home", function(_, name)
    local pack = name:match "^packs/([^/]*)"
    return not (apart[name] or pack and (not standard[pack] or name:find "/spec$"))
  end)
  tree.copy(home .. "/licences", out .. "/licences")
end

---Copies the licence of the package that a file of the system came from, and those that Debian's only names.
local function add_licence(path, out)
  local real = files.real(path) or path
  -- dpkg may know a file of /usr/lib as one of /lib.
  local owner = tree.output { "dpkg-query", "--search", (real:gsub("^/usr/", "*/")) } or ""
  local name = owner:match "^[^:, ]+"
  local terms = name and files.read(("/usr/share/doc/%s/copyright"):format(name))
  if not terms then
    return text.complain(("found no licence for %s; add it to licences/ before you pass the game on"):format(path))
  end
  files.write(("%s/licences/%s.txt"):format(out, name), terms)
  for stem in terms:gsub("License: ", COMMON):gmatch(COMMON:gsub("%-", "%%-") .. "([%w.-]*%w)") do
    local common = COMMON .. stem
    if files.is_file(common) then files.copy(common, ("%s/licences/%s.txt"):format(out, stem)) end
  end
end

-- These must be the player's own, as the graphics driver's libraries are built against them.
local OF_EVERY_SYSTEM = { libc = true, libm = true, libdl = true, libpthread = true, librt = true, libgcc_s = true }

---Copies a file of the system's, with its licence.
local function borrow(path, out, place)
  if files.real(out .. "/runtime/" .. place) then return end
  tree.copy(path, out .. "/runtime/" .. place)
  add_licence(path, out)
end

---Copies one of Neap's programs or libraries, and the libraries that it needs into `folder`.
local function add_with_libraries(path, out, place, folder)
  tree.copy(path, out .. "/runtime/" .. place)
  local listing = tree.output { "ldd", path } or error(("ldd can't list the libraries of %s"):format(path), 0)
  for name, found in listing:gmatch "(lib[^%s/]+) => ([^\n]+) %(0x" do
    if not OF_EVERY_SYSTEM[name:match "^[^.]*"] then borrow(found, out, folder .. "/" .. name) end
  end
end

local function module_file(name, path)
  return package.searchpath(name, path) or error(("the Lua module %s is missing; install it"):format(name), 0)
end

local function add_linux(out, has_server)
  copy_home(files.HOME, out)
  tree.copy(files.parent(module_file("neap", package.path)), out .. "/runtime/lua/neap")
  add_with_libraries(module_file("neap_core", package.cpath), out, "neap_core.so", "neap_home/lib")
  -- LuaJIT lies apart, for the launcher to put before the older one that a system's LÖVE may have.
  add_with_libraries(files.HOME .. "/neap-shipped", out, "neap", "luajit")
  if has_server then
    add_with_libraries(files.HOME .. "/neap_serve.so", out, "neap_home/neap_serve.so", "neap_home/lib")
    tree.copy(files.HOME .. "/page", out .. "/runtime/neap_home/page")
  end
  for name, path in pairs { lfs = package.cpath, cjson = package.cpath, argparse = package.path } do
    local file = module_file(name, path)
    borrow(file, out, (path == package.path and "lua/" or "") .. paths.name(file))
  end
end

local function add_windows(out, folder)
  for _, name in ipairs(OF_WINDOWS) do
    if name ~= "neap_home" then tree.copy(folder .. "/" .. name, out .. "/runtime/" .. name) end
  end
  copy_home(folder .. "/neap_home", out)
end

---@param job neap.Shipment
function runtime.add(job)
  if job.platform == platforms.windows then return add_windows(job.out, job.args.runtime) end
  add_linux(job.out, job.args.serve)
end

return runtime
