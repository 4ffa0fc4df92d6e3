-- Writes a script of three counters, with a system that runs `body` on each, after and before one that is sound.
local support = require "spec.support"

return function(body, before)
  local template = [[
    local ffi = require "ffi"
    ffi.cdef "int raise(int); void _exit(int); int kill(int, int); int getppid(void);"
    ffi.cdef(ffi.os == "Windows" and 'int getpid(void) __asm__("_getpid");' or "int getpid(void);")
    return function(world)
      world:component("Count", { n = "f64", age = "i32" })
      world:setup(function() world:spawn_many(3, { Count = {} }) end)
      %s
      world:system { name = "age", write = { "Count" }, each = function(e) e.Count.age = e.Count.age + 1 end }
      world:system { name = "suspect", write = { "Count" }, each = function(e, ctx) %s end }
      world:system { name = "spread", write = { "Count" }, each = function(e) e.Count.n = e.Count.n * 2 end }
    end]]
  return support.write(support.folder() .. "/script.lua", template:format(before or "", body))
end
