-- Reads a pack's library, an ELF or a PE file, as the memory that it would have once loaded. None of its code runs, and
-- every read has a check of its bounds.
local ffi = require "ffi"

local library_files = {}

---@class neap.PackMemory
---@field number fun(ctype: string, address: number): number
---@field pointer fun(address: number): number
---@field text fun(address: number): string

library_files.DAMAGED = "it is damaged, or is no library for 64-bit Linux or Windows"
library_files.COMPUTED = "its lists are only filled in as it loads; `neap pack test` loads it, and names its kernels"

local DAMAGED, ENTRY = library_files.DAMAGED, "neap_pack_entry"
local NAME_LIMIT, SECTION_LIMIT = 1024, 1000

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

---@param sections { address: number, size: number, offset: number, is_mapped: boolean }[]
---@param relocated table<number, number> the pointers that are not in the file's bytes
---@return neap.PackMemory
local function memory_of(bytes, sections, relocated)
  local function offset_of(address)
    for _, section in ipairs(sections) do
      local within = address - section.address
      if section.is_mapped and within >= 0 and within < section.size then return section.offset + within end
    end
    error(library_files.COMPUTED, 0)
  end
  local memory = {}
  function memory.number(ctype, address) return number_in(bytes, ctype, offset_of(address)) end
  function memory.pointer(address) return relocated[address] or memory.number("uint64_t", address) end
  function memory.text(address) return text_in(bytes, offset_of(address)) end
  return memory
end

local RELA, NOBITS, DYNSYM, ALLOCATED = 4, 8, 11, 2
local ELF_SECTION_BYTES, SYMBOL_BYTES, RELA_BYTES = 64, 24, 24

---The first section of each type, and all of them in order.
local function elf_sections(bytes)
  local first, all, start = {}, {}, number_in(bytes, "uint64_t", 40)
  for i = 0, math.min(number_in(bytes, "uint16_t", 60), SECTION_LIMIT) - 1 do
    local function field(ctype, offset) return number_in(bytes, ctype, start + i * ELF_SECTION_BYTES + offset) end
    local section = { type = field("uint32_t", 4), address = field("uint64_t", 16), link = field("uint32_t", 40) }
    section.offset, section.size = field("uint64_t", 24), field("uint64_t", 32)
    section.is_mapped = bit.band(field("uint32_t", 8), ALLOCATED) ~= 0 and section.type ~= NOBITS
    first[section.type], all[i + 1] = first[section.type] or section, section
  end
  return first, all
end

---As if it were loaded at address 0.
local function read_elf(bytes)
  local first, sections = elf_sections(bytes)
  local symbols, relocations = first[DYNSYM] or error(DAMAGED, 0), first[RELA] or { offset = 0, size = 0 }
  local names, relocated, entry = sections[symbols.link + 1] or error(DAMAGED, 0), {}, nil
  local function symbol_value(at) return number_in(bytes, "uint64_t", at + 8) end
  for at = symbols.offset, symbols.offset + symbols.size - 1, SYMBOL_BYTES do
    if text_in(bytes, names.offset + number_in(bytes, "uint32_t", at)) == ENTRY then entry = at end
  end
  -- A pointer is a symbol's value and an addend, and symbol 0 has the value 0. With no entry here, it is in place.
  for at = relocations.offset, relocations.offset + relocations.size - 1, RELA_BYTES do
    local symbol = symbols.offset + number_in(bytes, "uint32_t", at + 12) * SYMBOL_BYTES
    relocated[number_in(bytes, "uint64_t", at)] = symbol_value(symbol) + number_in(bytes, "uint64_t", at + 16)
  end
  return memory_of(bytes, sections, relocated), entry and symbol_value(entry)
end

local PE_64_BITS, PE_SECTION_BYTES = 0x20B, 40

---As if it were loaded at the address that it asks for, where its pointers need no change.
local function read_pe(bytes)
  local header = number_in(bytes, "uint32_t", 60)
  local function field(ctype, offset) return number_in(bytes, ctype, header + offset) end
  if bytes:sub(header + 1, header + 4) ~= "PE\0\0" or field("uint16_t", 24) ~= PE_64_BITS then error(DAMAGED, 0) end
  local base, sections = field("uint64_t", 48), {}
  if base > 2 ^ 48 then error(DAMAGED, 0) end
  for i = 1, math.min(field("uint16_t", 6), SECTION_LIMIT) do
    local at = 24 + field("uint16_t", 20) + (i - 1) * PE_SECTION_BYTES
    local address, size, offset = field("uint32_t", at + 12), field("uint32_t", at + 16), field("uint32_t", at + 20)
    sections[i] = { address = base + address, size = size, offset = offset, is_mapped = true }
  end
  local memory, exports = memory_of(bytes, sections, {}), field("uint32_t", 136)
  if exports == 0 then return memory, nil end
  local function word(address) return memory.number("uint32_t", base + address) end
  local values, names, ordinals = word(exports + 28), word(exports + 32), word(exports + 36)
  for i = 0, math.min(word(exports + 24), 2 ^ 16) - 1 do
    if memory.text(base + word(names + 4 * i)) == ENTRY then
      return memory, base + word(values + 4 * memory.number("uint16_t", base + ordinals + 2 * i))
    end
  end
  return memory, nil
end

---It raises unless the bytes are a pack's library.
---@param bytes string
---@return neap.PackMemory
---@return number address of its neap_pack
function library_files.read(bytes)
  local read = bytes:find "^\127ELF\2\1" and read_elf or bytes:find "^MZ" and read_pe or error(DAMAGED, 0)
  local memory, entry = read(bytes)
  return memory, entry or error("it is not a Neap pack; end its source with NEAP_PACK", 0)
end

return library_files
