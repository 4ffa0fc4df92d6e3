local compiling = require "spec.support.compiling"
local support = require "spec.support"

describe("the fences round fused kernels", function()
  local library
  compiling.with_own_cache(before_each, after_each)
  before_each(function() library = support.compile "spec/fixtures/fused.c" end)

  local function declared(options, rows)
    local world = support.world(options)
    world:pack(library)
    for _, name in ipairs { "A", "B", "C" } do
      world:component(name, { n = "u32" })
    end
    world:spawn_many(rows, { A = {}, B = {}, C = {} })
    return world
  end

  local function counter(name, to, from)
    local bind = { To = to, From = from }
    return { name = name, kernel = "fused.count", bind = bind }
  end

  -- `greet` has an `added` filter on A, which `age` then writes.
  local function greeting(options, rows)
    local world = declared(options, rows)
    local greet = counter("greet", "B", "A")
    greet.added = { "A" }
    world:system(greet)
    world:system(counter("age", "A", "C"))
    world:step()
    return world
  end

  it("keep a write that follows an `added` filter as news, should the filter become `changed`", function()
    local function hash(options)
      local world = greeting(options, 5000)
      world:patch("greet", function(spec)
        spec.added, spec.changed = nil, spec.added
      end)
      world:step()
      return world:hash()
    end
    assert.equal(hash { fuse = false }, hash {})
  end)

  it("give such a world the same save on any threads", function()
    local function saved(threads)
      local path = support.folder() .. "/world.neap"
      greeting({ threads = threads }, 1000):save(path)
      return support.read(path)
    end
    assert.is_true(saved(1) == saved(2))
  end)

  it("leave no group in two stages when a compiled body must wait for a Lua system", function()
    local world = declared({}, 10)
    local step = 1
    world:system(counter("first", "A", "C"))
    world:system { name = "steer", run = function() step = step + 1 end }
    world:system {
      name = "last",
      read = { "A" },
      write = { "B" },
      compile = true,
      each = function(e) e.B.n = e.A.n + step end,
    }
    world:step()
    local plan = world:plan()
    assert.same({ 1, 2 }, { plan[1].stage, plan[3].stage })
    assert.same({}, { plan[1].group, plan[3].group })
  end)
end)
