-- What the specs share. They run from the root of the checkout.
local assert = require "luassert"
local auto_parallel = require "neap.compile.auto_parallel"
local lfs = require "lfs"
local neap = require "neap"
local platforms = require "neap.base.platforms"
local states = require "neap.data.state"

local support = { root = lfs.currentdir(), program = arg[-1], shell = os.execute }
local tmpname = os.tmpname
if platforms.IS_WINDOWS then
  local wine = require "spec.support.wine"
  support.root, support.shell, tmpname = wine.unix_path(support.root), wine.execute, wine.tmpname
  support.program = wine.unix_path(support.program):gsub("%.exe$", "")
  wine.mend_library()
end

support.tmpname = tmpname

---Runs a C program of samples/, and returns its exit code, stdout and stderr.
function support.sample(name)
  local path = support.program:match "^(.*)/" .. "/samples/" .. name
  if not platforms.IS_WINDOWS then return support.execute { path } end
  local code, out, problems =
    support.execute { "env", "WINEPATH=Z:" .. path .. "/../..", "wine", path .. ".exe" }
  return code, out:gsub("\r", ""), problems
end

---How the name of a library ends.
support.LIBRARY = platforms.HERE.library

local worlds, folders, libraries = {}, {}, {}

---Puts the entries of `more`, which may be nil, in `base`, and returns that.
function support.merge(base, more)
  for key, value in pairs(more or {}) do
    base[key] = value
  end
  return base
end

