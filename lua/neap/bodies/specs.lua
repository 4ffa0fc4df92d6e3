-- Checks the table that declares a system or an observer, its "spec", and converts it to the core's definition.
local current = require "neap.code.current"
local errors = require "neap.base.errors"
local native = require "neap.base.native"
local sandbox = require "neap.code.sandbox"
local tables = require "neap.base.tables"
local where = require "neap.access.where"
local C = native.C

local specs = {}

local NAME_LISTS = "read write with without optional any lookup edit added changed removed emit consume up"
local TEXTS = { "name", "kernel", "phase", "order", "thread", "over", "on" }
local REDUCTIONS = { sum = C.NEAP_SUM, min = C.NEAP_MIN, max = C.NEAP_MAX }

local SYSTEM_KEYS = {
  each = "function",
  run = "function",
  before = true,
  after = true,
  when = true,
  where = true,
  every = "number",
  parallel = "boolean",
  tail = "boolean",
  deadline = true,
  params = "table",
  bind = "table",
  reduce = "table",
  accumulate = "table",
  compile = "boolean",
}
for key in NAME_LISTS:gmatch "%S+" do
  SYSTEM_KEYS[key] = "table"
end
for _, key in ipairs(TEXTS) do
  SYSTEM_KEYS[key] = "string"
end

local OBSERVER_KEYS = { name = "string", enter = "function", exit = "function", deadline = true, thread = "string" }
OBSERVER_KEYS.compile, OBSERVER_KEYS.accumulate, OBSERVER_KEYS.change = "boolean", "table", "function"
for _, key in ipairs { "read", "write", "with", "without", "optional", "any", "lookup", "edit", "emit" } do
  OBSERVER_KEYS[key] = "table"
end

specs.SYSTEM_KEYS = SYSTEM_KEYS

-- Locked, as a pack that gave it an __index would have that called whenever a system is declared again.
local Group = { __metatable = "neap group" }

local function is_group(value) return rawequal(debug.getmetatable(value), Group) end

---What `neap.writers_of` and `neap.readers_of` return.
---@param name any
---@param group integer
---@return table
function specs.group(name, group)
  return setmetatable({ name = errors.name(name, "the name of what is read or written"), group = group }, Group)
end

---A copy of one of a system's lists. A group, and anything but a table, comes back as it is.
---@param value any
---@return any
function specs.copy_list(value) return is_group(value) and value or tables.shallow(value) end

---A copy of a system's table that shares none of its lists.
---@param spec table
---@return table
function specs.copy(spec)
  local copy = {}
  for key, value in pairs(spec) do
    copy[key] = specs.copy_list(value)
  end
  return copy
end

---A system's table as plain data, with no functions. `before` and `after` are lists, in which a group is as in
---`{ writers_of = "Position" }`.
---@param spec table
---@return table
function specs.plain(spec)
  local copy = tables.plain(spec, 4)
  for _, key in ipairs { "before", "after" } do
    local given = spec[key]
    copy[key] = given and {}
    ---@type any[]
    local items = (type(given) == "string" or is_group(given)) and { given } or given or {}
    for i, item in ipairs(items) do
      local group = is_group(item) and (item.group == C.NEAP_READERS_OF and "readers_of" or "writers_of")
      copy[key][i] = group and { [group] = item.name } or item
    end
  end
  return copy
end

---A deadline as the core takes it.
---@param given any
---@param what string
---@return number?
function specs.deadline(given, what)
  if given == false then return math.huge end
  if given == nil or type(given) == "number" and given > 0 then return given end
  errors.fail("%s is a positive number of seconds, or false for none, not %s", what, errors.show(given))
end

---The `deadline` of a system or a task.
---@param spec table
---@param who string
---@return number?
function specs.own_deadline(spec, who)
  local seconds = specs.deadline(spec.deadline, who .. ": deadline")
  return current.state and sandbox.deadline(current.state, spec, seconds) or seconds
end

local function constraints(given, what)
  if type(given) == "string" or is_group(given) then given = { given } end
  errors.sequence(given, what)
  local items = {}
  for i, item in ipairs(given) do
    local group = is_group(item) and errors.whole(item.group, 0, C.NEAP_READERS_OF, what .. ": a group")
    items[i] = { name = errors.name(group and item.name or item, "each name in " .. what), group = group or nil }
  end
  return items
end

---A map as a list in key order, each entry made by `convert`.
local function entries(map, what, convert)
  local items = {}
  for i, key in ipairs(tables.sorted_keys(map)) do
    items[i] = convert(errors.name(key, "each key of " .. what), map[key], what .. ": " .. key)
  end
  return items
end

local function param(name, value, what)
  errors.expect(value, "number", what)
  return { name, value }
end

---A kernel's params as the core takes them, and the items that the list borrows from.
---@param given table?
---@param who string
---@return any
---@return table
function specs.params(given, who)
  local items = entries(given or {}, who .. ": params", param)
  return native.list("neap_param", items), items
