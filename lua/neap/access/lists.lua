-- The views of list fields, which act as Lua's own lists do, but can have no holes. Every change is made whole or not
-- at all. An element is copied as it is stored.
local errors = require "neap.base.errors"
local list_records = require "neap.access.list_records"
local values = require "neap.data.values"
local C = require("neap.base.native").C

---Where one kind of view finds a list: see accessors.lua. The functions take the view.
---@class neap.ListPart: neap.Accessor
---@field check fun(view: any) refuses a view that is no longer good
---@field check_write fun(view: any)
---@field places (fun(view: any): any)[] a pointer to the handle of each column
---@field moves boolean the view is good only during one loop or run
---@field tidy fun() follows each write
---@field assign_group function

local lists = {}

local ALL = 2 ^ 32 - 1
local floor, max = math.floor, math.max

---@param list neap.Member
---@param key any
function lists.refuse_key(list, key)
  errors.fail("%s is a list, so its index is a number, not %s", list.path, errors.show(key))
end

---@param list neap.Member
---@param index any
---@param count any the list's length
function lists.refuse_index(list, index, count)
  errors.fail("%s can't have an element %s, as its length is %s; a list has no holes", list.path, index, count)
end

---@param list neap.Member
---@param index any
function lists.refuse_hole(list, index)
  errors.fail(
    "%s can't have nil as its element %s, which would leave a hole; use table.remove, or assign {}",
    list.path,
    index
  )
end

---@param list neap.Member
function lists.refuse_sort(list) errors.fail("%s changed its length while it was being sorted", list.path) end

local function is_within(index, count) return index >= 1 and index <= count and index == floor(index) end

---Adds the functions that read a list and change its length.
local function add_basics(state, part, list)
  local bridge, columns, places, first = state.bridge, list.columns, part.places, list.columns[1]

  local function count_of(view, i)
    return (C.neap_bridge_list_count(bridge, first.owner.id, first.index + i - 1, places[i](view)[0]))
  end

  function part.length(view)
    part.check(view)
    local count = count_of(view, 1)
    -- A loop here would end the trace of the body.
    if columns[2] then count = max(count, count_of(view, 2)) end
    if columns[3] then count = max(count, count_of(view, 3)) end
    for i = 4, #columns do
      count = max(count, count_of(view, i))
    end
    return count
  end

  function part.handle(view, i)
    part.check(view)
    return places[i](view)[0]
  end

  function part.copy(view)
    local held = {}
    for i = 1, #columns do
      held[i - 1] = part.handle(view, i)
    end
    return (values.read_list(state, list, held))
  end

  ---A plain copy of one element.
  function part.item(view, index)
    if not list.members then
      local number = C.neap_bridge_list_get(bridge, first.owner.id, first.index, places[1](view)[0], index - 1)
      return (values.decode(state, first.element, number))
    end
    local numbers = {}
    for i, field in ipairs(columns) do
      numbers[i] = C.neap_bridge_list_get(bridge, field.owner.id, field.index, places[i](view)[0], index - 1)
    end
    return (values.decode_item(state, list, numbers, 1, 1))
  end

  function part.splice(view, at, removed, added, numbers)
    local id = first.owner.id
    for i = 1, columns[2] and #columns or 0 do
      local place = places[i](view)
      if not C.neap_bridge_list_prepare(bridge, id, columns[i].index, place, at - 1, removed, added) then
        errors.native(state)
      end
    end
    for i = 1, #columns do
      local place, own = places[i](view), numbers and numbers + (i - 1) * added
      if not C.neap_bridge_list_splice(bridge, id, columns[i].index, place, at - 1, removed, added, own) then
        errors.native(state)
      end
    end
  end
end

---Adds the functions by which the views of its records stay with them.
local function add_following(state, part, list)
  local log = list.members and list_records.log(list)

  ---Whether there may be such views.
  function part.is_followed() return log and log.era == state.era end

  function part.note(view, at, removed, added, gone, order)
    if not part.is_followed() then return end
    local place = part.places[1](view)
    list_records.note(log, { place = place, at = at, removed = removed, added = added, gone = gone, order = order })
  end
end

