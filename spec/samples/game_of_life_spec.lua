local support = require "spec.support"

-- The sample, without its report at close.
local life = setfenv(assert(loadfile "samples/life.lua"), setmetatable({ print = function() end }, { __index = _G }))()

local function file_of(text) return support.write(support.folder() .. "/größe 1.rle", text) end

local function start(text)
  local world = support.world { params = { pattern = file_of(text) } }
  world:use(life)
  world:start()
  return world
end

local function cells(world, shift)
  local list = {}
  shift = shift or 0
  world:each({ read = { "Cell" } }, function(e) list[#list + 1] = (e.Cell.x + shift) .. "," .. (e.Cell.y + shift) end)
  table.sort(list)
  return table.concat(list, " ")
end

local function run(pattern, ...)
  local code, output, problems = support.neap("run", "samples/life.lua", "--set", "pattern=" .. pattern, ...)
  assert.equal(0, code, problems)
  return output
end

describe("the Life sample", function()
  after_each(support.cleanup)

  it("leaves 116 cells of the R-pentomino at generation 1103", function()
    local output = run("samples/patterns/r-pentomino.rle", "--ticks", 1103)
    assert.equal("generation 1103: 116 cells\n", output)
  end)

  it("ends Diehard at generation 130", function()
    local output = run "samples/patterns/diehard.rle"
    assert.equal("generation 130: 0 cells\n", output)
  end)

  it("moves a glider one cell along the diagonal in four generations", function()
    local world = start(support.read "samples/patterns/glider.rle")
    local expected = cells(world, 25)
    world:step(100)
    assert.equal(expected, cells(world))
  end)

  it("runs patterns that lie billions of cells apart", function()
    local world = start("3o" .. ("1000000000b"):rep(5) .. "3o" .. ("1000000000$"):rep(5) .. "3o!")
    local blinkers = cells(world)
    world:step()
    assert.not_equal(blinkers, cells(world))
    world:step()
    assert.equal(blinkers, cells(world))
  end)

  it("starts from the R-pentomino when given no pattern, in any directory", function()
    local program = support.program:find "^/" and support.program or support.root .. "/" .. support.program
    local script = support.root .. "/samples/life.lua"
    local code, output, problems =
      support.execute { "env", "-C", support.folder(), program, "run", script, "--ticks", 50 }
    assert.equal(0, code, problems)
    assert.equal(run("samples/patterns/r-pentomino.rle", "--ticks", 50), output)
  end)

  it("has one hash on 1, 2 and 8 threads", function() support.deterministic(life, 100) end)

  for _, case in ipairs {
    { "a header and comments", "# r is a name\n#C 3o! rule = B36/S23\nx = 14, y = 3, rule = B3/S23\n12b2o2$o!\n" },
    { "no header", "12b2o2$o!" },
    { "no rule", "x=14,y=3\n12b2o2$o!" },
    { "the rule in lower case", "x = 14, y = 3, rule = b3/s23\n12b2o2$o!" },
    { "the rule as survivals and births", "x = 14, y = 3, rule = 23/3\n12b2o2$o!" },
    { "the rule on its own line", "#r 23/3\nx = 14, y = 3\nrule = B3/S23\n12b2o2$o!" },
    { "a line break after every symbol", "x = 14, y = 3\n" .. ("12b2o2$o!"):gsub(".", "%0\n") },
    { "blank lines and spaces", "\n  x = 14 , y = 3\n\n12b 2o\t2$ o !\n\n" },
    { "a BOM and CRLF", "\239\187\191#C é\r\nx = 14, y = 3, rule = B3/S23\r\n12b2\r\no2$o!\r\n" },
    { "CR alone", "#C a\rx = 14, y = 3\r12b2o2$o!\r" },
    { "text after the end", "12b2o2$o! 3o, rule = none\nmore text" },
  } do
    it("reads a file with " .. case[1], function() assert.equal("0,2 12,0 13,0", cells(start(case[2]))) end)
  end

  for _, case in ipairs {
    { "another rule", "#C\nx = 3, y = 1, rule = B36/S23\n3o!", 2, "B36/S23" },
    { "another rule in a comment line", "#r 23/36\n3o!", 1, "23/36" },
    { "a bounded plane", "x = 3, y = 1, rule = B3/S23:T9,9\n3o!", 1, "T9,9" },
    { "a broken header", "x = 3, y =\n3o!", 1, "header" },
    { "a stray symbol", "x = 3, y = 2\r\n3o$\r\noéo!", 3, '"é"' },
    { "a count of nothing", "3o\n2!", 2, '"!"' },
    { "a count of zero", "3o$\n0o!", 2, "run count" },
    { "an absurd count", "o$\n" .. ("9"):rep(400) .. "bo!", 2, "run count" },
    { "too many cells", "9000000o$\n9000000o!", 2, "at most 10000000" },
    { "no end", "x = 3, y = 2\n3o$\n", 2, "no !" },
    { "nothing in it", "", 1, "no !" },
    { "gzip's header", "\31\139\8\0\0\0", 1, "unpack it" },
    { "UTF-16 text", "\255\254" .. ("3o!"):gsub(".", "%0\0"), 1, "UTF-8" },
  } do
    it("refuses a file with " .. case[1] .. ", naming the line", function()
      support.fails(function() start(case[2]) end, ("größe 1.rle:%d: "):format(case[3]), case[4])
    end)
  end

  it("names a pattern that it can't read, and prints no result", function()
    for _, path in ipairs { "absent.rle", support.folder() } do
      local code, output, problems = support.neap("run", "samples/life.lua", "--set", "pattern=" .. path)
      assert.same({ 1, "" }, { code, output })
      assert.matches("the pattern " .. path, problems, 1, true)
    end
  end)
end)
