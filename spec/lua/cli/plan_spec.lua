local cjson = require "cjson"
local support = require "spec.support"

local ODD_NAME = 'say "hi"\\N\n&lt; }; é \27[0m\\'

local SCRIPT = ([[
print "loading"
return function(world)
  io.stdout:write "declaring\n"
  os.execute "echo child"
  world:component("Position", { x = "f32", y = "f32" })
  world:component("Velocity", { x = "f32", y = "f32" })
  world:setup(function() error "a plan runs no setup" end)
  world:system { name = "move", kernel = "motion.integrate", after = { "steer" } }
  world:system { name = "steer", write = { "Velocity" }, each = print, every = world:param("every", 1) }
  world:system { name = %q, phase = "post", run = print }
  world:system { name = "ask", phase = "manual", run = print }
  world:observe { name = "born", with = { "Position" }, enter = print }
end]]):format(ODD_NAME)

local function plan(text, ...)
  local code, out, err = support.neap("plan", support.write(support.folder() .. "/sim.lua", text), ...)
  assert.equal(0, code, err)
  return out, err
end

describe("neap plan", function()
  after_each(support.cleanup)

  it("lists phases, stages, threads and the reasons for waiting", function()
    local out = plan(SCRIPT, "--set", "every=3")
    assert.matches("^phase update\n  stage 1\n    1%. steer .*main thread.*3 ticks.*stage 2\n    2%. move ", out)
    assert.matches('all threads.*waits for steer: [^\n]*reads Velocity, which "steer" writes', out)
    assert.matches("phase post.*manual systems.*ask.*observers.*born", out)
    assert.not_matches("\27", out)
  end)

  it("says where a Lua body will run once it is busy, as it then does, or why that is one core", function()
    local script = [[local seen = 0
    local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
    return function(world)
      local compile = world:param("compile", false) or nil
      world:component("P", { x = "f64" })
      world:resource("Sum", { x = "f64" })
      local function add(e) e.P.x = e.P.x + 1 end
      local function look(e, ctx) ctx:each({ read = { "P" }, order = "shuffle" }, function() end) end
      world:system { name = "free", write = { "P" }, each = add, compile = compile }
      world:system { name = "total", write = { "P", "Sum" }, each = add, compile = compile }
      world:system { name = "look", read = { "P" }, lookup = { "P" }, each = look, compile = compile }
      world:system { name = "pure", write = { "P" }, each = function(e) e.P.x = fib(e.P.x) end }
      world:system { name = "count", read = { "P" }, each = function() seen = seen + 1 end }
    end]]
    local function places(...)
      local list = {}
      for place in plan(script, ...):gmatch "runs on +([^\r\n]*)" do
        list[#list + 1] = place
      end
      return list
    end
    assert.same({
      "all threads (main thread: only until it is busy)",
      "main thread: it writes a resource",
      "main thread: it has a loop with an order",
      "all threads (main thread: until it is busy, and all threads prove faster)",
      "main thread: its body is neither compiled nor parallel",
    }, places())
    assert.same(
      { "all threads", "one thread: it writes a resource", "main thread: it has a loop with an order" },
      { unpack(places("--set", "compile=true"), 1, 3) }
    )
  end)

  it("writes JSON that keeps any name, with the script's prints on stderr", function()
    local out, err = plan(SCRIPT, "--json")
    local systems = cjson.decode(out).systems
    assert.same({ "steer", "move", ODD_NAME }, { systems[1].name, systems[2].name, systems[3].name })
    assert.same({ read = { "Velocity" }, write = { "Position" } }, systems[2].uses)
    assert.equal("steer", systems[2].waits[1].system)
    assert.matches('"uses": {}, "waits": []', out, 1, true)
    assert.equal("loading\ndeclaring\nchild\n", (err:gsub("child\r", "child")))
  end)

  it("writes the same bytes each time", function()
    local path = support.write(support.folder() .. "/sim.lua", SCRIPT)
    for _, format in ipairs { "--json", "--dot" } do
      assert.same({ support.neap("plan", path, format) }, { support.neap("plan", path, format) })
    end
  end)

  it("writes a graph in which Graphviz shows any name as text", function()
    local graph = support.write(support.folder() .. "/plan.dot", (plan(SCRIPT, "--dot")))
    local code, picture, problems = support.execute { "dot", "-Tsvg", graph }
    assert.equal(0, code, problems)
    assert.equal(5, select(2, picture:gsub('class="node"', "")))
    assert.matches([[>say &quot;hi&quot;\N\n&amp;lt; }; é \x1b[0m\<]], picture, 1, true)
    assert.matches("s1&#45;&gt;s2", picture, 1, true)
  end)

  it("has an answer for a script with no systems", function()
    assert.matches("no systems", (plan "return function() end"))
    assert.matches('^{"systems": %[%s*%]}\n$', (plan("return function() end", "--json")))
  end)

  it(
    "accepts a param that only a setup asks for",
    function()
      assert.matches(
        "no systems",
        (plan("return function(w) w:setup(function() w:param('n', 1) end) end", "--set=n=2"))
      )
    end
  )
end)
