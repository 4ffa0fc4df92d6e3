-- The prompt on a pseudo-terminal, which script(1) provides. Each key is sent only once its cue has been shown.
local support = require "spec.support"

local UP, LEFT, HOME, DELETE, BACKSPACE, CTRL_C, CTRL_D = "\27[A", "\27[D", "\1", "\27[3~", "\127", "\3", "\4"

---Gives `body` a function that types keys, and then reads the screen up to each of some texts in turn.
local function at_terminal(state, body)
  local line = "exec " .. support.quote(support.program) .. " repl spec/fixtures/camp.lua --no-compile"
  local command =
    'env HOME="$0" XDG_STATE_HOME= TERM=xterm LC_ALL=C SHELL=/bin/sh timeout 120 script -qefc "$1" /dev/null'
  local input, output = support.converse { "sh", "-c", command .. '; echo "exit $?"', state, line }
  local function press(keys, ...)
    input:write(keys)
    input:flush()
    for _, text in ipairs { ... } do
      local seen = ""
      repeat
        seen = seen .. (output:read(1) or error(("the prompt ended before %q, after %q"):format(text, seen), 2))
      until seen:sub(-#text) == text
    end
  end
  press("", "Type help", "tick 0> ")
  local ok, problem = pcall(body, press)
  if ok then
    ok, problem = pcall(press, CTRL_D, "exit 0")
  end
  input:close()
  output:close()
  assert(ok, problem)
end

describe("neap repl at a terminal #nowindows", function()
  after_each(support.cleanup)

  it("edits lines, completes names, and keeps a history from one run to the next", function()
    local home = support.folder()
    at_terminal(home, function(press)
      press("x#'éa' * 20" .. LEFT .. BACKSPACE .. "1" .. HOME .. DELETE .. "\r", "\n30\r\n", "> ")
      press("li\tPos\t.\t", "x  y", "> list Position.")
      press("y lim\t1\r", "the first 1 of 4 entities", "> ")
      press("world.res.W\t\t\r", "\n6\r\n", "> ")
      press("next mo\t\r", "tick 1, after move> ")
      press("print(\r", "... ")
      press("world:cou\t())\r", "\n5\r\n", "> ")
    end)
    assert.matches("world.res.Wind.x", support.read(home .. "/.local/state/neap/history"), 1, true)
    at_terminal(home, function(press) press(UP:rep(6) .. "\r", "\n30\r\n", "> ") end)
  end)

  it("outlives Ctrl-C on a line, in more lines, and in each kind of step", function()
    at_terminal(support.folder(), function(press)
      press("quit", "quit")
      press(CTRL_C, "^C", "tick 0> ")
      press("print(\r", "... ")
      press("1", "1")
      press(CTRL_C, "^C", "tick 0> ")
      press("world:system { name = 'cue', run = function() if cue then cue = print(6 * 7) end end }\r", "\n", "> ")
      for _, line in ipairs { "step 1e15", "next 1e15", "world:step(1e15)", "while true do world:step() end" } do
        press("cue = true\r", "\n", "> ")
        press(line .. "\r", "\n42")
        press(CTRL_C, line:find "^world" and "true" or "interrupted", "> ")
      end
      press("step 3\r", " entities\r\n", "> ")
    end)
  end)

  -- ThreadSanitizer holds a signal back until the program calls the C library.
  it("breaks off an endless loop, also in a paused tick #nosanitize", function()
    at_terminal(support.folder(), function(press)
      press("next\r", "after blow> ")
      press("print(6 * 7) while true do end\r", "\n42")
      press(CTRL_C, "interrupted", "> ")
      press("step 3\r", "tick 3 is done: 6 entities\r\n", "> ")
    end)
  end)
end)
