-- Lists a pack's kernels without running any of its code. A library's lists are read from the bytes of its ELF file,
-- each with a check of its bounds, and a standard pack's from memory.
local disk = require "neap.base.disk"
local ffi = require "ffi"
local files = require "neap.base.files"
local opening = require "neap.building.opening"

local kernels = {}

---@class neap.PackMemory
---@field number fun(ctype: string, address: number): number
---@field pointer fun(address: number): number
---@field text fun(address: number): string

local BYTE_LIMIT, ITEM_LIMIT, NAME_LIMIT = 2 ^ 30, 1e5, 1024
local RELA, NOBITS, DYNSYM, ALLOCATED = 4, 8, 11, 2
local SECTION_BYTES, SYMBOL_BYTES, RELA_BYTES = 64, 24, 24
local DAMAGED = "it is damaged, or is no library for 64-bit Linux"
local COMPUTED = "its lists are only filled in as it loads; `neap pack test` loads it, and names its kernels"

local function raw_number(ctype, address) return tonumber(ffi.cast(ctype .. " *", address)[0]) end

---@type neap.PackMemory
local OWN_MEMORY = {
  number = raw_number,
  pointer = function(address) return raw_number("uintptr_t", address) end,
  text = function(address) return ffi.string(ffi.cast("const char *", address)) end,
}

local function number_in(bytes, ctype, at)
  local value = ffi.new(ctype .. "[1]")
  local size = ffi.sizeof(value) --[[@as integer]]
  if at + size > #bytes then error(DAMAGED, 0) end
  ffi.copy(value, bytes:sub(at + 1, at + size), size)
  return tonumber(value[0]) --[[@as number]]
end

local function text_in(bytes, at)
  return at < #bytes and bytes:sub(at + 1, at + NAME_LIMIT):match "^%Z*" or error(DAMAGED, 0)
end

---The first section of each type, and all of them in order.
local function sections_of(bytes)
  if not bytes:find "^\127ELF\2\1" then error(DAMAGED, 0) end
  local first, all, start = {}, {}, number_in(bytes, "uint64_t", 40)
  for i = 0, math.min(number_in(bytes, "uint16_t", 60), 1000) - 1 do
    local function field(ctype, offset) return number_in(bytes, ctype, start + i * SECTION_BYTES + offset) end
    local section = { type = field("uint32_t", 4), address = field("uint64_t", 16), link = field("uint32_t", 40) }
    section.offset, section.size = field("uint64_t", 24), field("uint64_t", 32)
    section.is_mapped = bit.band(field("uint32_t", 8), ALLOCATED) ~= 0 and section.type ~= NOBITS
    first[section.type], all[i + 1] = first[section.type] or section, section
  end
  return first, all
end

---The memory that a library would have if it were loaded at address 0, and the address of its neap_pack.
---@return neap.PackMemory
---@return number
local function library_memory(bytes)
  local first, sections = sections_of(bytes)
  local symbols, relocations = first[DYNSYM] or error(DAMAGED, 0), first[RELA] or { offset = 0, size = 0 }
  local names, relocated, entry = sections[symbols.link + 1] or error(DAMAGED, 0), {}, nil
  local function symbol_value(at) return number_in(bytes, "uint64_t", at + 8) end
  for at = symbols.offset, symbols.offset + symbols.size - 1, SYMBOL_BYTES do
    if text_in(bytes, names.offset + number_in(bytes, "uint32_t", at)) == "neap_pack_entry" then entry = at end
  end
  -- A pointer is a symbol's value and an addend, and symbol 0 has the value 0. With no entry here, it is in place.
  for at = relocations.offset, relocations.offset + relocations.size - 1, RELA_BYTES do
    local symbol = symbols.offset + number_in(bytes, "uint32_t", at + 12) * SYMBOL_BYTES
    relocated[number_in(bytes, "uint64_t", at)] = symbol_value(symbol) + number_in(bytes, "uint64_t", at + 16)
  end
  local function offset_of(address)
    for _, section in ipairs(sections) do
      local within = address - section.address
      if section.is_mapped and within >= 0 and within < section.size then return section.offset + within end
    end
    error(COMPUTED, 0)
  end
  local memory = {}
  function memory.number(ctype, address) return number_in(bytes, ctype, offset_of(address)) end
  function memory.pointer(address) return relocated[address] or memory.number("uint64_t", address) end
  function memory.text(address) return text_in(bytes, offset_of(address)) end
  return memory, symbol_value(entry or error("it is not a Neap pack; end its source with NEAP_PACK", 0))
end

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
    if reading.count > ITEM_LIMIT then error(DAMAGED, 0) end
  end
  return list
end

local function read_library(path)
  local is_small = files.is_file(path) and disk.attributes(path, "size") <= BYTE_LIMIT
  local memory, entry = library_memory(is_small and assert(files.read(path)) or "")
  local function member(name) return entry + ffi.offsetof("neap_pack", name) end
  local size, name = memory.number("uint32_t", member "kernel_size"), memory.pointer(member "name")
  if size == 0 or name == 0 then error(COMPUTED, 0) end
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
