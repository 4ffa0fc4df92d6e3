-- The cache of compiled bodies, and compiling unasked in the background.
local compiling = require "spec.support.compiling"
local files = require "neap.base.files"
local neap = require "neap"
local states = require "neap.data.state"
local support = require "spec.support"
local now = require("neap.base.native").C.neap_bridge_now

local function move(e, ctx) e.Position.x = e.Position.x + e.Position.y * ctx.dt end

local function mover(compile, body, options)
  local world = support.world(options or { compile = true })
  world:component("Position", { x = "f32", y = "f32" })
  world:spawn_many(20000, { Position = { y = 2 } })
  world:system { name = "move", write = { "Position" }, each = body or move, compile = compile }
  return world
end

local function libraries(folder)
  local names = {}
  for _, name in ipairs(files.list(folder or compiling.cache)) do
    if not name:find "%.note$" then names[#names + 1] = name end
  end
  return names
end

local function hash_after(world, ticks)
  world:step(ticks)
  return world:hash()
end

---Makes CC a wrapper, and returns a function that says how often it has run.
local function count_builds()
  local folder = support.folder()
  support.write(folder .. "/runs", "")
  compiling.set("CC", "sh " .. support.write(folder .. "/cc.sh", ('echo >>%s/runs; exec cc "$@"'):format(folder)))
  return function() return #support.read(folder .. "/runs") end
end

local function step_until_compiled(world)
  local deadline = os.time() + 60
  while support.planned(world, "move").body ~= "compiled" and os.time() < deadline do
    world:step(100)
  end
  assert.equal("compiled", support.planned(world, "move").body)
end

local SCRIPT = [[
return function(world)
  world:component("Position", { x = "f32" })
  world:spawn { Position = {} }
  local count = 0
  world:system { name = "asked", write = { "Position" }, compile = true, each = function(e) e.Position.x = 1 end }
  world:system { name = "fits", write = { "Position" }, each = function(e) e.Position.x = e.Position.x * 3 end }
  world:system { name = "counts", read = { "Position" }, each = function() count = count + 1 end }
end
]]

describe("the cache of compiled bodies", function()
  compiling.with_own_cache(before_each, after_each)

  it("serves compile = true with no compiler", function()
    local expected = hash_after(mover(true), 2)
    compiling.set("CC", "/absent/cc")
    assert.equal(expected, hash_after(mover(true), 2))
    support.fails(function()
      mover(true, function(e) e.Position.x = 7 end)
    end, "no C compiler")
  end)

  it("holds libraries that any processor can run, whatever CC asks for", function()
    if jit.arch ~= "x64" then return end
    mover(true)
    local path = compiling.cache .. "/" .. libraries()[1]
    local portable = support.read(path)
    os.remove(path)
    compiling.set("CC", "cc -march=native -mtune=generic")
    mover(true)
    assert.is_true(portable == support.read(path))
    os.remove(path)
    compiling.set("CC", "cc -mbmi2")
    support.fails(function() mover(true) end, "not every processor has")
  end)

  it("takes CC as words, with quotes and no expansion #nowindows", function()
    local wrapper = support.write(support.folder "a b" .. "/$c c", [[test "$1" = 'x $HOME;' && shift && exec cc "$@"]])
    compiling.set("CC", ([[ sh %s x\ "$HOME;" ]]):format(support.quote(wrapper)))
    assert.equal("compiled", support.planned(mover(true), "move").body)
  end)

  it("drops entries that are 30 days old, at a build", function()
    mover(true)
    local old, other = compiling.cache .. "/" .. libraries()[1], support.write(compiling.cache .. "/other", "")
    for _, path in ipairs { old, other } do
      require("lfs").touch(path, os.time() - 31 * 24 * 3600)
    end
    mover(true, function(e) e.Position.x = 7 end)
    assert.same({ false, true, 2 }, { files.is_file(old), files.is_file(other), #libraries() })
  end)

  it("has notes that spare a warm start the translator, until a file of Neap is edited", function()
    local copy = support.folder()
    assert.equal(0, (support.execute { "cp", "-r", "lua/neap", copy }))
    local host = [[package.path = %q .. package.path
      for name in pairs(package.loaded) do if name:find "^neap[.]" then package.loaded[name] = nil end end
      require("neap").world():use(load(%q)())
      io.write(tostring(package.loaded["neap.compile.emit"] ~= nil))]]
    local path = support.write(copy .. "/host.lua", host:format(("%s/?.lua;%s/?/init.lua;"):format(copy, copy), SCRIPT))
    local function translates() return (support.exits(0, "lua", path)) end
    assert.same({ "true", "false" }, { translates(), translates() })
    support.write(copy .. "/neap/base/numbers.lua", support.read "lua/neap/base/numbers.lua")
    assert.same({ "true", "false" }, { translates(), translates() })
  end)

  it("builds in TMPDIR, leaves nothing there, and takes an empty one for none", function()
    local folder = support.folder "l'été"
    compiling.set("TMPDIR", folder .. "/gone")
    support.fails(function() mover(true):step() end, folder .. "/gone", "set TMPDIR")
    compiling.set("TMPDIR", folder)
    assert.equal("compiled", support.planned(mover(true), "move").body)
    assert.same({}, files.list(folder))
    compiling.set("TMPDIR", "")
    assert.equal(jit.os == "Windows" and files.absolute(os.getenv "TEMP") or "/tmp", files.temporary_folder())
    assert.equal("compiled", support.planned(mover(true, function(e) e.Position.x = 7 end), "move").body)
  end)

  it("builds once for a body, whatever numbers it captures", function()
    local builds = count_builds()
    local function scaled(factor)
      return function(e) e.Position.x = e.Position.y * factor end
    end
    for factor = 1, 3 do
      assert.equal(hash_after(mover(false, scaled(factor))), hash_after(mover(true, scaled(factor))))
    end
    assert.equal(1, builds())
  end)

  it("tells apart bodies that differ only in what they reach, or in the data that they name", function()
    local function run(compile, kind, list, scale, round)
      local world = support.world()
      world:component("Value", { x = kind })
      world:spawn { Value = {} }
      local function helper() return round(list[1] * scale) end
      world:system { name = "set", write = { "Value" }, compile = compile, each = function(e) e.Value.x = helper() end }
      return hash_after(world)
    end
    for _, case in ipairs {
      { "f32", { 1.5 }, 101, math.floor },
      { "f32", { 1.5 }, 101, math.floor },
      { "i8", { 1.5 }, 101, math.floor },
      { "f32", { 2.5 }, 101, math.floor },
      { "f32", { 1.5 }, -math.huge, math.floor },
      { "f32", { 1.5 }, -math.huge, math.floor },
      { "f32", { 1.5 }, 101, math.ceil },
    } do
      assert.equal(run(false, unpack(case)), run(true, unpack(case)))
    end
  end)

  describe("with a body that captures data", function()
    local kernels = require "neap.compile.kernels"
    local translate, translations = kernels.translate, 0
    before_each(function()
      function kernels.translate(...)
        translations = translations + 1
        return translate(...)
      end
    end)
    after_each(function() kernels.translate = translate end)

    ---Asserts that the body agrees with Lua, also after `change`. Returns whether it had to be translated at first.
    local function translates(make, ...)
      local hashes, before, needed = {}, translations, nil
      for _, compile in ipairs { false, true } do
        local body, change = make(...)
        local world = mover(compile, body)
        needed = translations > before
        world:step()
        if change then change() end
        hashes[compile] = hash_after(world, 2)
        if compile then assert.equal("compiled", support.planned(world, "move").body) end
      end
      assert.equal(hashes[false], hashes[true])
      return needed
    end

    it("serves any values of one shape from a note, and follows their changes", function()
      local function make(speed, name)
        local Kind = {}
        Kind.__index = Kind
        function Kind:cost(x) return self.speed * x + #self.name end
        local kinds, bonus = { setmetatable({ speed = speed, name = name }, Kind) }, speed
        local function body(e)
          for _, kind in ipairs(kinds) do
            e.Position.x = e.Position.x + kind:cost(e.Position.y) + bonus
          end
        end
        return body, function()
          kinds[2], bonus = setmetatable({ speed = 7, name = "other" }, Kind), -1
        end
      end
      assert.same({ true, false }, { translates(make, 1, "a"), translates(make, 3, "bc") })
    end)

    it("translates again for another shape, or for other functions in the data", function()
      local function make(scale, round)
        local rules = { scale = scale, round = round }
        return function(e) e.Position.x = rules.round((rules.scale or 9.5) * e.Position.y + 0.5) end
      end
      local function half(x) return x / 2 end
      local function third(x) return x / 3 end
      assert.is_true(translates(make, 2, half))
      assert.is_true(translates(make, nil, half))
      for _, round in ipairs { third, math.floor, math.ceil } do
        assert.same({ true, false }, { translates(make, 2, round), translates(make, 4, round) })
      end
    end)

    it("tells a variable that two functions share from one for each", function()
      local function counter(start)
        return function() return start end, function() start = start + 1 end
      end
      local function make(shares)
        local first, raise = counter(1)
        local second = counter(1)
        if shares then debug.upvaluejoin(second, 1, first, 1) end
        return function(e) e.Position.x = first() + 10 * second() end, raise
      end
      assert.same({ true, true, false }, { translates(make, true), translates(make, false), translates(make, true) })
    end)

    it("compiles it unasked from the first tick, and gives it back to Lua if checking its data costs more", function()
      local function make()
        local data = { speed = 2 }
        return function(e) e.Position.x = e.Position.x + data.speed end, data
      end
      step_until_compiled(mover(nil, (make())))
      local body, data = make()
      local world = mover(nil, body)
      world:step(0)
      assert.equal("compiled", support.planned(world, "move").body)
      for i = 1, 2e6 do
        data[i] = i
      end
      for _ = 1, 200 do
        if support.planned(world, "move").body == "compiled" then world:step() end
      end
      assert.matches("neap.constant", states.of(world).named.move.not_compiled)
    end)
  end)

  it("takes no note from before a component became sparse", function()
    for _, sparse in ipairs { false, true } do
      local world = support.world()
      world:component("Seen", { n = "f64" })
      world:component("Mark", { n = "f64" }, { sparse = sparse })
      local id = world:spawn { Seen = {}, Mark = { n = 5 } }
      local function look(e, ctx) e.Seen.n = ctx:get(e.id, "Mark").n end
      world:system { name = "look", write = { "Seen" }, lookup = { "Mark" }, compile = true, each = look }
      world:step()
      assert.equal(5, world:get(id, "Seen").n)
    end
  end)

  it("ignores a damaged note of what a body translates to", function()
    local expected, notes = hash_after(mover(true)), 0
    for _, name in ipairs(files.list(compiling.cache)) do
      local path = compiling.cache .. "/" .. name
      if name:find "%.note$" and support.write(path, support.read(path) .. " 1 2 3") then notes = notes + 1 end
    end
    assert.same({ 1, expected }, { notes, hash_after(mover(true)) })
  end)

  it("replaces an entry that is cut short, changed in one byte, or another's", function()
    mover(true, function(e) e.Position.x = 5 end)
    local other = compiling.cache .. "/" .. libraries()[1]
    local foreign, expected = support.read(other), hash_after(mover(false), 2)
    os.remove(other)
    mover(true)
    local path = compiling.cache .. "/" .. libraries()[1]
    local whole = support.read(path)
    local flipped = whole:sub(1, 4399) .. string.char((whole:byte(4400) + 1) % 256) .. whole:sub(4401)
    for _, damaged in ipairs { "", whole:sub(1, 5000), flipped, foreign } do
      support.write(path, damaged)
      assert.equal(expected, hash_after(mover(true), 2))
      assert.is_true(whole == support.read(path))
    end
  end)

  it("is not needed, and may have any name", function()
    local expected = hash_after(mover(false), 2)
    compiling.set("XDG_CACHE_HOME", support.write(support.folder() .. "/a file, not a folder", ""))
    assert.equal(expected, hash_after(mover(true), 2))
    local odd = support.folder() .. "/it's $HOME é %s"
    compiling.set("XDG_CACHE_HOME", odd)
    assert.equal(expected, hash_after(mover(true), 2))
    assert.equal(1, #libraries(odd .. "/neap"))
  end)

  it("serves processes that build at once", function()
    local run = ("%s run %s --quiet --hash --ticks 2"):format(
      support.quote(support.program),
      support.write(support.folder() .. "/script.lua", SCRIPT)
    )
    local _, out, err = support.execute { "sh", "-c", ("%s & %s & %s; wait"):format(run, run, run) }
    assert.same({ out:match("^%x+\n"):rep(3), "" }, { out, err })
    assert.equal(1, #libraries())
  end)
end)

describe("a body with `compile` unset", function()
  compiling.with_own_cache(before_each, after_each)

  it("is swapped in during one long step, with the same result, and found in the cache next time", function()
    local builds, world = count_builds(), mover()
    local deadline, seen = now() + 60, nil
    world:system {
      name = "watch",
      run = function(ctx)
        seen = seen or libraries()[1] and now()
        if seen and now() > seen + 0.5 or now() > deadline then ctx:stop() end
      end,
    }
    world:step(2 ^ 40)
    assert.equal("compiled", support.planned(world, "move").body)
    local warm, lua = mover(), mover(false)
    step_until_compiled(warm)
    assert.equal(hash_after(lua, warm.tick + 10), hash_after(warm, 10))
    assert.equal(1, builds())
  end)

  it("is taken from the cache before its first run, if it has rows enough", function()
    step_until_compiled(mover())
    local warm, off = mover(), mover()
    off:enable("move", false)
    for world, body in pairs { [warm] = "compiled", [off] = "lua" } do
      world:step(0)
      assert.same({ 0, body }, { world.tick, support.planned(world, "move").body })
    end
  end)

  it("is built once short runs have together been busy enough", function()
    local compile, deadline = require "neap.compile", now() + 60
    local timed, builds = compile.timed, count_builds()
    finally(function() compile.timed = timed end)
    -- Each run takes 0.03 s by this clock, however loaded the machine is.
    function compile.timed(system, run)
      system.candidate.seconds = 0.03
      timed(system, run)
      system.candidate.seconds = 0.03
    end
    local function run_briefly()
      local world = mover()
      local candidate = states.of(world).named.move.candidate
      repeat
        world:step()
      until candidate.is_building
    end
    for _ = 1, 3 do
      run_briefly()
    end
    assert.equal(0, builds())
    run_briefly()
    repeat
    until libraries()[1] or now() > deadline
    assert.equal(1, builds())
    if jit.os ~= "Windows" then assert.equal("rwx------", require("lfs").attributes(compiling.cache, "permissions")) end
  end)

  it("never waits for the compiler, and leaves no child and no litter after a close #nowindows", function()
    local folder, temporary = support.folder(), support.folder()
    local slow = 'cd "$(dirname "$0")"; echo >>runs; while [ -d "$PWD" -a ! -e go ]; do sleep 0.01; done; exec cc "$@"'
    compiling.set("CC", "sh " .. support.write(folder .. "/cc.sh", slow))
    compiling.set("TMPDIR", temporary)
    local function children()
      return files.read(("/proc/self/task/%s/children"):format(files.real("/proc/self"):match "%d+"))
    end
    local before, deadline = children(), now() + 60
    local function script(world)
      world:component("Position", { x = "f32", y = "f32" })
      world:setup(function() world:spawn_many(20000, { Position = { y = 2 } }) end)
      world:system { name = "move", write = { "Position" }, each = move }
    end
    local world = support.world({ compile = true }):use(script)
    repeat
      world:step(100)
    until files.is_file(folder .. "/runs") or now() > deadline
    world:reload(script)
    world:step(3000)
    world:close()
    assert.equal(before, children())
    support.write(folder .. "/go", "")
    repeat
    until not files.list(temporary)[1] or now() > deadline
    assert.same({ {}, 1, "\n" }, { files.list(temporary), #libraries(), support.read(folder .. "/runs") })
  end)

  it("takes the place of a parallel body too", function()
    local world, lua = mover(nil, nil, { compile = true, threads = 2 }), mover(true)
    world:patch("move", function(spec) spec.parallel = true end)
    assert.equal("parallel", support.planned(world, "move").body)
    step_until_compiled(world)
    assert.equal(hash_after(lua, world.tick + 2), hash_after(world, 2))
    world:remove_system "move"
  end)

  it("starts no compiler while it has done next to nothing, nor when that is turned off", function()
    local builds, idle, off = count_builds(), mover(), mover(nil, nil, { compile = false })
    idle:step(2)
    mover(true)
    off:step(300)
    assert.equal(1, builds())
    assert.is_true(support.planned(idle, "move").will_compile)
    assert.same({ "lua", "compiling is turned off" }, { off:plan()[1].body, off:plan()[1].not_compiled })
    assert.equal("it has compile = false", mover(false):plan()[1].not_compiled)
  end)

  it("is compiled whatever it reads, and left in Lua if it changes something outside it", function()
    for source, reason in pairs {
      ["changing"] = false,
      ["helper()"] = false,
      ["list[1]"] = false,
      ["LIMIT or 0"] = false,
      ["0 changing = 5"] = "assigns the captured variable changing",
      ["e.Position.y ^ 2 + e.Position.y ^ e.Position.x"] = false,
      ["math.max(e.Position.y, 0) + math.random(6) + math.ldexp(1, e.Position.y)"] = false,
      ["0 for i = 1, 3, e.Position.y do n = n + bit.band(i + 0.5, 3) end"] = false,
      ["neap.math.max(e.Position.y, 0) ^ 3 + math.pi * fixed + sqrt(2)"] = false,
    } do
      local chunk = [[local neap, list, fixed, changing, sqrt = ..., { 1 }, 2, 3, math.sqrt; changing = 4
        local function helper() return changing end return function() return function(e) %s end end]]
      local entry = mover(nil, load(chunk:format("local n = 0 e.Position.x = " .. source), "@s.lua")(neap)()):plan()[1]
      assert.equal(not reason or nil, entry.will_compile, source)
      if reason then assert.matches("^s%.lua:2: .*" .. reason:gsub("%p", "%%%0"), entry.not_compiled) end
    end
  end)

  it("is explained by neap plan", function()
    local path = support.write(support.folder() .. "/script.lua", SCRIPT)
    local _, out = support.neap("plan", path)
    assert.matches(
      "asked.-compiled +yes.-fits.-compiled +once it is busy.-counts.-compiled +no: [^\n]*script%.lua:7: ",
      out
    )
    _, out = support.neap("plan", path, "--no-compile")
    assert.matches("asked.-compiled +yes.-fits.-compiled +no: compiling is turned off", out)
  end)

  for name, bodies in pairs { flocking = { "fly" }, schelling = { "settle" }, wolves = { "graze", "hunt", "grow" } } do
    it(("fits in %s, which goes the same way compiled #slow"):format(name), function()
      local script = assert(loadfile(("samples/%s.lua"):format(name)))
      setfenv(script, setmetatable({ print = function() end }, { __index = _G }))
      local lua, unasked = support.world():use(script()), support.world({ compile = true }):use(script())
      local function compiled(world)
        script()(world)
        for _, body in ipairs(bodies) do
          assert.is_true(support.planned(unasked, body).will_compile)
          world:patch(body, function(spec) spec.compile = true end)
        end
      end
      assert.equal(hash_after(lua, 12), (support.deterministic(compiled, 12)))
    end)
  end

  it("fits in the fountain", function()
    local world = support.world { compile = true }
    world:use(dofile "samples/fountain.lua")
    assert.is_true(support.planned(world, "steer").will_compile)
  end)
end)
