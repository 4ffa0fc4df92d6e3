-- LuaLS definitions of `world`, `ctx` and the module, for one script. The methods, with their comments and types, are
-- read from Neap's own annotated sources, so they can't fall behind; only what depends on the script is put in here.
local data = require "neap.cli.types.data"
local schemas = require "neap.data.schemas"
local tables = require "neap.base.tables"

local api = {}

-- In all of these, `$` stands for the script's prefix.
local CLASSES = [[
---@class $Trace
---@field close fun(self: $Trace) ends the file


---@class $Entity: $Components, $Grids
---@field id number
---@field up $Components of the nearest ancestor that has each

---@class $Prefab: $Values
---@field from $PrefabName?

---@alias $Body fun(e: $Entity, ctx: $Context)
---@alias $Order $SystemName|string|table|($SystemName|string|table)[]
---@alias $Channel string|number|fun(e: $Entity): number

---@class $Query
---@field over $GridName?
---@field read ($ComponentName|$ResourceName|$GridName)[]?
---@field write ($ComponentName|$ResourceName|$GridName)[]?
---@field with $ComponentName[]?
---@field without $ComponentName[]?
---@field optional $ComponentName[]?
---@field any $ComponentName[]?
---@field where string|string[]|nil
---@field order $IndexName|"shuffle"|nil

---@class $Access: $Query
---@field name string
---@field lookup ($ComponentName|$IndexName|$RelationName|$GridName)[]?
---@field edit ($ComponentName|$IndexName|$RelationName|$GridName)[]?
---@field emit $EventName[]?
---@field accumulate table<string, "sum"|"min"|"max">?
---@field thread string?
---@field compile boolean?
---@field deadline number|false|nil

---@class $Observer: $Access
---@field enter $Body?
---@field exit $Body?
---@field change $Body?

---@class $Scheduled: $Access
---@field added $ComponentName[]?
---@field removed $ComponentName[]?
---@field changed ($ComponentName|$ResourceName|$IndexName|$GridName)[]?
---@field consume $EventName[]?
---@field reduce table<string, "sum"|"min"|"max">?
---@field phase "pre"|"update"|"post"|"manual"|string|nil
---@field before $Order?
---@field after $Order?
---@field every integer?
---@field when string|string[]|nil
---@field kernel string?
---@field params table<string, any>?

---@class $System: $Scheduled
---@field on $EventName?
---@field each $Body?
---@field run (fun(ctx: $Context, event: any): any)?
---@field up $ComponentName[]?
---@field bind table<string, string>?
---@field parallel boolean?
---@field tail boolean?

---@class $Background: $Scheduled
---@field state table?
---@field collect (fun(state: any, ctx: $Context): boolean?)?
---@field step fun(state: any, ctx: $Context)?
---@field init (fun(argument: any): any)?
---@field argument any
---@field apply fun(state: any, ctx: $Context)?
---@field on_message fun(state: any, message: any, ctx: $Context)?

---@class $Rule
---@field with $ComponentName[]?
---@field without $ComponentName[]?
---@field derive $ComponentName

]]

local FILL = "fun(e: $Entity, i: integer)"

-- By method, the types that stand in place of the source's, in the order of the parameters.
local PARAMETERS = {
  spawn = { "$Values|$PrefabName", "$Values?" },
  spawn_now = { "$Values|$PrefabName", "$Values?" },
  spawn_many = { false, "$Values|$PrefabName", FILL .. "|$Values|nil", FILL .. "?" },
  relate_csv = { false, "$RelationName" },
  despawn = { "number?" },
  remove = { "number?", "$ComponentName" },
  has = { false, "$ComponentName" },
  size = { "$GridName" },
  count = { "$Query?" },
  each = { "$Query", "$Body" },
  system = { "$System" },
  observe = { "$Observer" },
  background = { "$Background" },
  rule = { "$Rule" },
  prefab = { false, "$Prefab" },
  patch = { "$SystemName|$PrefabName" },
  enable = { "$SystemName" },
  run = { "$SystemName" },
  schedule = { false, "($SystemName|string)[]" },
  remove_system = { "$SystemName" },
}

-- These have a signature for each schema of a kind: the name's literal, then its class.
local BY_SCHEMA = {
  get = { "component", "id: number?, name: %s): %s" },
  add = { "component", "id: number?, name: %s, fields: %s?)" },
  set = { "component", "id: number?, name: %s, fields: %s)" },
  cell = { "grid", "name: %s, x: number, y: number, z: number?): %s" },
  emit = { "event", "name: %s, fields: %s?, options: { after: number? }?)" },
  cancel = { "event", "name: %s, fields: %s?)" },
  events = { "event", "name: %s): fun(): %s" },
  relate = { "relation", "source: number?, name: %s, target: number?, fields: %s?)" },
  related = { "relation", "source: number?, name: %s, target: number?): %s" },
  targets = { "relation", "source: number?, name: %s): fun(): number?, %s" },
  sources = { "relation", "target: number?, name: %s): fun(): number?, %s" },
}

