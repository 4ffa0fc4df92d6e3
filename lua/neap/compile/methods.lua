-- The body's `ctx`, with its members and the methods that ask about the world; and the world itself.
local accumulating = require "neap.compile.accumulating"
local arguments = require "neap.data.arguments"
local captures = require "neap.compile.captures"
local chance = require "neap.compile.chance"
local commands = require "neap.compile.commands"
local context = require "neap.bodies.context"
local dump = require "neap.code.dump"
local entity = require "neap.compile.entity"
local errors = require "neap.base.errors"
local fields = require "neap.compile.fields"
local grids = require "neap.compile.grids"
local queries = require "neap.compile.queries"
local rays = require "neap.compile.rays"
local rules = require "neap.access.rules"
local searches = require "neap.compile.searches"
local sequences = require "neap.compile.sequences"
local states = require "neap.data.state"
local types = require "neap.compile.types"

local methods = {}

---@type table<string, fun(checker: neap.Checker, ...: neap.Value): neap.Value?, neap.Value?, neap.Value?>
local METHODS = {}

function METHODS.alive(checker, id)
  return checker:boolean(commands.is_alive(checker, checker:entity(commands.asked_id(checker, id), true)))
end

function METHODS.get(checker, id, name)
  local schema = searches.declared(checker, name, "component")
  local view = fields.view(checker, "lookups", checker.system.lookups[schema.name] and "WRITE" or "READ", schema)
  local number = commands.asked_id(checker, id)
  local has = checker:add { op = "has", checker:entity(number, true), place = fields.lookup_place(checker, schema) }
  return checker:either(has, types.object(view, number), types.none)
end

function METHODS.has(checker, id, name)
  return checker:boolean(checker:is(METHODS.get(checker, id, name) --[[@as neap.Value]], types.OBJECT))
end

function METHODS.random(checker, m, n)
  m, n = m or types.none, n or types.none
  if m.kinds == types.NIL and n.kinds == types.NIL then return types.number(checker:op "draw") end
  if n.kinds == types.NIL then
    m, n = types.number(1), m
  end
  if m.kinds ~= types.NUMBER or n.kinds ~= types.NUMBER then
    local wrong = m.kinds == types.NUMBER and n.kinds ~= types.FALSE and n or m
    local function complain(example) return checker.quote(arguments.refuse_bound, example) end
    checker:expect(wrong, 0, complain)
  end
  local low, high = checker:op("floor", m.data), checker:op("floor", n.data)
  local span = checker:op("sub", high, low)
  local whole = checker:all(checker:op("le", m.data, low), checker:op("le", n.data, high))
  local fits = checker:all(whole, checker:all(checker:op("le", low, high), checker:op("lt", span, 2 ^ 53)))
  local text = checker.quote(arguments.random, checker.state, unpack(checker.BLANKS))
  checker:fail_with(checker:negate(fits), text, m.data, n.data)
  local scaled = checker:op("mul", checker:op "draw", checker:op("add", span, 1))
  return types.number(checker:op("add", low, checker:op("floor", scaled)))
end

function METHODS.stop(checker) checker:op "stop" end

function METHODS.reduce(checker, name, value)
  local target = fields.name(
    checker,
    name,
    "what is reduced into",
    function(given) rules.reduce(checker.system, given) end
  )
  checker:allow(rules.reduce, target)
  local how = checker.memory.spec.reduce[target]
  local number = checker:expect(
    value or types.none,
    types.NUMBER,
    function(example) return checker.quote(errors.expect, example, "number", "what is reduced into " .. target) end
  )
  local owner, field = target:match "^(.-)%.(.*)$"
  local schema = checker.state.schemas[owner]
  local place = checker:place("resources", how:upper(), schema, schema.named[field])
  checker:add { op = "reduce", number.data, place = place }
end

function METHODS.each(checker, query, body) queries.each(checker, query, body, methods.CONTEXT) end

METHODS.count = queries.count
METHODS.cell, METHODS.size = grids.METHODS.cell, grids.METHODS.size

for _, more in ipairs { accumulating.METHODS, chance, rays, commands.METHODS, searches.METHODS, sequences.METHODS } do
  for name, method in pairs(more) do
    METHODS[name] = method
  end
end

-- The argument of each method that names something.
local NAME_AT = {}
for at, names in ipairs {
  "cell size spawn spawn_now emit cancel events reduce accumulate near nearest in_box along find first pick range"
    .. " raycast",
  "get has add set remove relate unrelate related targets sources degree",
} do
  for name in names:gmatch "%S+" do
    NAME_AT[name] = at
  end