local function add_elements(state, part, list)
  local bridge, first = state.bridge, list.columns[1]
  local item_at = list.members and list_records.viewer(state, part, list) or part.item

  function part.get(view, key)
    local count = part.length(view)
    if type(key) ~= "number" then return type(key) ~= "nil" and lists.refuse_key(list, key) or nil end
    if is_within(key, count) then return (item_at(view, key)) end
    return nil
  end

  local function writable_length(view, index)
    local count = part.length(view)
    part.check_write(view)
    if type(index) ~= "number" then lists.refuse_key(list, index) end
    return count
  end

  ---Stores a value in place of `removed` elements, which is 0 or 1.
  local function put(view, index, count, removed, value)
    if not is_within(index, count + 1) then lists.refuse_index(list, index, count) end
    local numbers = values.encode_item(state, list, value)
    if not list.members and (removed == 1 or index > count) then
      local place = part.places[1](view)
      if not C.neap_bridge_list_set(bridge, first.owner.id, first.index, place, index - 1, numbers[0]) then
        errors.native(state)
      end
    else
      local gone = removed == 1 and part.is_followed() and { part.item(view, index) } or nil
      part.splice(view, index, removed, 1, numbers)
      if index <= count then part.note(view, index, removed, 1, gone) end
    end
    part.tidy()
  end

  local function take(view, index)
    local item = part.item(view, index)
    part.splice(view, index, 1, 0)
    if part.is_followed() then part.note(view, index, 1, 0, { item }) end
    part.tidy()
    return item
  end

  function part.set(view, key, value)
    local count = writable_length(view, key)
    if type(value) ~= "nil" then return put(view, key, count, key <= count and 1 or 0, value) end
    if is_within(key, count - 1) then lists.refuse_hole(list, key) end
    if key == count and count > 0 then take(view, key) end
  end

  function part.insert(view, ...)
    local given, index, value = select("#", ...), ...
    if given ~= 1 and given ~= 2 then errors.fail "wrong number of arguments to 'insert'" end
    if given == 1 then
      index, value = part.length(view) + 1, index
    end
    local count = writable_length(view, index)
    if type(value) ~= "nil" then return put(view, index, count, 0, value) end
    if is_within(index, count) then lists.refuse_hole(list, index) end
  end

  function part.remove(view, index)
    local count = writable_length(view, type(index) == "nil" and 0 or index)
    if is_within(index or count, count) then return (take(view, index or count)) end
  end
end

local function add_wholes(state, part, list)
  local on_demand = {}

  function on_demand.__index(kept, index)
    local numbers = {}
    for i, field in ipairs(list.columns) do
      numbers[i] = C.neap_bridge_list_get(state.bridge, field.owner.id, field.index, kept.held[i], index - 1)
    end
    kept[index] = values.decode_item(state, list, numbers, 1, 1)
    return kept[index]
  end

  ---A copy of a list of records. No list is collected during a run, so then its handles do.
  local function keep(view)
    if not state.running then return part.copy(view) end
    local held = {}
    for i = 1, #list.columns do
      held[i] = C.neap_bridge_list_copy(state.bridge, part.handle(view, i))
    end
    return setmetatable({ held = held }, on_demand)
  end

  function part.assign(view, given)
    local count = part.length(view)
    part.check_write(view)
    local source = values.alike_list(list, given) --[[@as any]]
    if source then source.check(given) end
    if source and source.places[1](given) == part.places[1](view) then return end
    local gone = count > 0 and part.is_followed() and keep(view)
    for i = 1, source and #list.columns or 0 do
      part.places[i](view)[0] = C.neap_bridge_list_copy(state.bridge, source.handle(given, i))
    end
    if not source then
      local numbers, added = values.encode_list(state, list, given)
      part.splice(view, 1, ALL, added, numbers)
    end
    if gone then part.note(view, 1, count, part.length(view), gone) end
    part.tidy()
  end

  function part.sort(view, precedes)
    local items, was, order = part.copy(view), {}, {}
    part.check_write(view)
    for i = 1, list.members and #items or 0 do
      was[items[i]] = i
    end
    -- Called from here, it would name this line for an order that is not one.
    local is_sorted, problem = pcall(table.sort, items, precedes)
    if problem == "invalid order function for sorting" then errors.fail(problem) end
    if not is_sorted then error(problem, 0) end
    if part.length(view) ~= #items then lists.refuse_sort(list) end
    local numbers, count = values.encode_list(state, list, items)
    part.splice(view, 1, ALL, count, numbers)
    for i = 1, list.members and count or 0 do
      order[was[items[i]]] = i
    end
    part.note(view, 1, count, count, nil, order)
    part.tidy()
  end
end

---Makes a part the accessor of its list.
---@param state neap.State
---@param part neap.ListPart
---@param list neap.Member
function lists.complete(state, part, list)
  part.list = list
  for _, add in ipairs { add_basics, add_following, add_elements, add_wholes } do
    add(state, part, list)
  end
end

return lists
