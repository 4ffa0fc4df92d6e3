-- The Lua that is typed at the prompt: whole lines, and the values in a command.
local core = require("neap.base.native").core
local errors = require "neap.base.errors"
local format = require "neap.inspect.format"

local evaluate = {}

evaluate.CHUNK = "=prompt"

local function compile(session, code)
  -- The added newline makes an unclosed string an error, instead of a line that is to be continued.
  local chunk, problem = load(code .. "\n", evaluate.CHUNK, "t", session.globals)
  -- Ctrl-C is a debug hook, which compiled loops ignore.
  if chunk then jit.off(chunk, true) end
  return chunk, problem
end

local function is_unfinished(problem) return problem:find "'<eof>'$" ~= nil end

local function keep(problem) return problem end

local function pack(...) return { count = select("#", ...), ... } end

-- core.guard turns a stray yield into an error. Otherwise it would suspend the prompt's coroutine.
local function call(chunk)
  local ok, results = core.guard(keep, function() return (pack(chunk())) end)
  if not ok then error(results, 0) end
  return results
end

---@param session neap.Session
---@param code string an expression
---@return any
function evaluate.value(session, code)
  if code:find "^[%a_][%w_]*$" and not ("|nil|true|false|"):find("|" .. code .. "|", 1, true) then
    local value = session.globals[code]
    if rawequal(value, nil) then
      errors.fail('there is no variable %s; a string needs quotes, as in "%s"', code, code)
    end
  end
  local chunk, problem = compile(session, "return " .. code)
  local results = call(chunk or error(problem, 0))
  -- A call may return several values. Unlike a list such as `2, 5`, it still compiles inside brackets.
  if results.count > 1 and not compile(session, "return (" .. code .. "\n)") then
    errors.fail("%s is more than one value; a number takes a point, as in 2.5, and a list braces", code)
  end
  return results[1]
end

---@param session neap.Session
---@param code string an expression about `e`
---@return fun(e: any): any
function evaluate.test(session, code)
  local chunk, problem = compile(session, ("return function(e) return (%s\n) end"):format(code))
  if not chunk then errors.fail("%s; a condition is Lua, as in e.Life.seconds == 1", problem) end
  local test = chunk()
  local function get(_, name)
    local value = session.globals[name]
    if not rawequal(value, nil) then return value end
    errors.fail("there is no variable %s; a field goes as in e.Life.seconds, and a string in quotes", name)
  end
  return setfenv(test, setmetatable({}, { __index = get, __newindex = session.globals }))
end

---Reports a line as a misspelt command if its first word is no Lua keyword or variable.
local function refuse_unknown_word(session, code, commands)
  local word = code:match "^%s*([%a_][%w_]*)%s*$" or code:match "^%s*([%a_][%w_]*)%s+[%w_\128-\255]"
  local is_name = word and load("local " .. word)
  if not is_name or not rawequal(session.globals[word], nil) then return end
  local hint = errors.suggest(word, commands):match "^; did you mean.*" or "; help lists the commands"
  errors.fail('there is no command or variable "%s"%s', word, hint)
end

---Compiles a line, and reads more lines while it is incomplete. Nil if Ctrl-C dropped it.
local function gather(session, code)
  while true do
    local chunk, as_value = compile(session, "return " .. code)
    if chunk then return chunk end
    local statement, problem = compile(session, code)
    if statement then return statement end
    if not (is_unfinished(problem) or is_unfinished(as_value)) then error(problem, 0) end
    local more = session.input:read()
    if more == false then return nil end
    session.ended = more == "quit" or more == nil and not session.input.editor
    if more == nil or session.ended then error("this Lua was left unfinished, and has not run: " .. code, 0) end
    code = code .. "\n" .. more
  end
end

---Runs a line, and shows the values that it gives.
---@param session neap.Session
---@param line string
---@param commands table<string, any>
function evaluate.line(session, line, commands)
  local forced = line:match "^%s*=(.*)"
  if not forced and (not line:find "%S%s+%S" or not compile(session, "return " .. line)) then
    refuse_unknown_word(session, line, commands)
  end
  local chunk = gather(session, forced or line)
  local results = chunk and call(chunk) or { count = 0 }
  for i = 1, results.count do
    results[i] = format.value(results[i], format.FULL, true)
  end
  if results.count > 0 then io.stdout:write(table.concat(results, "\t"), "\n") end
end

return evaluate
