-- Lists what a save holds as "facts", each a key and a value, and finds where two saves differ. A save is read by
-- loading it into a world that declares nothing, which keeps all of it as carried data.
local C = require("neap.base.native").C
local comparison = require "neap.saved.comparison"
local decode = require "neap.variables.decode"
local errors = require "neap.base.errors"
local ffi = require "ffi"
local neap = require "neap"
local objects = require "neap.data.objects"
local render = require "neap.saved.render"
local states = require "neap.data.state"
local origin = require "neap.data.origin"
local tables = require "neap.base.tables"
local text = require "neap.base.text"
local variables = require "neap.saved.variables"

local facts = {}

---@class neap.Fact
---@field key string
---@field topic string "world", "entity", "system", "task", "command", "order", "variable", or a kind of data
---@field subject string
---@field detail string?
---@field value string?
---@field handle integer? of an object, whose value is rendered only if it is wanted

---@class neap.Difference: neap.Fact
---@field other string? the second save's value
---@field match neap.Match? of two Lua values

-- How the core's save dump writes an object's handle: see engine/tools/dump.h.
local OBJECT = "^@(%d+)$"
local SLOTS = 2 ^ 28

local size = ffi.new "size_t[1]"

local function parse(state, pointer)
  if pointer == nil then errors.native(state) end
  local list = {}
  for key, value in ffi.string(pointer, size[0]):gmatch "(%Z*)%z(%Z*)%z" do
    local topic, subject, detail = key:match "^([^\t]*)\t([^\t]*)\t?(.*)"
    list[#list + 1] =
      { key = key, topic = topic, subject = subject, detail = detail ~= "" and detail or nil, value = value }
    list[#list].handle = tonumber(value:match(OBJECT))
  end
  return list
end

---@class neap.Opened
---@field world neap.World
---@field state neap.State
---@field facts neap.Fact[] all but the entities' values
---@field image neap.Image
---@field objects table<integer, neap.SavedValue> by handle

local function read_image(state, path)
  local bytes = C.neap_bridge_dump_script(state.bridge, size)
  if bytes == nil then return decode.blank() end
  local done, image = pcall(decode.image, bytes, tonumber(size[0]))
  return done and image or error(("can't load '%s': %s"):format(path, image), 0)
end

local function add_origin(list, saved)
  local function add(subject, value)
    list[#list + 1] = { key = "world\t" .. subject, topic = "world", subject = subject, value = value }
  end
  add("dt", ("%.17g"):format(saved.dt))
  for _, name in ipairs(tables.sorted_keys(saved.params)) do
    local value = saved.params[name]
    add("param " .. name, type(value) == "table" and "a table, " .. value.digest or errors.show(value))
  end
  for _, name in ipairs(tables.sorted_keys(saved.packs)) do
    add("pack " .. name, saved.packs[name])
  end
  for _, name in ipairs(tables.sorted_keys(saved.versions)) do
    local number = saved.versions[name]
    if number > 0 then add("last migration" .. (name == "" and "" or " of " .. name), tostring(number)) end
  end
end

---@alias neap.SaveSource string|{ bytes: string, max_size: integer? } a path, or a snapshot's bytes

local function dump_bytes(state, source, in_full)
  local holder, length = ffi.new "neap_snapshot *[1]", ffi.new "size_t[1]"
  local pointer, section
  if C.neap_bridge_unpack(state.bridge, source.bytes, #source.bytes, source.max_size or 0, holder) then
    local start = C.neap_bridge_first_section(holder[0], length)
    section = ffi.string(start, length[0])
    pointer = C.neap_bridge_dump_snapshot(state.bridge, holder[0], in_full, size)
  end
  C.neap_snapshot_free(holder[0])
  return pointer, section
end

---@param source neap.SaveSource
---@param in_full boolean with each link, event and command
---@param max_memory integer?
---@return neap.Opened
function facts.open(source, in_full, max_memory)
  local world = neap.world { threads = 1, max_memory = max_memory }
  local state = states.open(world, "load")
  local path = "a snapshot"
  local pointer, section
  if type(source) == "string" then
    path, pointer = source, C.neap_bridge_dump_save(state.bridge, source, in_full, size)
  else
    pointer, section = dump_bytes(state, source, in_full)
  end
  if pointer == nil then error(states.core_error(state), 0) end
  local save = { world = world, state = state, facts = parse(state, pointer), objects = {} }
  add_origin(save.facts, section and origin.of_section(section, "can't read a snapshot") or origin.of_file(path))
  save.image = read_image(state, path)
  for i, handle in ipairs(save.image.objects.keys) do
    save.objects[handle] = save.image.objects.values[i]
  end
  return save
end

---@param save neap.Opened
---@param id integer
---@return neap.Fact[]
function facts.of_entity(save, id)
  local state = save.state
  return parse(state, C.neap_bridge_dump_entity(state.bridge, id, size))
end

local NOT_SAVED = { unsaved = 0 }

---@return neap.SavedValue
local function object_of(save, handle)
  if not handle then return nil end
  if save.objects[handle] == nil then return NOT_SAVED end
  return save.objects[handle]
end

---A fact's value, as it is shown.
---@param save neap.Opened
---@param fact neap.Fact
---@return string?
function facts.value(save, fact) return fact.handle and render.value(object_of(save, fact.handle)) or fact.value end

-- ---- Comparing ----

---Lists the object fields of a save, including those of entities. Returns their fact keys, and each key's handle and
---entity.
local function list_objects(save)
  local keys, handles, entities = {}, {}, {}
  objects.each_cell(save.state, function(cell, path)
    if cell.entity == 0 or cell.target ~= 0 then return end
    local key = ("entity\t%.0f\t%s%s"):format(cell.entity, path, cell.element > 0 and "[" .. cell.element .. "]" or "")
    keys[#keys + 1], handles[key], entities[key] = key, cell.handle[0], cell.entity
  end)
  for _, fact in ipairs(save.facts) do
    if fact.handle then
      keys[#keys + 1], handles[fact.key] = fact.key, fact.handle
    end
  end
  return keys, handles, entities
end

---Adds each object field to the comparison, and returns those that may differ, by their facts' keys.
---@return table<string, neap.Match|{ entity: integer? }>
local function match_objects(compared, first, second)
  local keys, handles, entities = list_objects(first)
  local other_keys, other_handles, other_entities = list_objects(second)
  local matches = {}
  local function add(key)
    ---@type any
    local match = comparison.add(compared, object_of(first, handles[key]), object_of(second, other_handles[key]))
    if not match then return end
    matches[key], match.entity = match, entities[key] or other_entities[key]
  end
  for _, key in ipairs(keys) do
    add(key)
  end
  for _, key in ipairs(other_keys) do
    if not handles[key] then add(key) end
  end
  return matches
end

local function by_slot(a, b)
  if a % SLOTS ~= b % SLOTS then return a % SLOTS < b % SLOTS end
  return a < b
end

---The ids of at least the first `most` entities that differ, and how many differ in all.
local function differing_entities(first, second, matches, most)
  local ids, is_listed = {}, {}
  for _, match in pairs(matches) do
    if match.entity and not is_listed[match.entity] and comparison.differs(match) then
      ids[#ids + 1], is_listed[match.entity] = match.entity, true
    end
  end
  -- An entity may differ in both an object and another field. To count it once, every differing entity must be listed.
  local room = ids[1] and C.neap_bridge_differing(first.state.bridge, second.state.bridge, nil, 0) or most
  local listed = ffi.new("neap_entity[?]", room)
  local count = C.neap_bridge_differing(first.state.bridge, second.state.bridge, listed, room)
  for i = 0, math.min(count, room) - 1 do
    local id = tonumber(listed[i]) --[[@as integer]]
    if not is_listed[id] then ids[#ids + 1] = id end
  end
  table.sort(ids, by_slot)
  return ids, math.max(count, #ids)
end

local function differing_cells(save, other, most)
  return parse(save.state, C.neap_bridge_dump_cells(save.state.bridge, other.state.bridge, most.entities, size))
end

local function compare(saves, lists, matches, differences)
  local function add(fact, other)
    local difference = fact or other
    local match = matches[difference.key]
    local has_objects = fact and fact.handle and other and other.handle
    if has_objects and not (match and comparison.differs(match)) then return end
    if not has_objects and fact and other and fact.value == other.value then return end
    difference.value, difference.other = fact and facts.value(saves[1], fact), other and facts.value(saves[2], other)
    difference.match = has_objects and match or nil
    differences[#differences + 1] = difference
  end
  local unmatched = {}
  for _, fact in ipairs(lists[2]) do
    unmatched[fact.key] = fact
  end
  for _, fact in ipairs(lists[1]) do
    add(fact, unmatched[fact.key])
    unmatched[fact.key] = nil
  end
  for _, fact in ipairs(lists[2]) do
    if unmatched[fact.key] then add(nil, fact) end
  end
end

---Where two saves differ: the first entities and cells that do, the first variables, then all else.
---@param sources neap.SaveSource[]
---@param most { entities: integer, variables: integer }
---@param max_memory integer?
---@return neap.Difference[]
---@return integer entities how many differ in all
---@return integer variables how many differ and are not listed
function facts.differences(sources, most, max_memory)
  local first, second = facts.open(sources[1], true, max_memory), facts.open(sources[2], true, max_memory)
  local saves, compared, differences = { first, second }, comparison.new(first.image, second.image), {}
  local matches = match_objects(compared, first, second)
  local places = variables.match(compared, first.image, second.image)
  comparison.finish(compared)

  local ids, count = differing_entities(first, second, matches, most.entities)
  for i = 1, math.min(#ids, most.entities) do
    compare(saves, { facts.of_entity(first, ids[i]), facts.of_entity(second, ids[i]) }, matches, differences)
  end
  compare(saves, { differing_cells(first, second, most), differing_cells(second, first, most) }, matches, differences)
  local unlisted = variables.add_differences(places, most.variables, differences)
  compare(saves, { first.facts, second.facts }, matches, differences)
  first.world:close()
  second.world:close()
  return differences, count, unlisted
end

---What a fact is about, as in "entity 7, Position.x".
---@param fact neap.Fact
---@return string
function facts.label(fact)
  local label = fact.topic == "world" and fact.subject or fact.topic .. " " .. fact.subject
  if fact.detail then label = label .. (fact.detail:find "^%." and "" or ", ") .. fact.detail end
  return text.printable(label)
end

---@param difference neap.Difference
---@return string
function facts.contrast(difference)
  local values = ("%s | %s"):format(difference.value or "absent", difference.other or "absent")
  local within = difference.match and comparison.within(difference.match)
  return facts.label(difference) .. ": " .. text.printable(values .. (within and " (" .. within .. ")" or ""))
end

return facts
