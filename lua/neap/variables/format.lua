-- The bytes of a script's data; docs/formats.md is the contract. They are texts and items, each item a tag and a
-- number, so reading them needs no recursion and can make nothing but plain values.
local buffer = require "string.buffer"
local ffi = require "ffi"

local format = {}

format.TAGS = { NIL = 0, FALSE = 1, TRUE = 2, NUMBER = 3, STRING = 4, TABLE = 5, NAME = 6, UNSAVED = 7 }

---The kinds of name, in the order of their numbers.
format.KINDS = { "root", "variable", "key", "metatable" }

---In place of a table's length: its entries were not saved.
format.TRANSIENT = -1

local WORD = 8
local DOUBLES, BYTES = ffi.typeof "double[?]", ffi.typeof "uint8_t[?]"

---@class neap.Items
---@field count integer
---@field room integer
---@field tags any
---@field numbers any

---@return neap.Items
function format.items() return { count = 0, room = 0 } end

local function grow(items)
  local room = math.max(64, items.room * 2)
  local tags, numbers = BYTES(room), DOUBLES(room)
  if items.count > 0 then
    ffi.copy(tags, items.tags, items.count)
    ffi.copy(numbers, items.numbers, items.count * WORD)
  end
  items.room, items.tags, items.numbers = room, tags, numbers
end

---@param items neap.Items
---@param tag integer
---@param number number
function format.put(items, tag, number)
  local count = items.count
  if count == items.room then grow(items) end
  items.tags[count], items.numbers[count], items.count = tag, number, count + 1
end

local word = ffi.new "uint64_t[1]"

local function put_word(out, number)
  word[0] = number
  out:putcdata(word, WORD)
end

local function pad(out) out:put(("\0"):rep(-#out % WORD)) end

---@param texts string[]
---@param lists neap.Items[]
---@return string
function format.join(texts, lists)
  local out = buffer.new()
  put_word(out, #texts)
  for _, text in ipairs(texts) do
    put_word(out, #text)
    pad(out:put(text))
  end
  for _, items in ipairs(lists) do
    put_word(out, items.count)
    if items.count > 0 then pad(out:putcdata(items.numbers, items.count * WORD):putcdata(items.tags, items.count)) end
  end
  return out:tostring()
end

---@param flaw string
function format.damaged(flaw) error(("it is damaged: in the script's data, %s; use another copy"):format(flaw), 0) end

---The items point into the bytes.
---@param data any a pointer, aligned to 8
---@param size integer
---@param list_count integer
---@return string[] texts
---@return neap.Items[] lists
function format.split(data, size, list_count)
  local bytes, at = ffi.cast("const uint8_t *", data), 0
  local function take(length)
    local start = at
    at = at + length + -length % WORD
    if at > size then format.damaged "it claims more than it holds" end
    return bytes + start
  end
  local function take_count()
    local count = ffi.cast("const uint64_t *", take(WORD))[0]
    if count > size then format.damaged "it claims more than it holds" end
    return tonumber(count)
  end
  local texts, lists = {}, {}
  for i = 1, take_count() do
    local length = take_count()
    texts[i] = ffi.string(take(length), length)
  end
  for i = 1, list_count do
    local count = take_count()
    lists[i] = { count = count, room = count, numbers = ffi.cast("const double *", take(count * WORD)) }
    lists[i].tags = take(count)
  end
  return texts, lists
end

return format
