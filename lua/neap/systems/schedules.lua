-- Schedules. To the core each is a manual system with members in place of a body, so it is enabled, patched, saved and
-- removed as a system is. A member that names no phase is made manual here.
local errors = require "neap.base.errors"
local names = require "neap.systems.names"
local specs = require "neap.bodies.specs"
local tables = require "neap.base.tables"

---@alias neap.Send fun(state: neap.State, declared: neap.Declared, patch: boolean)

local schedules = {}

---A member's name without the `?` that lets it be absent.
---@param member string
---@return string
function schedules.bare(member) return member:byte(-1) == 63 and member:sub(1, -2) or member end

---@param spec table
---@return string who how messages name it
function schedules.check(spec)
  local who = ('schedule "%s"'):format(errors.name(spec.name, "a schedule's name"))
  for _, key in ipairs(tables.sorted_keys(type(spec.members) == "table" and spec.members or {})) do
    if specs.SYSTEM_KEYS[key] then errors.fail("%s is a list of names; give `%s` to its systems", who, key) end
  end
  errors.keys(spec, { name = "string", members = true }, who)
  errors.names(spec.members, "the members of " .. who)
  return who
end

---Whether a member of a schedule of `pack` means this system, or would if it were declared.
local function means(state, pack, member, name)
  member = schedules.bare(member)
  local owner, bare = name:match "^(.-)/(.*)$"
  if not (owner and state.packs.loaded[owner]) then
    owner, bare = nil, name
  end
  if member ~= bare then return member == name or member == "/" .. name end
  local found, is_ambiguous = names.find(state, member, pack)
  if owner == pack or found == name then return true end
  return not (found or is_ambiguous) or not owner and not (found and state.declared[found].pack == pack)
end

---The names of the schedules that list a system, in order.
---@param state neap.State
---@param name string
---@return string[]
function schedules.listing(state, name)
  local found = {}
  for owner in pairs(state.schedules or {}) do
    for _, member in ipairs(state.declared[owner].spec.members) do
      local is_listed = means(state, state.declared[owner].pack, member, name)
      if is_listed and found[#found] ~= owner then found[#found + 1] = owner end
    end
  end
  table.sort(found)
  return found
end

local function can_be_manual(declared)
  local spec = declared.spec
  local is_timed = spec.phase or spec.on or spec.tail or (spec.every or 1) > 1
  return not (is_timed or spec.members or declared.observes or declared.declare_in_core)
end

local function as_manual(declared)
  local copy = tables.shallow(declared)
  copy.spec = specs.copy(declared.spec)
  copy.spec.phase = "manual"
  return copy
end

---Sends a declaration. A system that a schedule lists is sent as a manual one, and a schedule's members are sent again
---as such, but for those of another script's pack.
---@param state neap.State
---@param declared neap.Declared
---@param patch boolean
---@param send neap.Send
function schedules.send(state, declared, patch, send)
  local spec, before = declared.spec, {}
  if not spec.members then
    local is_member = state.schedules and can_be_manual(declared) and schedules.listing(state, spec.name)[1]
    return send(state, is_member and as_manual(declared) or declared, patch)
  end
  local ok, problem = pcall(function()
    for _, name in ipairs(spec.members) do
      local member = state.declared[names.find(state, name, declared.pack) or ""]
      if member and can_be_manual(member) and (not state.pack or member.pack == state.pack) then
        send(state, as_manual(member), true)
        before[#before + 1] = member
      end
    end
    send(state, declared, patch)
  end)
  if ok then return end
  for _, member in ipairs(before) do
    send(state, member, true)
  end
  error(problem, 0)
end

---Lets the schedules that list a system go on without it. If it is declared again, it has its old place.
---@param state neap.State
---@param name string
---@param send neap.Send
function schedules.excuse(state, name, send)
  for _, owner in ipairs(schedules.listing(state, name)) do
    local declared = tables.shallow(state.declared[owner])
    declared.spec = specs.copy(declared.spec)
    for i, member in ipairs(declared.spec.members) do
      if means(state, declared.pack, member, name) then declared.spec.members[i] = name .. "?" end
    end
    send(state, declared, true)
  end
end

return schedules
