-- Which of a pack's files are native source, by their names.
local languages = {}

local COMPILED = { c = "c", cc = "c++", cpp = "c++", cxx = "c++", rs = "rust" }
local HEADERS = { h = true, hh = true, hpp = true, hxx = true }

local function ending(name) return name:match "%.(%w+)$" end

---@param name string a file's
---@return "c"|"c++"|"rust"|nil nil unless it is compiled
function languages.of(name) return COMPILED[ending(name)] end

---Whether a file is compiled, or is a header.
---@param name string
---@return boolean
function languages.is_source(name) return (COMPILED[ending(name)] or HEADERS[ending(name)]) ~= nil end

return languages
