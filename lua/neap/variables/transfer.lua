-- Moving a script's variables and a world's objects: into saves and hashes, out of saves, and to new code.
local baseline = require "neap.variables.baseline"
local current = require "neap.code.current"
local decode = require "neap.variables.decode"
local encode = require "neap.variables.encode"
local ffi = require "ffi"
local format = require "neap.variables.format"
local modules = require "neap.code.modules"
local objects = require "neap.data.objects"
local restore = require "neap.variables.restore"
local setup_locals = require "neap.variables.setup_locals"
local unsaved = require "neap.variables.unsaved"
local variables = require "neap.variables"
local C = require("neap.base.native").C

---@class neap.Variables
---@field loading neap.Image? between a load's checks and its end
---@field handles string? the objects' handles, kept alive for the core during a load
---@field report string[]? of the last save or load
---@field lists_objects boolean? a snapshot is to keep their values, for a migration
---@field anchored neap.Anchored? of the snapshot that is being taken or restored

---The original tables and closures of a snapshot, so that restoring it in the same world keeps their identity.
---@class neap.Anchored
---@field baseline neap.Baseline
---@field anchors neap.Anchors?
---@field objects table<integer, any>
---@field size integer? the bytes of their encoding

local transfer = {}

-- ---- The core's calls: see engine/tick/script_data.h ----

---@return neap.ObjectList
local function object_list(state, pointer, count)
  local uses, fields = ffi.cast("const neap_object_use *", pointer), nil
  local list = { count = count }
  function list.get(i) return uses[i - 1].key, objects.stored(state.objects, uses[i - 1].handle) end
  function list.name(i)
    fields = fields or objects.fields_by_handle(state)
    return fields[uses[i - 1].handle] or "an object in an event or a command"
  end
  return list
end

