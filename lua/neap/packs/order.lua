-- Checks that packs fit together, and puts them in the order in which they load. That order depends only on which packs
-- they are.
local errors = require "neap.base.errors"
local tables = require "neap.base.tables"
local versions = require "neap.packs.versions"

local order = {}

local function refuse(name, format, ...) errors.fail('can\'t load the pack "%s": ' .. format, name, ...) end

local function version_of(pack) return pack.version and "version " .. pack.version or "no version" end

local function check_pack(pack, new, loaded)
  local function blamed(other) return new[pack.name] and pack.name or other.name end
  for _, dependency in ipairs(pack.depends) do
    local other = loaded[dependency.name] or new[dependency.name]
    if other and not versions.meets(other.version, dependency) then
      local message = '"%s" depends on "%s", but %s has %s; get a version that fits'
      refuse(blamed(other), message, pack.name, dependency.text, other.path, version_of(other))
    end
  end
  for _, conflict in ipairs(pack.conflicts) do
    local other = loaded[conflict.name] or new[conflict.name]
    if other and versions.meets(other.version, conflict) then
      local message = '"%s" conflicts with "%s", and %s has %s; leave one of the two out'
      refuse(blamed(other), message, pack.name, conflict.text, other.path, version_of(other))
    end
  end
  for _, name in ipairs(loaded[pack.name] and pack.after or {}) do
    if new[name] then
      refuse(name, '"%s" must come after it, but is loaded already; load the two in one call', pack.name)
    end
  end
end

---Checks versions, `conflicts` and `after`. Loaded packs are checked too, as they may name one of the new ones.
---@param new table<string, neap.Pack>
---@param loaded table<string, neap.Pack>
function order.check(new, loaded)
  for _, packs in ipairs { new, loaded } do
    for _, name in ipairs(tables.sorted_keys(packs)) do
      check_pack(packs[name], new, loaded)
    end
  end
end

---The names of the packs that must load before this one, if they load at all.
---@param pack neap.Pack
---@return string[]
function order.earlier(pack)
  local names = tables.shallow(pack.after)
  for _, dependency in ipairs(pack.depends) do
    names[#names + 1] = dependency.name
  end
  return names
end

local function first_waiting(names, waiting)
  for _, name in ipairs(names) do
    if waiting[name] then return name end
  end
end

local function refuse_loop(name, waiting)
  local trail, place = {}, {}
  while not place[name] do
    trail[#trail + 1], place[name] = name, #trail + 1
    name = first_waiting(waiting[name], waiting)
  end
  local loop = table.concat(trail, " -> ", place[name]) .. " -> " .. name
  refuse(name, "its dependencies are circular: %s; remove one of them from `depends` or `after`", loop)
end

---Repeatedly takes the first of the names that waits for none of the others.
---@param names string[]
---@param earlier table<string, string[]> what each must follow
---@return string[]
function order.sort(names, earlier)
  local waiting, left, sorted = {}, tables.shallow(names), {}
  for _, name in ipairs(names) do
    waiting[name] = earlier[name]
  end
  while left[1] do
    local at = 1
    while left[at] and first_waiting(waiting[left[at]], waiting) do
      at = at + 1
    end
    if not left[at] then refuse_loop(left[1], waiting) end
    local name = table.remove(left, at)
    sorted[#sorted + 1], waiting[name] = name, nil
  end
  return sorted
end

---The packs by dependency, and then by name.
---@param packs table<string, neap.Pack>
---@return neap.Pack[]
function order.of(packs)
  local earlier, ordered = {}, {}
  for name, pack in pairs(packs) do
    earlier[name] = order.earlier(pack)
  end
  for i, name in ipairs(order.sort(tables.sorted_keys(packs), earlier)) do
    ordered[i] = packs[name]
  end
  return ordered
end

return order
