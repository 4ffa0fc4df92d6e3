-- The environment, and commands for the shell.
local shell = {}

---@param word string
---@return string quoted for the shell
function shell.quote(word) return "'" .. word:gsub("'", "'\\''") .. "'" end

---An environment variable, unless it is blank. As in make, $CC is shell words, such as "ccache cc".
---@generic T
---@param name string
---@param default T
---@return string|T
function shell.setting(name, default)
  local value = os.getenv(name)
  return value and value:find "%S" and value or default
end

---Runs a command. LuaJIT's os.execute answers as Lua 5.1's or as 5.2's, by how it was built.
---@param command string
---@return boolean
function shell.succeeds(command)
  local status = os.execute(command)
  return status == 0 or status == true
end

return shell
