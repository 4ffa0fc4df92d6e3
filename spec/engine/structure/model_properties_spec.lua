-- Random histories of change filters, rules and observers, each held against brute force.
local model = require "spec.support.model"
local support = require "spec.support"

local SEEDS = 3

describe("over a random history", function()
  after_each(support.cleanup)

  -- Values only grow, so a row has changed exactly if it differs from the last look.
  local function check_watcher(world, name, key, every, total)
    local last = {}
    world:system { name = name, kernel = "changes.report", [key] = { "Value" }, every = every, bind = { Seen = name } }
    local from_lua = {}
    local function note(e) from_lua[#from_lua + 1] = e.id end
    world:system { name = name .. "_in_lua", [key] = { "Value" }, every = every, each = note }
    world:system {
      name = name .. "_by_force",
      every = every,
      lookup = { "Value" },
      consume = { name },
      run = function(ctx)
        local expected, from_kernel = {}, {}
        ctx:each({ read = { "Value" } }, function(e)
          if not last[e.id] or key == "changed" and last[e.id] ~= e.Value.n then expected[#expected + 1] = e.id end
          last[e.id] = e.Value.n
        end)
        for seen in ctx:events(name) do
          from_kernel[#from_kernel + 1] = seen.who
        end
        model.same_list(expected, from_kernel, name .. " from a kernel")
        model.same_list(expected, from_lua, name .. " from Lua")
        from_lua, total.rows = {}, total.rows + #expected
      end,
    }
  end

  it("change filters match exactly the rows that differ from the last look", function()
    model.for_all(SEEDS, function(world, random)
      local total = { rows = 0 }
      world:component "A"
      world:component("Team", { id = "i32" }, { shared = true })
      world:spawn_many(random(2000, 5000), { Value = {} })
      world:system { name = "flip", kernel = "churn.flip", phase = "pre", params = { share = 0.05 } }
      world:system { name = "renew", kernel = "churn.renew", phase = "post", params = { share = 0.01 } }
      for i = 1, 4 do
        local share = 0.1 ^ random(3)
        world:system { name = "stir" .. i, kernel = "changes.stir", every = random(4), params = { share = share } }
        world:event("Seen" .. i, { who = "entity" })
        check_watcher(world, "Seen" .. i, i == 4 and "added" or "changed", random(5), total)
        for _ = 1, 5 do
          local ids = model.ids(world, { with = { "Value" } })
          for _ = 1, 10 do
            local id = ids[random(#ids)]
            world:set(id, "Value", { n = world:get(id, "Value").n + random(0, 1) })
            world:add(ids[random(#ids)], "Team", { id = random(3) })
          end
          world:step()
        end
      end
      assert.is_true(total.rows > 8000)
    end, "changes", "churn")
  end)

  local GIVEN, DERIVED = { "A", "B", "C" }, { "W", "X", "Y", "Z" }

  local function declare_tags(world)
    for _, names in ipairs { GIVEN, DERIVED } do
      for _, name in ipairs(names) do
        world:component(name)
      end
    end
    world:spawn_many(400, { Value = {} }, function(e, i) e.Value.n = i end)
    for i, name in ipairs(GIVEN) do
      local phase = i == 1 and "pre" or "update"
      world:system { name = name, kernel = "churn.flip", phase = phase, bind = { A = name }, params = { share = 0.4 } }
    end
    world:system { name = "flip_again", kernel = "churn.flip", params = { share = 0.4 } }
    world:system { name = "renew", kernel = "churn.renew" }
  end

  -- A condition on the given tags and the first `count` derived ones, which is what lets rules settle.
  local function random_condition(random, count)
    local condition = { with = { "Value" }, without = {} }
    for i = 1, #GIVEN + count do
      local list = ({ condition.with, condition.without })[random(5)]
      if list then list[#list + 1] = GIVEN[i] or DERIVED[i - #GIVEN] end
    end
    return condition
  end

  local function declare_rules(world, random)
    local rules = {}
    for i = 1, 2 * #DERIVED do
      local level = math.ceil(i / 2)
      local rule = random_condition(random, level - 1)
      rule.derive = DERIVED[level]
      table.insert(rules, random(i), rule)
    end
    for _, rule in ipairs(rules) do
      world:rule(rule)
    end
    return rules
  end

  local function holds(world, condition, id)
    for _, key in ipairs { "with", "without" } do
      for _, name in ipairs(condition[key]) do
        if world:has(id, name) ~= (key == "with") then return false end
      end
    end
    return true
  end

  local function meddle(world, random)
    local ids = model.ids(world, {})
    for _ = 1, 50 do
      world[random(2) == 1 and "add" or "remove"](world, ids[random(#ids)], GIVEN[random(#GIVEN)])
    end
  end

  it("an entity has a derived component exactly when one of its rules holds", function()
    model.for_all(SEEDS, function(world, random)
      declare_tags(world)
      world:step(2)
      local rules, present = declare_rules(world, random), 0
      for round = 1, 8 do
        for _, id in ipairs(model.ids(world, {})) do
          local due = {}
          for _, rule in ipairs(rules) do
            due[rule.derive] = due[rule.derive] or holds(world, rule, id)
          end
          for name, expected in pairs(due) do
            if expected ~= world:has(id, name) then error(("%s is wrong on %d"):format(name, id)) end
            present = present + (expected and 1 or 0)
          end
        end
        meddle(world, random)
        world:step(round % 2)
      end
      assert.is_true(present > 0)
    end, "churn")
  end)

  local function keep_book(world, name, condition)
    local book = { condition = condition, open = {}, calls = 0 }
    world:observe {
      name = name,
      read = { "Value" },
      with = condition.with,
      without = condition.without,
      enter = function(e)
        if book.open[e.id] then error "entered twice" end
        book.open[e.id], book.calls = e.Value.n, book.calls + 1
      end,
      exit = function(e)
        if book.open[e.id] ~= e.Value.n then error "left without entering, or with another's values" end
        book.open[e.id] = nil
      end,
    }
    return book
  end

  it("observers have entered exactly what matches, and leave all of it in the end", function()
    model.for_all(SEEDS, function(world, random)
      declare_tags(world)
      declare_rules(world, random)
      local books, calls = {}, 0
      for i = 1, 6 do
        books[i] = keep_book(world, "book" .. i, random_condition(random, i % 3))
        for _ = 1, 3 do
          local paused = random(i)
          meddle(world, random)
          world:enable("book" .. paused, false)
          world:step(random(0, 1))
          world:enable("book" .. paused, true)
          world:step()
          for number, book in ipairs(books) do
            local open = model.sorted(model.list(pairs(book.open)))
            model.same_list(model.sorted(model.ids(world, book.condition)), open, "book" .. number)
          end
        end
      end
      for i, book in ipairs(books) do
        world:remove_system("book" .. i)
        assert.same({}, book.open)
        calls = calls + book.calls
      end
      assert.is_true(calls > 400)
    end, "churn")
  end)
end)
