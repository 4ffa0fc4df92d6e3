-- Compares the Lua values of two saves by what they hold, with no recursion and in time that is linear in their size.
--
-- Two tables at the same place in the two saves form a pair, which is compared once however many paths lead to it.
-- Afterwards each difference is propagated to the pairs that refer to it.
local entries = require "neap.saved.entries"
local names = require "neap.variables.names"
local render = require "neap.saved.render"
local tables = require "neap.base.tables"

local comparison = {}

local LONGEST_PATH = 8
-- A table that is shared in one save but not in the other is in several pairs. Comparing those extra pairs may cost at
-- most this many times the saves' size.
local RESHARED_BUDGET = 4
-- Markers in a path, for a step to a table's metatable or into one of its keys.
local METATABLE, KEY = {}, {}

---@class neap.Pair
---@field a neap.SavedTable
---@field b neap.SavedTable
---@field [integer] any each pair that leads here, and after it the key by which it does
---@field differs boolean?
---@field key any the key at which they differ; nil if the tables differ as a whole
---@field inner neap.Pair? the pair at that key
---@field values neap.SavedValue[]? or else the values there
---@field is_reshared boolean? it differs only in that one of the tables is paired with another too

---@class neap.Match two values that may differ
---@field a neap.SavedValue
---@field b neap.SavedValue
---@field pair neap.Pair? if both are tables

---@class neap.Comparison
---@field pairs table<integer, neap.Pair> by the tables' numbers
---@field stride integer more than any table's number in the second save
---@field paired table<neap.SavedTable, true>
---@field queue neap.Pair[]
---@field different neap.Pair[]
---@field reshared neap.Pair[]
---@field budget integer how many more entries of the `reshared` pairs may be compared

---@param first neap.Image
---@param second neap.Image
---@return neap.Comparison
function comparison.new(first, second)
  local size = 0
  for _, list in ipairs { first.tables, first.changes, second.tables, second.changes } do
    for _, saved in ipairs(list) do
      entries.sort(saved)
      size = size + saved.count + 1
    end
  end
  local self = { pairs = {}, paired = {}, queue = {}, different = {}, reshared = {} }
  self.stride, self.budget = #second.tables + 1, size * RESHARED_BUDGET
  return self
end

---Whether two values are equal, given that they are not both tables.
local function is_same(a, b)
  if type(a) ~= "table" or type(b) ~= "table" then return tables.is_identical(a, b) end
  if a.kind and b.kind then return names.rank(a) == names.rank(b) end
  return a.unsaved ~= nil and b.unsaved ~= nil
end

