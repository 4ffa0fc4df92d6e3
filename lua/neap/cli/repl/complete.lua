-- What Tab offers: commands, the names that a command takes, files, and Lua's variables and members.
local schemas = require "neap.data.schemas"
local system_names = require "neap.systems.names"
local tables = require "neap.base.tables"
local World = require "neap.world.class"
local commands = require "neap.cli.repl.commands"
local files = require "neap.base.files"
local groups = require "neap.data.groups"
local handles = require "neap.data.handles"
local text = require "neap.base.text"
local C = require("neap.base.native").C

local complete = {}

local MOST_SHOWN = 100

---@alias neap.Choices table<string, string> what follows each, once it is the only one left

local function offer(choices, named, ending)
  for name in next, named do
    if type(name) == "string" and not name:find "^%(" then choices[name] = ending end
  end
  return choices
end

local function offer_members(group, ending)
  local choices = offer({}, group.keyed or {}, ending)
  for _, inner in ipairs(group.groups or {}) do
    choices[inner.key] = "."
  end
  return choices
end

---The schema, group or field that a path such as "Unit.home" names.
local function declared(session, path)
  local name, rest = path:match "^([^.]*)%.?(.*)"
  local schema = session.state.schemas[name]
  return schema and (rest == "" and schema or groups.find(schema, rest))
end

local function offer_kind(choices, session, kind, ending)
  for _, schema in ipairs(schemas.list(session.state, kind)) do
    choices[schema.name] = ending
  end
  return choices
end

-- No metamethod of the user's is called, as Tab must change nothing.
local function member(session, value, name)
  if rawequal(value, session.world.res) then
    local schema = session.state.schemas[name]
    return schema and schema.kind == "resource" and value[name] or nil
  end
  local group = handles.schema_of(value)
  if group and group.keyed[name] and group.keyed[name].members and not group.keyed[name].is_list then
    return select(2, pcall(function() return value[name] end))
  end
  if type(value) ~= "table" then return nil end
  local found = rawget(value, name)
  if rawequal(found, nil) and rawequal(value, session.globals) then
    return rawget(_G, name) or rawget(session.state.scope.globals, name)
  end
  return found
end

local function members(session, path, separator)
  local value = session.globals
  for name in path:gmatch "[^.]+" do
    value = member(session, value, name)
  end
  local component = not value and declared(session, path:match "^e%.(.*)" or "")
  local schema = component or handles.schema_of(value)
  if schema then return offer_members(schema, "") end
  if path == "e" and not value then return offer_kind({ id = "" }, session, "component", ".") end
  if rawequal(value, session.world.res) then return offer_kind({}, session, "resource", ".") end
  if rawequal(value, session.world) then
    return separator == ":" and offer({}, World, "") or { tick = "", time = "", dt = "", seed = "", res = "." }
  end
  if type(value) == "string" then return offer({}, string, "") end
  return type(value) == "table" and offer({}, value, "") or {}
end

local function in_lua(session, typed)
  local state = session.state
  local begun = typed:gsub('"[^"]*"', ""):gsub("'[^']*'", ""):match "[\"'](.*)"
  if begun then
    return begun, offer(offer(offer({}, state.schemas, ""), system_names.all(state), ""), state.templates, "")
  end
  local path, separator, stem = typed:match "([%a_][%w_.]*)([.:])([%w_]*)$"
  if path then return stem, members(session, path, separator) end
  local choices = offer(offer(offer({}, _G, ""), session.state.scope.globals, ""), session.globals, "")
  if typed:find "{" then offer_kind(choices, session, "component", "") end
  if typed:find "^%s*%a*$" then offer(choices, commands.named, " ") end
  return typed:match "[%w_]*$", typed == "" and offer({}, commands.named, " ") or choices
end

local function file_names(words)
  local folder, stem = words:match "^[\"']?(.-)([^/\\]*)$"
  local choices = {}
  for _, name in ipairs(files.list(folder == "" and "." or folder)) do
    choices[name] = files.is_folder(folder .. name) and "/" or ""
  end
  return stem, choices
end

local function in_command(session, command, words)
  if command.completes == "files" then return file_names(words) end
  local word = words:match "%S*$"
  if command.name == "help" then return word, offer({}, commands.named, "") end
  if command.completes == "systems" then return word, offer({}, system_names.all(session.state), " ") end
  if words:find "%f[%S]where%s" or command.name == "set" and words:find "%.%S+%s" then return in_lua(session, words) end
  local name, stem = word:match "^(.*)%.(.*)"
  local schema = declared(session, (words:match "^(%S-)%b[]" or "") .. (name or ""):gsub(".*%]", ""))
  if schema then return stem, offer_members(schema, " ") end
  if command.completes == "components" then
    local others = word == words and offer_kind({}, session, "grid", "") or { where = " ", limit = " " }
    return word:gsub("^%-", ""), offer_kind(others, session, "component", "")
  end
  if command.completes ~= "subject" then return word, {} end
  if word ~= words then return word, offer_kind({}, session, "component", "") end
  local choices = command.name == "show" and offer({}, system_names.all(session.state), "") or {}
  return word, offer_kind(offer_kind(choices, session, "grid", ""), session, "resource", "")
end

local function listing(names)
  local cells, widest = {}, 0
  for i = 1, math.min(#names, MOST_SHOWN) do
    cells[i] = text.printable(names[i])
    widest = math.max(widest, #cells[i])
  end
  local across, rows = math.max(1, math.floor(C.neap_bridge_terminal_width() / (widest + 2))), {}
  for i = 1, #cells, across do
    rows[#rows + 1] = { unpack(cells, i, math.min(i + across - 1, #cells)) }
  end
  local more = #names > MOST_SHOWN and ("… %s more\n"):format(text.grouped(#names - MOST_SHOWN)) or ""
  return text.columns(rows, across) .. more
end

local function common_start(first, last)
  local length = 0
  while length < #first and first:byte(length + 1) == last:byte(length + 1) do
    length = length + 1
  end
  while first:find("^[\128-\191]", length + 1) and length > 0 do
    length = length - 1
  end
  return first:sub(1, length)
end

---@param session neap.Session
---@param typed string the line, up to the cursor
---@return string? insertion
---@return string? choices to show, if there is nothing that they all go on with
function complete.line(session, typed)
  -- Pasted Lua is indented with tabs too.
  if typed:find "^%s+$" or typed == "" and session.input.continuing then return "  " end
  local command = typed:find "^%s*%a+%s" and commands.find(typed)
  local stem, choices
  if command then
    stem, choices = in_command(session, command, typed:match "^%s*%a+%s+(.*)")
  else
    stem, choices = in_lua(session, typed)
  end
  local names = {}
  for _, name in ipairs(tables.sorted_keys(choices)) do
    if name:sub(1, #stem) == stem and not name:find "%c" then names[#names + 1] = name end
  end
  if not names[1] then return nil end
  local agreed = names[2] and common_start(names[1], names[#names]) or names[1] .. choices[names[1]]
  if #agreed > #stem then return agreed:sub(#stem + 1) end
  return nil, names[2] and listing(names)
end

return complete