---@param state neap.State
---@param pointer lightuserdata
---@param count integer
---@param hashing boolean
---@return string
function transfer.write(state, pointer, count, hashing)
  local list = object_list(state, pointer, count)
  if count > 0 then variables.name_hosts(state) end
  local self = state.variables
  local mode = hashing and "hash" or "save"
  local bytes, notes, anchors = setup_locals.with(state, encode.state, self.baseline, list, mode)
  if not hashing then
    self.report, self.anchored = notes, { baseline = self.baseline, anchors = anchors, objects = {}, size = #bytes }
    for i = 1, self.lists_objects and count or 0 do
      self.anchored.objects[i] = select(2, list.get(i))
    end
  end
  return bytes
end

---@param state neap.State
---@param pointer lightuserdata
---@param count integer
---@param has_others boolean objects, which are not to be shared
---@return string
function transfer.share(state, pointer, count, has_others)
  local self = state.variables
  if not (has_others or self.anchored.anchors.has_private) then return "" end
  return (setup_locals.with(state, encode.state, self.baseline, object_list(state, pointer, count), "share"))
end

local function anchors_of(self)
  return self.anchored and self.anchored.baseline == self.baseline and self.anchored.anchors or nil
end

local function check_seed(state, seed)
  if not state.drew_declaring or seed == C.neap_bridge_seed(state.bridge) then return end
  local message = "the script calls math.random while it declares, so it must be declared with the save's seed; make "
  error((message .. "the world with seed = %.0f"):format(seed), 0)
end

---@param state neap.State
---@param data lightuserdata
---@param size integer
---@param seed integer
---@param most_objects integer
---@param is_checked boolean
---@return string handles
---@return boolean? needs_check
function transfer.read(state, data, size, seed, most_objects, is_checked)
  local self = state.variables
  self.loading, self.report = nil, {}
  if ffi.cast("void *", data) == nil then return "" end
  local image, last = decode.image(data, size), 0
  for _, key in ipairs(image.objects.keys) do
    last = math.max(last, key)
  end
  if last > most_objects then format.damaged "an object has no place" end
  if image.names[1] then variables.name_hosts(state) end
  local needs_check = false
  local function load_module(name, group)
    local pack = state.packs.loaded[group:match '^the pack "(.*)"$']
    local require_own = pack and pack.require
    if group ~= "script" and not require_own then return end
    needs_check = not is_checked
    if not is_checked then return end
    if not require_own then return current.call(state, {}, modules.require, modules.scope_of(state), name) end
    current.call(state, { deadlines = 1 }, require_own, name, self.baseline.modules[name] == "member")
  end
  self.loading = image
  restore.match(state, image, anchors_of(self), load_module)
  check_seed(state, seed)
  local values, handles, by_key = restore.objects(image), ffi.new("uint32_t[?]", last), {}
  if last > 0 then state.objects = state.objects or objects.new() end
  for i, key in ipairs(image.objects.keys) do
    handles[key - 1], by_key[key] = objects.handle(state.objects, values[i]), values[i]
  end
  self.anchored = { baseline = self.baseline, anchors = anchors_of(self), objects = by_key }
  self.handles = ffi.string(handles, last * 4)
  return self.handles, needs_check
end

---Unloads each module that was first required after the image was made, so that it runs again.
local function unload_later_modules(state, image, anchors)
  local self, wanted, has_any = state.variables, {}, false
  for _, name in ipairs(self.baseline.late[1] and image.names or {}) do
    if name.kind == "root" then wanted[name.group .. "\0" .. name.key] = true end
  end
  for group, own in pairs(self.baseline.late[1] and variables.modules(state) or {}) do
    for name, module in pairs(own) do
      if module.late and not wanted[group .. "\0" .. baseline.module_label(name)] then
        own[name], has_any = nil, true
      end
    end
  end
  if not has_any then return end
  restore.put(self.baseline, decode.blank(), {})
  variables.take_baseline(state)
  variables.name_hosts(state)
  restore.match(state, image, anchors)
end

---@param state neap.State
---@param again boolean
function transfer.place(state, again)
  local self = state.variables
  if self.loading then
    local anchors = anchors_of(self)
    if not again then unload_later_modules(state, self.loading, anchors) end
    local options = { again = again, anchors = anchors, keeps_code = true }
    self.report = setup_locals.with(state, restore.put, self.baseline, self.loading, options)
    for _, line in ipairs(self.loading.notes) do
      table.insert(self.report, line)
    end
  end
  objects.copy_templates(state)
end

---@param state neap.State
---@param handle integer
---@return boolean
function transfer.can_save(state, handle)
  return not unsaved.finder(state.variables.baseline)(objects.stored(state.objects, handle))
end

---@param state neap.State
function transfer.settle(state) objects.copy_templates(state) end

---Ends a save or a load.
---@param state neap.State
---@return string[] report
---@return neap.Anchored? anchored of a save
function transfer.finish(state)
  local self = state.variables
  local report, anchored = self.report or {}, self.anchored
  self.loading, self.handles, self.report, self.anchored = nil, nil, nil, nil
  return report, anchored
end

-- ---- Within one Lua state ----

---@class neap.Held
---@field bytes string
---@field notes string[]
---@field anchors neap.Anchors

---Copies the variables' present values, for transfer.reapply in this Lua state. Tables keep their identity.
---@param state neap.State
---@param with_objects boolean
---@return neap.Held
function transfer.extract(state, with_objects)
  local handles, values = {}, with_objects and state.objects and state.objects.values or {}
  for handle, value in pairs(values) do
    if not objects.is_template(value) then handles[#handles + 1] = handle end
  end
  if handles[1] then variables.name_hosts(state) end
  local list = { count = #handles, name = function() return "an object" end }
  function list.get(i) return handles[i], values[handles[i]] end
  local bytes, notes, anchors = setup_locals.with(state, encode.state, state.variables.baseline, list, "carry")
  return { bytes = bytes, notes = notes, anchors = anchors }
end

---Applies the result of transfer.extract, to the same state or to one with new code.
---@param state neap.State
---@param held neap.Held
---@param is_same_code boolean
---@return string[] report
function transfer.reapply(state, held, is_same_code)
  local base, image = state.variables.baseline, decode.image(held.bytes, #held.bytes)
  if image.names[1] then variables.name_hosts(state) end
  restore.match(state, image, held.anchors)
  local values = restore.objects(image)
  for i, handle in ipairs(image.objects.keys) do
    if values[i] ~= nil then objects.replace(state.objects, handle, values[i]) end
  end
  return (setup_locals.with(state, restore.put, base, image, { anchors = held.anchors, keeps_code = is_same_code }))
end

---Resets the variables to their declared values, takes a new baseline, and then reapplies their changes. Values that
---were carried for a pack or a module go to it if it is now loaded.
---@param state neap.State
---@param take_baseline fun(state: neap.State)
function transfer.rebase(state, take_baseline)
  local held = transfer.extract(state, true)
  restore.put(state.variables.baseline, decode.blank(), {})
  take_baseline(state)
  transfer.reapply(state, held, true)
end

---Resets the variables to their declared values during a reload, so that the new code sees a module that isn't rerun as
---it was declared.
---@param state neap.State
---@return fun() resume which may be called more than once
function transfer.suspend(state)
  local self, held = state.variables, transfer.extract(state, false)
  local carried_names = self.baseline.carried_names
  restore.put(self.baseline, decode.blank(), {})
  self.is_suspended = true
  return function()
    if not self.is_suspended then return end
    self.is_suspended = nil
    transfer.reapply(state, held, true)
    for value, name in pairs(carried_names) do
      self.baseline.carried_names[value] = self.baseline.carried_names[value] or name
    end
  end
end

return transfer
