-- Writes random scripts that change their own variables and object fields, for variables_properties_spec.lua. After
-- each tick a script puts a digest of all that data in the resource Digest, without the engine's help.
local grammar = require "spec.support.grammar"
local forms = grammar.forms

local scripts = {}

-- The rules are a Block, a Number, a Condition, a Key, a Plain value, any Value, a Table, a Function, a Location that
-- can hold anything, and a table that is Declared. $E is a block for an entity `e`.
local RULES = {
  B = forms [[
    count = (count + $N) % 1000  text = (text .. $N):sub(-6)  total = $N  $L = $V  $L = $V  $L = $T  $L = nil
    $L, $L = $L, $L  rawset($T, $K, $V)  rawset($T, $K, $V)  rawset($T, $K, $T)  rawset($T, $K, nil)  drop($T)  drop($T)
    do local t = $T t.me = t end  do local p, q = $T, $T p.other, q.other = q, p end
    do local t = $T $L, $L = t, t end  do local t = $T for k in pairs(t) do t[k] = nil end end
    do local t = $T for k, v in next, t do if type(v) == "number" then t[k] = v + 1 end end end
    setmetatable($T, Animal)  setmetatable($T, Dog)  setmetatable($T, nil)  setmetatable($T, { __index = DEFAULTS })
    setmetatable($T, getmetatable($T))  Animal.legs = $N  Dog.legs = $C and $N or nil  DEFAULTS.a = $P  Dog.trick = $F
    rex:feed($N)  rex = Dog.new($N)  action = $F  total = action($N)  counters[math.random(3)].add($N)
    counters[1], counters[3] = counters[3], counters[1]  table.insert(queue, $T)  table.insert(queue, 1, $N)
    table.remove(queue)  table.remove(queue, 1)  notes[POOL[math.random(3)] ] = $V
    stock.put($V)  $L = stock.take()  stock.bump($N)  stock.open = $V  config.rate = $N
    config.steps[math.random(3)] = $N
    config = { rate = $N, steps = config.steps }  count, first, second = 0, FIRST, nil
    if $C then $B end  if $C then $B else $B end  for _ = 1, math.random(3) do $B end  $B $B
  ]],
  E = forms [[
    e.Bag.data = $V  e.Bag.data = $T  e.Bag.spare = e.Bag.data  $L = e.Bag.data  e.Bag.spare = nil
    rawset(within(e.Bag.data), $K, $V)  rawset(within(e.Bag.spare), $K, $N)  drop(within(e.Bag.data))
    rawset($T, $K, within(e.Bag.data))  setmetatable(within(e.Bag.data), Dog)  ctx.res.Box.held = e.Bag.data
    e.Bag.spare = ctx.res.Box.held  rawset(within(ctx.res.Box.held), $K, $V)  ctx.res.Box.held = $V
    if math.random(5) == 1 then ctx:despawn(e.id) end  if math.random(5) == 1 then ctx:spawn "Crate" end
    if math.random(5) == 1 then ctx:spawn("Crate", { Bag = { spare = $T } }) end  ctx:set(e.id, "Bag", { data = $T })
    if math.random(5) == 1 then ctx:spawn { Bag = {} } end  if $C then $E else $E end
  ]],
  N = forms "($N + $N)  ($N * 3 % 17)  ($N / 4)  math.random(9)  rex:weight()  stock.bump(1)",
  V = forms "$P  $N  $T  $T  $L  $F",
  T = forms [[
    { $N, $P, $T }  { a = $V, b = $T }  { [$K] = $V }  Dog.new($N)  within($L)  within($L)  within($T)  within(FIRST)
  ]],
  D = forms "{ $P, $P }  { a = $D, b = $P }  { $D, [$K] = $D }  { a = POOL[2], $F }  setmetatable({ b = $D }, Animal)",
}

local LEAVES = {
  B = forms "count = count + 1  $L = $V  rawset($T, $K, $P)",
  E = forms "rawset(within(e.Bag.data), $K, $P)",
  N = forms "count  1  -2.5  math.random(5)  math.random()",
  C = forms "math.random(2) == 1  math.random(4) == 1  count % 2 < 1  first == second",
  K = forms '"a"  "b"  "c"  "two words"  ""  1  2  3  4  0  -1  1.5  1e300  true  false',
  P = forms '0  -0.0  0 / 0  1 / 0  7  2 ^ 53  5e-324  0.1  true  false  ""  "a"  "7"  "\\0\\255"',
  V = forms "$P  $L  $F",
  T = forms "{}  within($L)  within($L)  within(FIRST)  POOL[math.random(3)]  within(CONTENTS)",
  F = forms "double  halve  counters[2].add  stock.bump  math.abs  math.floor",
  L = forms "first  second  inner  unset  shared  later  slots.x  slots[1]",
  D = forms "{}  { 1, 2, 3 }  { a = $P }  POOL[1]",
}

local MODULE = [[
local stock, level, shelf = {}, 0, {}
function stock.bump(n) level = (level + n) % 64 return level end
function stock.put(value) shelf = { value, math.random(3) > 1 and shelf or nil } end
function stock.take() local value = shelf[1] shelf = shelf[2] or {} return value end
function stock.peek() return { level, shelf } end
return stock
]]

-- Globals and modules are the world's only in a file, so a host's function has locals in their place.
local AS_FILE = 'local stock = require "random_stock"\n%s\nreturn function(world)\n%s\nend'
local AS_FUNCTION =
  "return function(world)\nlocal shared, later, total\nlocal stock = (function()\n%s\nend)()\n%s\n%s\nend"

