-- Environment variables, and words and commands as the shell has them.
local disk = require "neap.base.disk"
local platforms = require "neap.base.platforms"

local shell = {}

---@param word string
---@return string quoted for the shell
function shell.quote(word) return "'" .. word:gsub("'", "'\\''") .. "'" end

---Splits text at spaces, with quotes and backslashes as the shell takes them. Nothing is expanded. On Windows a
---backslash is only part of a path.
---@param text string
---@param words string[]? a list to add them to
---@return string[]
function shell.words(text, words)
  words = words or {}
  local at, word = 1, nil
  while at <= #text do
    local part, after = text:match("^'(.-)'()", at)
    if not part then
      part, after = text:match('^"(.-)"()', at)
    end
    if not part and not platforms.IS_WINDOWS then
      part, after = text:match("^\\(.)()", at)
    end
    if not part then
      part, after = text:match("^(%S[^%s'\"\\]*)()", at)
    end
    if not part then words[#words + 1] = word end
    word, at = part and (word or "") .. part, after or at + 1
  end
  words[#words + 1] = word
  return words
end

---An environment variable, unless it is blank. As in make, $CC is shell words, such as "ccache cc".
---@generic T
---@param name string
---@param default T
---@return string|T
function shell.setting(name, default)
  local value = disk.getenv(name)
  return value and value:find "%S" and value or default
end

return shell
