local model = require "spec.support.model"
local support = require "spec.support"

local TAGS = { "A", "B", "C", "X", "Y", "Z" }
local world

local function tags(id)
  local text = ""
  for _, name in ipairs(TAGS) do
    text = text .. (world:has(id, name) and name or "")
  end
  return text
end

local function command(body) model.ask(world, {}, body) end

local function start()
  world = support.world()
  for _, name in ipairs(TAGS) do
    world:component(name)
  end
end

describe("a rule", function()
  before_each(start)
  after_each(support.cleanup)

  it("keeps its component present exactly while the condition holds", function()
    world:rule { with = { "A" }, without = { "B" }, derive = "X" }
    local id = world:spawn { A = true }
    assert.equal("AX", tags(id))
    world:add(id, "B")
    assert.equal("AB", tags(id))
    world:remove(id, "B")
    assert.equal("AX", tags(id))
    world:remove(id, "A")
    assert.equal("", tags(id))
  end)

  it("applies at once to the entities that are there", function()
    local matching, other = world:spawn { A = true }, world:spawn { X = true }
    world:rule { with = { "A" }, derive = "X" }
    assert.same({ "AX", "" }, { tags(matching), tags(other) })
  end)

  it("is settled at the sync point, for the next phase", function()
    world:rule { with = { "A" }, derive = "X" }
    local id, counts = world:spawn {}, {}
    local function count(ctx) counts[#counts + 1] = ctx:count { with = { "X" } } end
    world:system {
      name = "add",
      run = function(ctx)
        ctx:add(id, "A")
        ctx:spawn { A = true }
      end,
    }
    world:system { name = "same", lookup = { "X" }, run = count }
    world:system { name = "next", phase = "post", lookup = { "X" }, run = count }
    world:step()
    assert.same({ 0, 2 }, counts)
  end)

  it("lands a spawn in its final table, in the order of spawning", function()
    world:rule { with = { "A" }, derive = "X" }
    world:system {
      name = "spawn",
      run = function(ctx)
        for i = 1, 6 do
          ctx:spawn { A = true, X = i % 2 == 0 }
        end
      end,
    }
    world:step()
    local ids = model.ids(world, { with = { "X" } })
    assert.equal(6, #ids)
    assert.same(model.sorted { unpack(ids) }, ids)
  end)

  it("shares a component with other rules, any of which may hold", function()
    world:rule { with = { "A" }, derive = "X" }
    world:rule { with = { "B" }, derive = "X" }
    local id = world:spawn { A = true, B = true }
    world:remove(id, "A")
    assert.equal("BX", tags(id))
    world:remove(id, "B")
    assert.equal("", tags(id))
  end)

  it("settles with rules that it feeds, whatever order they were declared in", function()
    local rules = {
      { with = { "A" }, derive = "X" },
      { without = { "X" }, derive = "Y" },
      { with = { "B" }, without = { "Y" }, derive = "Z" },
    }
    for order in ("123 132 213 231 312 321"):gmatch "%d+" do
      start()
      local id = world:spawn { B = true }
      for place in order:gmatch "%d" do
        world:rule(rules[tonumber(place)])
      end
      assert.equal("BY", tags(id))
      command(function(ctx) ctx:add(id, "A") end)
      assert.equal("ABXZ", tags(id))
    end
  end)

  it("in a loop of `with` holds only while something outside the loop does", function()
    world:rule { with = { "X" }, derive = "Y" }
    world:rule { with = { "Y" }, derive = "X" }
    world:rule { with = { "A" }, derive = "X" }
    local id = world:spawn { A = true }
    assert.equal("AXY", tags(id))
    world:remove(id, "A")
    assert.equal("", tags(id))
  end)

  local loops = {
    { "its own absence", { { without = { "X" }, derive = "X" } } },
    { "a rule that it feeds", { { with = { "X" }, derive = "Y" }, { without = { "Y" }, derive = "X" } } },
    { "a rival", { { without = { "X" }, derive = "Y" }, { without = { "Y" }, derive = "X" } } },
    {
      "a long loop",
      { { with = { "Y" }, derive = "Z" }, { without = { "X" }, derive = "Y" }, { with = { "Z" }, derive = "X" } },
    },
    { "what exists only within it", { { with = { "A" }, without = { "Part" }, derive = "X" } } },
  }
  for _, loop in ipairs(loops) do
    it("that can't settle against " .. loop[1] .. " is refused, and changes nothing", function()
      world:component("Part", {}, { within = "X" })
      local rules = loop[2]
      for i = 1, #rules - 1 do
        world:rule(rules[i])
      end
      local id, hash = world:spawn { A = true }, world:hash()
      support.fails(function() world:rule(rules[#rules]) end, "rules_spec.lua:", "settle", "X")
      world:add(id, "X")
      assert.is_true(world:has(id, "X"))
      world:remove(id, "X")
      assert.equal(hash, world:hash())
    end)
  end

  it("keeps a derived component's values while it holds, and starts again from the defaults", function()
    world:component("Timer", { left = { "i32", default = 5 } })
    world:rule { with = { "A" }, derive = "Timer" }
    local id = world:spawn { A = true, Timer = { left = 2 } }
    command(function(ctx) ctx:add(id, "B") end)
    assert.same({ left = 2 }, world:get(id, "Timer"))
    world:remove(id, "A")
    command(function(ctx) ctx:add(id, "A") end)
    assert.same({ left = 5 }, world:get(id, "Timer"))
  end)

  it("can't be overruled by a call or a command", function()
    world:rule { with = { "A" }, derive = "X" }
    local holds, fails = world:spawn { A = true }, world:spawn {}
    support.fails(function() world:remove(holds, "X") end, "X", "derived")
    support.fails(function() world:add(fails, "X") end, "X", "derived")
    support.fails(function() world:spawn { X = true } end, "X", "derived")
    command(function(ctx)
      ctx:remove(holds, "X")
      ctx:add(fails, "X")
    end)
    assert.same({ "AX", "", 2 }, { tags(holds), tags(fails), world:count() })
  end)

  it("adds in a way that `added` sees", function()
    world:rule { with = { "A" }, derive = "X" }
    local id, seen = world:spawn {}, {}
    world:system { name = "add", run = function(ctx) ctx:add(id, "A") end }
    world:system { name = "watch", added = { "X" }, each = function(_, ctx) seen[#seen + 1] = ctx.tick end }
    world:step(4)
    assert.same({ 2 }, seen)
  end)

  it("follows kernels' commands, on any number of threads", function()
    local pack = support.library "churn"
    local _, last = model.threaded(function(w)
      w:pack(pack)
      w:component("Value", { n = "i32" })
      for _, name in ipairs(TAGS) do
        w:component(name)
      end
      w:rule { with = { "A" }, without = { "B" }, derive = "X" }
      w:spawn_many(20000, { Value = {} })
      w:system { name = "a", kernel = "churn.flip" }
      w:system { name = "b", kernel = "churn.flip", bind = { A = "B" } }
    end, 5)
    local derived = model.ids(last, { with = { "X" } })
    assert.is_true(#derived > 1000)
    model.same_list(model.ids(last, { with = { "A" }, without = { "B" } }), derived, "derived")
  end)

  it("is refused with an unknown name or key, or a part missing", function()
    world:resource("Wind", { x = "f32" })
    support.fails(function() world:rule { with = { "Nope" }, derive = "X" } end, "Nope")
    support.fails(function() world:rule { with = { "A" }, derive = "Nope" } end, "Nope")
    support.fails(function() world:rule { with = { "A" }, derive = "Wind" } end, "Wind")
    support.fails(function() world:rule { with = { "A" }, derives = "X" } end, "derives", "derive")
    support.fails(function() world:rule { with = { "A" } } end, "derive")
    support.fails(function() world:rule { derive = "X" } end, "with")
    assert.equal("X", tags(world:spawn { X = true }))
  end)
end)

describe("a component `within` another", function()
  before_each(function()
    start()
    world:component("Part", { n = "i32" }, { within = "A" })
    world:component("Piece", {}, { within = "Part" })
  end)
  after_each(support.cleanup)

  local removers = {
    { "a call", function(id) world:remove(id, "A") end },
    {
      "a command",
      function(id)
        command(function(ctx) ctx:remove(id, "A") end)
      end,
    },
  }
  for _, remover in ipairs(removers) do
    it("goes, with what is within it, when " .. remover[1] .. " removes the other, and stays gone", function()
      local id = world:spawn { A = true, Part = { n = 1 }, Piece = true }
      remover[2](id)
      world:add(id, "A")
      assert.same({ false, false }, { world:has(id, "Part"), world:has(id, "Piece") })
    end)
  end

  it("can't be added without the other", function()
    local id = world:spawn {}
    support.fails(function() world:add(id, "Part") end, "Part", "within A")
    command(function(ctx) ctx:add(id, "Part") end)
    assert.is_false(world:has(id, "Part"))
  end)

  it("can be added in the same phase as the other, in either order", function()
    local id = world:spawn {}
    command(function(ctx)
      ctx:add(id, "Part", { n = 3 })
      ctx:add(id, "A")
    end)
    assert.same({ n = 3 }, world:get(id, "Part"))
  end)

  it("goes with a derived component", function()
    world:rule { without = { "B" }, derive = "A" }
    local id = world:spawn { Part = {} }
    world:add(id, "B")
    assert.is_false(world:has(id, "Part"))
  end)

  it("is refused within itself, or what is unknown", function()
    support.fails(function() world:component("Self", {}, { within = "Self" }) end, "Self")
    support.fails(function() world:component("Lost", {}, { within = "Prat" }) end, "Prat", "Part")
    world:component "Lost"
  end)
end)

describe("a transient component", function()
  after_each(support.cleanup)

  it("is left out of the hash, present or not", function()
    start()
    world:component("Cache", { n = "i32" }, { transient = true })
    local id = world:spawn { A = true }
    world:spawn { A = true }
    local hash = world:hash()
    world:add(id, "Cache", { n = 1 })
    assert.same({ n = 1 }, world:get(id, "Cache"))
    assert.equal(hash, world:hash())
  end)
end)
