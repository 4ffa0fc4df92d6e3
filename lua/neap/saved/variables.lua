-- Lists and compares the script variables in saves. A save holds only the variables that were assigned since declaring,
-- and only the changed keys of each table that declaring made.
local comparison = require "neap.saved.comparison"
local entries = require "neap.saved.entries"
local names = require "neap.variables.names"
local render = require "neap.saved.render"
local text = require "neap.base.text"

local variables = {}

local UNCHANGED = "as declared"
local METATABLE = {}
-- Stands for the value that a save doesn't hold. It equals nothing that one does.
local DECLARED = {}
local NO_CHANGES = { count = 0, length = 0, keys = {}, values = {} }

local function fact_of(name, key, value)
  local subject = names.show(name, key == METATABLE and ".(metatable)" or key ~= nil and render.step(key) or nil)
  return { key = "variable\t" .. subject, topic = "variable", subject = subject, value = value }
end

local function rendered(value) return value == DECLARED and UNCHANGED or (render.value(value)) end

---Sorts by the displayed name, since a save's own order means nothing to a reader.
local function by_name(list)
  local sorted, labels = {}, {}
  for i, item in ipairs(list) do
    sorted[i], labels[item] = item, names.show(item.name) .. "\0" .. names.rank(item.name)
  end
  table.sort(sorted, function(a, b) return labels[a] < labels[b] end)
  return sorted
end

---@param image neap.Image
---@param most integer keys of each table
---@return neap.Fact[]
function variables.list(image, most)
  local list = {}
  for _, variable in ipairs(by_name(image.variables)) do
    list[#list + 1] = fact_of(variable.name, nil, rendered(variable.value))
  end
  for _, saved in ipairs(by_name(image.changes)) do
    for i = 1, math.min(saved.count, most) do
      list[#list + 1] = fact_of(saved.name, entries.key(saved, i), rendered(saved.values[i]))
    end
    if saved.count > most then
      list[#list + 1] = fact_of(saved.name, nil, "and " .. text.counted(saved.count - most, "more changed key"))
    elseif saved.count == 0 and saved.meta then
      list[#list + 1] = fact_of(saved.name, METATABLE, rendered(saved.meta))
    end
  end
  return list
end

-- ---- Comparing ----

---@class neap.VariableMatch: neap.Match
---@field name neap.Name
---@field key any in the table of that name; nil for a variable

---Calls `visit` with the items of each name, either of which may be nil.
local function each_name(first, second, visit)
  local ranked, all = { {}, {} }, {}
  for side, list in ipairs { first, second } do
    for _, item in ipairs(list) do
      local rank = names.rank(item.name)
      if not ranked[1][rank] then all[#all + 1] = item end
      ranked[side][rank] = item
    end
  end
  for _, item in ipairs(by_name(all)) do
    local rank = names.rank(item.name)
    visit(item.name, ranked[1][rank], ranked[2][rank])
  end
end

---An id for each entry, which the matching entry of another save has too. Keys that are unnamed tables are matched by
---their order.
local function identify(saved, ids)
  local list, unnamed = {}, 0
  for i = 1, saved.count do
    local key = entries.key(saved, i)
    if type(key) == "table" then
      unnamed = unnamed + (key.kind and 0 or 1)
      local id = key.kind and names.rank(key --[[@as neap.Name]]) or unnamed
      ids[id] = ids[id] or {}
      key = ids[id]
    end
    list[i] = key
  end
  return list
end

local function match_changes(add, name, a, b)
  local first, second, ids, unmatched = a or NO_CHANGES, b or NO_CHANGES, {}, {}
  local other_ids = identify(second, ids)
  for i, id in ipairs(other_ids) do
    unmatched[id] = i
  end
  for i, id in ipairs(identify(first, ids)) do
    local key, at = entries.key(first, i), unmatched[id]
    unmatched[id] = nil
    if at and entries.is_table(key) then add(name, key, key, entries.key(second, at)) end
    if at then
      add(name, key, first.values[i], second.values[at])
    else
      add(name, key, first.values[i], DECLARED)
    end
  end
  for i, id in ipairs(other_ids) do
    if unmatched[id] then add(name, entries.key(second, i), DECLARED, second.values[i]) end
  end
  -- A save stores the metatable of each changed table without saying whether it changed. That is only known if no entry
  -- did.
  if a and b or first.count + second.count == 0 then
    add(name, METATABLE, not a and DECLARED or first.meta, not b and DECLARED or second.meta)
  end
end

---Adds the variables of two saves to a comparison.
---@param compared neap.Comparison
---@param first neap.Image
---@param second neap.Image
---@return neap.VariableMatch[] places those that may differ
function variables.match(compared, first, second)
  local places = {}
  local function add(name, key, a, b)
    ---@type any
    local place = comparison.add(compared, a, b)
    if not place then return end
    places[#places + 1], place.name, place.key = place, name, key
  end
  each_name(
    first.variables,
    second.variables,
    function(name, a, b) add(name, nil, not a and DECLARED or a.value, not b and DECLARED or b.value) end
  )
  each_name(first.changes, second.changes, function(name, a, b) match_changes(add, name, a, b) end)
  return places
end

---Once the comparison has finished, adds the first `most` of the places that differ to a list.
---@param places neap.VariableMatch[]
---@param most integer
---@param differences neap.Difference[]
---@return integer unlisted
function variables.add_differences(places, most, differences)
  local count = 0
  for _, place in ipairs(places) do
    local differs = comparison.differs(place)
    count = count + (differs and 1 or 0)
    if differs and count <= most then
      local difference = fact_of(place.name, place.key, rendered(place.a))
      difference.other = rendered(place.b)
      difference.match = place.a ~= DECLARED and place.b ~= DECLARED and place or nil
      differences[#differences + 1] = difference
    end
  end
  return math.max(0, count - most)
end

return variables
