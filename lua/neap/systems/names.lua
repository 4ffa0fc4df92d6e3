-- The names of systems. One that a pack declares is `pack/name`; engine/schedule/names.h says what a bare name means.
local errors = require "neap.base.errors"
local native = require "neap.base.native"
local C = native.C

---@class neap.State
---@field bare_names table<string, true>? all that packs' systems have had

local names = {}

local SLASH = ("/"):byte()

---The full name of a system that is being declared.
---@param state neap.State
---@param name string
---@return string
function names.full(state, name)
  if not state.pack or name == "" then return name end
  state.bare_names = state.bare_names or {}
  state.bare_names[name] = true
  return state.pack .. "/" .. name
end

---@param name string in full
---@param pack string? that declared it
---@return string
function names.bare(name, pack) return pack and name:sub(#pack + 2) or name end

---The system that a name means to a pack, or with no pack to the game.
---@param state neap.State
---@param name string which may end with `?`
---@param pack string?
---@return string? full nil if there is none, or if there are several
---@return boolean is_ambiguous
function names.find(state, name, pack)
  local found = native.text(C.neap_bridge_resolve_system(state.bridge, name, pack))
  return found ~= "" and found or nil, not found
end

---The pack that is declaring, or else the one whose file or system makes the call.
local function calling_pack(state)
  if state.pack or not state.packs.order[1] then return state.pack end
  local running = state.running and state.declared[state.running.name]
  return state.packs.scripts[errors.calling_file() or ""] or running and running.pack or nil
end

---The system that the caller of a world's method means. A name that means none comes back as it is.
---@param state neap.State
---@param name any
---@return string
function names.meant(state, name)
  errors.name(name, "a system's name")
  if not (state.bare_names and state.bare_names[name] or name:byte() == SLASH) then return name end
  local found, is_ambiguous = names.find(state, name, calling_pack(state))
  if is_ambiguous then errors.native(state) end
  return found or name
end

---As `meant`, for a call that has yet to be checked: any argument that is refused comes back as it is.
---@param state neap.State
---@param name any
---@return any
function names.guess(state, name)
  if not state.handle then return name end
  local ok, found = pcall(names.meant, state, name)
  return ok and found or name
end

---Every name by which the game can mean one system, for hints and completion.
---@param state neap.State
---@return table<string, true>
function names.all(state)
  local all = {}
  for name, declared in pairs(state.declared) do
    local bare = names.bare(name, declared.pack)
    all[name], all[bare] = true, names.find(state, bare) and true or nil
  end
  return all
end

local LISTS = { "before", "after", "members" }

local function as_list(value) return type(value) == "string" and { value } or type(value) == "table" and value or {} end

---Writes out in full each name that a patch has added to a system's lists, if it means another system, or may come to,
---from the place of the system's own pack.
---@param state neap.State
---@param declared neap.Declared
---@param spec table as the patch left it
function names.qualify(state, declared, spec)
  if state.pack == declared.pack then return end
  for _, key in ipairs(LISTS) do
    local old, list = {}, as_list(spec[key])
    for _, name in ipairs(as_list(declared.spec[key])) do
      old[name] = true
    end
    for i, name in ipairs(list) do
      local found = type(name) == "string" and not old[name] and names.find(state, name, state.pack)
      local pack = found and state.declared[found].pack
      if found and (pack and pack == state.pack or found ~= names.find(state, name, declared.pack)) then
        list[i] = (pack and "" or "/") .. found .. name:match "%??$"
        spec[key] = list
      end
    end
  end
end

return names
