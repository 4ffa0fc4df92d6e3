-- Lists a pack's kernels without running any of its code. A library's lists are read from the bytes of its file, and a
-- standard pack's from memory.
local disk = require "neap.base.disk"
local ffi = require "ffi"
local files = require "neap.base.files"
local library_files = require "neap.cli.pack.library_files"
local opening = require "neap.building.opening"

local kernels = {}

local BYTE_LIMIT, ITEM_LIMIT = 2 ^ 30, 1e5

local function raw_number(ctype, address) return tonumber(ffi.cast(ctype .. " *", address)[0]) end

---@type neap.PackMemory
local OWN_MEMORY = {
  number = raw_number,
  pointer = function(address) return raw_number("uintptr_t", address) end,
  text = function(address) return ffi.string(ffi.cast("const char *", address)) end,
}

-- The members that are read of each struct: a C type, "text", or the struct that one is a list of.
local MEMBERS = {
  neap_column = { name = "text", type = "int32_t", access = "int32_t" },
  neap_param = { name = "text", value = "double" },
  neap_bundle = { fields = "neap_column", prefab = "text" },
  neap_kernel = {
    name = "text",
    columns = "neap_column",
    params = "neap_param",
    resources = "neap_column",
    lookups = "neap_column",
    bundles = "neap_bundle",
  },
}

---Reads a list that may be NULL, and ends with {0}. An older pack's kernels are smaller, and lack the last members.
local function read_list(reading, struct, start, size)
  local memory, list = reading.memory, {}
  size = size or ffi.sizeof(struct)
  for address = start, start > 0 and math.huge or -1, size do
    local item = {}
    for member, kind in pairs(MEMBERS[struct]) do
      local offset = ffi.offsetof(struct, member)
      local is_pointer = kind == "text" or MEMBERS[kind]
      local pointer = is_pointer and offset < size and memory.pointer(address + offset) or 0
      if not is_pointer then item[member] = memory.number(kind, address + offset) end
      if pointer > 0 and kind == "text" then item[member] = memory.text(pointer) end
      if pointer > 0 and MEMBERS[kind] then item[member] = read_list(reading, kind, pointer) end
    end
    if not (item.name or item.fields or item.prefab) then break end
    list[#list + 1], reading.count = item, reading.count + 1
    if reading.count > ITEM_LIMIT then error(library_files.DAMAGED, 0) end
  end
  return list
end

local function read_library(path)
  local is_small = files.is_file(path) and disk.attributes(path, "size") <= BYTE_LIMIT
  local memory, entry = library_files.read(is_small and assert(files.read(path)) or "")
  local function member(name) return entry + ffi.offsetof("neap_pack", name) end
  local size, name = memory.number("uint32_t", member "kernel_size"), memory.pointer(member "name")
  if size == 0 or name == 0 then error(library_files.COMPUTED, 0) end
  local list = read_list({ memory = memory, count = 0 }, "neap_kernel", memory.pointer(member "kernels"), size)
  return list, memory.text(name)
end

---A library's kernels as plain tables, with the members of neap_kernel, and the name in its NEAP_PACK.
---@param path string
---@return table[]? kernels
---@return string name_or_problem
function kernels.of_library(path)
  local ok, list, name = pcall(read_library, path)
  if ok then return list, name end
  return nil, tostring(list)
end

---@param pack neap.Pack
---@return table[]
function kernels.of_standard(pack)
  return opening.with_kernels(pack, function(baseline)
    local start = tonumber(ffi.cast("uintptr_t", baseline[1]))
    return read_list({ memory = OWN_MEMORY, count = 0 }, "neap_kernel", start)
  end)
end

return kernels