local function mark(self, pair, key, values)
  pair.differs, pair.key, pair.values = true, key, values
  self.different[#self.different + 1] = pair
end

local function pair_of(self, a, b)
  local id = a.number * self.stride + b.number
  if self.pairs[id] then return self.pairs[id] end
  local pair, is_reshared = { a = a, b = b }, self.paired[a] or self.paired[b]
  self.pairs[id], self.paired[a], self.paired[b] = pair, true, true
  if is_reshared then
    self.budget, self.reshared[#self.reshared + 1] = self.budget - math.min(a.count, b.count) - 1, pair
  end
  if is_reshared and self.budget < 0 then
    pair.is_reshared = true
    mark(self, pair)
  else
    self.queue[#self.queue + 1] = pair
  end
  return pair
end

---Whether the values may be equal. If they are tables, that is left to their own pair.
local function follow(self, pair, key, a, b)
  if not (entries.is_table(a) and entries.is_table(b)) then return is_same(a, b) end
  local inner = pair_of(self, a, b)
  inner[#inner + 1] = pair
  inner[#inner + 1] = key
  return true
end

local function find(saved, key)
  for i = 1, saved.count do
    if is_same(entries.key(saved, i), key) then return saved.values[i] end
  end
end

---Marks a pair whose keys are alike up to the Ith, where one table has a key that the other lacks.
local function mark_missing(self, pair, i)
  local a, b = pair.a, pair.b
  if i <= a.count and (i > b.count or find(b, entries.key(a, i)) == nil) then
    return mark(self, pair, entries.key(a, i), { a.values[i], nil })
  end
  mark(self, pair, entries.key(b, i), { nil, b.values[i] })
end

local function compare_pair(self, pair)
  local a, b = pair.a, pair.b
  if a.is_transient ~= b.is_transient then return mark(self, pair) end
  for i = 1, math.max(a.count, b.count) do
    local key = entries.key(a, i)
    if i > a.count or i > b.count or not follow(self, pair, KEY, key, entries.key(b, i)) then
      return mark_missing(self, pair, i)
    end
    if not follow(self, pair, key, a.values[i], b.values[i]) then
      return mark(self, pair, key, { a.values[i], b.values[i] })
    end
  end
  if not follow(self, pair, METATABLE, a.meta, b.meta) then mark(self, pair, METATABLE, { a.meta, b.meta }) end
end

---Adds a value of each save.
---@param self neap.Comparison
---@param a neap.SavedValue
---@param b neap.SavedValue
---@return neap.Match? match nil if they are plainly equal
function comparison.add(self, a, b)
  if entries.is_table(a) and entries.is_table(b) then return { a = a, b = b, pair = pair_of(self, a, b) } end
  return not is_same(a, b) and { a = a, b = b } or nil
end

---Compares all that was added. Tables that are equal but shared differently count only if nothing else differs: one
---variable that refers to another item of a list would otherwise make the list differ too.
---@param self neap.Comparison
function comparison.finish(self)
  for _, pair in ipairs(self.queue) do
    compare_pair(self, pair)
  end
  for _, pair in ipairs(self.different[1] and {} or self.reshared) do
    pair.is_reshared = true
    mark(self, pair)
  end
  for _, inner in ipairs(self.different) do
    for i = 1, #inner, 2 do
      local outer = inner[i]
      if not outer.differs then
        outer.inner = inner
        mark(self, outer, inner[i + 1])
      end
    end
  end
end

---Whether the two values of a match differ. Call it after comparison.finish.
---@param match neap.Match
---@return boolean
function comparison.differs(match) return not match.pair or match.pair.differs == true end

local function step_of(key)
  return key == METATABLE and ".(metatable)" or key == KEY and ".(a key)" or key ~= nil and render.step(key) or ""
end

---The end of the path from a pair to its difference, and that path as text.
local function trace(pair)
  local steps, count = {}, 0
  while true do
    count = count + 1
    if count <= LONGEST_PATH or not pair.inner then steps[#steps + 1] = step_of(pair.key) end
    if count == LONGEST_PATH + 1 and pair.inner then steps[#steps + 1] = "…" end
    if not pair.inner then return pair, table.concat(steps) end
    pair = pair.inner
  end
end

---Says where two values differ, as in `at .items[3]: 1 | 2`. Nil if their short forms already show it.
---@param match neap.Match
---@return string?
function comparison.within(match)
  local first, is_cut = render.value(match.a)
  local second, is_other_cut = render.value(match.b)
  if first ~= second and not (match.pair and (is_cut or is_other_cut)) then return nil end
  local values, path = { match.a, match.b }, ""
  if match.pair then
    local last
    last, path = trace(match.pair)
    if last.is_reshared then return (path == "" and "" or "at " .. path .. ": ") .. "shared differently" end
    values = last.values or { last.a, last.b }
  end
  local a, b = values[1], values[2]
  first, second = render.value(a), render.value(b)
  if first == second and type(a) == "string" and type(b) == "string" then
    local at = 1
    while a:byte(at) == b:byte(at) do
      at = at + 1
    end
    path = ("%s%sbyte %d"):format(path, path == "" and "" or ", ", at)
    first, second = render.value(a:sub(at)), render.value(b:sub(at))
  end
  return path ~= "" and ("at %s: %s | %s"):format(path, first, second) or nil
end

return comparison
