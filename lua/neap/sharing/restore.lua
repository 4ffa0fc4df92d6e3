-- Rebuilds a captured function in this Lua state; see capture.lua.
local adopt = require "neap.code.adopt"
local buffer = require "string.buffer"
local bytecode = require "neap.code.bytecode"
local frozen = require "neap.sharing.frozen"
local groups = require "neap.data.groups"
local library = require "neap.code.library"
local rewrite = require "neap.code.rewrite"
local tables = require "neap.base.tables"
local values = require "neap.data.values"

local restore = {}

-- As frozen.lua, but with ordinary tables and the ordinary library, for a body that is proved to change none.
local unfrozen = {
  new = function() return {} end,
  library = function(name) return library.values[name] end,
  set_metatable = debug.setmetatable,
  is_metatable = function() return false end,
}

function unfrozen.empty(copy)
  tables.clear(copy)
  return copy
end

local function make(copies, node)
  if node.library then return copies.library(node.library) end
  if node.keys then return copies.new() end
  local fn = adopt.factory(node.code)()
  bytecode.restore_templates(bytecode.of(fn), fn)
  return setfenv(fn, {})
end

---Makes a schema of what parallel.describe gave.
---@param state neap.State
---@param schema table
---@return neap.Schema
function restore.schema(state, schema)
  for _, field in ipairs(schema.fields) do
    values.reserve(state, field.first + field.count)
  end
  return groups.build(schema)
end

local function fill(copies, made, target, node)
  local function value(reference)
    if type(reference) == "table" then return made[reference[1]] end
    return reference
  end
  if node.keys then
    local real = copies.empty(target, node.length)
    for at, key in ipairs(node.keys) do
      rawset(real, value(key), value(node.values[at]))
    end
  elseif node.code then
    local globals = getfenv(target)
    for i = 1, node.count do
      debug.setupvalue(target, #rewrite.HIDDEN + i, value(node.upvalues[i]))
    end
    for name in pairs(globals) do
      globals[name] = value(node.globals[name])
    end
    for name, reference in pairs(node.globals) do
      globals[name] = value(reference)
    end
  end
end

---@param base neap.EncodedNodes
---@param is_pure boolean? see purity/
---@return function body
---@return fun(overlay: neap.EncodedNodes) update brings all that it captures to the base with that overlay
---@return boolean? is_sandboxed some of its code is a sandboxed pack's
function restore.body(base, is_pure)
  local copies = is_pure and unfrozen or frozen
  local made, metatables, applied, is_sandboxed = {}, {}, {}, nil
  local function apply(encoded)
    local nodes = {}
    for number, bytes in pairs(encoded) do
      nodes[number] = buffer.decode(bytes)
      made[number] = made[number] or make(copies, nodes[number])
      is_sandboxed = is_sandboxed or nodes[number].is_sandboxed
    end
    local meta_changed = false
    for number, node in pairs(nodes) do
      fill(copies, made, made[number], node)
      local meta = node.meta and node.meta[1]
      meta_changed = meta_changed or meta ~= metatables[number] or copies.is_metatable(made[number])
      if metatables[number] and not meta then copies.set_metatable(made[number], nil) end
      metatables[number] = meta
    end
    for number, meta in pairs(meta_changed and metatables or {}) do
      copies.set_metatable(made[number], made[meta])
    end
  end
  local function update(overlay)
    local changed = {}
    for number, bytes in pairs(overlay) do
      if bytes ~= applied[number] then changed[number] = bytes end
    end
    for number in pairs(applied) do
      if not overlay[number] then changed[number] = base[number] end
      if not (overlay[number] or base[number]) then
        made[number], metatables[number] = nil, nil
      end
    end
    applied = overlay
    apply(changed)
  end
  apply(base)
  return made[1], update, is_sandboxed
end

return restore
