local ffi = require "ffi"
local neap = require "neap"
local reloading = require "spec.support.reloading"
local support = require "spec.support"
local survivors = reloading.survivors

describe("world:reload over and over", function()
  after_each(support.cleanup)

  local function leaks(count)
    local codes = setmetatable({}, { __mode = "k" })
    local function small(extra)
      return function(world)
        codes[world.res] = true
        world:component("C", { x = "f32", name = "string", thing = "object", extra = extra })
        world:observe { name = "see", with = { "C" }, enter = function() end }
        world:system { name = "s", write = { "C" }, each = function(e) e.C.x = e.C.x + 1 end }
      end
    end
    local world = neap.world { threads = 1, compile = false }
    world:use(small()):spawn_many(200, { C = { name = "a", thing = print } })
    local function measure(reloads)
      for i = 1, reloads do
        world:reload(small(i % 20 == 0 and "u8" or nil))
        if i % 20 == 0 then world:step() end
        if i % 50 == 1 then pcall(world.reload, world, error) end
      end
      collectgarbage()
      local traces = 0
      for number = 1, 60000 do
        traces = traces + (require("jit.util").traceinfo(number) and 1 or 0)
      end
      assert.equal(1, survivors(codes))
      return world:stats().memory, collectgarbage "count", tonumber(ffi.typeof "struct { int n; }"), traces
    end
    local memory, heap, types = measure(100)
    local later_memory, later_heap, later_types, traces = measure(count)
    assert.equal(memory, later_memory)
    assert.is_true(later_heap - heap < 1000, later_heap - heap)
    assert.is_true(later_types - types < 10, later_types - types)
    assert.is_true(traces < 500, traces)
    assert.equal((100 + count) / 20, world:get(200, "C").x)
    world:close()
  end

  it("holds no more after a hundred more reloads", function() leaks(100) end)
  it("holds no more memory, C types or traces after 10,000 #slow", function() leaks(10000) end)
end)
