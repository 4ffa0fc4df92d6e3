-- The image: all that a compiled body captures, as one array of doubles in the layout that captures.lua has planned.
--
-- Before each run, the variables are read again and the tables' fingerprints are compared. A table that has changed is
-- written again, in place if it fits. What that leaves unused is dropped once it is half of the image.
--
-- A cell that is always whole, such as a tag or an address, holds its sum with WHOLE. The number is then the
-- cell's low bits, which the kernel needn't convert. The first cell has the image's size.
local bit = require "bit"
local core = require("neap.base.native").core
local ffi = require "ffi"
local library = require "neap.code.library"
local marks = require "neap.data.marks"
local order = require "neap.code.order"
local shapes = require "neap.compile.shapes"
local slices = require "neap.compile.slices"
local tables = require "neap.base.tables"
local types = require "neap.compile.types"

---A table's record in one class.
---@class neap.ImageRecord
---@field class neap.Class
---@field map table
---@field address integer
---@field is_constant boolean? it, or a table that holds it, is marked so
---@field blocks table<neap.Entry, integer[]>? where each entry's array is, and its size

---@class neap.DataImage
---@field holder any what the core reads the array's address from
---@field misfit string? the place whose shape has changed, after a refresh that failed
---@field plan neap.ImagePlan
---@field program { params: number[], texts: string[] }
---@field cells any
---@field used integer
---@field capacity integer
---@field weight integer the cells, records and strings that it has been given
---@field first_weight integer
---@field ids table<string, integer>
---@field texts string[]
---@field records table<neap.Class, table<any, neap.ImageRecord>> by table; a single class has its one under `true`
---@field waiting neap.ImageRecord[]
---@field maps table[] those to watch, with their fingerprints and records
---@field prints number[]
---@field watched table<table, neap.ImageRecord[]>
---@field identities table<table, integer>
local Image = {}
Image.__index = Image

-- The kernel takes an address for a 32-bit integer.
local MOST_CELLS = 2 ^ 28

local WHOLE = 2 ^ 52 + 2 ^ 51

-- As in prelude.h. No Lua number has these bits.
local HOLE = ffi.new("int64_t[1]", -1)

local NONE, NO_FINGERPRINT = {}, 0 / 0

local function misfit(node) error({ misfit = node.path }, 0) end

---Lets ticks run while a candidate's image is first built. A table that they change is written again by the next
---refresh, even if it has been changed back by then.
local function pause(self)
  for _, at in ipairs(slices.pause() and core.changed(self.maps, self.prints) or NONE) do
    self.prints[at] = NO_FINGERPRINT
  end
end

local function take(self, count)
  local address = self.used
  self.used, self.weight = address + count, self.weight + count
  if self.used > MOST_CELLS then error({ misfit = "what it captures, which is over 2 GiB," }, 0) end
  if self.used > self.capacity then
    local cells = ffi.new("double[?]", self.used * 2)
    if self.cells then ffi.copy(cells, self.cells, address * 8) end
    self.cells, self.capacity = cells, self.used * 2
  end
  return address
end

