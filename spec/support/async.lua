-- What the specs of work beside the tick share.
local C = require("neap.base.native").C
local ffi = require "ffi"
local support = require "spec.support"

-- Only Windows' `_pipe` reads the size and the mode.
ffi.cdef((([[
  int beside_pipe(int *ends, unsigned size, int mode) __asm__("@pipe");
  long beside_write(int file, const char *bytes, size_t size) __asm__("@write");
  int beside_close(int file) __asm__("@close");
]]):gsub("@", ffi.os == "Windows" and "_" or "")))

local async = {}

---Declares the fixture's pack and components.
function async.declare(world)
  world:pack(support.library "async")
  world:component("Seed", { n = "f64" })
  world:component("Square", { n = "f64" })
  world:resource("Out", { n = "f64" })
  return world
end

function async.world(options) return async.declare(support.world(options)) end

---Gives a file for the kernel `async.await`, and a function that lets its steps end.
function async.gate()
  local ends = ffi.new "int[2]"
  assert(ffi.C.beside_pipe(ends, 0, 0) == 0)
  return ends[0], function()
    ffi.C.beside_write(ends[1], "xxxxxxxx", 8)
    ffi.C.beside_close(ends[1])
  end
end

---Calls `done` until it returns true, for up to 20 seconds.
function async.eventually(done)
  for _ = 1, 10000 do
    if done() then return end
    C.neap_bridge_sleep(0.002)
  end
  error "it never happened"
end

---The monitor's values for the thread of that name.
function async.thread(world, name)
  local monitor, found = world:monitor(), nil
  monitor:each({ read = { "Thread" } }, function(e) found = e.Thread.name == name and e.id or found end)
  return found and monitor:get(found, "Thread")
end

return async
