-- Takes save files apart and puts them together as docs/formats.md describes them, with none of the engine's code.
local ffi = require "ffi"
local support = require "spec.support"

if not pcall(ffi.typeof, "save_files_word") then
  ffi.cdef [[
    typedef union { char text[8]; uint64_t number; } save_files_word;
    uint64_t XXH3_64bits(const void *data, size_t size);
    size_t ZSTD_compress(void *to, size_t capacity, const void *from, size_t size, int level);
    size_t ZSTD_findFrameCompressedSize(const void *from, size_t size);
    uint64_t ZSTD_getFrameContentSize(const void *from, size_t size);
    size_t ZSTD_decompress(void *to, size_t capacity, const void *from, size_t size);
  ]]
end
local xxhash, zstd = ffi.load "xxhash", ffi.load "zstd"

local files = {}

function files.word(number) return ffi.string(ffi.new("uint64_t[1]", number), 8) end

local function word_at(text, at) return tonumber(ffi.new("save_files_word", { text:sub(at, at + 7) }).number) end

local function checksum(text) return files.word(xxhash.XXH3_64bits(text, #text)) end

function files.body(path) return files.unpack(support.read(path)) end

function files.unpack(file)
  local size = word_at(file, 17)
  local body = ffi.new("char[?]", size)
  assert(zstd.ZSTD_decompress(body, size, file:sub(49), #file - 48) == size)
  return ffi.string(body, size)
end

function files.pack(text)
  local room = ffi.new("char[?]", #text + 1000)
  return ffi.string(room, zstd.ZSTD_compress(room, #text + 1000, text, #text, 1))
end

---A file with sound checksums. `claims` may give another `format` or `size`.
function files.file(body, claims)
  claims = claims or {}
  local packed = files.pack(body)
  local header = "\137NEAP\r\n\26"
    .. files.word(claims.format or 2)
    .. files.word(claims.size or #body)
    .. files.word(#packed)
    .. checksum(packed)
  return header .. checksum(header) .. packed
end

function files.section(tag, essential, content)
  return tag .. (essential and "\1" or "\0") .. "\0\0\0" .. files.word(#content) .. content
end

---The body with each section's content replaced by what `edit(tag, content)` gives, if anything.
function files.edit(body, edit)
  local sections, at = {}, 1
  while at <= #body do
    local tag, size = body:sub(at, at + 3), word_at(body, at + 8)
    local content = body:sub(at + 16, at + 15 + size)
    sections[#sections + 1] = files.section(tag, true, edit(tag, content) or content)
    at = at + 16 + size
  end
  return table.concat(sections)
end

---The content with its word of that number, from 1, replaced.
function files.with_word(content, number, value)
  return content:sub(1, number * 8 - 8) .. files.word(value) .. content:sub(number * 8 + 1)
end

---The delta with a sound checksum, and each part replaced by what `edit(number, part)` gives, if anything. Part 0 is
---the header from its tick on, 1 to 4 are streams, unpacked, and 5 is the last frame.
function files.edit_delta(delta, edit)
  local parts, rest = { edit(0, delta:sub(25, 96)) or delta:sub(25, 96) }, delta:sub(97)
  for number = 1, 4 do
    local packed = tonumber(zstd.ZSTD_findFrameCompressedSize(rest, #rest))
    local room = ffi.new("char[?]", zstd.ZSTD_getFrameContentSize(rest, #rest))
    local stream = ffi.string(room, zstd.ZSTD_decompress(room, ffi.sizeof(room), rest, packed))
    parts[number + 1], rest = files.pack(edit(number, stream) or stream), rest:sub(packed + 1)
  end
  local covered = table.concat(parts) .. (edit(5, rest) or rest)
  return delta:sub(1, 16) .. checksum(covered) .. covered
end

return files
