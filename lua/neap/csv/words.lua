-- The ways in which people write a name, a truth value or the lack of a value.
local words = {}

local function set_of(list, value, set)
  for word in list:gmatch "%S+" do
    set[word] = value
  end
  return set
end

local MISSING = set_of("na n/a #n/a null none", true, { [""] = true })
local TOTALS = set_of("total totals sum grand_total", true, {})

---@type table<string, boolean>
words.BOOLEANS = set_of("true t yes y 1", true, set_of("false f no n 0", false, {}))

---Without the spaces round it, and with plain spaces for those that don't break.
---@param text string
---@return string
function words.trimmed(text)
  local first, last = text:byte(1) or 33, text:byte(-1) or 33
  local has_odd_space = text:find("\194\160", 1, true) or text:find("\226\128\175", 1, true)
  if first > 32 and last > 32 and not has_odd_space then return text end
  text = text:gsub("\194\160", " "):gsub("\226\128\175", " ")
  return text:match("^.*%S", text:find "%S" or #text + 1) or ""
end

---What two spellings of a name share, if they differ only in case and in what lies between their words.
---@param text string
---@return string
function words.folded(text) return (words.trimmed(text):lower():gsub("[%s_]+", "_")) end

-- By the closing bracket. On text that ends in another way, each would take quadratic time.
local WITH_UNIT = { [")"] = "^(.+)%(.+%)$", ["）"] = "^(.+)（.+）$", ["]"] = "^(.+)%[%D.*%]$" }

---A column's folded name without the unit that ends it, as in "Income (EUR)" or "mass [kg]"; nil if it has none.
---@param text string
---@return string?
function words.without_unit(text)
  text = words.trimmed(text)
  local pattern = WITH_UNIT[text:sub(-1)] or WITH_UNIT[text:sub(-3)]
  local stem = pattern and text:match(pattern)
  return stem and words.folded(stem)
end

---@param text string
---@return boolean
function words.is_missing(text) return MISSING[words.trimmed(text):lower()] or false end

---Whether the first cell of a row says that it sums the others.
---@param text string
---@return boolean
function words.is_total(text) return TOTALS[words.folded(text):gsub(":$", "")] or false end

return words
