local support = require "spec.support"

describe("the lockstep sample #native", function()
  after_each(support.cleanup)

  -- Nothing here depends on speed: the round starts when all have joined, and no peer gives another up.
  it("gives three processes one hash, over UDP with delay, loss and duplicates", function()
    local function bot(...)
      local words = { "timeout", 150, support.program, "lua", "samples/lockstep/bot.lua", ... }
      local options = " --players 3 --ticks 30 --timeout 60 --latency 20 --jitter 10 --loss 2 --duplicates 5 2>&1"
      return assert(io.popen(support.command(words) .. options))
    end
    local peers, results = { bot("host", "--port", 0) }, {}
    local greeting = peers[1]:read "*l"
    local port = assert(greeting:match "^hosting on port (%d+)$", greeting)
    peers[2], peers[3] = bot("join", "--port", port), bot("join", "--port", port)
    for i, peer in ipairs(peers) do
      local output = peer:read "*a"
      peer:close()
      results[i] = output:match "tick %d+: %x+\n" or output
    end
    assert.matches("^tick %d+: %x+\n$", results[1])
    assert.same({ results[1], results[1] }, { results[2], results[3] })
  end)
end)
