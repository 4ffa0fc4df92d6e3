local follow = require "spec.guide"
local support = require "spec.support"

describe("the guide", function()
  after_each(support.cleanup)

  it("to packs works as written", function() assert.equal(5, follow "docs/packs.md") end)
  it("to failures works as written", function() assert.equal(3, follow "docs/failures.md") end)
end)
