-- Loads packs, and runs their setups, in a given order: the part of `neap check --shuffle-packs` that is in the child.
local errors = require "neap.base.errors"
local native = require "neap.base.native"
local order = require "neap.packs.order"
local tables = require "neap.base.tables"
local C = native.C

local pack_order = {}

local DEEPEST = 5

---@class neap.PackOrder
---@field loading string[]? by default the usual order
---@field setups string[] the order of the packs' setups
---@field own_draws boolean? each pack's setups draw the same random numbers wherever they stand

---@class neap.PackNotes
---@field calls string[][] the packs of each call of world:pack
---@field earlier table<string, string[]> what each has said that it must follow
---@field references table<string, true> the fields that hold entities, as "Name.field"
---@field prefabs table<string, string> each of their values, by a path such as "Grunt, Creep.health"

local function places_of(names)
  local places = {}
  for i, name in ipairs(names or {}) do
    places[name] = i
  end
  return places
end

---Makes every world of this Lua state load its packs in this order.
---@param names string[]?
---@return neap.PackNotes notes which are filled in as they load
function pack_order.take_over(names)
  local notes, places, usual = { calls = {}, earlier = {}, references = {}, prefabs = {} }, places_of(names), order.of
  rawset(order, "of", function(packs)
    local ordered, call = usual(packs), {}
    for i, pack in ipairs(ordered) do
      call[i], notes.earlier[pack.name] = pack.name, order.earlier(pack)
    end
    table.insert(notes.calls, call)
    local own = places_of(call)
    local function place(pack) return places[pack.name] or #(names or {}) + own[pack.name] end
    table.sort(ordered, function(a, b) return place(a) < place(b) end)
    return ordered
  end)
  return notes
end

local function note_values(values, path, value, depth)
  values[path] = tables.PLAIN[type(value)] and errors.show(value) or type(value)
  for key, item in next, type(value) == "table" and depth < DEEPEST and value or {} do
    if tables.PLAIN[type(key)] then
      note_values(values, ("%s%s%s"):format(path, depth == 0 and ", " or ".", key), item, depth + 1)
    end
  end
end

---Notes what has been declared. A prefab is no part of the hash, and may not be spawned until late in a game.
---@param state neap.State
---@param notes neap.PackNotes
function pack_order.note_declared(state, notes)
  for name, template in pairs(state.templates) do
    note_values(notes.prefabs, name, template, 0)
  end
  for name, schema in pairs(state.schemas) do
    for _, field in ipairs(schema.fields or {}) do
      if (field.element or field).type == "entity" then notes.references[name .. "." .. field.name] = true end
    end
  end
end

local function drawing_from(state, draws, setup)
  return function(...)
    local before = C.neap_bridge_draws(state.bridge)
    C.neap_bridge_set_draws(state.bridge, draws)
    setup(...)
    C.neap_bridge_set_draws(state.bridge, before)
  end
end

---Sorts the packs' pending setups among themselves. The script's keep their places.
---@param state neap.State
---@param wanted neap.PackOrder
function pack_order.sort_setups(state, wanted)
  local owners, places, slots = state.packs.setups, places_of(wanted.setups), {}
  for slot, setup in ipairs(state.setups) do
    slots[#slots + 1] = owners[setup] and slot or nil
  end
  local setups, sorted, counts = tables.shallow(state.setups), tables.shallow(slots), {}
  local function place(slot) return places[owners[setups[slot]].name] or 0 end
  table.sort(sorted, function(a, b) return place(a) < place(b) or place(a) == place(b) and a < b end)
  for i, slot in ipairs(sorted) do
    local setup = setups[slot]
    local pack = owners[setup]
    counts[pack] = (counts[pack] or 0) + 1
    local draws = tonumber(native.digest(pack.name .. " " .. counts[pack]):sub(1, 12), 16)
    state.setups[slots[i]] = wanted.own_draws and drawing_from(state, draws, setup) or setup
    owners[state.setups[slots[i]]] = pack
  end
end

return pack_order
