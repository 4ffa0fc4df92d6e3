-- `neap check` on kernels that leave the arrays that they are given.
local support = require "spec.support"
local contains = support.contains

local SCRIPT = [[
return function(world)
  world:component("A", { out = "f32", ["in"] = { "f32", default = 1 } })
  world:component("B", { x = "f32" })
  world:component("Four", { at = { "f32", count = 4 } })
  world:resource("Wind", { x = "f32" })
  world:grid("Map", { heat = "f32", age = "f32" }, { size = { 9, 5 } })
  world:setup(function() world:spawn_many(5000, { A = {}, B = {}, Four = {} }) end)
  world:pack %q
  %s
end]]

describe("neap check, with a native pack,", function()
  after_each(support.cleanup)

  local function check(code, declarations)
    local script = SCRIPT:format(support.library "strays", declarations)
    local path = support.write(support.folder() .. "/game.lua", script)
    return support.exits(code, "check", path, "--ticks=4", "--no-compile")
  end

  local function poke(what, by)
    local system = 'world:system { name = "poke", kernel = "strays.poke", params = { what = %d, by = %d } }'
    return check(1, system:format(what, by or 0))
  end

  -- Each kind of kernel, with @ for how far it goes past its end.
  local KINDS = {
    { "A.in", 'world:system { name = "it", kernel = "strays.peek", params = { extra = @ } }' },
    { "Map.heat", 'world:system { name = "it", kernel = "strays.heat", params = { extra = @ } }' },
    { "Map.age", 'world:system { name = "it", kernel = "strays.age", params = { extra = @ } }' },
    {
      "B.x",
      'world:system { name = "it", kernel = "strays.edit", params = { extra = @ }, bind = { ["A.out"] = "B.x" } }',
    },
    { "Four.at", 'world:system { name = "it", kernel = "strays.fill", params = { extra = @ }, order = "shuffle" }' },
    {
      "A.in",
      'world:system { name = "it", kernel = "strays.peek", params = { extra = @ }, thread = "t", tail = true }',
    },
    {
      "Four.at[4]",
      [[world:task("it", { kernel = "strays.fill", result = "Four", params = { extra = @ } })
        world:system { name = "ask", run = function(ctx) ctx:submit("it", {}, { entity = 1, ticks = 1 }) end }]],
    },
    {
      "Four.at[4]",
      [[world:background { name = "it", kernel = "strays.fill", params = { extra = @ },
          state = { at = { "f32", count = 4 } } }]],
    },
  }

  it("names the kernel, pack, system, column, distance and tick of a write past the rows #nosanitize", function()
    contains(
      poke(0, 64),
      'OUT OF BOUNDS\n  tick: 3\n  system: "poke"\n  kernel: "strays.poke", of the pack "strays"\n',
      "past the end of A.out, at index count + 64, with a count of "
    )
    contains(poke(0, 0), "past the end of A.out, at index count + 0,")
    contains(poke(0, 1000000), "past the end of A.out, at index count + 1000000,")
  end)

  it("finds a write before the rows, also by an unsigned index #nosanitize", function()
    contains(poke(0, -1), "before the start of A.out, at index -1\n")
    contains(poke(0, -3000), "before the start of A.out, at index -3000\n")
    contains(poke(6), "before the start of A.out, at index -1\n")
  end)

  it(
    "finds a write that leaves its batch only when the rows are shared among threads #nosanitize",
    function() contains(poke(7, 4000), "past the end of A.out") end
  )

  it("finds a write to what it only reads, even of the same value #nosanitize", function()
    for what, name in pairs { [1] = "A.in", [2] = "entities", [4] = "Wind.x", [5] = "B.x" } do
      contains(poke(what), ("it writes %s, which it may only read"):format(name))
    end
  end)

  it(
    "finds a param past the last #nosanitize",
    function() contains(poke(3), "of params, at index length + 0, with a length of 2") end
  )

  it("finds it in a grid, an array, an edit, a tail, a task and a background step #nosanitize", function()
    for _, kind in ipairs(KINDS) do
      contains(check(1, (kind[2]:gsub("@", "1"))), 'system: "it"', "past the end of " .. kind[1] .. ", at")
    end
  end)

  it("passes all of those when they keep within bounds", function()
    local all = { 'world:system { name = "poke", kernel = "strays.poke" }' }
    for i, kind in ipairs(KINDS) do
      all[#all + 1] = kind[2]:gsub("@", "0"):gsub('"it"', '"it' .. i .. '"')
    end
    contains(check(0, table.concat(all, "\n")), "arrays: within bounds", "each tick: the same")
  end)

  it("leaves another failure as it is", function()
    local _, problems = check(1, 'world:system { name = "bad", run = function() error "mine" end }')
    contains(problems, "mine")
  end)
end)
