-- The manual's tables name all that the product has, and nothing that it hasn't.
local neap = require "neap"
local support = require "spec.support"

local function set_of(text, pattern, set)
  set = set or {}
  for name in text:gmatch(pattern) do
    set[name] = true
  end
  return set
end

---The text under a heading, up to the next heading, without its examples.
local function section(page, heading)
  local text = support.read("docs/" .. page):gsub("\n```.-\n```", "") .. "\n#"
  return (assert(text:match("\n#+ " .. heading:gsub("%p", "%%%0") .. "(\n.-)\n#"), "no heading " .. heading))
end

---The table rows there.
local function rows(page, heading) return section(page, heading):gsub("\\|", "/"):gmatch "\n| ([^|\n]*)|([^|\n]*)" end

---The names in the first column of those rows.
local function documented(page, heading, pattern, set)
  set = set or {}
  for cell in rows(page, heading) do
    if cell:find "^%[?`" then set_of(cell, pattern or "`([%w_]+)", set) end
  end
  return set
end

local function agree(real, written)
  assert.is_not_nil(next(real), "found nothing to compare")
  local wrong = {}
  for name in pairs(real) do
    if not written[name] then wrong[#wrong + 1] = name .. " is not in the manual" end
  end
  for name in pairs(written) do
    if not real[name] then wrong[#wrong + 1] = name .. " is only in the manual" end
  end
  table.sort(wrong)
  assert(#wrong == 0, table.concat(wrong, "\n"))
end

local function members(set, ...)
  for _, holder in ipairs { ... } do
    for name in pairs(holder) do
      if type(name) == "string" and name:find "^%a" then set[name] = true end
    end
  end
  return set
end

describe("the Lua reference", function()
  after_each(support.cleanup)

  it("has the module's members", function()
    agree(members({}, neap), documented("lua.md", "The module", "`neap%.([%w_]+)"))
    agree(members({}, neap.math), documented("lua.md", "The module", "`neap%.math%.([%w_]+)"))
  end)

  local function in_both() return documented("lua.md", "Searches, links and chance") end

  it("has a world's members", function()
    local real = members({}, support.world(), require "neap.world.class")
    agree(real, documented("lua.md", "World", "`world[:.]([%w_]+)", in_both()))
  end)

  it("has ctx's members", function()
    local world = support.world()
    local function look(ctx) return members({ thread = true }, ctx, debug.getmetatable(ctx).__index) end
    world:system { name = "look", phase = "manual", run = look }
    agree(world:run("look", true), documented("lua.md", "ctx", "`ctx[:.]([%w_]+)", in_both()))
  end)

  it(
    "has the keys of world:stats",
    function() agree(members({}, support.world():stats()), documented("worlds.md", "Stats")) end
  )

  -- The error for a name that is like no other lists all the choices.
  local ODD = "qqqqqqqqqqqq"
  local function declaring(method, ...)
    local arguments = { ... }
    arguments[#arguments + 1] = { [ODD] = true }
    return function(world) world[method](world, unpack(arguments)) end
  end
  for _, case in ipairs {
    { "lua.md", "World options", function() neap.world { [ODD] = true } end },
    { "lua.md", "System keys", declaring "system" },
    { "lua.md", "Observer keys", declaring "observe" },
    { "worlds.md", "Component options", declaring("component", "A", {}) },
    { "worlds.md", "Indexes", declaring("index", "a") },
    { "systems.md", "Background systems", declaring "background" },
    { "systems.md", "Tasks", declaring("task", "a") },
    { "worlds.md", "Pictures", declaring "view" },
    { "worlds.md", "The camera", declaring "camera" },
  } do
    local page, heading, misuse = unpack(case)
    it(("has the keys under %s, in %s"):format(heading, page), function()
      local choices = support.fails(function() misuse(support.world()) end):match "the choices are (.*)"
      agree(set_of(choices, "[%w_]+"), documented(page, heading))
    end)
  end
end)

describe("the reference for kernel.h", function()
  local PAGE, header = "kernel-header.md", support.read "engine/include/neap/kernel.h"
  local function code(text) return (text:gsub("/%*.-%*/", "")) end
  local function body(name) return code(header):match("typedef %a+ " .. name .. " (%b{})") end

  it("has its macros, types and constants", function()
    local real = set_of(code(header):gsub("%b{}", ""), "typedef [^;]-([%w_]+);")
    set_of(header, "#define ([%w_]+)", real).NEAP_KERNEL_H = nil
    set_of(body "neap_type" .. body "neap_access", "NEAP_[%w_]+", real)
    set_of(header, "static inline [^(]-([%w_]+)%(", real)
    agree(real, set_of(support.read("docs/" .. PAGE), "`([Nn][Ee][Aa][Pp]_[%w_]+)"))
  end)

  it("has the batch's members", function()
    local written = set_of(section(PAGE, "The batch"), "`([%w_]+)`")
    written.neap_batch, written.run = nil, nil
    agree(set_of(body "neap_batch", "([%w_]+);"), written)
  end)

  it("has each function, with its parameters", function()
    local real = {}
    for name, parameters in header:gmatch "static inline [^(]-([%w_]+)(%b())" do
      local names = parameters:gsub("[^,]-([%w_]+[,)])", " %1"):sub(2):gsub("^batch,? ?", "")
      real[name .. "(" .. names] = true
    end
    agree(real, documented(PAGE, "Functions", "`([^`]*)`"))
  end)
end)

describe("the reference for the command line", function()
  after_each(support.cleanup)

  local function help(...)
    local words = { ... }
    words[#words + 1] = "--help"
    local code, out = support.neap(unpack(words))
    assert.equal(0, code)
    return out
  end
  local function commands(text) return set_of(text:match "\nCommands:(.*)" or "", "\n   (%a+)") end
  local function options(text, set)
    for line in text:gmatch "\n   (%-[^\n]*)" do
      set_of(line:gsub("  .*", ""), "%-%-[%w-]+", set)
    end
    set["--help"] = nil
    return set
  end

  local PAGE = "command-line.md"

  ---The options in a section's code, but for those of another command or program that the code names.
  local function mentioned(heading, set)
    for code in section(PAGE, heading):gmatch "`([^`]*)`" do
      if code:find "^%-" or code:find(heading, 1, true) == 1 then set_of(code, "%-%-[%w-]+", set) end
    end
    return set
  end

  it("has each command and its options", function()
    local all, page = help(), support.read("docs/" .. PAGE)
    agree(commands(all), set_of(page, "\n## neap (%a+)"))
    agree(set_of(all, "%-%-[%w-]+"), set_of(page, "`neap (%-%-[%w-]+)"))
    for command in pairs(commands(all)) do
      local text, heading = help(command), "neap " .. command
      local real, written = options(text, { [command] = true }), mentioned(heading, { [command] = true })
      if text:find "<script>" then mentioned("Scripts", written) end
      documented(PAGE, heading, "`" .. heading .. " (%l+)", written)
      for inner in pairs(commands(text)) do
        options(help(command, inner), real)[inner] = true
      end
      agree(real, written)
    end
  end)

  it("has the prompt's commands", function()
    local script = support.write(support.folder() .. "/empty.lua", "return function() end")
    local _, out = support.execute { "sh", "-c", 'echo help | "$0" repl "$1"', support.program, script }
    agree(set_of("\n" .. out, "\n(%l+) "), documented(PAGE, "neap repl"))
  end)
end)
