-- The body's `ctx`: its members, and the methods that ask about the world.
local arguments = require "neap.data.arguments"
local commands = require "neap.compile.commands"
local errors = require "neap.base.errors"
local fields = require "neap.compile.fields"
local queries = require "neap.compile.queries"
local rules = require "neap.access.rules"
local searches = require "neap.compile.searches"
local sequences = require "neap.compile.sequences"
local types = require "neap.compile.types"

local methods = {}

---@type table<string, fun(checker: neap.Checker, ...: neap.Value): neap.Value?, neap.Value?, neap.Value?>
local METHODS = {}

function METHODS.alive(checker, id)
  return checker:boolean(commands.is_alive(checker, checker:entity(commands.asked_id(checker, id))))
end

function METHODS.get(checker, id, name)
  local schema = searches.declared(checker, name, "component")
  local view = fields.view(checker, "lookups", checker.system.lookups[schema.name] and "WRITE" or "READ", schema)
  local number = commands.asked_id(checker, id)
  local has = checker:add { op = "has", checker:entity(number), place = fields.lookup_place(checker, schema) }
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
    checker:refuse "random's bounds may not be numbers; test them first"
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
  local target = checker:name(name, "what is reduced into")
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

for _, more in ipairs { commands.METHODS, searches.METHODS, sequences.METHODS } do
  for name, method in pairs(more) do
    METHODS[name] = method
  end
end

-- The argument of each method that names something.
local NAME_AT = {}
for at, names in ipairs {
  "spawn emit events reduce near find first range",
  "get has add set remove relate unrelate related targets sources",
} do
  for name in names:gmatch "%S+" do
    NAME_AT[name] = at
  end
end

-- These take tables, or change what they do with a nil, so they are compiled for each alternative of an argument.
local TAKES_ALTERNATIVES = { spawn = true, add = true, set = true, emit = true, relate = true, random = true }

---Calls a method once each argument from `at` on is one name, one table, or else no choice for the method to make.
local function call(checker, name, given, at)
  local value = given[at]
  if not value then return { METHODS[name](checker, unpack(given)) } end
  local function go_on(one)
    local chosen = { unpack(given) }
    chosen[at] = one
    return call(checker, name, chosen, at + 1)
  end
  if at == NAME_AT[name] and types.may(value, types.STRING) then return checker:by_name(value, go_on) end
  local is_choice = at == NAME_AT[name]
    or TAKES_ALTERNATIVES[name] and (name == "random" or types.may(value, types.OBJECT))
  return is_choice and checker:dispatch(value, go_on) or go_on(value)
end

local CONTEXT = { label = "ctx" }

function CONTEXT.index(checker, _, key)
  local name = checker:name(key, "the name of a member of ctx")
  if name == "dt" or name == "tick" then return types.number(checker:hoist { op = name }) end
  if name == "res" then return types.object(fields.RESOURCES) end
  if not METHODS[name] then
    checker:refuse("ctx's %s can't be compiled; move that to a system of its own", errors.show(name))
  end
  return types.object(checker:unique(METHODS[name], {
    label = "ctx:" .. name,
    type = "function",
    call = function(self, given)
      if not given[1] or types.sole_object(given[1]) ~= CONTEXT then
        self:refuse("call ctx's methods with a colon, as in ctx:%s(…)", name)
      end
      return call(self, name, { unpack(given, 2) }, 1)
    end,
  }))
end

---The body's second argument.
---@type neap.Value
methods.CONTEXT = types.object(CONTEXT)

return methods
