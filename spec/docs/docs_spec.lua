-- Runs the examples of README.md and docs/, and follows their links. A page's blocks go in order, in one empty folder
-- that has `build`, `engine`, `lua` and `samples` as the checkout does, with `neap` on the PATH:
--
--   lua    is run: by `neap run --ticks 10` if it returns a script, else by `neap lua`
--   c      is compiled with warnings as errors: as a program, which is run, if it has a main; else as a pack
--   rust   is saved, for a later block to build, as is cpp
--   sh     is run, but for lines that call ./dev, which would build and test all over again. One that serves goes on
--          beside the blocks that follow, until the next sh
--   diff   edits a saved file. `@@` parts its hunks
--   text   right after one of those, or after a line that ends in "prints:", is the whole of the last one's stdout,
--          where a line "..." stands for any lines. After "says:", it is the server's next messages, at any tick
--
-- After a line that ends in "`NAME`:", a Lua or C block is saved as NAME for later blocks to run, and a pack's library
-- is beside it; after "the last `end` of `NAME`:", it is added there. Other blocks are illustrations.
local lfs = require "lfs"
local served = require "spec.support.served"
local support = require "spec.support"

local HAS_OWN_SPEC = { ["docs/installing.md"] = true, ["docs/python.md"] = true }
-- These go through what other pages and specs cover, so the sanitizers would learn nothing from them.
local TOURS = { tutorial = true, designers = true, modders = true, simulations = true }
local BUILD = support.program:match "^(.*)/"
-- The fixtures have a stand-in for sbatch.
local PATH = ("PATH=%s:%s/spec/fixtures:%s"):format(BUILD, support.root, os.getenv "PATH")

local function list_pages()
  local pages = { "README.md", "CHANGELOG.md" }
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
      open.name = lead and lead:match "`([%w_/-]+%.%a+)`:$"
    elseif line ~= "" then
      prose[#prose + 1], lead = line, line
    end
  end
  assert(not open, page .. " leaves a block open")
  return blocks, prose
end

local function execute(folder, block, ...)
  local code, out, problems = support.execute { "env", "-C", folder, PATH, ... }
  assert.equal(0, code, ("%s:\n%s%s"):format(block.where, out, problems))
  return out
end

local function save(folder, name, code)
  if name:find "/" then support.execute { "mkdir", "-p", folder .. "/" .. name:match "^(.*)/" } end
  local file = folder .. "/" .. name
  assert(os.rename(support.write(file .. "~", code), file))
  return file
end

local serving

local function start_serving(folder, command)
  local shell = "echo $$; exec timeout 120 " .. command:gsub("\n$", "") .. " 2>&1"
  local quote = support.quote
  local output = assert(io.popen(("env -C %s %s sh -c %s"):format(quote(folder), quote(PATH), quote(shell))))
  serving = { output = output, id = output:read() }
  local url = assert(output:read(), "it printed nothing")
  served.client(url):await(function(state) return state.started end)
end

local function stop_serving()
  if not serving then return end
  support.execute { "kill", serving.id }
  serving.output:read "*a"
  serving.output:close()
  serving = nil
end

local function hear(block)
  for expected in block.code:gmatch "[^\n]+" do
    local line
    repeat
      line = assert(serving.output:read(), block.where .. ": the run ended")
    until line:find "^neap: "
    assert.equal(expected:gsub("tick [%d,]+", "tick"), (line:gsub("tick [%d,]+", "tick")), block.where)
  end
end

local function compare(block, printed)
  local pattern = ("\n" .. block.code):gsub("%p", "%%%0"):gsub("\n%%%.%%%.%%%.%f[\n]", ".-")
  if not ("\n" .. printed):find("^" .. pattern .. "$") then assert.equal(block.code, printed, block.where) end
end

-- Each returns what the block printed, or nothing if it wasn't run.
local runners = {}

function runners.lua(folder, block)
  local code = block.code
  if block.name and block.lead:find "last `end` of" then
    code = support.read(folder .. "/" .. block.name):match "^(.*\n)end\n$" .. code .. "end\n"
  end
  local file = save(folder, block.name or "example.lua", code)
  assert(loadstring(code, "=" .. block.where))
  if block.name then return end
  local is_script = ("\n" .. block.code):find "\nreturn function"
  if is_script then return execute(folder, block, "neap", "run", file, "--ticks", "10") end
  return execute(folder, block, "neap", "lua", file)
end

function runners.c(folder, block)
  local file = save(folder, block.name or "example.c", block.code)
  local function compile(...)
    execute(folder, block, "cc", "-Wall", "-Wextra", "-Werror", "-I", "engine/include", file, "-lm", ...)
  end
  if block.code:find "\nint main%(" then
    compile("-L", BUILD, "-lneap", "-Wl,-rpath," .. BUILD, "-o", "example")
    return execute(folder, block, "./example")
  end
  local library = folder .. "/" .. file:match "([^/]*)%.c$" .. ".so"
  compile("-shared", "-fPIC", "-o", library)
  support.world():pack(library)
end

function runners.rust(folder, block)
  save(folder, assert(block.name, block.where .. ": no file is named before it"), block.code)
end

runners.cpp = runners.rust

function runners.diff(folder, block)
  local text = "\n" .. support.read(folder .. "/" .. assert(block.name, block.where .. ": no file is named before it"))
  for hunk in ("\n" .. block.code .. "@@\n"):gsub("\n@@\n", "\0\n"):gmatch "(%Z+)%z" do
    local function side(dropped) return (hunk:gsub("\n%" .. dropped .. "[^\n]*", ""):gsub("\n.", "\n")) end
    local first, last = text:find(side "+", 1, true)
    assert(first, block.where .. ": the file has no" .. side "+")
    text = text:sub(1, first - 1) .. side "-" .. text:sub(last + 1)
  end
  save(folder, block.name, text:sub(2))
end

function runners.sh(folder, block)
  stop_serving()
  if block.code:find "^neap serve " then return start_serving(folder, block.code) end
  local commands = block.code:gsub("[^\n]*%./dev [^\n]*\n", "")
  if commands:find "%S" then return execute(folder, block, "bash", "-eo", "pipefail", "-c", commands) end
end

local function follow(blocks)
  local folder, printed = support.folder(), nil
  assert(lfs.link(BUILD, folder .. "/build", true))
  for _, name in ipairs { "engine", "lua", "samples" } do
    assert(lfs.link(support.root .. "/" .. name, folder .. "/" .. name, true))
  end
  for i, block in ipairs(blocks) do
    if block.kind == "text" and (not block.lead or block.lead:find "prints:$") then
      if blocks[i - 1].kind ~= "python" then compare(block, printed) end -- Python's own tests compare those
    elseif block.kind == "text" and block.lead:find "says:$" then
      hear(block)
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
  after_each(function()
    stop_serving()
    support.cleanup()
  end)

  for _, page in ipairs(list_pages()) do
    local blocks, prose = parse(page)
    if blocks[1] and not HAS_OWN_SPEC[page] then
      -- A program that is built without a sanitizer can't load a core that is built with one.
      local text = support.read(page)
      local is_plain = text:find "\nint main%(" or text:find " luajit "
      local tag = (is_plain or TOURS[page:match "(%w+)%.md"]) and " #nosanitize" or ""
      it("has examples that work as written in " .. page .. tag .. " #native", function() follow(blocks) end)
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
