-- A body's image plan as bytes for its note, and back. The plan lets a warm start give the kernel what the body
-- captures, and check that this has the shape that it was compiled for.
--
-- The functions and library tables that a plan refers to go by their numbers in memo.lua's walk, and classes by their
-- places in a list.
local buffer = require "string.buffer"
local reach = require "neap.code.reach"
local tables = require "neap.base.tables"

local plans = {}

jit.off(true, true)

---How a root is read, by the kind of its `origin`. Each takes that origin's owner and key.
---@type table<string, fun(owner: any, key: any): any>
plans.READERS = { upvalue = reach.upvalue, global = reach.global, member = rawget }

local CLASS = "class"

---@param program { params: number[], texts: string[] }
---@param plan neap.ImagePlan
---@param numbers table<any, integer>
---@return string bytes raises if the plan refers to something that has no number
function plans.encode(program, plan, numbers)
  local classes, places = {}, {}

  local function class_at(class)
    if class and not places[class] then
      classes[#classes + 1], places[class] = class, #classes + 1
    end
    return class and places[class]
  end

  local function refer(value) return tables.PLAIN[type(value)] and value or value and { assert(numbers[value]) } end

  local function flat_cell(cell)
    if not cell then return nil end
    local node, tags = cell.node, {}
    for key, tag in pairs(cell.tags) do
      tags[#tags + 1] = { key == node.class and CLASS or refer(key), tag }
    end
    local flat = { path = node.path, class = class_at(node.class), pins = plan.pins[node], tags = tags }
    flat.has_tag, flat.width, flat.pinned = cell.has_tag, cell.width, cell.pinned
    return flat
  end

  local flat = { params = program.params, texts = program.texts, roots = {}, classes = {} }
  flat.prints, flat.texts_at = plan.prints, plan.texts
  for i, root in ipairs(plan.roots) do
    local origin = assert(root.origin)
    flat.roots[i] = { cell = flat_cell(root.cell), offset = root.offset }
    flat.roots[i].is_fixed, flat.roots[i].is_steady = root.is_fixed, root.is_steady
    flat.roots[i].origin = { kind = origin.kind, owner = refer(origin.owner), key = origin.key }
  end
  -- The list grows meanwhile.
  for i, class in ipairs(classes) do
    local layout = plan.layouts[class]
    flat.classes[i] = { is_single = class.is_single, path = class.node.path }
    flat.classes[i].layout = layout and { size = layout.size }
    for at, entry in ipairs(layout or {}) do
      local copy = tables.shallow(entry)
      copy.cell, copy.key_cell, copy.keys = flat_cell(entry.cell), flat_cell(entry.key_cell), entry.keys and {}
      for place, key in pairs(entry.keys or {}) do
        copy.keys[place] = refer(key)
      end
      flat.classes[i].layout[at] = copy
    end
  end
  return buffer.encode(flat)
end

---@param bytes string
---@param objects table<integer, any> by their numbers
---@return { params: number[], texts: string[], plan: neap.ImagePlan }
function plans.decode(bytes, objects)
  ---@type any
  local flat = buffer.decode(bytes)
  local plan = { roots = flat.roots, layouts = {}, pins = {}, prints = flat.prints, texts = flat.texts_at }

  local function follow(value) return type(value) == "table" and objects[value[1]] or value end

  local function restore(cell)
    if not cell then return end
    local node, tags = { path = cell.path, class = flat.classes[cell.class] }, {}
    for _, pair in ipairs(cell.tags) do
      tags[pair[1] == CLASS and node.class or follow(pair[1])] = pair[2]
    end
    cell.node, cell.tags, plan.pins[node] = node, tags, cell.pins
  end

  for _, root in ipairs(plan.roots) do
    local read, owner, key = plans.READERS[root.origin.kind], follow(root.origin.owner), root.origin.key
    restore(root.cell)
    function root.read() return read(owner, key) end
  end
  for _, class in ipairs(flat.classes) do
    class.node, plan.layouts[class] = { path = class.path }, class.layout
    for _, entry in ipairs(class.layout or {}) do
      restore(entry.cell)
      restore(entry.key_cell)
      for place, key in pairs(entry.keys or {}) do
        entry.keys[place] = follow(key)
      end
    end
  end
  return { params = flat.params, texts = flat.texts, plan = plan }
end

return plans