local function add_signatures(lines, state, owner, name, comment)
  local kind, pattern = unpack(BY_SCHEMA[name])
  local of_kind = schemas.list(state, kind)
  for _, schema in ipairs(of_kind) do
    if comment[1] and not comment[1]:find "^%-%-%-@" then lines[#lines + 1] = comment[1] end
    local signature = pattern:format(data.literal(schema.name), "$" .. data.class(schema))
    if owner == "World" and name == "events" then signature = signature:gsub("fun%(%): (.*)$", "%1.list") end
    lines[#lines + 1] = ("---@field %s fun(self: $%s, %s"):format(name, owner, signature)
  end
  return of_kind[1] ~= nil
end

local function add_function(lines, head, annotated, types)
  local number = 0
  for _, line in ipairs(annotated.comment) do
    local parameter = line:match "^%-%-%-@param %S+"
    number = number + (parameter and 1 or 0)
    lines[#lines + 1] = parameter and types[number] and parameter .. " " .. types[number] or line
  end
  lines[#lines + 1] = ("function %s(%s) end\n"):format(head, annotated.parameters)
end

local function add_class(lines, state, owner, found)
  local methods, functions = found.functions[owner], {}
  lines[#lines + 1] = ("---@class (exact) $%s: $Searching, $Chance"):format(owner)
  for field in found.types[owner]:gmatch "%-%-%-@field[^\n]*" do
    lines[#lines + 1] = field:gsub("^(%S+ res) table<string, any>", "%1 $Resources")
  end
  local typed = {}
  for _, name in ipairs(tables.sorted_keys(BY_SCHEMA)) do
    local is_inherited = found.types.Searching:find("@field " .. name .. " ")
    local comment = methods[name] and methods[name].comment or is_inherited and {}
    typed[name] = comment and add_signatures(lines, state, owner, name, comment)
  end
  for _, name in ipairs(tables.sorted_keys(methods)) do
    if not typed[name] then add_function(functions, owner .. ":" .. name, methods[name], PARAMETERS[name] or {}) end
  end
  lines[#lines + 1] = ("local %s = {}\n\n%s"):format(owner, table.concat(functions, "\n"))
end

---Renames each of Neap's types in the text to have the prefix, and appends the definitions that the text lacks.
local function complete(text, prefix, found)
  local had, wanted = { World = true, Context = true, Options = true }, { found.Options }
  for name in CLASSES:gmatch "%-%-%-@[ca]%a+ %$(%w+)" do
    had[name] = true
  end
  local function adopt(part)
    part = part:gsub("index: string", "index: $IndexName"):gsub("relation: string", "relation: $RelationName")
    return part:gsub("neap%.(%u%w*)", "$%1"):gsub("%$(%w+)", function(name)
      if found[name] and not had[name] then
        had[name], wanted[#wanted + 1] = true, found[name]
      end
      return prefix .. name
    end)
  end
  local parts = { (adopt(text)) }
  while wanted[#parts] do
    parts[#parts + 1] = adopt(wanted[#parts])
  end
  return table.concat(parts, "\n")
end

---@param state neap.State
---@param prefix string of every type's name
---@param found neap.Annotations
---@return string
function api.render(state, prefix, found)
  local lines = { CLASSES }
  for _, schema in ipairs(schemas.list(state, "event")) do
    local class = "$" .. data.class(schema)
    lines[#lines + 1] = ("---@class %s.list: { [integer]: %s }\n---@overload fun(): %s\n"):format(class, class, class)
  end
  add_class(lines, state, "World", found)
  add_class(lines, state, "Context", found)
  return complete(table.concat(lines, "\n"), prefix, found.types)
end

local MODULE = [[
---@meta neap

---@class neap.World: $World
---@class neap.Context: $Context
---@class neap.Entity: $Entity
---@class neap.Trace: $Trace

local neap = { version = "", math = {} }

---@param options $Options?
---@return neap.World
function neap.world(options) end
]]

---What `require "neap"` gives, and the short names of one script's types.
---@param prefix string
---@param found neap.Annotations
---@return string
function api.module(prefix, found)
  local lines = { (MODULE:gsub("%$", prefix)) }
  for _, owner in ipairs { { "neap.", found.functions.neap }, { "neap.math.", found.functions.forms } } do
    for _, name in ipairs(tables.sorted_keys(owner[2])) do
      add_function(lines, owner[1] .. name, owner[2][name], {})
    end
  end
  return table.concat(lines, "\n") .. "\nreturn neap\n"
end

---What `require "neap.lockstep"` gives.
---@param found neap.Annotations
---@return string
function api.lockstep(found)
  local lines =
    { "---@meta neap.lockstep\n", found.types.LockstepOptions, found.types.LockstepSession .. "local Session = {}" }
  lines[#lines + 1] = "local lockstep = {}\n"
  for _, owner in ipairs { "Session:", "lockstep." } do
    local functions = found.functions[owner:sub(1, -2)]
    for _, name in ipairs(tables.sorted_keys(functions)) do
      -- Each script has a type of its own for its world.
      add_function(lines, owner .. name, functions[name], { owner == "lockstep." and "table" })
    end
  end
  return table.concat(lines, "\n") .. "\nreturn lockstep\n"
end

return api
