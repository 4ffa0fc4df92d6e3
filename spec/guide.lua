-- Follows a page of the docs: a Lua or C block is the file named just before it, a shell block is run, and each line
-- of a text block is in the output of the shell block before it.
local assert = require "luassert"
local support = require "spec.support"

---Returns how many lines of output it checked.
return function(page)
  local folder, guide = support.folder(), support.read(page)
  local path = ("PATH=%s:%s"):format(support.program:match "^(.*)/", os.getenv "PATH")
  local output, checked = "", 0
  for before, language, block in guide:gmatch "([^\n]*)\n\n```(%a+)\n(.-)```" do
    if language == "sh" then
      local code, out, problems = support.execute { "env", "-C", folder, path, "sh", "-ec", block }
      assert.equal(0, code, block .. out .. problems)
      output = "\n" .. out
    elseif language == "text" then
      for line in block:gmatch "[^\n]+\n" do
        assert.matches("\n" .. line, output, 1, true)
        checked = checked + 1
      end
    else
      local file = folder .. "/" .. assert(before:match "`([^`]+)`:$", "no file is named before: " .. block)
      support.execute { "mkdir", "-p", file:match "^(.*)/" }
      support.write(file, block)
    end
  end
  return checked
end
