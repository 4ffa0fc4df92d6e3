-- `neap pack info`: a pack's manifest, and what each kernel asks of a world.
local building = require "neap.building"
local ffi = require "ffi"
local field_types = require "neap.data.field_types"
local native = require "neap.base.native"
local opening = require "neap.building.opening"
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

---Loops over a C list that may be NULL, and ends with {0}.
local function items(list, is_item)
  local index = -1
  return function()
    index = index + 1
    if list ~= nil and is_item(list[index]) then return list[index], index end
  end
end

local function is_named(item) return item.name ~= nil end

local function say_columns(label, columns)
  for column in items(columns, is_named) do
    local kind, access = TYPES[tonumber(column.type)] or "?", ACCESSES[tonumber(column.access)] or "?"
    say("  %-9s %-24s %-7s %s", label, ffi.string(column.name), kind, access)
  end
end

local function say_kernel(pack, kernel)
  print()
  say("%s.%s", pack.name, ffi.string(kernel.name))
  say_columns("column", kernel.columns)
  say_columns("resource", kernel.resources)
  say_columns("lookup", kernel.lookups)
  for bundle, index in items(kernel.bundles, function(item) return item.fields ~= nil or item.prefab ~= nil end) do
    if bundle.prefab ~= nil then say("  %-9s %-24s prefab", "bundle " .. index, ffi.string(bundle.prefab)) end
    say_columns("bundle " .. index, bundle.fields)
  end
  for param in items(kernel.params, is_named) do
    say("  %-9s %-24s %s", "param", ffi.string(param.name), param.value)
  end
end

---@param args { dir: string }
---@return integer code
function info.run(args)
  local pack = subject.find(args.dir)
  building.refresh(pack)
  return opening.with_kernels(pack, function(kernels)
    say("%s%s%s", pack.name, pack.version and " " .. pack.version or "", pack.standard and " (standard)" or "")
    if pack.description then say("%s", pack.description) end
    for _, dependency in ipairs(pack.depends) do
      say("depends on %s", dependency.text)
    end
    if not kernels[1] then say "no kernels" end
    for _, kernel in ipairs(kernels) do
      say_kernel(pack, kernel)
    end
    return 0
  end)
end

return info
