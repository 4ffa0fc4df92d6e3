-- Versions such as "1.2.0", and dependencies such as "base >= 1.2, < 2" and "extra?".
local versions = {}

---@class neap.Dependency
---@field text string as written
---@field name string
---@field optional boolean
---@field limits { operator: string, version: string }[]

---The bytes of a pack's name, as a pattern.
versions.NAME = "[%w_\128-\255][%w_%-\128-\255]*"

-- Which results of a comparison each operator accepts.
local OPERATORS = {
  [">="] = { [0] = true, [1] = true },
  [">"] = { [1] = true },
  ["<="] = { [-1] = true, [0] = true },
  ["<"] = { [-1] = true },
  ["=="] = { [0] = true },
  ["="] = { [0] = true },
  ["~="] = { [-1] = true, [1] = true },
}

---@param text string
---@return integer[]?
function versions.parse(text)
  local parts = {}
  for part in (text .. "."):gmatch "([^.]*)%." do
    if not part:find "^%d+$" or #part > 15 then return nil end
    parts[#parts + 1] = tonumber(part)
  end
  return parts
end

local function compare(a, b)
  for i = 1, math.max(#a, #b) do
    local left, right = a[i] or 0, b[i] or 0
    if left ~= right then return left < right and -1 or 1 end
  end
  return 0
end

---Whether one version is later than another.
---@param a string
---@param b string
---@return boolean
function versions.is_later(a, b) return compare(versions.parse(a), versions.parse(b)) > 0 end

---Takes apart the name of a pack's folder or zip, such as "air-1.2", "air_v1.2.zip" or "air.zip".
---@param file string
---@return string name
---@return string? version
---@return string stem all but the ".zip"
function versions.split(file)
  local stem = file:gsub("%.[zZ][iI][pP]$", "")
  local name, version = stem:match "^(.+)[-_ ][vV]?(%d[%d.]*)$"
  if name and versions.parse(version) then return name, version, stem end
  return stem, nil, stem
end

---@param text string
---@return neap.Dependency?
function versions.dependency(text)
  local name, rest = text:match("^%s*(" .. versions.NAME .. ")%s*(.*)$")
  if not name then return nil end
  local limits, marks = rest:gsub("^%?", "")
  if marks == 0 then
    limits, marks = rest:gsub("%?%s*$", "")
  end
  local dependency = { text = text, name = name, optional = marks > 0, limits = {} }
  if not limits:find "%S" then return dependency end
  for limit in (limits .. ","):gmatch "([^,]*)," do
    local operator, version = limit:match "^%s*([<>=~]+)%s*(%S+)%s*$"
    if not (OPERATORS[operator] and versions.parse(version)) then return nil end
    table.insert(dependency.limits, { operator = operator, version = version })
  end
  return dependency
end

---A pack with no version, which is a bare library, meets only a dependency with no limits.
---@param version string?
---@param dependency neap.Dependency
---@return boolean
function versions.meets(version, dependency)
  for _, limit in ipairs(dependency.limits) do
    local order = version and compare(versions.parse(version), versions.parse(limit.version))
    if not OPERATORS[limit.operator][order] then return false end
  end
  return true
end

return versions