end

-- These are compiled for each alternative of an argument: if that may be a table, or else always.
local TAKE_TABLES = dump.set_of "spawn spawn_now add set emit cancel relate find first pick"
local TAKE_ALTERNATIVES = dump.set_of "random range"

---Calls a method once each argument from `at` on is one name, one table, or else no choice for the method to make.
local function call(checker, name, given, at)
  local value = given[at]
  if not value then return { METHODS[name](checker, unpack(given)) } end
  local function go_on(one)
    local chosen = { unpack(given) }
    chosen[at] = one
    return call(checker, name, chosen, at + 1)
  end
  local is_name = at == NAME_AT[name] and (name ~= "cancel" or types.may(value, types.STRING))
  local is_choice = is_name or TAKE_ALTERNATIVES[name] or TAKE_TABLES[name] and types.may(value, types.OBJECT)
  if not is_choice then return go_on(value) end
  -- A mistake that only one alternative makes is a failure, not an obstacle: see Checker:reject.
  local choices = checker.choices
  checker.choices = choices + (types.alternatives(value)[2] and 1 or 0)
  local function choose(one) return is_name and checker:by_name(one, go_on) or go_on(one) end
  local results = checker:dispatch(value, choose)
  checker.choices = choices
  return results
end

---The shape of a manual system's input is taken from its last run's.
local function input_of(checker)
  local state, spec = checker.state, checker.memory.spec
  if spec.phase ~= "manual" then return types.none end
  local function read()
    -- A body may be compiled before its system is declared.
    local system = state.named[spec.name]
    return system and system.last_input and system.last_input[1]
  end
  return captures.variable(checker, "ctx.input", "ctx.input", read)
end

local CONTEXT = { label = "ctx" }

function CONTEXT.index(checker, _, key)
  local name = checker:name(key, "the name of a member of ctx")
  if name == "dt" or name == "tick" or name == "time" then return types.number(checker:hoist { op = name }) end
  if name == "res" then return entity.resources(checker) end
  if name == "input" then return input_of(checker) end
  if name == "thread" then checker:refuse "ctx.thread lives in its thread's Lua state, so it can't be compiled" end
  if name == "submit" then
    checker:refuse "ctx:submit can't be compiled; emit an event, and submit in a system that consumes it"
  end
  if not METHODS[name] then checker:refuse("%s", checker.quote(context.refuse_member, name)) end
  return types.object(checker:unique(METHODS[name], {
    label = "ctx:" .. name,
    type = "function",
    counts_arguments = name == "find" or name == "first" or name == "pick",
    call = function(self, given)
      if not given[1] or types.sole_object(given[1]) ~= CONTEXT then
        self:refuse("call ctx's methods with a colon, as in ctx:%s(…)", name)
      end
      return call(self, name, { unpack(given, 2) }, 1)
    end,
  }))
end

function CONTEXT.assign(checker, _, key)
  checker:refuse("it assigns ctx.%s, which all rows share; use a local or a resource", types.text(key) or "…")
end

---The world, where the body has captured it. A system can read its tick, and what a script has put in it.
methods.WORLD = { label = "the world" }

local function world_size(checker)
  local function size(self, given)
    if not given[1] or types.sole_object(given[1]) ~= methods.WORLD then self:refuse "call world:size with a colon" end
    return call(self, "size", { unpack(given, 2) }, 1)
  end
  return types.object(checker:unique(world_size, { label = "world:size", type = "function", call = size }))
end

function methods.WORLD.index(checker, _, key)
  local name, state = checker:name(key, "the name of a member of the world"), checker.state
  if name == "tick" or name == "time" then
    local function read() return states.tick(state) * (name == "time" and state.dt or 1) end
    return captures.variable(checker, "world." .. name, "world." .. name, read)
  end
  if name == "res" then
    checker:refuse "world.res can't be used inside a system; declare the resource and use ctx.res"
  end
  if name == "size" then return world_size(checker) end
  if METHODS[name] then checker:refuse("world:%s can't be used inside a system; use ctx:%s", name, name) end
  if name == "param" then checker:refuse "world:param can't be used inside a system; read it into a local outside" end
  if rawget(state.world, name) == nil then
    checker:refuse("it uses world:%s, which can't be compiled; move that to a system of its own", name)
  end
  return captures.variable(checker, "world." .. name, "world." .. name, function() return rawget(state.world, name) end)
end

---The body's second argument.
---@type neap.Value
methods.CONTEXT = types.object(CONTEXT)

return methods