---A world that `support.cleanup` closes. It has one thread unless the options say otherwise.
function support.world(options)
  worlds[#worlds + 1] = neap.world(support.merge({ threads = 1, compile = false }, options))
  return worlds[#worlds]
end

---Spawns such entities until the world refuses one, and returns their ids.
function support.fill_memory(world, components)
  local ids = {}
  pcall(function()
    while true do
      ids[#ids + 1] = world:spawn(components)
    end
  end)
  return ids
end

---A word as sh takes it.
function support.quote(word) return "'" .. word:gsub("'", "'\\''") .. "'" end

---A list of words as one command for the shell.
function support.command(words)
  local quoted = {}
  for i, word in ipairs(words) do
    quoted[i] = support.quote(tostring(word))
  end
  return table.concat(quoted, " ")
end

---For `after_each`.
function support.cleanup()
  while #worlds > 0 do
    local world = table.remove(worlds)
    pcall(world.close, world)
  end
  while #folders > 0 do
    support.shell("rm -rf " .. support.quote(table.remove(folders)))
  end
end

---A file's name, less what this platform allows in none.
function support.allowed(name)
  return platforms.IS_WINDOWS and name:gsub('[%c<>:"|?*\\]', ""):gsub("[. ]+$", "") or name
end

---An empty folder that `support.cleanup` removes. With a name, that is the end of its path.
function support.folder(name)
  local path = tmpname()
  os.remove(path)
  assert(lfs.mkdir(path))
  folders[#folders + 1] = path
  if not name then return path end
  name = support.allowed(name)
  assert(lfs.mkdir(path .. "/" .. name))
  return path .. "/" .. name
end

---The text with a byte order mark and CRLF.
function support.as_windows_saves(text) return "\239\187\191" .. text:gsub("\n", "\r\n") end

function support.write(path, text)
  local file = assert(io.open(path, "wb"))
  assert(file:write(text))
  file:close()
  return path
end

function support.read(path)
  local file = assert(io.open(path, "rb"))
  local text = file:read "*a"
  file:close()
  return text
end

---Runs a command given as a list of words, and returns its exit code, stdout and stderr.
function support.execute(words)
  local folder = support.folder()
  support.shell(("%s >%s/out 2>%s/err; echo $? >%s/code"):format(support.command(words), folder, folder, folder))
  return tonumber(support.read(folder .. "/code")), support.read(folder .. "/out"), support.read(folder .. "/err")
end

---Starts a command, and returns the ends of its stdin and its stdout. Closing the first waits for it.
function support.converse(words)
  local pipe = support.folder() .. "/out"
  assert(support.execute { "mkfifo", pipe } == 0)
  local input = assert(io.popen(support.command(words) .. " >" .. support.quote(pipe), "w"))
  return input, assert(io.open(pipe, "rb"))
end

---As `execute`, with spec/fixtures at the front of the PATH.
function support.execute_with_fixtures(words)
  return support.execute { "sh", "-c", 'PATH=$0/spec/fixtures:$PATH exec "$@"', support.root, unpack(words) }
end

---Runs the neap program.
function support.neap(...) return support.execute { support.program, ... } end

---Runs it, asserts its exit code, and returns its stdout and stderr.
function support.exits(expected, ...)
  local code, out, problems = support.neap(...)
  assert.equal(expected, code, out .. problems)
  return out, problems
end

---Compiles a pack's C file as a modder would, and returns the library's path.
function support.compile(path, ...)
  local library = support.folder() .. "/" .. path:match "([^/]*)%.c$" .. support.LIBRARY
  local code, _, problems =
    support.execute { "cc", "-O2", "-shared", "-fPIC", "-I", "engine/include", path, "-o", library, ... }
  assert(code == 0, problems)
  return library
end

---The path of a copy of the library of spec/fixtures/NAME.c, which is compiled only once.
function support.library(name)
  libraries[name] = libraries[name] or support.read(support.compile("spec/fixtures/" .. name .. ".c", "-lm"))
  return support.write(support.folder() .. "/" .. name .. support.LIBRARY, libraries[name])
end

---Asserts that the text contains each of the others.
function support.contains(text, ...)
  for _, part in ipairs { ... } do
    assert.matches(part, text, 1, true)
  end
end

---A system's entry in the plan, with `cause`, why it waits for each other system.
function support.planned(world, name)
  for _, entry in ipairs(world:plan()) do
    if entry.name == name then
      entry.cause = {}
      for _, wait in ipairs(entry.waits) do
        entry.cause[wait.system] = wait.cause
      end
      return entry
    end
  end
  error("the plan has no " .. name)
end

---The bare names of a world's systems, in the listed order.
function support.systems(world)
  local names = {}
  for i, entry in ipairs(world:plan()) do
    names[i] = entry.name:match "[^/]*$"
  end
  return names
end

---Asserts that `body` raises an error that contains each of the texts, and returns the message.
function support.fails(body, ...)
  local ok, message = pcall(body)
  assert.is_false(ok, "expected an error")
  support.contains(message, ...)
  return message
end

---Asserts that a script gives one hash on 1, 2 and 8 threads, and that the run on 2 does so though it is saved half
---way and finished in a new world. Returns the hash and the last world.
function support.deterministic(script, ticks, options)
  local function declared(threads) return support.world(support.merge({ threads = threads }, options)):use(script) end
  local hash, world
  for _, threads in ipairs { 1, 2, 8 } do
    world = declared(threads)
    for _, system in pairs(threads == 8 and states.of(world).named or {}) do
      -- A short run would never make a pure body parallel unasked.
      if system.auto_parallel then auto_parallel.start(system) end
    end
    local ran, stopped = world:step(threads == 2 and math.floor(ticks / 2) or ticks)
    if threads == 2 then
      local path = support.folder() .. "/half.neap"
      world:save(path)
      world = declared(threads)
      for _, line in ipairs(world:load(path)) do
        world:enable(assert(line:match '^altered: system "(.*)" had failed', line), false)
      end
      world:step(stopped and 0 or ticks - ran)
    end
    hash = hash or world:hash()
    assert.equal(
      hash,
      world:hash(),
      ("the hash on %d threads%s"):format(threads, threads == 2 and ", through a save" or "")
    )
  end
  return hash, world
end

return support
