-- What the specs of compiled bodies share.
local ffi = require "ffi"
local support = require "spec.support"

ffi.cdef [[
  int setenv(const char *name, const char *value, int overwrite);
  int unsetenv(const char *name);
  int _putenv(const char *assignment);
]]

local compiling = {}

---"clang", if that is installed and builds for the Neap under test.
function compiling.clang()
  return not os.getenv "NEAP_PORT" and support.execute { "sh", "-c", "command -v clang" } == 0 and "clang" or nil
end

local saved = {}

local function put(name, value)
  if ffi.os == "Windows" then return ffi.C._putenv(name .. "=" .. (value or "")) end
  if value then return ffi.C.setenv(name, value, 1) end
  return ffi.C.unsetenv(name)
end

---Sets an environment variable until the end of the test.
function compiling.set(name, value)
  saved[name] = saved[name] or { os.getenv(name) }
  put(name, value)
end

---Gives each test of a `describe` an empty cache, at `compiling.cache`, and cleans up after it.
function compiling.with_own_cache(before_each, after_each)
  before_each(function()
    local folder = support.folder()
    compiling.cache = folder .. "/neap"
    compiling.set("XDG_CACHE_HOME", folder)
  end)
  after_each(function()
    for name, was in pairs(saved) do
      put(name, was[1])
    end
    saved = {}
    support.cleanup()
  end)
end

---Has the C compiler keep the last source that it was given, and returns a function that reads it.
function compiling.keep_sources(compiler)
  local path = support.folder() .. "/body.c"
  local script = 'for a; do case $a in *.c) cp "$a" %s; exec %s "$@";; esac; done; tee %s | %s "$@"'
  compiling.set("CC", "sh " .. support.write(path .. ".sh", script:format(path, compiler, path, compiler)))
  return function() return support.read(path) end
end

return compiling
