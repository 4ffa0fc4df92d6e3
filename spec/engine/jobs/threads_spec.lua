local core = require "spec.support.core"
local ffi = require "ffi"
local support = require "spec.support"

describe("threads", function()
  after_each(support.cleanup)

  local function meeting(threads)
    local world = core.world { threads = threads }
    world:pack(support.library "meet")
    return world
  end

  -- The world has a private copy of the library, so only a kernel can say where its function is.
  local function meeting_point(world)
    world:resource("Meeting", { address = "f64" })
    world:system { name = "tell", phase = "manual", kernel = "meet.tell" }
    world:run "tell"
    return ffi.cast("bool (*)(int)", world.res.Meeting.address)
  end

  it("run systems that don't conflict together", function()
    local world = meeting(2)
    local id = world:spawn { Value = { n = 1 }, Copy = { n = 2 } }
    world:system { name = "a", kernel = "meet.wait" }
    world:system { name = "b", kernel = "meet.wait", bind = { Value = "Copy" } }
    world:step()
    assert.same({ -1, -2 }, { world:get(id, "Value").n, world:get(id, "Copy").n })
  end)

  for _, threads in ipairs { 2, 8 } do
    it("split one system's rows over all " .. threads, function()
      local world = meeting(threads)
      core.numbered(world, 1000)
      world:system { name = "a", kernel = "meet.wait", params = { party = threads } }
      world:step()
      for i, value in ipairs(core.column(world, "Value")) do
        assert.equal(-i, value)
      end
    end)
  end

  for _, lua_first in ipairs { true, false } do
    it("run a kernel beside a Lua system listed " .. (lua_first and "before" or "after") .. " it", function()
      local world = meeting(2)
      local met
      local meet = meeting_point(world)
      core.numbered(world, 1)
      local lua = { name = "lua", run = function() met = meet(2) end }
      local kernel = { name = "kernel", kernel = "meet.wait" }
      world:system(lua_first and lua or kernel)
      world:system(lua_first and kernel or lua)
      world:step()
      assert.is_true(met)
      assert.same({ -1 }, core.column(world, "Value"))
    end)
  end

  it("are not woken for small work #nosanitize", function()
    local world = core.probe { threads = 8 }
    core.numbered(world, 100)
    world:system { name = "scale", kernel = "probe.scale", params = { by = 1, plus = 1 } }
    world:step(1000)
    assert.equal(1001, core.column(world, "Value")[1])
    -- An untimed kernel is shared once, and a run that the system preempts looks heavy.
    assert.is_true(world:stats().wakes < 50, world:stats().wakes .. " wakes")
  end)

  it("are not woken for Lua systems alone", function()
    local world = core.world { threads = 8 }
    core.numbered(world, 20000)
    world:system { name = "lua", write = { "Value" }, each = function(e) e.Value.n = e.Value.n + 1 end }
    world:step(10)
    assert.same({ 0, 8 }, { world:stats().wakes, world:stats().threads })
  end)
end)
