-- Scripts are edited at random, across loads and reloads: fields and data are renamed with and without `was`, retyped,
-- resized and removed. Once every edit is undone, each value is what it was. NEAP_SEEDS=from,to runs more seeds.
local support = require "spec.support"

local FIRST, LAST = require("spec.support.grammar").seeds(25)
local KINDS, TEXTS, ENTITIES = { "component", "component", "resource", "relation" }, { "ash", "elm", "oak", "yew" }, 6
local NUMBERS = { "f32", "f64", "i16", "u8", "i32", "u32", "bool" }

local function generator(seed)
  local source = support.world { seed = seed }
  return function(limit) return source:random(limit) end
end

local function pick(random, list) return list[random(#list)] end

local function random_type(random, may_be_object)
  local choice = random(may_be_object and 7 or 6)
  local spec = { choice <= 3 and pick(random, NUMBERS) or ({ "string", "enum", "entity", "object" })[choice - 3] }
  for _, text in ipairs(spec[1] == "enum" and TEXTS or {}) do
    if random(3) > 1 then table.insert(spec, 1 + random(#spec), text) end
  end
  if spec[1] == "enum" and #spec == 1 then spec[2] = "fir" end
  spec.count = random(3) == 1 and random(4) or nil
  return spec
end

local function random_value(random, spec)
  local function element()
    if spec[1] == "enum" then return spec[1 + random(#spec - 1)] end
    if spec[1] == "string" then return pick(random, TEXTS) end
    if spec[1] == "object" then return { random(99) } end
    if spec[1] == "bool" then return random(2) == 1 end
    return spec[1] == "entity" and random(ENTITIES) or random(3000) / 7 - 100
  end
  if not spec.count then return element() end
  local list = {}
  for i = 1, spec.count do
    list[i] = element()
  end
  return list
end

local function copy(value)
  if type(value) ~= "table" then return value end
  local result = {}
  for key, item in pairs(value) do
    result[key] = copy(item)
  end
  return result
end

local function random_design(random)
  local design = {}
  for i = 1, 4 do
    local data = { name = "D" .. i, kind = KINDS[i], fields = {}, shared = i == 2 and random(2) == 1 }
    for j = 1, random(4) do
      data.fields[j] = { name = "f" .. j, spec = random_type(random, i ~= 2) }
    end
    design[i] = data
  end
  return design
end

local function script_of(design)
  return function(world)
    for _, data in ipairs(design) do
      local fields = {}
      for _, field in ipairs(data.fields) do
        if not field.is_gone then fields[field.name] = support.merge(field.spec, { was = field.was }) end
      end
      local options = { was = data.was, shared = data.shared or nil }
      if not data.is_gone then world[data.kind](world, data.name, fields, options) end
    end
  end
end

local function edit(random, design, serial)
  local number = random(#design)
  local data = design[number]
  local named, choice = random(4) == 1 and data or pick(random, data.fields), random(5)
  if choice <= 2 then
    named.name, named.was = "n" .. serial, choice == 1 and named.name or nil
  elseif choice == 3 then
    named.is_gone = not named.is_gone
  elseif named ~= data then
    named.spec = random_type(random, number ~= 2)
  elseif number == 2 then
    data.shared = not data.shared
  end
end

local function fill(random, world, design)
  local function values(data)
    local record = {}
    for _, field in ipairs(data.fields) do
      record[field.name] = random_value(random, field.spec)
    end
    return record
  end
  for id = 1, ENTITIES do
    world:spawn { D1 = id % 3 > 0 and values(design[1]) or nil, D2 = id > 2 and values(design[2]) or nil }
  end
  world.res.D3 = values(design[3])
  for id = 2, ENTITIES do
    world:relate(id, "D4", random(ENTITIES), values(design[4]))
  end
end

local function contents(world, design)
  local all = { {}, {}, {}, {} }
  for id = 1, ENTITIES do
    all[1][id], all[2][id] = world:get(id, "D1"), world:get(id, "D2")
    for target in world:targets(id, "D4") do
      all[4][id] = { target, (world:related(id, "D4", target)) }
    end
  end
  for _, field in ipairs(design[3].fields) do
    local value = world.res.D3[field.name]
    all[3][field.name] = field.spec.count and { value[1], value[field.spec.count] } or value
  end
  return copy(all)
end

describe("a script that is edited at random", function()
  after_each(support.cleanup)

  for seed = FIRST, LAST do
    it("loses no value, with seed " .. seed, function()
      local random, path = generator(seed), support.folder() .. "/s.neap"
      local designs = { random_design(random) }
      local world = support.world():use(script_of(designs[1]))
      fill(random, world, designs[1])
      local expected = contents(world, designs[1])
      local function go_to(design)
        local report
        if random(2) == 1 then
          report = world:reload(script_of(design))
        else
          world:save(path)
          world:close()
          world = support.world({ threads = 1 }):use(script_of(design))
          report = world:load(path)
        end
        for _, line in ipairs(report) do
          assert.is_truthy(line:find "^carried along" or line:find "^altered: .* doesn't hold exactly", line)
        end
        world:step()
        local hash = world:hash()
        world:restore(world:snapshot())
        assert.equal(hash, world:hash())
      end
      for serial = 2, 12 do
        designs[serial] = copy(designs[serial - 1])
        edit(random, designs[serial], serial)
        go_to(designs[serial])
      end
      for serial = #designs - 1, 1, -1 do
        go_to(designs[serial])
      end
      assert.same(expected, contents(world, designs[1]))
      world:purge()
      assert.same(expected, contents(world, designs[1]))
    end)
  end
end)
