local core = require "spec.support.core"
local support = require "spec.support"

local function numbered(options, count)
  local world = support.world(options)
  world:component("Value", { n = "f64" })
  world:spawn_many(count, { Value = {} }, function(e, i) e.Value.n = i end)
  return world
end

local function declare(world, body, keys)
  local spec = { name = "body", write = { "Value" }, parallel = true, each = body }
  support.merge(spec, keys)
  world:system(spec)
end

-- What a parallel body leaves in the rows 1, 2 and 3.
local function result(body)
  local world = numbered({ threads = 2 }, 3)
  declare(world, body)
  world:step()
  return core.column(world, "Value")
end

describe("a parallel system", function()
  after_each(support.cleanup)

  local function colony(parallel)
    return function(world)
      world:component("Body", { x = "f32", y = "f32", trail = { "i16", count = 3 } })
      world:component("Mind", { mood = { "enum", "calm", "wild" }, friend = "entity", name = "string" })
      world:component("Depth", { n = "u32" })
      world:component "Marked"
      world:resource("Stats", { sum = "f64", wind = { "f32", default = 0.5 }, seen = "f64" })
      world:event("Met", { who = "entity", gap = "f32" })
      world:relation("Likes", { much = "f32" })
      world:component("Place", { x = "f32", y = "f32" })
      world:index("near", { space = "Place", cell = 2 })
      world:prefab("Ant", { Body = {}, Mind = {}, Depth = {}, Place = {} })
      world:setup(function()
        world:spawn_many(9000, "Ant", function(e) e.Place = { x = world:random() * 150, y = world:random() * 150 } end)
      end)
      local weights = { calm = 1, wild = 3 }
      local function drift(e, ctx) return (ctx:random() - 0.5) * weights[e.Mind.mood] + ctx.res.Stats.wind end
      world:system {
        name = "live",
        parallel = parallel,
        read = { "Place", "Stats" },
        write = { "Body", "Mind" },
        optional = { "Marked" },
        lookup = { "near", "Place" },
        emit = { "Met" },
        reduce = { ["Stats.sum"] = "sum" },
        each = function(e, ctx)
          e.Body.x = e.Body.x + drift(e, ctx)
          e.Body.trail[ctx.tick % 3 + 1] = e.Body.x * 100
          ctx:reduce("Stats.sum", e.Body.x)
          for id, dx in ctx:near("near", e.Place.x, e.Place.y, 0.3) do
            if id ~= e.id then ctx:emit("Met", { who = id, gap = dx + ctx:get(id, "Place").y }) end
          end
          local roll = ctx:random(40)
          if roll == 1 then
            e.Mind.friend = ctx:spawn("Ant", { Mind = { name = "of " .. e.id, mood = "wild" }, Place = e.Place })
            ctx:relate(e.Mind.friend, "ChildOf", e.id)
            ctx:relate(e.id, "Likes", e.Mind.friend, { much = #e.Mind.name })
          elseif roll == 2 then
            ctx:despawn(e.id)
          elseif roll == 3 then
            ctx[e.Marked and "remove" or "add"](ctx, e.id, "Marked")
          end
        end,
      }
      world:system {
        name = "sink",
        parallel = parallel,
        write = { "Depth" },
        up = { "Depth" },
        each = function(e) e.Depth.n = e.up.Depth and e.up.Depth.n + 1 or 0 end,
      }
      world:system {
        name = "notice",
        parallel = parallel,
        changed = { "Depth" },
        write = { "Body" },
        consume = { "Met" },
        each = function(e, ctx)
          local met = ctx:events "Met"()
          e.Body.y = e.Body.y + e.Depth.n + (met and met.gap or 0)
        end,
      }
    end
  end

  it("has all of a kernel's ctx, and gives the main thread's hash on 1, 2 and 8 threads", function()
    local hash, world = support.deterministic(colony(true), 6)
    assert.is_true(world:stats().wakes > 0)
    assert.is_true(world:count { with = { "Marked" } } > 100)
    local serial = support.world():use(colony(false))
    serial:step(6)
    assert.equal(serial:hash(), hash)
    assert.same({ "parallel", "all threads" }, { world:plan()[1].body, world:plan()[1].where })
  end)

  it("reads captured numbers, strings and booleans anew before each run", function()
    local world, gain, word, on = numbered({ threads = 2 }, 500), 1, "a", true
    declare(world, function(e) e.Value.n = on and gain + #word or -1 end)
    local seen = {}
    for i, values in ipairs { { 1, "a", true }, { 10, "a", true }, { 10, "abc", true }, { 10, "abc", false } } do
      gain, word, on = unpack(values)
      world:step(3)
      seen[i] = core.column(world, "Value")[500]
    end
    assert.same({ 2, 11, 13, -1 }, seen)
  end)

  it("sees what a Lua system listed before it assigned, and not one listed after", function()
    local world, level = numbered({ threads = 2 }, 2), 0
    world:system { name = "before", run = function() level = 5 end }
    declare(world, function(e) e.Value.n = level end)
    world:system { name = "after", run = function() level = 9 end }
    world:step(2)
    assert.same({ 5, 5 }, core.column(world, "Value"))
  end)

  it("sees a captured variable that has since become a table, and fails for one that can't be shared", function()
    local world, late = numbered({}, 1), nil
    declare(world, function(e) e.Value.n = late[1] end)
    late = { 7 }
    world:step()
    assert.same({ 7 }, core.column(world, "Value"))
    late = { 8, io.stdout }
    support.fails(function() world:step() end, "parallel_spec.lua:", "late.2, a userdata", '"body"')
    late[2] = nil
    world:step()
    assert.same({ 8 }, core.column(world, "Value"))
  end)

  it("sees each captured table as it is when its run starts", function()
    local world, list = numbered({ threads = 2 }, 1), { 10, 20, nested = { deep = 3 } }
    list.self = list
    declare(world, function(e) e.Value.n = list.self[2] + list.nested.deep + #list end)
    local seen = {}
    for i, change in ipairs {
      function() list[2] = 0 end,
      function()
        list[3], list.nested.deep = 1, 40
      end,
      function()
        list.nested = setmetatable({}, { __index = function() return 500 end })
      end,
      function() getmetatable(list.nested).__index = { deep = 6000 } end,
      function()
        list[2], list[3], list.nested = 20, nil, { deep = 3 }
      end,
    } do
      change()
      world:step()
      seen[i] = core.column(world, "Value")[1]
    end
    assert.same({ 5, 43, 503, 6003, 25 }, seen)
  end)

  it("can use a copy as it would a table, with pairs in key order", function()
    local list, map = { 1, 2, 3 }, { b = 2, a = 1, c = 3 }
    local sums = result(function(e)
      local total = tonumber(table.concat(list)) + select("#", unpack(list)) + (type(map) == "table" and 0.5 or 0)
      for _, item in ipairs(list) do
        total = total + item
      end
      for _, item in pairs(map) do
        total = total * 10 + item
      end
      e.Value.n = total
    end)
    assert.equal(132500 + 123, sums[1])
  end)

  it("can give a copy to ctx and to gsub wherever they take a table", function()
    local WEIGHTS, KEY, LATER, WORDS = { 1, 2, 5 }, { 2 }, { after = 1 }, { a = "long" }
    local INPUT, OPTIONS = { n = 4 }, { ticks = 1 }
    local function hash(parallel)
      local world = numbered({ threads = 2 }, 3)
      world:event("Ping", { n = "f64" })
      world:index("by_n", { key = { "Value.n" }, sorted = true })
      world:task("echo", { input = { n = "f64" }, result = "Ping", run = function(input) return { n = input.n } end })
      declare(world, function(e, ctx)
        local text = ("a"):gsub("a", WORDS) .. string.gsub("a", "a", WORDS)
        e.Value.n = ctx:choice(WEIGHTS) + ctx:first("by_n", KEY) + ctx:range("by_n", KEY, KEY)() + #text
        ctx:emit("Ping", INPUT, LATER)
        ctx:submit("echo", INPUT, OPTIONS)
      end, { parallel = parallel, lookup = { "by_n" }, emit = { "Ping" } })
      world:step()
      return world:hash()
    end
    assert.equal(hash(false), hash(true))
  end)

  it("can use captured classes, recursive functions and the library", function()
    local Vector, sqrt = {}, math.sqrt
    Vector.__index = Vector
    Vector.__add = function(a, b) return setmetatable({ x = a.x + b.x }, Vector) end
    function Vector:twice() return self.x * 2 end
    local unit = setmetatable({ x = 1 }, Vector)
    local function factorial(n) return n < 2 and 1 or n * factorial(n - 1) end
    local function body(e)
      e.Value.n = (unit + unit):twice() + unit:twice() + factorial(e.Value.n) + sqrt(math.max(4, 1))
    end
    assert.same({ 9, 10, 14 }, result(body))
  end)

  it("can reach neap.math through a captured neap", function()
    local neap = require "neap"
    assert.same({ 2, 2, 3 }, result(function(e) e.Value.n = neap.math.max(e.Value.n, 2) end))
  end)

  it("may change tables and variables of its own", function()
    local function body(e)
      local own, total = {}, 0
      local function add(n) total = total + n end
      table.insert(own, e.Value.n)
      own[2] = 1
      add(own[1] + own[2])
      e.Value.n = total
    end
    assert.same({ 2, 3, 4 }, result(body))
  end)

  describe("is refused when declared, by name,", function()
    local count, cache, clock = 0, { list = {} }, os.clock
    local function helper() count = count + 1 end
    local file, pointer = io.stdout, require("ffi").new "int[1]"
    local cases = {
      { "the upvalue count", function() count = count + 1 end },
      { "the upvalue count", function() helper() end },
      {
        "the upvalue count",
        function()
          pcall(function() count = 1 end)
        end,
      },
      { "the global total", loadstring "total = 1" },
      { "the captured table cache", function(e) cache[e.id] = true end },
      { "the captured table cache.list", function() table.insert(cache.list, 1) end },
      { "it uses os.clock", function(e) e.Value.n = clock() end },
      { "it uses os", function(e) e.Value.n = os.time() end },
      { "file, a userdata", function() file:flush() end },
      { "pointer, a cdata", function(e) e.Value.n = pointer[0] end },
    }
    for i, case in ipairs(cases) do
      it(("for %s (%d)"):format(case[1], i), function()
        local world = numbered({}, 1)
        support.fails(function() declare(world, case[2]) end, 'system "body" can\'t be parallel', case[1])
        assert.same({}, world:plan())
      end)
    end

    it("for the world, edit or a body with no rows", function()
      local world = numbered({}, 1)
      support.fails(function()
        declare(world, function() world:count() end)
      end, "world, which is a world; use ctx")
      support.fails(function() declare(world, print, { edit = { "Value" } }) end, "`edit` acts in turn")
      support.fails(function() world:system { name = "r", parallel = true, run = print } end, "only an `each`")
    end)
  end)

  it("fails on a change to a captured table that only shows when it runs", function()
    local cache = { hits = 0 }
    local function bump(given) given.hits = given.hits + 1 end
    support.fails(function()
      result(function() bump(cache) end)
    end, "parallel_spec.lua:", "a captured table is read-only")
  end)

  it("is told what only the main thread can do", function()
    local bodies = {
      ["use ctx:set"] = function(e) e.Extra.text = "new" end,
      ["only the main thread"] = function(e) return e.Extra.thing end,
      ["no ctx:each or ctx:count"] = function(_, ctx) ctx:count {} end,
    }
    for message, body in pairs(bodies) do
      local world = support.world()
      world:component("Extra", { text = "string", thing = "object" })
      world:spawn { Extra = {} }
      world:system { name = "body", parallel = true, write = { "Extra" }, each = body }
      support.fails(function() world:step() end, message)
    end
  end)

  it("fails with the main thread's message, at the first row, on any threads", function()
    local function message(threads, parallel)
      local world = numbered({ threads = threads }, 30000)
      declare(world, function(e, ctx)
        if e.Value.n % 7001 == 0 then ctx:spawn { Valeu = {} } end
      end, { parallel = parallel })
      return support.fails(function() world:step() end, "parallel_spec.lua:", 'did you mean "Value"', "entity 7001")
    end
    local expected = message(1, false)
    assert.same({ expected, expected, expected }, { message(1, true), message(2, true), message(8, true) })
  end)

  it("knows what is declared after it, and can be patched and removed", function()
    local world = numbered({ threads = 2 }, 100)
    declare(world, function(e, ctx)
      if ctx.tick == 2 then ctx:add(e.id, "Late", { n = 4 }) end
    end)
    world:step()
    world:component("Late", { n = "u8" })
    world:step()
    world:patch("body", function(spec)
      spec.read, spec.each = { "Late" }, function(e) e.Value.n = e.Late.n end
    end)
    world:step()
    assert.equal(4, core.column(world, "Value")[100])
    world:remove_system "body"
    declare(world, function(e) e.Value.n = 0 end)
    world:step()
    assert.equal(0, core.column(world, "Value")[100])
  end)

  it("that hangs is abandoned, and the next one gets a fresh Lua state #nosanitize", function()
    local world = numbered({ threads = 2, on_error = "disable" }, 100)
    world:system {
      name = "spin",
      parallel = true,
      deadline = 0.2,
      write = { "Value" },
      each = function(e)
        while e.Value.n > 0 do
          e.Value.n = e.Value.n + 1
        end
      end,
    }
    declare(world, function(e) e.Value.n = -1 end)
    world:step(3)
    local failures = world:failures()
    assert.same({ 1, "spin", "hang" }, { #failures, failures[1].system, failures[1].kind })
    assert.same({ -1, -1 }, { core.column(world, "Value")[1], core.column(world, "Value")[100] })
  end)
end)

describe("the profile", function()
  after_each(support.cleanup)

  for _, parallel in ipairs { false, true } do
    it(
      "says where LuaJIT failed to compile a hot body, " .. (parallel and "in parallel" or "on the main thread"),
      function()
        local world = numbered({ profile = true }, 100000)
        local line = debug.getinfo(1, "l").currentline + 2
        declare(world, function(e)
          e.Value.n = (function() return e.Value.n + 1 end)()
        end, { parallel = parallel })
        world:system { name = "fine", parallel = parallel, write = { "Value" }, each = function(e) e.Value.n = 1 end }
        world:step(2)
        local plan = world:plan()
        assert.matches("parallel_spec.lua:" .. line .. ": NYI: bytecode", plan[1].not_jitted, 1, true)
        assert.is_nil(plan[2].not_jitted)
      end
    )
  end

  it("finds that LuaJIT compiles the many tail calls of arithmetic with vectors", function()
    local script = support.write(
      support.folder() .. "/vectors.lua",
      [[local function new(x) return { x = x } end
      local function add(a, b) return new(a.x + b.x) end
      local function twice(v) return add(v, v) end
      local function sixteen(v) return twice(twice(twice(twice(v)))) end
      return function(world)
        world:component("Value", { n = "f64" })
        world:spawn_many(100000, { Value = {} })
        local function each(e) e.Value.n = sixteen(sixteen(sixteen(new(e.Value.n)))).x end
        world:system { name = "body", write = { "Value" }, parallel = false, each = each }
      end]]
    )
    local world = support.world({ profile = true }):use(dofile(script))
    world:step(2)
    assert.is_nil(world:plan()[1].not_jitted)
  end)
end)

describe("world:on_close", function()
  after_each(support.cleanup)

  it("runs each function in turn while the world can be read, and closes even if one fails", function()
    local world, seen = numbered({}, 3), {}
    world:on_close(function() error "first" end)
    world:on_close(function(same) seen = { same.tick, same:count() } end)
    world:step(2)
    support.fails(function() world:close() end, "first")
    assert.same({ 2, 3 }, seen)
    support.fails(function() world:count() end, "closed")
  end)

  it("is not run for a world that never started", function()
    local world, ran = numbered({}, 1), false
    world:on_close(function() ran = true end)
    world:close()
    assert.is_false(ran)
  end)
end)