end

local function bind(from, to, what) return { from, errors.name(to, what) } end

local function reduction(target, how, what)
  if not REDUCTIONS[how] then errors.fail("%s is %s%s", what, errors.show(how), errors.suggest(how, REDUCTIONS)) end
  return { target, C.NEAP_TAG, REDUCTIONS[how] }
end

local function check_body(spec, who, observes)
  if observes then
    if not (spec.enter or spec.exit or spec.change) then
      errors.fail("%s needs an enter, change or exit function", who)
    end
    return
  end
  if spec.on and spec.each then
    errors.fail("%s is `on` an event, so it has no rows; write run = function(ctx, event) in place of each", who)
  end
  if (spec.each and 1 or 0) + (spec.run and 1 or 0) + (spec.kernel and 1 or 0) ~= 1 then
    errors.fail("%s needs exactly one body: each, run or kernel", who)
  end
  if not spec.kernel and (spec.params or spec.bind) then
    errors.fail("%s has params or bind, which only a kernel takes; use Lua locals instead", who)
  end
end

---Checks that a declaration is a table with a name and only known keys.
---@param spec any
---@param noun string such as "system"
---@param keys table<string, string|true>
---@return string who how messages name it
function specs.check_keys(spec, noun, keys)
  errors.expect(spec, "table", "a " .. noun)
  local name = rawget(spec, "name")
  local who = type(name) == "string" and ('%s "%s"'):format(noun, name) or "this " .. noun
  if keys.on and type(rawget(spec, "on")) == "table" then
    errors.fail('%s: `on` names one event, as in on = "Hit"; declare a system for each', who)
  end
  if keys.enter and rawget(spec, "where") ~= nil then
    errors.fail("%s matches by components alone, so it takes no where; test the field in enter and change", who)
  end
  errors.keys(spec, keys, who)
  -- Only its own keys are copied.
  for key in pairs(debug.getmetatable(spec) and keys or {}) do
    rawset(spec, key, spec[key])
  end
  if spec.name == nil then errors.fail("%s needs a name", who) end
  return who
end

---@param spec any
---@param observes boolean
---@return string who how messages name it
function specs.check(spec, observes)
  local who = specs.check_keys(spec, observes and "observer" or "system", observes and OBSERVER_KEYS or SYSTEM_KEYS)
  check_body(spec, who, observes)
  return who
end

---Calls `declare` with the core's definition, while all that it borrows is still reachable.
---@param declared neap.Declared already checked
---@param declare fun(def: any): boolean
---@return boolean
function specs.with_def(declared, declare)
  local spec, who = declared.spec, declared.who
  local members, held = { source = declared.source, pack = declared.pack, tail = spec.tail }, {}
  local function list(key, ctype, items)
    members[key], held[key] = native.list(ctype, items), items
  end
  for _, key in ipairs(TEXTS) do
    members[key] = spec[key] and errors.name(spec[key], who .. ": " .. key)
  end
  for key in NAME_LISTS:gmatch "%S+" do
    if spec[key] then list(key, "const char *", errors.names(spec[key], who .. ": " .. key)) end
  end
  for _, key in ipairs { "before", "after" } do
    if spec[key] ~= nil then list(key, "neap_constraint", constraints(spec[key], who .. ": " .. key)) end
  end
  if type(spec.when) == "table" then
    list("when_all", "const char *", errors.names(spec.when, who .. ": when"))
  elseif type(spec.when) == "string" then
    members.when = errors.name(spec.when, who .. ": when")
  elseif spec.when ~= nil then
    errors.fail(
      '%s: when is a condition such as "Game.running", or a list of them, not %s',
      who,
      errors.show(spec.when)
    )
  end
  if spec.members then list("members", "const char *", spec.members) end
  if spec.where ~= nil then list("where", "const char *", where.list(spec.where, who .. ": where")) end
  members.change = spec.change and C.neap_bridge_scripted_change
  if spec.params then list("params", "neap_param", entries(spec.params, who .. ": params", param)) end
  if spec.bind then list("bind", "neap_bind", entries(spec.bind, who .. ": bind", bind)) end
  for _, key in ipairs { "reduce", "accumulate" } do
    local listed = spec[key] and spec[key][1]
    if type(listed) == "string" then
      errors.fail('%s: %s says how to fold each field, as in { [%s] = "sum" }', who, key, errors.show(listed))
    end
    if spec[key] then list(key, "neap_column", entries(spec[key], who .. ": " .. key, reduction)) end
  end
  if spec.every then members.every = errors.whole(spec.every, 1, 2 ^ 32 - 1, who .. ": every") end
  members.deadline = specs.own_deadline(spec, who)
  return declare(native.struct("neap_system_def", members, held))
end

return specs
