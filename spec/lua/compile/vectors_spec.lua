-- Bodies that take several rows at a time give what Lua gives, with each C compiler and SIMD level.
-- NEAP_SEEDS=from,to runs more seeds than the usual one.
local awkward = require "spec.support.awkward_world"
local bodies = require "spec.support.random_bodies"
local compiling = require "spec.support.compiling"
local grammar = require "spec.support.grammar"
local support = require "spec.support"

local COMPILERS = { "cc", compiling.clang() }

local function is_vectorised(source) return source:find("i += LANES", 1, true) ~= nil end

local function world_with(source, compile, options)
  local world = support.world(options)
  awkward.declare(world)
  awkward.populate(world)
  awkward.digest_notes(world)
  world:system {
    name = "body",
    read = { "In", "At", "Given" },
    write = { "Out" },
    optional = { "Some" },
    lookup = { "In", "Some", "near", "by_mode" },
    emit = { "Note" },
    reduce = { ["Total.sum"] = "sum", ["Total.least"] = "min" },
    each = assert(load(bodies.PRELUDE .. "return " .. source, "@random.lua"))(),
    compile = compile,
  }
  return world
end

local function outcome(source, compile, options)
  local world = world_with(source, compile, options)
  local ok, problem = pcall(world.step, world, 2)
  return ok and world:hash() or problem
end

local function body(statements) return "function(e, ctx) local out = e.Out " .. statements .. " end" end

