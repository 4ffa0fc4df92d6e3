-- The baseline: what declaring left in a script's variables. A save holds only what differs from it.
--
-- It is built by walking from the functions that the world was given. Each table, function and userdata that is reached
-- gets a name (see names.lua). The script's own tables and variables are copied too, so that changes can be detected.
local adopt = require "neap.code.adopt"
local errors = require "neap.base.errors"
local ffi = require "ffi"
local library = require "neap.code.library"
local marks = require "neap.data.marks"
local names = require "neap.variables.names"
local native = require "neap.base.native"
local order = require "neap.code.order"
local reach = require "neap.code.reach"
local script_file = require "neap.variables.script_file"
local tables = require "neap.base.tables"

---@class neap.Name
---@field is_owned boolean? it is the script's, and not the host's
---@field is_hashed boolean? false if only metrics, views and the like reach it
---@field copy table? of a table that is the script's own
---@field meta table? its metatable then
---@field place integer? its place in `tables`
---@field unhashed table<string, true>? of globals: those that only metrics, views and the like name
---@field unnamed table? its keys that are tables with no name; their entries are always saved
---@field fn function? a variable that can be assigned is an upvalue of this
---@field index integer?
---@field is_setups boolean? see setup_locals.lua
---@field bytes string? see bytes_of

---@class neap.Root
---@field group string
---@field label string
---@field value any
---@field stage integer when it is walked: see STAGES
---@field is_hosts boolean? the host gave it outside any script, so what it reaches is named but never copied

---@class neap.Baseline
---@field names table<any, neap.Name> by value
---@field roots table<string, neap.Name> by group and label
---@field variables table<string, neap.Name[]> by group and name
---@field met table<any, true> the upvalues and globals that have been walked
---@field cells neap.Name[] the variables that can be assigned
---@field owned neap.Name[] the script's own tables
---@field tables table[] their values
---@field fingerprints number[] and a fingerprint of each when it last equalled its copy
---@field keyed neap.Name[] those that are always saved: the weak, and those with `unnamed` keys
---@field opaque neap.Name[] the script's coroutines, userdata and FFI data
---@field modules table<string, "global"|"member"> that its code requires by name, with `require` or `pack.require`
---@field setup_cells neap.Name[] the locals of setups
---@field late neap.Name[] the roots of the modules that were first required after declaring, in that order
---@field carried neap.Name[] loaded variables that this script doesn't have, kept for the next save
---@field carried_names table<any, neap.Name> by the stand-in

local baseline = {}

---The order of the walk: code that can affect a tick, then read-only code such as metrics and views, then the rest.
---What packs export comes first of all, so that its names don't depend on which packs import it.
baseline.STAGES = { exports = 0, acts = 1, watches = 2, rest = 3 }

local PLAIN, core = tables.PLAIN, native.core

local TABLES = [[names roots variables met cells owned tables fingerprints keyed opaque modules late carried
  carried_names setup_cells]]

---@return neap.Baseline
function baseline.new()
  local self = {}
  for key in TABLES:gmatch "%S+" do
    self[key] = {}
  end
  return self
end

---@param module string
---@return string
function baseline.module_label(module) return ('module "%s"'):format(module) end

local STANDARD_FILES = { [io.stdin] = true, [io.stdout] = true, [io.stderr] = true }

---A text that changes with the contents or position of an FFI array or struct, a string buffer, a file, or an iterator
---over a file or a string.
---@param value any
---@return string?
function baseline.bytes_of(value)
  if type(value) == "function" then
    local position = reach.upvalue(value, 3)
    return type(position) == "number" and ("%a"):format(position) or baseline.bytes_of(reach.upvalue(value, 1))
  end
  if io.type(value) == "file" then return tostring(not STANDARD_FILES[value] and value:seek()) end
  if type(value) ~= "cdata" then return getmetatable(value) == "buffer" and tostring(value) or io.type(value) end
  -- A ctype, like a boxed integer, converts to a number.
  local size = not (tonumber(value) or tostring(ffi.typeof(value)):find "[&*(]") and ffi.sizeof(value)
  return size and ffi.string(ffi.cast("const char *", tonumber(("%p"):format(value)) or 0), size) or nil