local function id_of(self, text)
  if not self.ids[text] then
    self.texts[#self.texts + 1], self.ids[text], self.weight = text, #self.texts + 1, self.weight + 1
  end
  return self.ids[text]
end

local function identity_of(self, map)
  if not self.identities[map] then
    self.identities[map], self.weight = self.weight, self.weight + 1
  end
  return self.identities[map]
end

local function address_of(self, class, map, is_constant)
  local layout = self.plan.layouts[class]
  if not layout then return 1 end -- any address but 0, which is nil's
  self.records[class] = self.records[class] or {}
  local key = class.is_single or map
  local record = self.records[class][key]
  if record and record.map == map then return record.address end
  local address = class.is_single and 0 or take(self, layout.size)
  record = { class = class, map = map, address = address, is_constant = is_constant or marks.constant[map] }
  self.records[class][key], self.waiting[#self.waiting + 1], self.weight = record, record, self.weight + 1
  if not record.is_constant then
    if not self.watched[map] then
      self.maps[#self.maps + 1], self.prints[#self.maps + 1], self.watched[map] = map, core.fingerprint(map), {}
    end
    table.insert(self.watched[map], record)
  end
  return address
end

local function write(self, cell, address, value, is_constant)
  local node, kind, data = cell.node, shapes.kind_of(value), 0
  local tag = cell.tags[kind or shapes.is_data(value) and (node.class or false) or value] or misfit(node)
  if cell.pinned and not tables.is_identical(value, cell.pinned) then misfit(node) end
  if kind == types.NUMBER then
    data = value
  elseif kind == types.STRING then
    for _, allowed in ipairs(self.plan.pins[node] or NONE) do
      if not allowed[value] then misfit(node) end
    end
    data = id_of(self, value)
  elseif tag == cell.tags[node.class] then
    data = address_of(self, node.class, value, is_constant)
  end
  if cell.width > 0 then self.cells[address + cell.width - 1] = cell.tags[types.NUMBER] and data or data + WHOLE end
  if value == nil and cell.tags[types.NUMBER] and not cell.has_tag then ffi.copy(self.cells + address, HOLE, 8) end
  if cell.has_tag then self.cells[address] = tag + WHOLE end
end

local function block(self, record, entry, size)
  record.blocks = record.blocks or {}
  local held = record.blocks[entry]
  if not held or held[2] < size then
    size = held and math.ceil(size * 1.5) or size
    record.blocks[entry] = { take(self, size), size }
  end
  return record.blocks[entry][1]
end

local function put(self, address, ...)
  for i = 1, select("#", ...) do
    self.cells[address + i - 1] = select(i, ...) + WHOLE
  end
end

---Each writes one kind of entry, at `at`.
---@type table<string, fun(self: neap.DataImage, record: neap.ImageRecord, entry: neap.Entry, at: integer)>
local FORMS = {}

function FORMS.keys(self, record, entry, at)
  for i, key in ipairs(entry.keys) do
    pause(self)
    write(self, entry.cell, at + (i - 1) * entry.cell.width, rawget(record.map, key), record.is_constant)
  end
end

---A table's entries of one type of key, by the numbers that the kernel has for those keys.
---@return number[] keys
---@return table<number, any> values
local function numbered(self, map, key_type)
  local keys, values = {}, {}
  for key, value in next, map do
    if type(key) == key_type then
      keys[#keys + 1] = key_type == "string" and id_of(self, key)
        or key_type == "table" and identity_of(self, key)
        or key
      values[keys[#keys]] = value
    end
  end
  return keys, values
end

---@return table values
---@return number? low
---@return number? high
local function dense_keys(self, map, key_type)
  if key_type == "number" then return map, shapes.dense_range(map) end
  local ids, values = numbered(self, map, key_type)
  local low, high = ids[1] or 1, 0
  for _, id in ipairs(ids) do
    low, high = math.min(low, id), math.max(high, id)
  end
  return values, low, high
end

-- The address that key 0 would have, the first key, and the key after the last, at which there is a nil.
function FORMS.dense(self, record, entry, at)
  local cell = entry.cell --[[@as neap.Cell]]
  local map, low, high = dense_keys(self, record.map, entry.key_type)
  if not low then misfit(cell.node) end
  local origin = block(self, record, entry, (high - low + 2) * cell.width) - low * cell.width
  for key = low, high + 1 do
    pause(self)
    write(self, cell, origin + key * cell.width, rawget(map, key), record.is_constant)
  end
  put(self, at, origin, low, high + 1)
end

local MIXER = ffi.cast("uint64_t", 0x9e3779b9) * 2 ^ 32 + 0x7f4a7c15
local pun = ffi.new "union { double number; uint64_t bits; }" --[[@as any]]

---Where search_keys in captures.h starts to look.
local function first_place(key, size)
  pun.number = key == 0 and 0 or key
  local mixed = pun.bits
  for _ = 1, 2 do
    mixed = bit.bxor(mixed, bit.rshift(mixed, 32)) * MIXER
  end
  return tonumber(bit.rshift(bit.rshift(mixed, 32) * size, 32))
end

-- The address of the values; that of the hash table of their keys; and its size. An empty place has a nil value.
function FORMS.hashed(self, record, entry, at)
  local cell = entry.cell --[[@as neap.Cell]]
  local keys, values = numbered(self, record.map, entry.key_type)
  local size, placed = #keys * 2 + 1, {}
  for _, key in ipairs(keys) do
    pause(self)
    local place = first_place(key, size)
    while placed[place] do
      place = (place + 1) % size
    end
    placed[place] = key
  end
  local first = block(self, record, entry, size + size * cell.width)
  for place = 0, size - 1 do
    pause(self)
    self.cells[first + place] = placed[place] or (0 / 0)
    write(self, cell, first + size + place * cell.width, values[placed[place]], record.is_constant)
  end
  put(self, at, first + size, first, size)
end

-- The address of the keys and values in turn, which end with two nils.
function FORMS.pairs(self, record, entry, at)
  local width, count = entry.key_cell.width + entry.cell.width, 0
  for _ in next, record.map do
    count = count + 1
  end
  local first = block(self, record, entry, (count + 1) * width)
  local function write_pair(key, value, place)
    write(self, entry.key_cell, first + (place - 1) * width, key, record.is_constant)
    write(self, entry.cell, first + (place - 1) * width + entry.key_cell.width, value, record.is_constant)
  end
  shapes.each_pair(record.map, write_pair)
  write_pair(nil, nil, count + 1)
  put(self, at, first)
end

function FORMS.metatable(self, record, entry, at) write(self, entry.cell, at, debug.getmetatable(record.map)) end

function FORMS.length(self, record, _, at) put(self, at, #record.map) end

function FORMS.count(self, record, _, at) put(self, at, (select(2, order.keys(record.map, true)))) end

function FORMS.identity(self, record, _, at) put(self, at, identity_of(self, record.map)) end

function FORMS.fixed_length(_, record, entry)
  if #record.map ~= entry.length then misfit(record.class.node) end
end

function FORMS.fixed_keys(_, record, entry)
  for key in next, record.map do
    if not entry.keys[key] then misfit(record.class.node) end
  end
end

local function write_waiting(self)
  while self.waiting[1] do
    pause(self)
    local record = table.remove(self.waiting)
    if self.records[record.class][record.class.is_single or record.map] == record then
      for _, entry in ipairs(self.plan.layouts[record.class]) do
        FORMS[entry.form](self, record, entry, record.address + entry.offset)
      end
    end
  end
end

---As text_hash in strings.h.
local function hash(text)
  local sum = 0
  for i = 1, #text do
    sum = (sum * 65599 + text:byte(i)) % 2 ^ 32
  end
  return sum
end

local function write_texts(self)
  local count = #self.texts
  local size = count * 2 + 1
  local start = take(self, 2 + count + size)
  self.cells[start], self.cells[start + 1] = count, size
  for id, text in ipairs(self.texts) do
    pause(self)
    local at, slot = take(self, 2 + math.floor(#text / 8)), hash(text) % size
    self.cells[at], self.cells[start + 1 + id] = #text, at - start
    ffi.copy(self.cells + at + 1, text)
    while self.cells[start + 2 + count + slot] ~= 0 do
      slot = (slot + 1) % size
    end
    self.cells[start + 2 + count + slot] = id
  end
  self.cells[self.plan.texts - 1] = start
end

local function build(self)
  local program = self.program
  self.cells, self.used, self.capacity, self.weight = nil, 0, 0, 0
  self.ids, self.texts, self.records, self.waiting, self.identities = {}, {}, {}, {}, {}
  self.maps, self.prints, self.watched = {}, {}, {}
  -- A vectorised loop loads from address 0 for the rows that don't need the value, at any offset in a record.
  local longest = 0
  for _, layout in pairs(self.plan.layouts) do
    longest = math.max(longest, layout.size)
  end
  take(self, #program.params + longest + 4)
  for i, number in ipairs(program.params) do
    self.cells[i - 1] = number
  end
  for _, text in ipairs(program.texts) do
    id_of(self, text)
  end
  for _, root in ipairs(self.plan.roots) do
    write(self, root.cell, root.offset, root.read())
  end
  write_waiting(self)
  if self.plan.texts then write_texts(self) end
  self.first_weight = self.weight
end

---Returns whether the image had better be built again.
local function update(self)
  local text_count = #self.texts
  for _, root in ipairs(self.plan.roots) do
    if not root.is_fixed then write(self, root.cell, root.offset, root.read()) end
  end
  for _, at in ipairs(self.maps[1] and core.changed(self.maps, self.prints) or NONE) do
    self.prints[at] = core.fingerprint(self.maps[at])
    for _, record in ipairs(self.watched[self.maps[at]]) do
      self.waiting[#self.waiting + 1] = record
    end
  end
  write_waiting(self)
  return self.weight > self.first_weight * 2 + 1024 or self.plan.texts and #self.texts > text_count
end

---Brings the image up to date. False if the data no longer has the shape that the kernel was compiled for.
---@return boolean
function Image:refresh()
  -- A table that doesn't fit may be one that the body no longer reaches, which building again leaves out.
  local ok, problem = false, nil
  if self.cells and not self.misfit then
    ok, problem = pcall(update, self)
  end
  if not ok or problem then
    ok, problem = pcall(build, self)
  end
  if not ok and type(problem) ~= "table" then error(problem, 0) end
  ---@cast problem table
  if ok then put(self, 0, self.used) end
  self.holder[0], self.misfit = self.cells, not ok and problem.misfit or nil
  return ok
end

---The name of a part of the library that the kernel has built in, and that has been replaced.
---@return string?
function Image:find_replaced()
  for _, root in ipairs(self.plan.roots) do
    if root.is_steady and not root.cell.tags[root.read() or false] then return root.cell.node.path end
  end
end

---The same for one that world code may replace while it runs.
---@return string?
function Image:find_assigned()
  for _, root in ipairs(self.plan.roots) do
    if root.is_steady and library.is_assigned(root.cell.node.path) then return root.cell.node.path end
  end
end

---Whether anything in it can change between runs. It must have been refreshed.
---@return boolean
function Image:can_change()
  for _, root in ipairs(self.plan.roots) do
    if not root.is_fixed then return true end
  end
  return self.maps[1] ~= nil
end

---An image that is empty until it is refreshed.
---@param program neap.Checker
---@return neap.DataImage
function Image.new(program)
  local self = { plan = program.plan, program = { params = program.params, texts = program.texts } }
  self.holder = ffi.new "const double *[1]"
  return setmetatable(self, Image)
end

return Image
