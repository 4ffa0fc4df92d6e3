local support = require "spec.support"

---The plan's entry for a body. `outer` is the first line of its file, and the body's lines follow.
local function planned(outer, lines)
  local world = support.world { compile = true }
  world:component("Unit", { x = "f64", mood = { "enum", "calm", "angry" }, thing = "object" })
  local source = ("%s\nreturn function(e, ctx) local x = e.Unit.x %s\ne.Unit.x = x end"):format(outer, lines)
  world:system { name = "body", write = { "Unit" }, each = assert(load(source, "@s.lua"))() }
  return support.planned(world, "body")
end

---`count` copies of a text on one line, in which # is the copy's number and @ is the one before.
local function repeated(count, text)
  local copies = {}
  for i = 1, count do
    copies[i] = text:gsub("[#@]", { ["#"] = i, ["@"] = i - 1 })
  end
  return table.concat(copies, " ")
end

describe("the obstacles to compiling a body", function()
  after_each(support.cleanup)

  it("are all listed, each with its line, its variable and a remedy, and not again where its result is used", function()
    local entry = planned(
      "local count, seen, file = 0, {}, io.stdout local function again(n) return n > 0 and again(n - 1) or 0 end",
      [[
      count = count + 1
      local t = os.clock()
      for i = 1, t do seen[i] = t * 2 end
      local best = { at = t }
      while best.at > 0 do best = { at = best.at - again(x) } end
      if e.Unit.thing.size > t then total = x end
      x = x + (file.size or best.at)]]
    )
    local expected = {
      { "s.lua:2: ", "count", "use a local, a resource or ctx:reduce" },
      { "s.lua:3: ", "os", "; " },
      { "s.lua:4: ", "seen", "make a local one, or use a resource or a component" },
      { "s.lua:1: ", "again", "use a loop and a list" },
      { "s.lua:7: ", "Unit.thing", "in other fields" },
      { "s.lua:7: ", "total", "use a local" },
      { "s.lua:8: ", "file", "copy what it needs into a table" },
    }
    assert.equal(#expected, #entry.obstacles, table.concat(entry.obstacles, "\n"))
    for i, parts in ipairs(expected) do
      support.contains(entry.obstacles[i], unpack(parts))
    end
  end)

  it("include comparing listed closures, and operators that a script has given to strings", function()
    local listed = "local t = {} for i = 1, 2 do t[i] = function() end end if t[1] == t[2] then x = 1 end"
    support.contains(planned("", listed).obstacles[1], "s.lua:2: ", "can't be compared")
    getmetatable("").__mod = string.format
    finally(function() getmetatable("").__mod = nil end)
    support.contains(planned("", "x = #('%d' % x)").obstacles[1], "s.lua:2: ", "__mod")
  end)

  it("have a remedy that suits a coroutine or a require", function()
    support.contains(planned("", "x = coroutine.wrap(math.abs)(x)").obstacles[1], "coroutine", "a system of its own")
    support.contains(planned("", "x = require('bit').bnot(x)").obstacles[1], "require the module outside the body")
  end)

  it("leave out what a flag that is off hides, and what no row can reach", function()
    assert.is_nil(planned("local options = { debug = false }", "if options.debug then os.exit() end").obstacles)
    assert.is_nil(planned("", "if e.Unit.mood == 3 or type(x) == 'table' then os.exit() end").obstacles)
  end)

  it("leave out long chains of loops, vectors and links", function()
    local VECTORS = [[local V = {} local function vec(x) return setmetatable({ x = x }, V) end ]]
      .. [[function V.__add(a, b) return vec(a.x + b.x) end]]
    local GRAPH = [[local all = {} for i = 1, 9 do all[i] = { x = i } end ]]
      .. [[for i = 1, 9 do for j = 1, 6 do all[i]["to" .. j] = all[(i + j) % 9 + 1] end end]]
    for _, case in ipairs {
      { "", repeated(150, "do local i = 0 while i < 3 do i = i + 1 x = x + i end end") },
      { VECTORS, "local p, q = vec(x), vec(1) " .. repeated(12, "if x > # then p, q = q, p + q end") .. " x = p.x" },
      {
        GRAPH,
        "local at = all[1] for _ = 1, 9 do " .. repeated(6, "if x > # then at = at.to# end") .. " end x = at.x",
      },
    } do
      assert.is_nil(planned(case[1], case[2]).obstacles)
    end
  end)

  it("name each limit that is passed", function()
    local DOUBLING = "local function f0(x) return x + 1 end "
      .. repeated(25, "local function f#(x) return f@(f@(x)) end")
    local NESTED = "local function f0(x) return x end " .. repeated(40, "local function f#(x) return f@(x) + 1 end")
    local function list_of(n, item) return ("local list = {} for i = 1, %d do list[i] = %s end"):format(n, item) end
    local function chain(event)
      return ("local t = {} for _ = 1, 20 do t = setmetatable({}, { %s = t }) end"):format(event)
    end
    local SHIFTING = ("local a0, %s z for i = 1, 200 do %s a120 = i end x = a0 or 0"):format(
      repeated(120, "a#,"),
      repeated(120, "a@ = a#")
    )
    for _, case in ipairs {
      { DOUBLING, "x = f25(x)", "over 50000 instructions" },
      { "", "local t " .. repeated(4100, "t = {}"), "or 4096 tables" },
      { NESTED, "x = f40(x)", "nested more than 32 deep" },
      { list_of(1100, "function() return i end"), "x = list[x]()", "list[…] is one of over 1024 functions" },
      { list_of(1100, "{ i }"), repeated(1100, "x = x + list[#][1]"), "over 1024 paths" },
      { list_of(5000, "'k' .. i"), "e.Unit[list[x]] = 1", "one of over 4096 strings" },
      { chain "__index", "x = t.x or 1", "__index leads through over 16 tables" },
      { chain "__newindex", "t.x = 1", "__newindex leads through over 16 tables" },
      { "", SHIFTING, "too tangled" },
    } do
      local obstacles = planned(case[1], case[2]).obstacles
      support.contains(obstacles[1], "s.lua:", case[3], "; ")
      assert.is_true(#obstacles <= 2)
    end
  end)

  it("come with a warning where an enum is compared with a name that it lacks", function()
    for _, lines in ipairs {
      "if e.Unit.mood == 'angyr' then x = 1 end",
      "local mood = e.Unit.mood if x > 0 and WANTED ~= mood then x = 1 end",
      "local mood = e.Unit.mood for _ = 1, 3 do if mood == 'calm' then x = 2 elseif mood == 'angyr' then x = 1 end end",
    } do
      local entry = planned("local WANTED = 'angyr'", lines)
      assert.is_nil(entry.obstacles)
      assert.equal(1, #entry.warnings, lines)
      support.contains(entry.warnings[1], "s.lua:2: ", 'Unit.mood has no value "angyr"', 'did you mean "angry"')
    end
    assert.is_nil(planned("", "if e.Unit.mood == 'angry' then x = 1 end").warnings)
  end)
end)
