-- What the specs share. They run from the root of the checkout.
local assert = require "luassert"
local lfs = require "lfs"
local neap = require "neap"

local support = { root = lfs.currentdir(), program = arg[-1] }

local worlds, folders = {}, {}

---A world that `support.cleanup` closes. It has one thread unless the options say otherwise.
function support.world(options)
  local merged = { threads = 1, compile = false }
  for key, value in pairs(options or {}) do
    merged[key] = value
  end
  worlds[#worlds + 1] = neap.world(merged)
  return worlds[#worlds]
end

function support.quote(word) return "'" .. tostring(word):gsub("'", "'\\''") .. "'" end

---For `after_each`.
function support.cleanup()
  while #worlds > 0 do
    local world = table.remove(worlds)
    pcall(world.close, world)
  end
  while #folders > 0 do
    os.execute("rm -rf " .. support.quote(table.remove(folders)))
  end
end

---An empty folder that `support.cleanup` removes.
function support.folder()
  local path = os.tmpname()
  os.remove(path)
  assert(lfs.mkdir(path))
  folders[#folders + 1] = path
  return path
end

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
  local folder, quoted = support.folder(), {}
  for i, word in ipairs(words) do
    quoted[i] = support.quote(word)
  end
  os.execute(("%s >%s/out 2>%s/err; echo $? >%s/code"):format(table.concat(quoted, " "), folder, folder, folder))
  return tonumber(support.read(folder .. "/code")), support.read(folder .. "/out"), support.read(folder .. "/err")
end

---Starts a command, and returns the ends of its stdin and its stdout. Closing the first waits for it.
function support.converse(words)
  local pipe, quoted = support.folder() .. "/out", {}
  assert(support.execute { "mkfifo", pipe } == 0)
  for i, word in ipairs(words) do
    quoted[i] = support.quote(word)
  end
  local input = assert(io.popen(table.concat(quoted, " ") .. " >" .. support.quote(pipe), "w"))
  return input, assert(io.open(pipe, "rb"))
end

---Runs the neap program.
function support.neap(...) return support.execute { support.program, ... } end

---Compiles a pack's C file as a modder would, and returns the library's path.
function support.compile(path, ...)
  local library = support.folder() .. "/" .. path:match "([^/]*)%.c$" .. ".so"
  local code, _, problems =
    support.execute { "cc", "-O2", "-shared", "-fPIC", "-I", "engine/include", path, "-o", library, ... }
  assert(code == 0, problems)
  return library
end

---Asserts that `body` raises an error that contains each of the texts, and returns the message.
function support.fails(body, ...)
  local ok, message = pcall(body)
  assert.is_false(ok, "expected an error")
  for _, text in ipairs { ... } do
    assert.matches(text, message, 1, true)
  end
  return message
end

---Asserts that a script gives one hash on 1, 2 and 8 threads, and that the run on 2 does so though it is saved half
---way and finished in a new world. Returns the hash and the last world.
function support.deterministic(script, ticks, options)
  local function declared(threads)
    local merged = { threads = threads }
    for key, value in pairs(options or {}) do
      merged[key] = value
    end
    return support.world(merged):use(script)
  end
  local hash, world
  for _, threads in ipairs { 1, 2, 8 } do
    world = declared(threads)
    local ran, stopped = world:step(threads == 2 and math.floor(ticks / 2) or ticks)
    if threads == 2 then
      local path = support.folder() .. "/half.neap"
      world:save(path)
      world = declared(threads)
      assert.same({}, world:load(path))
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
