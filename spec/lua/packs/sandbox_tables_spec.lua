-- Code that ran while Neap was reading a table could change what Neap had checked, or the numbers that it was about to
-- give the core. So no metamethod of a table that a pack gives may be called.
local neap = require "neap"
local support = require "spec.support"

local function nothing() end

local function game()
  local world = support.world()
  world:component("Unit", {
    hp = "f32",
    name = "string",
    tags = { "string", count = 3 },
    at = { x = "f32", y = "f32" },
    bag = { "list", of = "string" },
    path = { "list", of = { x = "f32", name = "string" } },
  })
  world:component("Other", { x = "f32", y = "f32" })
  world:component "Flag"
  world:component("Position", { x = "f32", y = "f32" })
  world:resource("Score", { points = "f64", on = "bool", names = { "string", count = 2 } })
  world:event("Hit", { name = "string", tags = { "string", count = 2 } })
  world:relation("Likes", { name = "string" })
  world:grid("Map", { heat = "f32" }, { size = { 4, 4 } })
  world:index("ByName", { key = { "Unit.name", "Unit.hp" }, sorted = true })
  world:prefab("Orc", { Unit = { hp = 1 } })
  world:system { name = "manual", phase = "manual", read = { "Unit" }, each = nothing }
  world:task("job", { result = "Hit", run = nothing })
  world:background { name = "worker", state = { n = "f32" }, step = nothing, on_message = nothing }
  return world, world:spawn { Unit = { bag = { "a" } } }
end

local function unit() return { tags = { "a" }, at = { x = 1 }, bag = { "a" }, path = { { x = 1 } } } end

local function between_ticks(id)
  return {
    { "component", "New", { a = { "f32", count = 2, default = { 1 } }, b = { "enum", "x" }, c = { d = "i32" } }, {} },
    { "component", "New", { a = { "list", of = { x = { "f32" } }, default = { { x = 1 } } } } },
    { "resource", "New", { a = { "string" } }, {} },
    { "event", "New", { a = { "f32" } }, {} },
    { "relation", "New", { a = { "f32" } }, {} },
    { "extend", "Other", { z = { "f32" } } },
    { "grid", "New", { a = { "f32" } }, { size = { 2, 2 } } },
    { "index", "New", { space = { "Other.x", "Other.y" }, cell = 1, wrap = { 9, 9 }, with = { "Unit" } } },
    { "rule", { with = { "Unit" }, derive = "Flag" } },
    { "prefab", "New", { Unit = unit() } },
    { "phase", "New", { after = "update" } },
    { "schedule", "New", { "manual" } },
    {
      "system",
      {
        name = "new",
        read = { "Unit" },
        after = { neap.writers_of "Unit" },
        where = { "Unit.hp > 0" },
        when = { "Score.on" },
        reduce = { ["Score.points"] = "sum" },
        each = nothing,
      },
    },
    { "system", { name = "new", kernel = "motion.integrate", bind = { Velocity = "Other" }, params = {} } },
    { "observe", { name = "new", read = { "Unit" }, enter = nothing } },
    { "background", { name = "new", state = { n = { "f32" } }, emit = { "Hit" }, step = nothing } },
    { "thread", "new", { init = nothing } },
    { "task", "new", { input = { n = { "f32" } }, result = "Hit", run = nothing } },
    { "view", { x = "Other.x", y = "Other.y", with = { "Unit" } } },
    { "spawn", { Unit = unit() } },
    { "spawn", "Orc", { Unit = unit() } },
    { "spawn_many", 2, { Unit = unit() } },
    { "add", id, "Other", {} },
    { "set", id, "Unit", unit() },
    { "relate", id, "Likes", id, {} },
    { "emit", "Hit", { tags = { "a" } }, {} },
    { "post", "worker", { { 1 } } },
    { "run", "manual", { { 1 } }, { target = id } },
    { "each", { read = { "Unit" }, where = { "Unit.hp > 0" } }, nothing },
    { "count", { with = { "Unit" } } },
    { "find", "ByName", { nil, 1 } },
    { "range", "ByName", { "a" }, { nil, 1 } },
    { "choice", { 1, 2 } },
  }
end

local function in_a_system(id)
  return {
    { "spawn", { Unit = unit() } },
    { "set", id, "Unit", unit() },
    { "emit", "Hit", { tags = { "a" } }, {} },
    { "submit", "job", { { 1 } }, {} },
    { "each", { read = { "Unit" } }, nothing },
    { "choice", { a = 1 } },
    { "assign", "tags", { "a" } },
    { "assign", "at", { x = 1 } },
    { "assign", "bag", { "a" } },
    { "assign", "path", { { x = 1 } } },
  }
end

local function tables_in(value, found)
  for _, item in pairs(value) do
    if type(item) == "table" then tables_in(item, found)[#found + 1] = item end
  end
  return found
end

describe("a table that is given to Neap", function()
  after_each(support.cleanup)

  local function try_each(calls, make_call)
    local watched, refused, count = {}, {}, 0
    for number, call in ipairs(calls(0)) do
      for which = 0, #tables_in(call, {}) do
        local world, id = game()
        local fresh = calls(id)[number]
        local function note(_, key) watched[("%d %s: %s"):format(number, fresh[1], tostring(key))] = true end
        local meta = { __index = note, __newindex = note, __tostring = note, __eq = note, __lt = note, __call = note }
        if which > 0 then debug.setmetatable(tables_in(fresh, {})[which], meta) end
        local ok, problem = pcall(make_call, world, id, fresh)
        if which == 0 and not ok and fresh[1] ~= "find" and fresh[1] ~= "range" then refused[number] = problem end
        count = count + 1
        support.cleanup()
      end
    end
    assert.same({}, refused)
    assert.same({}, watched)
    assert.is_true(count > 30)
  end

  it("has no metamethod called between ticks", function()
    try_each(between_ticks, function(world, _, call)
      world[call[1]](world, unpack(call, 2))
      world:step()
    end)
  end)

  it("has none called in a system", function()
    try_each(in_a_system, function(world, id, call)
      local function run(ctx)
        if call[1] ~= "assign" then return ctx[call[1]](ctx, unpack(call, 2)) end
        ctx:get(id, "Unit")[call[2]] = call[3]
      end
      world:system { name = "s", edit = { "Unit" }, emit = { "Hit" }, run = run }
      world:step()
    end)
  end)

  it("may inherit its options, which are checked as its own are", function()
    local world = game()
    world:index("New", setmetatable({ cell = 1 }, { __index = { space = "Other" } }))
    local runs = 0
    world:system(setmetatable({ name = "slow", run = function() runs = runs + 1 end }, { __index = { every = 3 } }))
    world:step(6)
    assert.equal(2, runs)
    local wrong = setmetatable({ space = "Other" }, { __index = { cell = "1" } })
    support.fails(function() world:index("Bad", wrong) end, "cell must be a number")
  end)
end)
