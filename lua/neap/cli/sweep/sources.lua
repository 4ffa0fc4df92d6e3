-- The code that a run loads, as digests: the script, its modules, and its packs with their libraries.
-- A file in the script's folder goes by its path from there, so that a project can be moved.
local environment = require "neap.code.environment"
local files = require "neap.base.files"
local native = require "neap.base.native"

local sources = {}

---@param path string
---@return string
function sources.digest_file(path)
  local text = files.read(path)
  return text and native.digest(text) or "missing"
end

local function home(script) return (assert(files.real(files.beside(script) .. ".")):gsub("/?$", "/", 1)) end

---@param script string
---@param name string as `watch` reported it
---@return string
function sources.path(script, name) return name:find "^/" and name or home(script) .. name end

---Links are left in the name, so that pointing one elsewhere counts as a change.
local function name_of(folder, path)
  local parent, base = path:match "^(.-)([^/]*)$"
  local whole = (files.real(parent .. ".") or parent):gsub("/?$", "/", 1) .. base
  return whole:sub(1, #folder) == folder and whole:sub(#folder + 1) or whole
end

---Has `report` called for each file of code that this process loads from now on.
---@param script string
---@param report fun(name: string, digest: string)
function sources.watch(script, report)
  local folder, seen = home(script), {}
  local function note(path)
    if type(path) ~= "string" or seen[path] or not files.is_file(path) then return end
    seen[path] = true
    report(name_of(folder, path), sources.digest_file(path))
  end
  note(script)
  function environment.on_read(path)
    if path:sub(1, #files.HOME + 1) ~= files.HOME .. "/" then note(path) end
  end
  table.insert(package.loaders, 1, function(name)
    if name:find "^neap%." then return end
    note((package.searchpath(name, package.cpath)))
  end)

  local loading = require "neap.packs.loading"
  local load_packs = loading.load
  rawset(loading, "load", function(state, requests)
    load_packs(state, requests)
    for _, pack in pairs(state.packs.loaded) do
      note(pack.library)
    end
  end)
end

return sources
