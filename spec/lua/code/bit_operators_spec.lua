-- The bit operators that LuaJIT has from July 2026.
local compiling = require "spec.support.compiling"
local support = require "spec.support"

local BODY = [[
local bit = require "bit"
return function(e)
  local v = e.Value
  local a, b = v.a, v.b
  v.sum = (a + 1) & 1023
  v.operators = (a & b) + (a | b) * 3 + (a ~ b) * 5 + ~a + (a << b) + (a >> b) * 7 + (-a ~>> b)
  v.functions = bit.band(a, b) + bit.bor(a, b) * 3 + bit.bxor(a, b) * 5 + bit.bnot(a) + bit.lshift(a, b)
    + bit.rshift(a, b) * 7 + bit.arshift(-a, b)
end]]

local define = load "return 1 & 1" and it or function(name) pending(name .. " (this LuaJIT has none)") end

describe("bit operators", function()
  compiling.with_own_cache(before_each, after_each)

  define("give what `bit` does, in the interpreter, a trace, a parallel body and a compiled one", function()
    local hash
    for _, how in ipairs { {}, { parallel = true }, { compile = true } } do
      local world = support.world { threads = 2 }
      world:component("Value", { a = "f64", b = "f64", sum = "f64", operators = "f64", functions = "f64" })
      world:spawn_many(2000, { Value = {} }, function(e, i)
        e.Value.a, e.Value.b = i * 1234566 + 0.5, i % 70 + 0.4
      end)
      world:system(support.merge({ name = "mix", write = { "Value" }, each = assert(load(BODY))() }, how))
      world:step(2)
      world:each({ read = { "Value" } }, function(e)
        assert(e.Value.operators == e.Value.functions)
        -- The sum is rounded, to even, and not each term.
        assert(e.Value.sum == (e.Value.a + 1.5) % 1024)
      end)
      hash = hash or world:hash()
      assert.equal(hash, world:hash())
    end
  end)

  define("keep their 64-bit forms and their errors", function()
    local world = support.world()
    world:use(assert(load "local a = 1LL assert((a << 40) | 1 == 2 ^ 40 + 1)"))
    support.fails(function() world:use(assert(load "local a = {} return a & 1")) end, "arithmetic on local 'a'")
  end)
end)
