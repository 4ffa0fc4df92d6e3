-- Has markup in every name and string that may hold it.
local function marked(word) return "<img src=x class=injected>" .. word end

return function(world)
  world:param(marked "param", marked "one", { choices = { marked "one", marked "two" } })
  world:component("Position", { x = "f32", y = "f32" })
  world:component("Sign", { text = "string", kind = { "enum", marked "kind", "plain" } })
  world:resource("Notice", { text = "string" })
  world:setup(function() world:spawn { Position = {}, Sign = { text = marked "sign" } } end)
  world:system {
    name = marked "system",
    write = { "Notice" },
    run = function(ctx)
      if ctx.tick == 3 then error(marked "error") end
      ctx.res.Notice.text = marked "notice"
    end,
  }
  world:metric(marked "metric", function() return world.tick end)
  world:metric("word", function() return marked "value" end)
  world:view { x = "Position.x", y = "Position.y", color = "Sign.kind" }
end
