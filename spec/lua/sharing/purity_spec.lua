-- The proof that a body may run on any thread. Each case is a file: what it captures, then "-->", then the body.
local purity = require "neap.sharing.purity"
local purity_cases = require "spec.support.purity_cases"
local states = require "neap.data.state"
local support = require "spec.support"

local function prove(case, keys)
  local world, captures = purity_cases.world(case, nil, keys)
  local proof, reason = purity.prove(states.of(world).named.body)
  return proof, reason, captures
end

describe("the purity proof", function()
  after_each(support.cleanup)

  it("holds for ordinary code", function()
    for _, case in ipairs(purity_cases.PURE) do
      assert.is_nil((select(2, prove(case))), case)
    end
  end)

  it("fails for each way to change or to tell the thread, with the line and the cause", function()
    for _, case in ipairs(purity_cases.IMPURE) do
      local proof, reason = prove(case[2])
      assert.is_nil(proof, case[2])
      assert.matches("^case%.lua:%d+: .*" .. case[1]:gsub("%p", "%%%0"), reason, case[2])
    end
  end)

  it(
    "fails for a system that takes its rows in turn",
    function() assert.matches("in turn", (select(2, prove("--> local _ = 1", { lookup = {}, edit = { "Other" } })))) end
  )

  it("allows for captures that change within their shape, and for no others", function()
    local case = [[local t = { defs = { a = { n = 1, act = math.abs } }, list = { 1 }, unread = {} }
      -->for i = 1, #t.list do e.P.x = t.defs[e.P.kind].act(t.defs[e.P.kind].n) end return t]]
    for change, is_allowed in pairs {
      ["t.defs.a.n = 2 return t.defs.a"] = true,
      ["t.defs.a.other = print return t.defs.a"] = true,
      ["t.defs.b = { n = 3, act = math.abs } return t.defs"] = true,
      ["t.unread.f = print return t.unread"] = true,
      ["t.list = { 1, 2, 3 } return t"] = true,
      ["t.list[5] = 1 return t.list"] = false,
      ["t.defs.a.act = print return t.defs.a"] = false,
      ["t.defs.b = { act = function() t.n = 1 end } return t.defs"] = false,
      ["t.defs.a.n = {} return t.defs.a"] = false,
      ["return setmetatable(t.defs, { __index = function() end })"] = false,
    } do
      local proof, _, captures = prove(case)
      assert.equal(is_allowed, purity.allows(assert(proof), load("local t = ... " .. change)(captures.t)), change)
    end
  end)

  it("lapses when a schema is declared, strings get a method, or the globals become strict", function()
    for _, change in ipairs {
      function(proof) proof.system.state.world:component("Late", { thing = "object" }) end,
      function() rawset(string, "purity_spec", print) end,
      function(proof) setmetatable(getfenv(proof.system.body), { __index = error }) end,
    } do
      local proof = assert((prove "--> if UNDEFINED then e.P.x = 1 end"))
      assert.is_true(purity.is_current(proof))
      change(proof)
      local is_current = purity.is_current(proof)
      rawset(string, "purity_spec", nil)
      assert.is_false(is_current)
    end
  end)
end)