describe("a compiled body", function()
  compiling.with_own_cache(before_each, after_each)

  for what, statements in pairs {
    branches = "if e.In.f32 < 0 or e.In.flag then out.f32 = -e.At.x elseif e.In.i8 > 2 then return end out.u8 = e.At.y",
    ["arithmetic in f32"] = "out.f32 = e.In.f32 / e.At.x out.g64 = out.f32",
    ["a constant that is an f32"] = "out.f32 = -2.5 - e.In.f32 out.g64 = out.f32",
    ["a constant that is no f32"] = "out.f32 = e.At.x * 0.1",
    ["random numbers"] = "out.f64 = ctx:random() if e.In.flag then out.g64 = ctx:random() end out.i32 = ctx:random(9)",
    reductions = [[ctx:reduce("Total.sum", e.At.x / 3) ctx:reduce("Total.least", e.At.y)
      if e.In.flag then ctx:reduce("Total.sum", e.At.y * 1e9) end]],
    ["table loads"] = "out.f64 = BY_MODE[e.In.mode] + (LIST[e.In.i8] or 0)",
    ids = "out.f64, out.who = e.id % 7, e.In.flag and e.id or e.In.who",
    ["elementary functions"] = "out.f64, out.g64 = math.sin(e.In.f64) + math.exp(e.At.x), math.atan(e.At.y) ^ e.At.x",
    ["a rare command"] = 'out.f64 = out.f64 + ctx:random() if e.At.x < 1 then ctx:emit("Note", { x = out.f64 }) end',
    ["nothing but a rare command"] = [[if e.At.x < 3 or ctx:random() < 0.1 then
      ctx:emit("Note", { x = ctx:random() }) end]],
    ["nothing but a common command"] = 'if e.At.x > 1 then ctx:emit("Note", { who = e.id }) end',
    ["a command, and then a table load for another"] = [[local at = 1
      if e.At.x < 9 then ctx:emit("Note", { who = e.id }) at = 2 end
      if (LIST[e.In.i8 + at] or 0) > 1 then ctx:emit("Note", { x = at }) end]],
    ["a command, and then a failure"] = [[if e.At.x < 9 then ctx:emit("Note", { who = e.id }) end
      if e.Some.x > 1 then ctx:emit("Note", { x = 1 }) end]],
    ["a common command"] = 'out.f64 = out.f64 + 1 if e.At.x < 25 then ctx:emit("Note", { who = e.id }) end',
  } do
    it("is vectorised with " .. what, function()
      local source = compiling.keep_sources "cc"
      assert.equal(outcome(body(statements), false), outcome(body(statements), true))
      assert.is_true(is_vectorised(source()))
    end)
  end

  it("reads records by integer fields, though other rows find numbers there, or have odd keys", function()
    local source = "(function() local KINDS = { [-2] = { 5 }, [0] = 1e9, { 6 }, -7.5, { 8 }, [5] = 2 } return "
      .. body [[local kind = KINDS[e.In.i8 * 2 - e.In.u8 % 2]
        if type(kind) == "table" then out.f64 = kind[1] end
        kind = KINDS[e.In.i8]
        if type(kind) == "table" then out.g64 = kind[1] end
        out.i32 = (KINDS[e.In.f64] and 1 or 0) + (KINDS[e.In.i8 / 2] and 2 or 0) + (KINDS[e.In.who] and 4 or 0)]]
      .. " end)()"
    for _, compiler in ipairs(COMPILERS) do
      local kept = compiling.keep_sources(compiler)
      compiling.set("XDG_CACHE_HOME", support.folder())
      assert.equal(outcome(source, false), outcome(source, true))
      assert.truthy(kept():find "= BY_LANE%(")
    end
  end)

  it("reads records by enums of any length, with each compiler and SIMD level", function()
    local function hash(compile, simd)
      local world, names, kinds = support.world { simd = simd }, {}, {}
      for i = 1, 9 do
        names[i], kinds["k" .. i] = "k" .. i, i % 3 == 0 and 1e9 or i ~= 2 and { speed = i / 7 } or nil
      end
      local function enum(count) return { "enum", unpack(names, 1, count) } end
      world:component("Unit", { a = enum(3), b = enum(5), c = enum(8), d = enum(9), x = "f64" })
      world:spawn_many(200, { Unit = {} }, function(e, i)
        e.Unit = { a = names[i % 3 + 1], b = names[i % 5 + 1], c = names[world:random(8)], d = names[i % 9 + 1] }
      end)
      local function speed(name) return type(kinds[name]) == "table" and kinds[name].speed or 0 end
      local function each(e) e.Unit.x = speed(e.Unit.a) + 3 * speed(e.Unit.b) + speed(e.Unit.c) - speed(e.Unit.d) end
      world:system { name = "body", write = { "Unit" }, each = each, compile = compile }
      world:step()
      return world:hash()
    end
    for _, compiler in ipairs(COMPILERS) do
      local kept = compiling.keep_sources(compiler)
      compiling.set("XDG_CACHE_HOME", support.folder())
      assert.equal(hash(false), hash(true, "auto"))
      assert.equal(hash(false), hash(true, "baseline"))
      assert.truthy(kept():find "= choose_among%(")
    end
  end)

  it("reads and writes string fields, and finds records by them, also by texts that come and go", function()
    local function hash(compile, simd)
      local world, names = support.world { simd = simd }, { "", "scout", "tank", "late", "a\0b" }
      local kinds = { [""] = { speed = 1 }, scout = { speed = 2 }, tank = { speed = 3 }, ["a\0b"] = { speed = 4 } }
      local against = { scout = { tank = 5 }, tank = { scout = 6, late = 7 } }
      world:component("Unit", { kind = "string", foe = "string", x = "f64" })
      world:component("Rank", { name = "string" })
      -- There are more texts than a batch's cache has entries.
      local function name() return names[world:random(7)] or "other" .. world:random(300) end
      for i = 1, 2000 do
        world:spawn { Unit = { kind = name(), foe = name() }, Rank = i % 2 == 0 and { name = name() } or nil }
      end
      local function each(e)
        local unit, rank = e.Unit, e.Rank and e.Rank.name or "tank"
        local kind, bonus = kinds[unit.kind], against[unit.kind] and against[unit.kind][unit.foe]
        unit.x = unit.x * 3 + (kind and kind.speed or 0) + (bonus or 0) * 8 + (kinds[rank] and 64 or 0)
        if unit.foe == "other7" then unit.x = unit.x + (unit.kind == rank and 128 or #unit.kind) end
        if unit.x % 7 == 0 then unit.kind = "other" .. unit.x % 300 elseif unit.x % 7 == 1 then unit.foe = "" end
      end
      local function swap(e)
        local unit = e.Unit
        unit.kind, unit.foe = unit.foe, e.id % 3 == 0 and unit.kind or unit.x % 2 == 0 and "scout" or "late"
      end
      world:system { name = "swap", write = { "Unit" }, each = swap, compile = compile }
      world:system { name = "body", write = { "Unit" }, optional = { "Rank" }, each = each, compile = compile }
      world:step()
      kinds.late, kinds.scout, kinds.other9 = { speed = 5 }, nil, { speed = 6 }
      world:step()
      assert.equal(compile and "compiled" or "lua", support.planned(world, "body").body)
      return world:hash()
    end
    for _, compiler in ipairs(COMPILERS) do
      local kept = compiling.keep_sources(compiler)
      compiling.set("XDG_CACHE_HOME", support.folder())
      assert.equal(hash(false), hash(true, "auto"))
      assert.equal(hash(false), hash(true, "baseline"))
      assert.is_true(is_vectorised(kept()))
    end
  end)

  it("is not vectorised if every row gives a command", function()
    local source = compiling.keep_sources "cc"
    world_with(body 'ctx:emit("Note", { x = e.At.x })', true)
    assert.is_false(is_vectorised(source()))
  end)

  it("stops at the row that fails, as Lua does, with the rows after it untouched", function()
    local source = body 'out.i32 = 1 assert(e.id ~= 103, "unlucky") out.i32 = 2'
    local function failure(compile)
      local world, written = world_with(source, compile, { threads = 1 }), {}
      local _, problem = pcall(world.step, world)
      world:each({ read = { "Out" } }, function(e) written[e.id] = e.Out.i32 end)
      return { problem, written }
    end
    assert.same(failure(false), failure(true))
  end)

  local first, last = grammar.seeds(1)
  for seed = first, last do
    it(("gives the bits that Lua gives, when it is random and vectorised (seed %d)"):format(seed), function()
      local generate = bodies.generator(seed)
      for _ = 1, 3 do
        local source = generate("vector", 6)
        local expected = outcome(source, false)
        for _, compiler in ipairs(COMPILERS) do
          compiling.set("CC", compiler)
          for _, simd in ipairs { "auto", "baseline" } do
            local actual = outcome(source, true, { simd = simd })
            assert.equal(expected, actual, ("%s, simd = %s:\n%s\n"):format(compiler, simd, source))
          end
        end
      end
    end)
  end
end)
