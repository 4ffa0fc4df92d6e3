-- `neap pack info`: a pack's manifest, and what each kernel asks of a world. It neither builds nor loads a library.
local field_types = require "neap.data.field_types"
local kernels = require "neap.cli.pack.kernels"
local libraries = require "neap.packs.libraries"
local native = require "neap.base.native"
local subject = require "neap.cli.pack.subject"
local tables = require "neap.base.tables"
local text = require "neap.base.text"

local info = {}

local TYPES, ACCESSES = tables.shallow(field_types.names), {}
TYPES[0] = "tag"
for name in ("read write optional with without sum min max up carry replace"):gmatch "%S+" do
  ACCESSES[native.C["NEAP_" .. name:upper()]] = name
end

local say = text.say

local function say_columns(label, columns)
  for _, column in ipairs(columns or {}) do
    say("  %-9s %-24s %-7s %s", label, column.name, TYPES[column.type] or "?", ACCESSES[column.access] or "?")
  end
end

local function say_kernel(pack, kernel)
  print()
  say("%s.%s", pack.name, kernel.name)
  say_columns("column", kernel.columns)
  say_columns("resource", kernel.resources)
  say_columns("lookup", kernel.lookups)
  for i, bundle in ipairs(kernel.bundles or {}) do
    if bundle.prefab then say("  %-9s %-24s prefab", "bundle " .. i - 1, bundle.prefab) end
    say_columns("bundle " .. i - 1, bundle.fields)
  end
  for _, param in ipairs(kernel.params or {}) do
    say("  %-9s %-24s %s", "param", param.name, param.value)
  end
end

local function say_manifest(pack)
  say("%s%s%s", pack.name, pack.version and " " .. pack.version or "", pack.standard and " (standard)" or "")
  if pack.description then say("%s", pack.description) end
  if pack.trusted then say "asks to run outside the sandbox" end
  for _, dependency in ipairs(pack.depends) do
    say("depends on %s", dependency.text)
  end
  for _, conflict in ipairs(pack.conflicts) do
    say("conflicts with %s", conflict.text)
  end
  for _, name in ipairs(pack.after) do
    say("comes after %s", name)
  end
  for _, key in ipairs(tables.sorted_keys(pack.exports or {})) do
    if type(key) == "string" then say("exports %s", key) end
  end
end

---@return table[]? list
---@return string? problem
local function kernels_of(pack)
  if pack.standard then return kernels.of_standard(pack) end
  local path, problem = pack.library, nil
  if pack.folder then
    path, problem = libraries.choose(pack, "baseline")
  end
  if not path then return not problem and {} or nil, problem end
  local list, name = kernels.of_library(path)
  if not list then return nil, ("%s: %s"):format(path, name) end
  if pack.folder and name ~= pack.name then
    return nil, ('its NEAP_PACK says "%s"; use one name there and in pack.lua'):format(name)
  end
  pack.name = name
  return list
end

---@param args { dir: string }
---@return integer code
function info.run(args)
  local pack = subject.find(args.dir)
  local list, problem = kernels_of(pack)
  say_manifest(pack)
  if not list then error(('can\'t list the kernels of the pack "%s": %s'):format(pack.name, problem), 0) end
  if not list[1] then say "no kernels" end
  for _, kernel in ipairs(list) do
    say_kernel(pack, kernel)
  end
  return 0
end

return info
