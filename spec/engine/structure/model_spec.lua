-- Random operations on a world and on a model of plain tables, which must agree down to row order.
local core = require "spec.support.core"
local support = require "spec.support"

local NAMES = { "Copy", "Frozen", "Life", "Value" }
local DEFAULTS = { Copy = { n = 0 }, Frozen = {}, Life = { seconds = 3, lives = 9 }, Value = { n = 0 } }

local function merged(base, given)
  local result = {}
  for key, value in pairs(base) do
    result[key] = given[key] or value
  end
  return result
end

local Model = {}
Model.__index = Model

local function key_of(entity)
  local key = ""
  for _, name in ipairs(NAMES) do
    if entity[name] then key = key .. name .. " " end
  end
  return key
end

function Model:leave(entity)
  local rows = entity.rows
  rows[#rows].row, rows[entity.row] = entity.row, rows[#rows]
  rows[#rows], entity.rows = nil, nil
end

function Model:settle(entity)
  local key = key_of(entity)
  self.tables[key] = self.tables[key] or {}
  local rows = self.tables[key]
  if rows == entity.rows then return end
  if entity.rows then self:leave(entity) end
  entity.rows, entity.row, rows[#rows + 1] = rows, #rows + 1, entity
end

---Returns false if the operation finds nothing to act on.
function Model:apply(op)
  local entity, name = op.entity, op.name
  if op.kind == "spawn" then
    for component, given in pairs(op.values) do
      entity[component] = merged(DEFAULTS[component], given)
    end
  elseif not entity.rows or op.kind == "set" and not entity[name] then
    return false
  elseif op.kind == "despawn" then
    self:leave(entity)
    return true
  else
    entity[name] = op.kind ~= "remove" and merged(entity[name] or DEFAULTS[name], op.values) or nil
  end
  self:settle(entity)
  return true
end

function Model:in_row_order()
  local keys, all = {}, {}
  for key in pairs(self.tables) do
    keys[#keys + 1] = key
  end
  table.sort(keys)
  for _, key in ipairs(keys) do
    for _, entity in ipairs(self.tables[key]) do
      all[#all + 1] = entity
    end
  end
  return all
end

function Model:invent()
  local roll = self.roll
  local function values(name)
    if name == "Frozen" or roll(4) == 1 then return {} end
    return { [name == "Life" and "lives" or "n"] = roll(200) }
  end
  local kind = #self.known == 0 and "spawn" or ({ "spawn", "spawn", "despawn", "add", "add", "set", "remove" })[roll(7)]
  if kind ~= "spawn" then
    local name, count = NAMES[roll(#NAMES)], #self.known
    local entity = self.known[roll(3) == 1 and count + 1 - roll(math.min(count, 4)) or roll(count)]
    return { kind = kind, entity = entity, name = name, values = values(name) }
  end
  local op = { kind = kind, entity = {}, values = {} }
  for _, name in ipairs(NAMES) do
    if roll(2) == 1 then op.values[name] = values(name) end
  end
  self.known[#self.known + 1] = op.entity
  return op
end

---`target` is a world or a ctx.
local function perform(target, op)
  if op.kind == "spawn" then
    op.entity.id = target:spawn(op.values)
  else
    target[op.kind](target, op.entity.id, op.name, op.values)
  end
end

local function agree(world, model)
  local expected, at, seen = model:in_row_order(), 0, {}
  world:each({ optional = { "Copy", "Life", "Value" } }, function(e)
    at = at + 1
    local entity = expected[at]
    local same = entity and entity.id == e.id and world:has(e.id, "Frozen") == (entity.Frozen ~= nil)
    for _, name in ipairs { "Copy", "Life", "Value" } do
      same = same and (e[name] == nil) == (entity[name] == nil)
      for field, value in pairs(same and entity[name] or {}) do
        same = same and e[name][field] == value
      end
    end
    if not same then error(("row %d, entity %d, differs from the model"):format(at, e.id)) end
  end)
  assert.same({ #expected, model.dropped }, { at, world:stats().dropped })
  for _, entity in ipairs(model.known) do
    if seen[entity.id] or world:alive(entity.id) ~= (entity.rows ~= nil) then error("the id " .. entity.id) end
    seen[entity.id] = true
  end
end

local function act_at_once(world, model, count)
  for _ = 1, count do
    local op = model:invent()
    local ok, applies = pcall(perform, world, op), model:apply(op)
    if ok ~= (applies or op.kind == "despawn" or op.kind == "remove") then error("the outcome of " .. op.kind) end
  end
end

-- A kernel adds 1 to each Value, and then the commands land. Real ids come back through a resource.
local function act_by_commands(world, model, count)
  local ops = {}
  for i = 1, count do
    ops[i] = model:invent()
  end
  model.ops = ops
  world:step()
  for _, entity in ipairs(model:in_row_order()) do
    if entity.Value then entity.Value.n = entity.Value.n + 1 end
  end
  for i, op in ipairs(ops) do
    if op.kind == "spawn" then op.entity.id = world.res.Made.ids[i] end
    if not model:apply(op) then model.dropped = model.dropped + 1 end
  end
end

local function play(seed, threads, crowd, rounds, most)
  local world = core.probe { threads = threads }
  local model = setmetatable({ tables = {}, known = {}, dropped = 0, roll = core.dice(seed) }, Model)
  for i, id in ipairs(core.numbered(world, crowd)) do
    model.known[i] = { id = id }
    model:apply { kind = "spawn", entity = model.known[i], values = { Value = { n = i } } }
  end
  world:resource("Made", { ids = { "entity", count = most } })
  world:system { name = "count", kernel = "probe.scale", params = { by = 1, plus = 1 } }
  world:system {
    name = "commands",
    write = { "Made" },
    run = function(ctx)
      for i, op in ipairs(model.ops) do
        perform(ctx, op)
        if op.kind == "spawn" then ctx.res.Made.ids[i] = op.entity.id end
      end
    end,
  }
  for _ = 1, rounds do
    act_at_once(world, model, model.roll(most))
    act_by_commands(world, model, model.roll(most))
    agree(world, model)
  end
  if crowd > 0 then assert.equal(threads > 1, world:stats().wakes > 0) end
  return world:hash()
end

describe("random operations, at once and by commands,", function()
  after_each(support.cleanup)

  local function on_any_threads(seed, ...)
    local hash = play(seed, 1, ...)
    assert.same({ hash, hash }, { play(seed, 2, ...), play(seed, 8, ...) })
  end

  for seed = 1, 4 do
    it("agree with the model in small tables, with seed " .. seed, function() on_any_threads(seed, 0, 25, 20) end)
  end

  for seed, crowd in ipairs { 16384 + 40, 16384 + 200 } do
    it(
      "agree with the model as a table of " .. crowd .. " rows crosses a chunk's edge",
      function() on_any_threads(seed, crowd, 3, 600) end
    )
  end
end)
