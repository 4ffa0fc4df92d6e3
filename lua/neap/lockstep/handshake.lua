-- What a host and a guest must have in common, as a list of names and values. The host sends its list, and the guest
-- compares that with its own.
local identity = require "neap.replay.identity"
local tables = require "neap.base.tables"
local text = require "neap.base.text"
local wire = require "neap.lockstep.wire"

local handshake = {}

local MOST_SHOWN = 80

---@class neap.LockstepTerm
---@field name string
---@field value string

---@param state neap.State
---@return neap.LockstepTerm[]
function handshake.terms(state)
  local own, terms = identity.of(state), {}
  local function add(name, value) terms[#terms + 1] = { name = name, value = value } end
  local function add_all(format, map)
    for _, key in ipairs(tables.sorted_keys(map)) do
      add(format:format(key), map[key])
    end
  end
  add("the version of Neap", own.version)
  add("the script", table.concat(tables.sorted_keys(own.scripts), " "))
  add_all('the module "%s"', own.modules)
  add_all('the pack "%s"', own.packs)
  add_all('the file "%s"', own.files)
  add("the seed", ("%.0f"):format(own.seed))
  add("dt", ("%.17g"):format(own.dt))
  add_all('the param "%s"', own.asked)
  add_all("%s", own.declared)
  return terms
end

---@param terms neap.LockstepTerm[]
---@return string
function handshake.encode(terms)
  local parts = {}
  for i, term in ipairs(terms) do
    parts[i] = wire.text(term.name) .. wire.text(term.value)
  end
  return table.concat(parts)
end

local function show(value) return value == "" and "present" or value and text.printable(value:sub(1, MOST_SHOWN)) end

local function contrast(name, hosts, own)
  -- A script may require a module on any tick.
  if hosts == own or name:find "^the module " and not (hosts and own) then return nil end
  return ("%s differs: %s on the host, %s on the guest"):format(
    show(name),
    show(hosts) or "absent",
    show(own) or "absent"
  )
end

---The first thing in which the host's world differs from this one, if any does.
---@param terms neap.LockstepTerm[]
---@param reader neap.WireReader
---@return string?
function handshake.compare(terms, reader)
  local own, hosts = {}, {}
  for _, term in ipairs(terms) do
    own[term.name] = term.value
  end
  while not reader:is_done() do
    local name, value = reader:text(), reader:text()
    local cause = contrast(name, value, own[name])
    if cause then return cause end
    hosts[name] = own[name] and value
  end
  for _, term in ipairs(terms) do
    local cause = contrast(term.name, hosts[term.name], term.value)
    if cause then return cause end
  end
end

return handshake
