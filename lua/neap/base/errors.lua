-- Raising errors at the script's own line, and checking what scripts pass in.
local ffi = require "ffi"
local native = require "neap.base.native"
local tables = require "neap.base.tables"

local errors = {}

local MOST_CHOICES, MOST_PARENTS = 40, 100
local OWN_FOLDER = debug.getinfo(1, "S").source:match "^(.*)base.errors%.lua$"
-- On Windows `require` puts a backslash after the folder, but for this file it keeps what package.path has.
local MAIN_FILE = OWN_FOLDER:sub(1, -2) .. "/init.lua"

---The name of every chunk that Neap generates.
errors.GENERATED = "=(neap)"

---Runs Lua that Neap has generated, with these arguments and no globals.
---@param source string
---@param ... any
---@return any ...
function errors.generate(source, ...) return assert(load(source, errors.GENERATED, "t", {}))(...) end

---@param source string a chunk's name
---@return boolean
function errors.is_own(source)
  return source == errors.GENERATED or source == MAIN_FILE or source:sub(1, #OWN_FOLDER) == OWN_FOLDER
end

---@param source string the name of one of Neap's own chunks
---@return string layer the folder of lua/neap that it is in, or ""
function errors.layer_of(source) return source:match("^([^/\\]*)[/\\]", #OWN_FOLDER + 1) or "" end

---A function's file as Neap's messages name it. Lua's keep only the end of a long path.
---@param info debuginfo
---@return string
function errors.file_of(info) return info.source:match "^@(.*)" or info.short_src end

---The innermost place on the stack that is not Neap's own, as "file:line".
---@return string?
function errors.where()
  for level = 2, 200 do
    local frame = debug.getinfo(level, "Sl")
    if not frame then return nil end
    if frame.currentline > 0 and not errors.is_own(frame.source) then
      return errors.file_of(frame) .. ":" .. frame.currentline
    end
  end
end

---The file of that place.
---@return string?
function errors.calling_file() return (errors.where() or ""):match "^(.*):%d+$" end

---Whether a message starts with a file and a line.
---@param message string
---@return boolean
function errors.has_place(message) return message:find "^[^\n]-:%d+: " ~= nil end

---@param format string
---@param ... any
function errors.fail(format, ...)
  local where = errors.where()
  error((where and where .. ": " or "") .. format:format(...), 0)
end

---Raises the core's last error.
---@param state neap.State
function errors.native(state) errors.fail("%s", ffi.string(native.C.neap_bridge_error(state.bridge))) end

---Raises the core's last error unless the status is NEAP_OK.
---@param state neap.State
---@param status any
function errors.check(state, status)
  if status ~= 0 then errors.native(state) end
end

---A value as a message shows it.
---@param value any
---@return string
function errors.show(value)
  local kind = type(value)
  if kind == "string" and #value > 60 and value:find "%z" then return ("a string of %d bytes"):format(#value) end
  -- The cut is made between characters.
  if kind == "string" and #value > 60 then
    value = value:sub(1, 60) .. value:sub(61, 63):match "^[\128-\191]*" .. "..."
  end
  if kind == "string" then return '"' .. value .. '"' end
  if kind == "number" or kind == "boolean" or kind == "nil" then return tostring(value) end
  return "a " .. kind
end

---A hint to append to a message about an unknown name: the nearest key of `known`, or else a list of its keys.
---@param wanted any
---@param known table
---@return string
function errors.suggest(wanted, known)
  local names = {}
  for _, key in ipairs(tables.sorted_keys(known)) do
    if type(key) == "string" and key:find "^[^_(]" then names[#names + 1] = key end
  end
  local buffer = ffi.new "char[512]"
  native.C.neap_bridge_suggest(tostring(wanted), native.list("const char *", names), buffer, 512)
  local hint = ffi.string(buffer)
  if hint ~= "" then return hint end
  if #names == 0 then return "; there are none" end
  local rest = #names > MOST_CHOICES and (", and %d more"):format(#names - MOST_CHOICES) or ""
  return "; the choices are " .. table.concat(names, ", ", 1, math.min(#names, MOST_CHOICES)) .. rest
end

---@param value any
---@param kind string
---@param what string
function errors.expect(value, kind, what)
  if type(value) ~= kind then errors.fail("%s must be a %s, not %s", what, kind, errors.show(value)) end
end

---Checks the keys that a table inherits. None may be computed: a script's code that ran while Neap read the table could
---change what had been checked.
local function check_inherited(given, known, what)
  local parent = given
  for _ = 1, MOST_PARENTS do
    parent = rawget(debug.getmetatable(parent) or {}, "__index")
    if type(parent) ~= "table" then break end
  end
  if type(parent) ~= "nil" then errors.fail("%s must be a plain table, not one whose __index is computed", what) end
  for _, key in ipairs(tables.sorted_keys(known)) do
    if known[key] ~= true and given[key] ~= nil then errors.expect(given[key], known[key], what .. ": " .. key) end
  end
end

---Checks that a table has only known keys, each with a value of its type. A type of `true` is any.
---@param given any
---@param known table<string, string|true>
---@param what string
function errors.keys(given, known, what)
  errors.expect(given, "table", what)
  if debug.getmetatable(given) then check_inherited(given, known, what) end
  local clean = true
  for key, value in pairs(given) do
    clean = clean and (known[key] == true or known[key] == type(value))
  end
  if clean then return end
  for _, key in ipairs(tables.sorted_keys(given)) do
    local kind = known[key]
    if not kind then errors.fail("%s: unknown key %s%s", what, errors.show(key), errors.suggest(key, known)) end
    if kind ~= true then errors.expect(given[key], kind, what .. ": " .. key) end
  end
end

---As `keys`, for a table of options that may be left out.
---@param given any
---@param known table<string, string|true>
---@param owner string whose they are
---@return table
function errors.options(given, known, owner)
  if rawequal(given, nil) then return {} end
  errors.keys(given, known, "the options of " .. owner)
  return given
end

---Checks text that is going to the core, where a zero byte would end it.
---@param value any
---@param what string
---@return string
function errors.name(value, what)
  errors.expect(value, "string", what)
  if value:find("\0", 1, true) then errors.fail("%s must not contain a zero byte", what) end
  return value
end

---@param value any
---@param what string
---@return string
function errors.path(value, what)
  if type(value) ~= "string" or value == "" or value:find "%z" then
    errors.fail("%s must be the name of a file, not %s", what, errors.show(value))
  end
  return value
end

---@param list any
---@param what string
function errors.sequence(list, what)
  errors.expect(list, "table", what)
  local count = 0
  for _ in pairs(list) do
    count = count + 1
  end
  for i = 1, count do
    if rawget(list, i) == nil then errors.fail('%s must be a list, as in { "A", "B" }', what) end
  end
end

---@param list any
---@param what string
---@return string[]
function errors.names(list, what)
  errors.sequence(list, what)
  for i = 1, #list do
    if type(list[i]) ~= "string" or list[i]:find("\0", 1, true) then errors.name(list[i], "each name in " .. what) end
  end
  return list
end

---@param value any
---@param low number
---@param high number
---@param what string
---@return integer
function errors.whole(value, low, high, what)
  if type(value) ~= "number" or not (value >= low and value <= high and value % 1 == 0) then
    errors.fail("%s must be a whole number from %.0f to %.0f, not %s", what, low, high, errors.show(value))
  end
  return value
end

return errors
