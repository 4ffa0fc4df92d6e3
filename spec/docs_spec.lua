-- Runs the examples of README.md and docs/, and follows their links. A page's blocks go in order, in one empty folder
-- that has `build`, `engine`, `lua` and `samples` as the checkout does, with `neap` on the PATH:
--
--   lua    is run: by `neap run --ticks 10` if it returns a script, else by `neap lua`
--   c      is compiled with warnings as errors: as a program, which is run, if it has a main; else as a pack
--   sh     is run, but for lines that call ./dev, which would build and test all over again
--   text   right after one of those, or after a line that ends in "prints:", is the whole of the last one's stdout
--
-- After a line that ends in "`NAME`:", a Lua or C block is saved as NAME for later blocks to run, and a pack's library
-- is beside it. A block marked "lua fragment" only has to parse. Other blocks are illustrations.
local lfs = require "lfs"
local support = require "spec.support"

local HAS_OWN_SPEC = { ["docs/packs.md"] = true, ["docs/failures.md"] = true, ["docs/command-line.md"] = true }
HAS_OWN_SPEC["docs/installing.md"], HAS_OWN_SPEC["docs/love.md"] = true, true
local BUILD = support.program:match "^(.*)/"

local function list_pages()
  local pages = { "README.md" }
  for name in lfs.dir "docs" do
    if name:find "%.md$" then pages[#pages + 1] = "docs/" .. name end
  end
  table.sort(pages)
  return pages
end

---A page's fenced blocks, and the lines outside them.
local function parse(page)
  local blocks, prose, open, lead, number = {}, {}, nil, nil, 0
  for line in io.lines(page) do
    number = number + 1
    if open and line == "```" then
      blocks[#blocks + 1], open, lead = open, nil, nil
    elseif open then
      open.code = open.code .. line .. "\n"
    elseif line:find "^```" then
      open = { kind = line:sub(4), code = "", lead = lead, where = page .. ":" .. number }
      open.name = lead and lead:match "`([%w_-]+%.%a+)`:$"
    elseif line ~= "" then
      prose[#prose + 1], lead = line, line
    end
  end
  assert(not open, page .. " leaves a block open")
  return blocks, prose
end

local function execute(folder, block, ...)
  local path = ("PATH=%s:%s"):format(BUILD, os.getenv "PATH")
  local code, out, problems = support.execute { "env", "-C", folder, path, ... }
  assert.equal(0, code, ("%s:\n%s%s"):format(block.where, out, problems))
  return out
end

-- Each returns what the block printed, or nothing if it wasn't run.
local runners = {}

function runners.lua(folder, block)
  local file = support.write(folder .. "/" .. (block.name or "example.lua"), block.code)
  if block.name then return runners["lua fragment"](folder, block) end
  local is_script = ("\n" .. block.code):find "\nreturn function"
  if is_script then return execute(folder, block, "neap", "run", file, "--ticks", "10") end
  return execute(folder, block, "neap", "lua", file)
end

runners["lua fragment"] = function(_, block) assert(loadstring(block.code, "=" .. block.where)) end

function runners.c(folder, block)
  local file = support.write(folder .. "/" .. (block.name or "example.c"), block.code)
  local function compile(...)
    execute(folder, block, "cc", "-Wall", "-Wextra", "-Werror", "-I", "engine/include", file, "-lm", ...)
  end
  if block.code:find "\nint main%(" then
    compile("-L", BUILD, "-lneap", "-Wl,-rpath," .. BUILD, "-o", "example")
    return execute(folder, block, "./example")
  end
  local library = file:gsub("%.c$", ".so")
  compile("-shared", "-fPIC", "-o", library)
  support.world():pack(library)
end

function runners.sh(folder, block)
  local commands = block.code:gsub("[^\n]*%./dev [^\n]*\n", "")
  if commands:find "%S" then return execute(folder, block, "bash", "-eo", "pipefail", "-c", commands) end
end

local function follow(blocks)
  local folder, printed = support.folder(), nil
  assert(lfs.link(BUILD, folder .. "/build", true))
  for _, name in ipairs { "engine", "lua", "samples" } do
    assert(lfs.link(support.root .. "/" .. name, folder .. "/" .. name, true))
  end
  for _, block in ipairs(blocks) do
    if block.kind == "text" and (not block.lead or block.lead:find "prints:$") then
      assert.equal(block.code, printed, block.where)
    elseif runners[block.kind] then
      printed = runners[block.kind](folder, block)
    end
  end
end

local function has_heading(page, anchor)
  for _, line in ipairs(select(2, parse(page))) do
    local title = line:match "^#+ (.*)"
    if title and title:lower():gsub("[^%w _-]", ""):gsub(" ", "-") == anchor then return true end
  end
  return false
end

local function broken_links(page, prose)
  local broken = {}
  for link in table.concat(prose, "\n"):gsub("`[^`\n]*`", ""):gmatch "%]%(([^)]+)%)" do
    local file, anchor = link:match "^([^#]*)#?(.*)$"
    local target = file == "" and page or page:gsub("[^/]*$", "") .. file
    local resolves = link:find "^%a+://" or lfs.attributes(target) and (anchor == "" or has_heading(target, anchor))
    if not resolves then broken[#broken + 1] = link end
  end
  return broken
end

describe("the manual", function()
  after_each(support.cleanup)

  for _, page in ipairs(list_pages()) do
    local blocks, prose = parse(page)
    if blocks[1] and not HAS_OWN_SPEC[page] then
      -- A program that is built without a sanitizer can't load a core that is built with one.
      local text = support.read(page)
      local tag = (text:find "\nint main%(" or text:find " luajit ") and " #nosanitize" or ""
      it("has examples that work as written in " .. page .. tag, function() follow(blocks) end)
    end

    it("has links that resolve in " .. page, function() assert.same({}, broken_links(page, prose)) end)
  end

  it("lists every page in the README", function()
    local readme = support.read "README.md"
    for _, page in ipairs(list_pages()) do
      assert(page == "README.md" or readme:find("](" .. page .. ")", 1, true), "README.md has no link to " .. page)
    end
  end)
end)
