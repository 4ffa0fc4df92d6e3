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

---The table rows under a heading, up to the next heading.
local function rows(page, heading)
  local text = support.read("docs/" .. page):gsub("\n```.-\n```", "") .. "\n#"
  local section = assert(text:match("\n#+ " .. heading:gsub("%p", "%%%0") .. "(\n.-)\n#"), "no heading " .. heading)
  return section:gsub("\\|", "/"):gmatch "\n| ([^|\n]*)|([^|\n]*)"
end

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

  it("has a world's members", function()
    local world = support.world()
    agree(members({}, world, require "neap.world.class"), documented("lua.md", "World", "`world[:.]([%w_]+)"))
  end)

  it("has ctx's members", function()
    local world = support.world()
    local function look(ctx) return members({ thread = true }, ctx, debug.getmetatable(ctx).__index) end
    world:system { name = "look", phase = "manual", run = look }
    agree(world:run("look", true), documented("lua.md", "ctx", "`ctx[:.]([%w_]+)"))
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
    { "data-model.md", "Component options", declaring("component", "A", {}) },
    { "indexes-and-relations.md", "Declaring an index", declaring("index", "a") },
    { "background.md", "Background systems", declaring "background" },
    { "background.md", "Tasks", declaring("task", "a") },
    { "measuring.md", "Views", declaring "view" },
    { "measuring.md", "The camera", declaring "camera" },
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

  it("has its macros", function()
    local macros = set_of(header, "#define ([%w_]+)")
    macros.NEAP_KERNEL_H = nil
    agree(macros, documented(PAGE, "Macros"))
  end)

  it("has its types, their values and the batch's members", function()
    agree(set_of(code(header):gsub("%b{}", ""), "typedef [^;]-([%w_]+);"), documented(PAGE, "Types"))
    agree(set_of(body "neap_type", "NEAP_[%w_]+"), documented(PAGE, "Field types"))
    agree(set_of(body "neap_access", "NEAP_[%w_]+"), documented(PAGE, "Access"))
    agree(set_of(body "neap_batch", "([%w_]+);"), documented(PAGE, "The batch"))
  end)

  it("has each function, with its parameters and its thread", function()
    local real, written = {}, {}
    for thread, name, parameters in header:gmatch "/%* %[(%a+)%].-%*/\nstatic inline [^(]-([%w_]+)(%b())" do
      real[("%s(%s %s"):format(name, parameters:gsub("[^,]-([%w_]+[,)])", " %1"):sub(2), thread)] = true
    end
    for cell, thread in rows(PAGE, "Functions") do
      if cell:find "^`" then written[cell:match "`(.*)`" .. " " .. thread:match "%a+"] = true end
    end
    agree(real, written)
    agree(set_of(header, "static inline [^(]-([%w_]+)%("), documented(PAGE, "Functions"))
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

  it("has each command and its options", function()
    local PAGE, all = "command-line.md", help()
    agree(commands(all), set_of(support.read("docs/" .. PAGE), "\n## neap (%a+)"))
    agree(commands(all), documented(PAGE, "Commands", "`neap (%a+)"))
    agree(options(all, {}), documented(PAGE, "Commands", "`neap (%-%-[%w-]+)"))
    for command in pairs(commands(all)) do
      local text, written = help(command), documented(PAGE, "neap " .. command, "%-%-[%w-]+", { [command] = true })
      local real = options(text, { [command] = true })
      documented(PAGE, "neap " .. command, "`neap " .. command .. " (%l+)", written)
      for inner in pairs(commands(text)) do
        options(help(command, inner), real)[inner] = true
      end
      agree(real, written)
    end
  end)

  it("has the prompt's commands", function()
    local script = support.write(support.folder() .. "/empty.lua", "return function() end")
    local _, out = support.execute { "sh", "-c", 'echo help | "$0" repl "$1"', support.program, script }
    agree(set_of("\n" .. out, "\n(%l+) "), documented("prompt.md", "Commands"))
  end)
end)
