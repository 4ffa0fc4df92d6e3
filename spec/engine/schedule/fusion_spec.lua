local compiling = require "spec.support.compiling"
local neap = require "neap"
local support = require "spec.support"

local NAMES = { "A", "B", "C", "D" }

describe("fused kernels", function()
  local library
  compiling.with_own_cache(before_each, after_each)
  before_each(function() library = support.library "fused" end)

  local function declare(world)
    world:pack(library)
    for _, name in ipairs(NAMES) do
      world:component(name, { n = "u32", link = "entity" })
      world:resource("Total" .. name, { sum = "f64" })
      world:event("Heard" .. name, { n = "u32" })
    end
    world:component("Team", { n = "u32" }, { shared = true })
    world:component("Wide", { cells = { "f64", count = 24 } })
    world:component "Marked"
    return world
  end

  local function add(world, name, kernel, to, from, keys)
    local bind = { To = to, From = from }
    if kernel == "total" then bind.Total = "Total" .. to end
    if kernel == "command" then bind.Heard = "Heard" .. to end
    local spec = { name = name, kernel = "fused." .. kernel, bind = bind }
    support.merge(spec, keys)
    world:system(spec)
  end

  ---Such as "a:1/1 b:1/1 c:2": each system's stage, and its group.
  local function layout(world)
    local words = {}
    for i, entry in ipairs(world:plan()) do
      words[i] = ("%s:%d%s"):format(entry.name, entry.stage, entry.group and "/" .. entry.group or "")
    end
    return table.concat(words, " ")
  end

  local function planned(systems, options)
    local world = declare(support.world(options))
    for _, system in ipairs(systems) do
      add(world, unpack(system, 1, 5))
    end
    return layout(world)
  end

  local CHAIN = { { "a", "mix", "A", "B" }, { "b", "mix", "B", "A" }, { "c", "maybe", "A", "B" } }

  it("are those that depend on each other row by row, unless the world says not to fuse", function()
    assert.equal("a:1/1 b:1/1 c:1/1", planned(CHAIN))
    assert.equal("a:1 b:2 c:3", planned(CHAIN, { fuse = false }))
    assert.equal(
      "a:1/1 c:1/2 b:1/1 d:1/2",
      planned { CHAIN[1], { "c", "mix", "C", "D" }, CHAIN[2], { "d", "mix", "C", "D" } }
    )
  end)

  it("keep the fence on both sides of a lookup, and round an order", function()
    assert.equal("a:1 p:2 b:3", planned { CHAIN[1], { "p", "peek", "C", "A" }, { "b", "mix", "A", "B" } })
    assert.equal("a:1 s:2 c:3", planned { CHAIN[1], { "s", "mix", "A", "B", { order = "shuffle" } }, CHAIN[3] })
  end)

  it(
    "may end with a change filter, but not write after it",
    function()
      assert.equal("a:1/1 w:1/1 c:2", planned { CHAIN[1], { "w", "mix", "C", "A", { changed = { "A" } } }, CHAIN[3] })
    end
  )

  it(
    "have one that reduces in each group",
    function() assert.equal("a:1/1 s:1/1 t:2", planned { CHAIN[1], { "s", "total", "A" }, { "t", "total", "B" } }) end
  )

  it("keep the fence for a constraint that their data doesn't account for", function()
    assert.equal("a:1/1 b:1/1", planned { CHAIN[1], { "b", "mix", "B", "A", { after = { "a" } } } })
    assert.equal("a:1 c:2", planned { CHAIN[1], { "c", "mix", "C", "D", { after = { "a" } } } })
    assert.equal("a:1 c:2", planned { CHAIN[1], { "c", "mix", "C", "D", { after = { neap.writers_of "A" } } } })
  end)

  local function populate(world, scale)
    local last
    for _ = 1, 12 do
      local values = { Marked = world:random() < 0.3 or nil, Wide = world:random() < 0.2 and {} or nil }
      values.Team = world:random() < 0.5 and { n = world:random(3) } or nil
      for _, name in ipairs(NAMES) do
        values[name] = world:random() < 0.8 and { n = world:random(1000), link = last } or nil
      end
      world:spawn_many(math.ceil(scale * world:random() ^ 3), values)
      last = world:spawn(values)
    end
  end

  local function random_script(seed)
    return function(world)
      declare(world)
      math.randomseed(seed)
      local KERNELS = { "mix", "mix", "mix", "maybe", "command", "command", "total", "peek", "wide" }
      for i = 1, 9 do
        local kernel, first = KERNELS[math.random(#KERNELS)], math.random(4)
        local to, from = NAMES[first], NAMES[(first + math.random(3) - 1) % 4 + 1]
        local keys = { every = math.random(6) == 1 and 2 or nil, without = math.random(5) == 1 and { "Marked" } or nil }
        if kernel == "mix" then
          keys.params = { share = math.random() }
          keys[math.random(3) == 1 and "added" or "changed"] = math.random(3) == 1
              and { math.random(2) == 1 and to or from }
            or nil
          if math.random(6) == 1 then from = "Team" end
        end
        add(
          world,
          "s" .. i,
          kernel,
          to,
          (kernel == "mix" or kernel == "maybe" or kernel == "peek") and from or nil,
          keys
        )
      end
      world:resource("Log", { n = "f64" })
      world:system {
        name = "listen",
        consume = { "HeardA", "HeardB", "HeardC", "HeardD" },
        write = { "Log" },
        run = function(ctx)
          for _, name in ipairs(NAMES) do
            for heard in ctx:events("Heard" .. name) do
              ctx.res.Log.n = (ctx.res.Log.n * 31 + heard.n) % 1000003
            end
          end
        end,
      }
      world:setup(function() populate(world, seed % 3 == 0 and 20000 or 5000) end)
    end
  end

  local function match_unfused(first, last)
    local fused = 0
    for seed = first, last do
      local hash, world = support.deterministic(random_script(seed), 4, { seed = seed })
      local unfused = support.world({ seed = seed, fuse = false }):use(random_script(seed))
      unfused:step(4)
      assert.equal(unfused:hash(), hash, "seed " .. seed)
      fused = fused + select(2, layout(world):gsub("/", ""))
    end
    assert.is_true(fused > 4 * (last - first + 1))
  end

  it("compute what they would with fences, on any threads and through a save", function() match_unfused(1, 3) end)
  it("compute what they would with fences, in more random worlds #slow", function() match_unfused(4, 14) end)

  it("include compiled bodies, and are each timed in the profile", function()
    local function script(compile)
      return function(world)
        declare(world)
        add(world, "a", "mix", "A", "B")
        local function halve(e) e.B.n = e.A.n / 2 end
        world:system { name = "lua", read = { "A" }, write = { "B" }, compile = compile, each = halve }
        add(world, "c", "mix", "A", "B")
        world:setup(function() world:spawn_many(20000, { A = {}, B = {} }) end)
      end
    end
    local hash, world = support.deterministic(script(true), 3, { profile = true })
    assert.equal("a:1/1 lua:1/1 c:1/1", layout(world))
    for _, entry in ipairs(world:plan()) do
      assert.same({ 3, 60000, true }, { entry.runs, entry.rows, entry.seconds > 0 })
    end
    assert.equal(support.deterministic(script(false), 3), hash)
  end)

  -- D.n numbers the rows. `first` and `last` count their runs in A and C, and `middle` fails in between.
  local function failing(options, params, last_params)
    local world = declare(support.world(options))
    world:spawn_many(40000, { A = {}, B = {}, C = {}, D = {} }, function(e, i) e.D.n = i end)
    add(world, "first", "count", "A", "D")
    add(world, "middle", "count", "B", "D", { params = params, write = { "A", "B" } })
    add(world, "last", "count", "C", "D", { params = last_params, read = { "B", "D" } })
    add(world, "sum", "total", "C")
    assert.equal("first:1/1 middle:1/1 last:1/1 sum:1/1", layout(world))
    return world
  end

  local function rows_where(world, holds)
    local rows = 0
    world:each({ read = NAMES }, function(e) rows = rows + (holds(e) and 1 or 0) end)
    return rows
  end

  for _, threads in ipairs { 1, 2, 8 } do
    it(
      ("report the failure that is listed first, and keep the rest off its rows, on %d threads"):format(threads),
      function()
        local world = failing({ threads = threads }, { at = 30000 }, { at = 5 })
        support.fails(function() world:step() end, "too large", 'system "middle"', "entity 30000)")
        assert.equal(40000, rows_where(world, function(e) return e.A.n == 1 end))

        world = failing({ threads = threads }, { at = 30000 })
        support.fails(function() world:step() end, 'system "middle"')
        assert.equal(0, rows_where(world, function(e) return e.B.n == 0 and e.C.n > 0 end))
        assert.equal(0, world.res.TotalC.sum)
      end
    )

    for crash, kind in pairs { [0] = "error", "crash #nosanitize" } do
      it(("go on over all rows when one is disabled on %d threads by its %s"):format(threads, kind), function()
        local world = failing({ threads = threads, on_error = "disable" }, { at = 30000, crash = crash })
        world:step(2)
        local failures = world:failures()
        assert.same({ 1, "middle", kind:match "%a+" }, { #failures, failures[1].system, failures[1].kind })
        assert.equal(40000, rows_where(world, function(e) return e.A.n == 2 and e.C.n == 4 end))
      end)
    end
  end

  it("don't start after a failure in a world too small to cut up", function()
    local world = declare(support.world())
    local id = world:spawn { A = {}, B = {}, D = { n = 9 } }
    add(world, "first", "count", "A", "D", { params = { at = 9 } })
    add(world, "last", "count", "B", "A")
    support.fails(function() world:step() end, 'system "first"')
    assert.equal(0, world:get(id, "B").n)
  end)

  it("find their columns again after a filter has given a component stamps", function()
    local world = declare(support.world())
    local id = world:spawn { A = {}, D = {} }
    add(world, "count", "count", "A", "D")
    world:step()
    add(world, "watch", "mix", "B", "A", { changed = { "A" } })
    world:step()
    assert.equal(2, world:get(id, "A").n)
  end)

  it("are shown by neap plan", function()
    local code, out = support.neap("plan", "samples/fountain.lua")
    assert.equal(0, code)
    assert.matches("fused group 1: %w+, %w+", out)
    assert.matches("fused in group 1", select(2, support.neap("plan", "samples/fountain.lua", "--dot")), 1, true)
    assert.matches('"group": 1', select(2, support.neap("plan", "samples/fountain.lua", "--json")), 1, true)
  end)
end)
