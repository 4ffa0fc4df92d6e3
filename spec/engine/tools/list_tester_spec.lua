local support = require "spec.support"

describe("the kernel tester", function()
  after_each(support.cleanup)

  it(
    "generates lists, and compares them by content",
    function()
      support.contains(
        support.exits(1, "pack", "test", support.library "lists"),
        "ok   lists.rotate\n",
        "FAIL lists.by_slice: its result depends on how the rows are sliced",
        "FAIL lists.past_end: it replaces 1 elements from 0, in a list of 0"
      )
    end
  )
end)