end

-- ---- Walking ----

---@class neap.BaselineWalk
---@field baseline neap.Baseline
---@field hosts table<any, true|"own">
---@field queue neap.Name[]
---@field deferred table<neap.Name, true> tables with keys that aren't plain
---@field root neap.Root
---@field groups table<neap.Name, string>
---@field has_hidden_reach boolean? a system may reach variables unseen, through a coroutine or `_G`

local function is_hashed(walk) return walk.has_hidden_reach or walk.root.stage ~= baseline.STAGES.watches end

local function own(self, name)
  local value = name.value
  if type(value) == "table" then
    name.copy, name.meta, name.place = tables.raw_copy(value), debug.getmetatable(value), #self.owned + 1
    self.owned[name.place], self.tables[name.place], self.fingerprints[name.place] =
      name, value, core.fingerprint(value)
    -- What a weak table holds now depends on the collector, so none of it counts as declared.
    if marks.weakness(value) then
      name.copy, self.fingerprints[name.place], self.keyed[#self.keyed + 1] = {}, -1, name
    end
  else
    name.bytes, self.opaque[#self.opaque + 1] = baseline.bytes_of(value), name
  end
end

local function can_own(walk, value)
  if walk.hosts[value] == true or walk.root.is_hosts then return false end
  -- The only functions with hidden state are C closures, such as those from coroutine.wrap, io.lines and gmatch.
  if type(value) == "function" then return debug.getinfo(value, "S").what == "C" and reach.upvalue(value, 1) ~= nil end
  return type(value) ~= "table" or reach.is_data(value) and not (marks.constant[value] or marks.transient[value])
end

---Names a value and queues it, unless it has a name. A table that is reached only through the host's values belongs to
---the host.
local function visit(walk, value, is_owned, group, name)
  if PLAIN[type(value)] or library.values[library.names[value] or ""] == value then return end
  is_owned = is_owned and can_own(walk, value)
  local known = walk.baseline.names[value]
  if known and (known.is_owned or not is_owned) then return end
  -- A table that the host made later may not exist in another process, so it gets no name.
  if walk.root.is_hosts and type(value) == "table" and not walk.hosts[value] then return end
  name = known or name
  name.value, name.is_owned, name.is_hashed = value, is_owned, is_hashed(walk)
  walk.baseline.names[value], walk.groups[name] = name, group
  if is_owned then own(walk.baseline, name) end
  local inner = type(value) == "function" and is_owned and reach.upvalue(value, 1) or value
  walk.has_hidden_reach = walk.has_hidden_reach or type(inner) == "thread" and name.is_hashed
  walk.queue[#walk.queue + 1] = name
end

local function visit_variable(walk, from, key, value, is_owned)
  local self, group = walk.baseline, walk.groups[from]
  local name = { kind = "variable", parent = from, key = key, group = group, value = value }
  local namesakes = self.variables[group .. "\0" .. key] or {}
  self.variables[group .. "\0" .. key], namesakes[#namesakes + 1] = namesakes, name
  namesakes[1].is_unique = #namesakes == 1
  name.is_hashed = is_hashed(walk)
  visit(walk, value, is_owned, group, name)
  return name
end

local function visit_global(walk, from, key)
  local self, globals = walk.baseline, getfenv(from.value)
  local owner, id = self.names[globals], ("%p %s"):format(globals, key)
  if self.met[id] then return end
  self.met[id], walk.has_hidden_reach =
    true, walk.has_hidden_reach or (key == "_G" or key == "getfenv") and is_hashed(walk)
  if owner and owner.unhashed then
    owner.unhashed[key] = not is_hashed(walk) or nil
    local value = rawget(globals, key)
    if value ~= nil then return visit(walk, value, true, owner.group, { kind = "key", parent = owner, key = key }) end
  end
  local value = reach.global(from.value, key)
  if not PLAIN[type(value)] and not library.names[value] then visit_variable(walk, from, key, value, false) end
end

local function expand_function(walk, from)
  local self, fn = walk.baseline, from.value
  if adopt.original(fn) ~= fn or not reach.is_open(fn) then return end
  for i, upvalue in ipairs(reach.upvalues(fn)) do
    local id = debug.upvalueid(fn, upvalue.index)
    local is_foreign = upvalue.is_foreign and walk.hosts[id] ~= script_file.OWN
    if not self.met[id] and (is_foreign or not walk.root.is_hosts) then
      self.met[id] = true
      local key = upvalue.name ~= "" and upvalue.name or "upvalue " .. i
      local name = visit_variable(walk, from, key, upvalue.value, not is_foreign)
      if not (is_foreign or reach.is_fixed(fn, upvalue.index)) then
        name.fn, name.index, self.cells[#self.cells + 1] = fn, upvalue.index, name
      end
    end
  end
  local globals, modules = reach.globals(fn)
  local environment = getfenv(fn)
  if globals[1] and not (self.names[environment] or library.names[environment] or walk.hosts[environment]) then
    visit_variable(walk, from, "_ENV", environment, true)
  end
  for _, key in ipairs(globals) do
    visit_global(walk, from, key)
  end
  for _, module in ipairs(modules) do
    self.modules[module] = modules[module] and "member" or "global"
    local label = baseline.module_label(module)
    local root = self.roots[walk.groups[from] .. "\0" .. label] or self.roots["script\0" .. label]
    if root then visit(walk, root.value, true, root.group, root) end
  end
end

local function expand_table(walk, from)
  local map, group, leading = from.value, walk.groups[from], {}
  if not reach.is_data(map) or marks.transient[map] or marks.weakness(map) then return end
  for key, value in next, map do
    if not PLAIN[type(key)] then
      walk.deferred[from] = true
    elseif not PLAIN[type(value)] and not (type(value) == "function" and library.names[value]) then
      leading[key] = true
    end
  end
  for key in order.pairs(leading) do
    visit(walk, rawget(map, key), from.is_owned, group, { kind = "key", parent = from, key = key })
  end
  visit(walk, debug.getmetatable(map), from.is_owned, group, { kind = "metatable", parent = from })
end

local function drain(walk)
  for _, name in ipairs(walk.queue) do
    if type(name.value) == "function" then expand_function(walk, name) end
    if type(name.value) == "table" then expand_table(walk, name) end
  end
  walk.queue = {}
end

local function by_digest(a, b) return names.digest(a) < names.digest(b) end

local function follow_keys_of(walk, from)
  local keys = {}
  for key in next, from.value do
    keys[#keys + 1] = walk.baseline.names[key]
    if type(key) == "table" and from.copy and not walk.baseline.names[key] then
      if not from.unnamed then table.insert(walk.baseline.keyed, from) end
      from.unnamed = from.unnamed or {}
      from.unnamed[key] = true
    end
  end
  table.sort(keys, by_digest)
  for _, key in ipairs(keys) do
    visit(
      walk,
      rawget(from.value, key.value),
      from.is_owned,
      walk.groups[from],
      { kind = "key", parent = from, key = key }
    )
  end
end

---Walks the entries whose keys are tables or functions. Such an entry is named after its key, so this runs once
---everything else has a name.
local function follow_named_keys(walk)
  while next(walk.deferred) do
    local waiting = {}
    for name in pairs(walk.deferred) do
      waiting[#waiting + 1] = name
    end
    walk.deferred = {}
    table.sort(waiting, by_digest)
    for _, from in ipairs(waiting) do
      follow_keys_of(walk, from)
    end
    drain(walk)
  end
end

local function precedes(a, b)
  if a.stage ~= b.stage then return a.stage < b.stage end
  if a.group ~= b.group then return a.group == "script" or b.group ~= "script" and a.group < b.group end
  return a.label < b.label
end

---Adds what these roots reach and the baseline doesn't have yet, as it is now.
---@param self neap.Baseline
---@param roots neap.Root[]
---@param hosts table<any, true|"own">
function baseline.extend(self, roots, hosts)
  local walk, new = { baseline = self, hosts = hosts, queue = {}, deferred = {}, groups = {} }, {}
  table.sort(roots, precedes)
  for _, root in ipairs(roots) do
    local id = root.group .. "\0" .. root.label
    if not self.roots[id] then
      new[root], walk.root = { kind = "root", key = root.label, group = root.group, value = root.value }, root
      self.roots[id] = new[root]
    end
    -- Globals have their name from the start, and each is walked when a function names it.
    if new[root] and root.label == "globals" then
      visit(walk, root.value, true, root.group, new[root])
      new[root].unhashed, walk.queue = {}, {}
    end
  end
  for i, root in ipairs(roots) do
    walk.root = root
    if new[root] then visit(walk, root.value, true, root.group, new[root]) end
    if new[root] and root.label == "globals" then table.insert(walk.queue, new[root]) end
    if not roots[i + 1] or roots[i + 1].stage ~= root.stage then
      drain(walk)
      follow_named_keys(walk)
    end
  end
end

---Adds the names from setup_locals.lua. Each keeps what its value was when it was first added.
---@param self neap.Baseline
---@param all neap.Name[]
---@param hosts table<any, true|"own">
function baseline.add_setups(self, all, hosts)
  for _, first in ipairs(all) do
    local name, known = tables.shallow(first), self.names[first.value]
    if name.fn then
      table.insert(self.setup_cells, name)
    elseif known then
      self.roots["script\0" .. name.key] = known
    else
      name.is_setups, self.roots["script\0" .. name.key], self.names[name.value] = true, name, name
      if can_own({ hosts = hosts, root = name }, name.value) then own(self, name) end
      if name.copy then self.fingerprints[name.place] = -1 end
      first.copy, first.bytes = first.copy or name.copy, first.bytes or name.bytes
      name.copy, name.bytes = first.copy, first.bytes
    end
  end
end

local LABELS = { "name", "id", "key" }

---Identifies a table within a list, so that it can be found after the script reorders the list: by its name, id or key
---field, or else by a digest of its plain fields.
---@param self neap.Baseline
---@param value any
---@return string|false
function baseline.hint(self, value)
  local name = type(value) == "table" and reach.is_data(value) and self.names[value]
  if not name then return false end
  local map = name.copy or value
  for _, label in ipairs(LABELS) do
    if type(rawget(map, label)) == "string" then return ("%s = %s"):format(label, errors.show(rawget(map, label))) end
  end
  local text = tables.canonical_text(map, function(key, field)
    if type(key) == "string" and PLAIN[type(field)] then return key .. "=" .. tostring(field) end
  end)
  return text ~= "" and native.digest(text):sub(1, 8)
end

-- ---- Comparing ----

---The keys at which one of the script's own tables differs from its copy, as a set; nil if it is as it was.
local function differences(self, name)
  local map, copy, same = name.value, name.copy, tables.is_identical
  local keys = debug.getmetatable(map) ~= name.meta and {} or nil
  for key, value in next, map do
    if not same(value, copy[key]) then
      keys = keys or {}
      keys[key] = true
    end
  end
  for key in next, copy do
    if rawequal(rawget(map, key), nil) then
      keys = keys or {}
      keys[key] = true
    end
  end
  if not keys then self.fingerprints[name.place] = core.fingerprint(map) end
  return keys
end

---The tables that differ from their copies, each with the set of keys at which it does; and the variables that do.
---@param self neap.Baseline
---@return table<neap.Name, table>
---@return table<neap.Name, true>
function baseline.changes(self)
  local changed, assigned = {}, {}
  for _, place in ipairs(core.changed(self.tables, self.fingerprints) or {}) do
    local name = self.owned[place]
    if not marks.transient[name.value] then changed[name] = differences(self, name) end
  end
  for _, name in ipairs(self.cells) do
    if not tables.is_identical(reach.upvalue(name.fn, name.index), name.value) then assigned[name] = true end
  end
  return changed, assigned
end

return baseline
