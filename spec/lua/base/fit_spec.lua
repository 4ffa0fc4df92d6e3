-- Code that some LuaJITs which Neap accepts would compile wrongly for ARM.
local ffi = require "ffi"
require "neap"

describe("a hot loop", function()
  it("reads and writes two neighbours before a pointer", function()
    local numbers, sum = ffi.new "double[1000]", 0
    for i = 2, 1000, 2 do
      local after, next = numbers + i, i + 0.5
      after[-2], after[-1] = next, next
    end
    for i = 2, 1000, 2 do
      local after = numbers + i
      sum = sum + (after[-2] + after[-1])
    end
    assert.equal(501500, sum)
  end)

  it("writes two neighbours that are not aligned", function()
    local bytes = ffi.new "uint8_t[9000]"
    for i = 0, 999 do
      local row = bytes + 9 * i
      ffi.cast("int32_t *", row + 1)[0] = i
      ffi.cast("int32_t *", row + 5)[0] = i
    end
    assert.equal("\0\231\3\0\0\231\3\0\0", ffi.string(bytes + 9 * 999, 9))
  end)
end)
