-- What a save holds, and where two differ. A save is loaded into an empty world, which carries it all.
local C = require("neap.base.native").C
local errors = require "neap.base.errors"
local ffi = require "ffi"
local neap = require "neap"
local states = require "neap.data.state"
local text = require "neap.cli.text"

local facts = {}

---@class neap.Fact
---@field key string
---@field topic string "world", "entity", "system", "task", "command", "order", or a kind of data
---@field subject string
---@field detail string?
---@field value string?

---@class neap.Difference: neap.Fact
---@field other string? the second save's value

local size = ffi.new "size_t[1]"

local function parse(state, pointer)
  if pointer == nil then errors.native(state) end
  local list = {}
  for key, value in ffi.string(pointer, size[0]):gmatch "(%Z*)%z(%Z*)%z" do
    local topic, subject, detail = key:match "^([^\t]*)\t([^\t]*)\t?(.*)"
    list[#list + 1] =
      { key = key, topic = topic, subject = subject, detail = detail ~= "" and detail or nil, value = value }
  end
  return list
end

---@class neap.Opened
---@field world neap.World
---@field state neap.State
---@field facts neap.Fact[] all but the entities' values

---@param path string
---@param in_full boolean with each link, event and command
---@param max_memory integer?
---@return neap.Opened
function facts.open(path, in_full, max_memory)
  local world = neap.world { threads = 1, max_memory = max_memory }
  local state = states.open(world, "load")
  local pointer = C.neap_bridge_survey_save(state.bridge, path, in_full, size)
  if pointer == nil then error(states.core_error(state), 0) end
  return { world = world, state = state, facts = parse(state, pointer) }
end

---@param save neap.Opened
---@param id integer
---@return neap.Fact[]
function facts.of_entity(save, id)
  local state = save.state
  return parse(state, C.neap_bridge_survey_entity(state.bridge, id, size))
end

local function compare(first, second, differences)
  local unmatched = {}
  for _, fact in ipairs(second) do
    unmatched[fact.key] = fact.value
  end
  for _, fact in ipairs(first) do
    fact.other, unmatched[fact.key] = unmatched[fact.key], nil
    if fact.other ~= fact.value then differences[#differences + 1] = fact end
  end
  for _, fact in ipairs(second) do
    if unmatched[fact.key] then
      fact.other, fact.value = fact.value, nil
      differences[#differences + 1] = fact
    end
  end
end

---Where two saves differ: the first `most` entities that do, then all else.
---@param paths string[]
---@param most integer
---@param max_memory integer?
---@return neap.Difference[]
---@return integer entities how many differ in all
function facts.differences(paths, most, max_memory)
  local first, second = facts.open(paths[1], true, max_memory), facts.open(paths[2], true, max_memory)
  local ids, differences = ffi.new("neap_entity[?]", most), {}
  local count = C.neap_bridge_differing(first.state.bridge, second.state.bridge, ids, most)
  for i = 0, math.min(count, most) - 1 do
    local id = tonumber(ids[i]) --[[@as integer]]
    compare(facts.of_entity(first, id), facts.of_entity(second, id), differences)
  end
  compare(first.facts, second.facts, differences)
  first.world:close()
  second.world:close()
  return differences, count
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
  return facts.label(difference) .. ": " .. text.printable(values)
end

return facts