local VARIABLES = [[
local function double(n) return n * 2 % 100 end
local function halve(n) return n / 2 end
local function counter(n)
  return { add = function(by) n = (n + by) % 50 return n end, peek = function() return n end }
end
local counters = { counter(1), counter(1), counter(3) }
local Animal, DEFAULTS, POOL = { legs = 4 }, { a = 1 }, { {}, { 5 }, { a = {} } }
Animal.__index = Animal
function Animal:feed(n) self.fed = (tonumber(self.fed) or 0) + n end
function Animal:weight() return self.legs + (tonumber(self.fed) or 0) % 8 end
local Dog = setmetatable({}, Animal)
Dog.__index = Dog
function Dog.new(fed) return setmetatable({ fed = fed }, Dog) end
local FIRST, CONTENTS = $D, { $P, a = { b = $P }, b = { $P, {} } }
CONTENTS.c = CONTENTS.a
local count, text, action, rex, queue, slots = 0, "", double, Dog.new(1), { 1, 2 }, { x = $D }
local first, second, unset = FIRST, $D, nil
local notes, config = { [POOL[1] ] = $D }, { rate = 1, steps = { 1, 2, 3 } }
shared, total = $D, 0
]]

local SYSTEMS = [[
local inner = $D

-- Some table that the value leads to.
local function within(value)
  if type(value) ~= "table" then return {} end
  for _, item in pairs(value) do
    if type(item) == "table" and math.random(3) == 1 then return within(item) end
  end
  return value
end

local function drop(t)
  for key in pairs(t) do
    if math.random(2) == 1 then t[key] = nil return end
  end
end

local FUNCTIONS = { double, halve, counters[1].add, counters[2].add, counters[3].add, stock.bump, math.abs, math.floor }
local function spell(value)
  if type(value) == "number" then return value ~= value and "nan" or ("%a"):format(value) end
  for i, known in ipairs(FUNCTIONS) do
    if value == known then return "function " .. i end
  end
  return type(value) == "function" and "function" or type(value) .. tostring(value)
end

-- Each table has the number of its first sighting, so that sharing counts.
local function digest(root)
  local tables, numbers, sum = { root }, { [root] = 1 }, 0
  local function add(value)
    if type(value) == "table" and not numbers[value] then
      tables[#tables + 1], numbers[value] = value, #tables + 1
    end
    local word = numbers[value] and "table " .. numbers[value] or spell(value)
    for i = 1, #word do sum = (sum * 257 + word:byte(i)) % 8796093022151 end
  end
  for _, t in ipairs(tables) do
    local words, keys = {}, {}
    for key in pairs(t) do words[#words + 1], keys[spell(key)] = spell(key), key end
    table.sort(words)
    for _, word in ipairs(words) do add(word) add(rawget(t, keys[word])) end
    add(getmetatable(t))
  end
  return sum
end

world:component("Bag", { data = "object", spare = { "object", default = { $P, a = {} } } })
world:component("Heat", { degrees = "f64" })
world:resource("Box", { held = "object" })
world:resource("Digest", { sum = "f64" })
world:prefab("Crate", { Bag = { data = CONTENTS } })
world:setup(function()
  world:spawn_many(2, { Bag = { data = { a = { $P } } } })
  world:spawn_many(200, { Heat = {} })
  world:spawn "Crate"
  world:spawn "Crate"
  world.res.Box.held = $T;
  $B $B
end)
world:system { name = "early", run = function() $B $B $B $B $B $B end }
world:system {
  name = "heat", parallel = true, write = { "Heat" },
  each = function(e) e.Heat.degrees = e.Heat.degrees / 2 + count * config.rate + config.steps[math.random(3)] end,
}
world:system { name = "bags", write = { "Bag", "Box" }, each = function(e, ctx) $E; $E; $E; $E; end }
world:system { name = "late", run = function(ctx) if ctx.tick % 3 == 0 then ctx:spawn "Crate" $B $B else $B $B end end }

local seen = {}
world:system {
  name = "gather", phase = "post", read = { "Bag" },
  each = function(e) seen[e.id] = { e.Bag.data, e.Bag.spare } end,
}
world:system {
  name = "digest", phase = "post", read = { "Box" }, write = { "Digest" },
  run = function(ctx)
    ctx.res.Digest.sum = digest {
      count, text, action, rex, queue, slots, first, second, unset, config, shared, later, total, inner, seen,
      FIRST, CONTENTS, POOL, DEFAULTS, Dog, notes[POOL[1] ], notes[POOL[2] ], notes[POOL[3] ], ctx.res.Box.held,
      stock, stock.peek(), counters[1].peek(), counters[2].peek(), counters[3].peek(), counters[1].add,
    }
    seen = {}
  end,
}
]]

---@class spec.Script
---@field file string the source of a script, which requires `module` as "random_stock"
---@field module string
---@field host string the source of a chunk that returns the same script as a function

---@param seed integer
---@return spec.Script
function scripts.generate(seed)
  local expand = grammar.expander(grammar.draws(seed), RULES, LEAVES)
  local variables, systems = expand(VARIABLES, 2), expand(SYSTEMS, 3)
  return {
    file = AS_FILE:format(variables, systems),
    module = MODULE,
    host = AS_FUNCTION:format(MODULE, variables, systems),
  }
end

return scripts
