-- Gathering the marks of a layer that draws a relation: two for each link whose ends both match the view.
local errors = require "neap.base.errors"
local ffi = require "ffi"
local relations = require "neap.access.relations"
local C = require("neap.base.native").C

local links = {}

-- As for other layers, each has code of its own.
local GATHER = [[
local given, codes, checked, follow, is_symmetric = ...
local x, y, size, color = given.x, given.y, given.size, given.color
local ends, places, marks, count
local function locate(e)
  count = count + 1
  ends[count].x, ends[count].y, places[e.id] = %s, %s, count
end
local function join(e)
  local from = places[e.id]
  for target, link in follow(e.id) do
    local to = places[target]
    local value = to and (from <= to or not is_symmetric) and %s
    if value then
      local first, second = marks[count], marks[count + 1]
      first.x, first.y, first.size, first.value = ends[from].x, ends[from].y, %s, value
      second.x, second.y, second.size, second.value = ends[to].x, ends[to].y, first.size, value
      count = count + 2
    end
  end
end
return function(each, room_for_ends, room)
  ends, places, marks, count = room_for_ends, {}, room, 0
  each(locate)
  count = 0
  each(join)
  ends, places, marks = nil, nil, nil
  return count
end]]

---@class neap.Links
---@field relation neap.Schema
---@field gather fun(each: fun(body: function), ends: any, marks: any): integer

---@param state neap.State
---@param relation neap.Schema
---@param expressions string[] for x, y, the value and the size
---@param ... any the view, the codes of its colours, and the check of what its functions return
---@return neap.Links
function links.make(state, relation, expressions, ...)
  local given, codes, checked = ...
  local function follow(id) return relations.links(state, id, relation.name, true) end
  local make = assert(load(GATHER:format(unpack(expressions)), errors.GENERATED, "t", {}))
  return { relation = relation, gather = make(given, codes, checked, follow, relation.symmetric) }
end

---Fills `sheet.marks`, which it makes or enlarges, and sets `sheet.count`.
---@param state neap.State
---@param layer neap.Layer
---@param sheet neap.Sheet
function links.gather(state, layer, sheet)
  local self, entities, most = assert(layer.links), 0, 0
  local function each(body) state.world:each(layer.query, body) end
  each(function(e)
    entities, most = entities + 1, most + 2 * C.neap_bridge_links(state.bridge, self.relation.id, e.id, true)
  end)
  if most >= sheet.room then
    sheet.room = math.floor(most * 1.25) + 1
    sheet.marks = ffi.new("neap_mark[?]", sheet.room)
  end
  sheet.count = self.gather(each, ffi.new("neap_mark[?]", entities + 1), sheet.marks)
end

return links
