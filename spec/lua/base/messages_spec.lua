-- What messages make of odd names, long lists and the wrong kind of file.
local cjson = require "cjson"
local support = require "spec.support"

describe("a message", function()
  after_each(support.cleanup)

  local function script(body)
    return support.write(support.folder() .. "/sim.lua", "return function(world) " .. body .. " end")
  end

  it("shows control characters and broken UTF-8 as escapes, and keeps its lines", function()
    local path = script [[world:system { name = "é\27[2J\194\155\255", run = function() error "one\ntwo\7" end }]]
    for _, choice in ipairs { "stop", "disable" } do
      local _, _, problems = support.neap("run", path, "--ticks", "1", "--on-error", choice)
      support.contains(problems, [[é\x1b[2J\xc2\x9b\xff]], "one\ntwo\\x07")
      assert.is_nil(problems:find "[\7\27\155\255]")
    end
    support.contains(select(2, support.exits(2, "run", path, "--ticks", "\27[2J")), [[\x1b[2J]])
  end)

  it("says how many choices it leaves out, and cuts a text between characters", function()
    local world, fields = support.world(), { "enum" }
    for i = 1, 45 do
      fields[i + 1] = "v" .. i
    end
    world:component("Kind", { kind = fields })
    support.fails(function() world:spawn { Kind = { kind = "nothing like them" } } end, ", and 5 more")
    support.fails(function() world:step("x" .. ("é"):rep(40)) end, "x" .. ("é"):rep(30) .. '..."')
  end)

  it("tells a compressed file from UTF-16", function()
    local path = support.write(support.folder() .. "/sim.lua.gz", "\31\139\8\0\0\0")
    support.contains(select(2, support.exits(1, "run", path)), "compressed with gzip")
  end)

  it("is not needed for a switch in capitals", function()
    local path = script [[print(world:param("a", false), world:param("b", true))]]
    assert.equal(
      "true\tfalse\n",
      (support.exits(0, "run", path, "--ticks", "0", "--set", "a=True", "--set", "b=FALSE"))
    )
  end)

  it("in JSON is UTF-8, whatever a system is called", function()
    local path = script [[world:system { name = "caf\233 é \240\159\144\186 \237\160\128", run = function() end }]]
    local trace, wanted = support.folder() .. "/trace.json", "café é 🐺 í\194\160\194\128"
    support.exits(0, "run", path, "--ticks", "1", "--trace", trace)
    local names = {}
    for _, event in ipairs(cjson.decode(support.read(trace)).traceEvents) do
      names[event.name] = true
    end
    assert.is_true(names[wanted])
    assert.equal(wanted, cjson.decode((support.exits(0, "plan", path, "--json"))).systems[1].name)
  end)

  it("in a plan shows what a sorted order asks of an entity", function()
    local world = support.world()
    for _, name in ipairs { "Rank", "Body" } do
      world:component(name, { n = "i32" })
    end
    world:component "Alive"
    world:component "Asleep"
    world:index("by_rank", { key = { "Rank.n" }, sorted = true, with = { "Alive", "Body" }, without = { "Asleep" } })
    world:system { name = "act", write = { "Body" }, order = "by_rank", each = function() end }
    local uses = support.planned(world, "act").uses
    assert.same({ { "Rank", "Alive" }, { "Asleep" } }, { uses.with, uses.without })
  end)
end)
