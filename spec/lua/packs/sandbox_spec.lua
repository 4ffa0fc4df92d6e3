local World = require "neap.world.class"
local face = require "neap.world.face"
local ffi = require "ffi"
local handles = require "neap.data.handles"
local kit = require "spec.fixtures.packs.kit"
local lfs = require "lfs"
local library = require "neap.code.library"
local states = require "neap.data.state"
local support = require "spec.support"
local LIBRARY = support.LIBRARY

local fails = support.fails

describe("the sandbox", function()
  local root, secret, count

  before_each(function()
    root, count = support.folder(), 0
    secret = root .. "/secret.txt"
    support.write(secret, "return 'hidden words'")
  end)
  after_each(support.cleanup)

  local function new_world(options) return support.world(support.merge({ pack_path = { root } }, options)) end

  ---Writes a pack whose `declare` has this body, and which exports the table `out`.
  local function write(name, body, keys, top)
    lfs.mkdir(root .. "/" .. name)
    local text = "local pack, out, SECRET = ..., {}, %q %s\nreturn { name = %q, version = '1', exports = out, %s\n"
      .. "declare = function(world)\n%s\nend }"
    support.write(("%s/%s/pack.lua"):format(root, name), text:format(secret, top or "", name, keys or "", body))
  end

  local function load(body, world)
    count, world = count + 1, world or new_world()
    write("mod" .. count, body)
    world:pack("mod" .. count)
    return states.of(world).packs.loaded["mod" .. count].exports, world
  end

  local function refuses(body, ...)
    local message = fails(function() load(body) end, ...)
    assert.is_nil(message:find("hidden words", 1, true))
  end

  local function game(options)
    local world = new_world(options)
    world:component("Unit", { hp = "f64", bag = { "list", of = "i32" }, note = "object" })
    world:event("Hit", { by = "f32" })
    world:resource("Score", { points = "f64" })
    world:spawn { Unit = { hp = 1, bag = { 1, 2 } } }
    return world
  end

  describe("lacks", function()
    for _, code in ipairs {
      "io.open(SECRET)",
      "os.remove(SECRET)",
      "local os = os; (function() os.exit() end)()",
      "debug.getregistry()",
      "jit.off()",
      "package.loadlib('libc.so.6', 'system')",
      "newproxy(true)",
      "require 'ffi'",
      "require 'io'",
      "require 'lfs'",
      "require 'string.buffer'",
      "require 'neap.base.native'",
      "require 'neap.lockstep'",
      "collectgarbage 'stop'",
    } do
      it(code .. ", and names the key and the flag", function()
        refuses(code, "mod1/pack.lua:4:", "sandbox", "trusted = true", "--trust mod1")
      end)
    end

    it("them in a body too, and at the top of a manifest", function()
      local _, world = load "world:system { name = 'log', run = function() io.write 'x' end }"
      fails(function() world:step() end, "has no io", "--trust mod1")
      write("early", "", "", "local now = os.time()")
      fails(function() world:pack "early" end, "early/pack.lua:1:", "has no os", "--trust early")
    end)

    it("the host's globals and modules, and the makers of worlds and traces", function()
      rawset(_G, "hosts_own", io)
      package.loaded.hosts_own = io
      finally(function() _G.hosts_own, package.loaded.hosts_own = nil, nil end)
      refuses("hosts_own.open()", "has no hosts_own")
      refuses("require 'hosts_own'", "not among its own files")
      local out = load [[local neap = require "neap"
        out.any, out.x = neap.world or neap.trace, neap.math.clamp(5, 0, 1)]]
      assert.same({ x = 1 }, out)
    end)

    it("bytecode", function()
      local bytes = string.dump(function() return 1 end)
      local out = load(("out.a, out.b = load(%q, 'x', 'b'), loadstring(%q)"):format(bytes, bytes))
      assert.is_nil(out.a or out.b)
      for _, call in ipairs { "require 'code'", "pack.require 'code'", "dofile 'code.lua'" } do
        write("binary", call)
        support.write(root .. "/binary/code.lua", bytes)
        fails(function() new_world():pack "binary" end, "wrong mode")
      end
      support.write(root .. "/binary/pack.lua", bytes)
      fails(function() new_world():pack "binary" end, "wrong mode")
    end)
  end)

  describe("reads", function()
    it("the pack's own files and modules", function()
      write(
        "own",
        [[out.text, out.same = pack.read "data/names.txt", require "lib" == pack.require "lib"
          out.name, out.done = require("lib").name, dofile(pack.folder .. "/lib/init.lua") ~= nil
          out.bit = require("bit").band(6, 3)]]
      )
      assert(lfs.mkdir(root .. "/own/data") and lfs.mkdir(root .. "/own/lib"))
      support.write(root .. "/own/data/names.txt", "Ada\r\n")
      support.write(root .. "/own/lib/init.lua", "return { name = ... }")
      local world = new_world()
      world:pack "own"
      local wanted = { text = "Ada\r\n", same = true, name = "lib", done = true, bit = 2 }
      assert.same(wanted, states.of(world).packs.loaded.own.exports)
    end)

    it("none outside, and doesn't tell whether they are there", function()
      for _, path in ipairs { "SECRET", "'../secret.txt'", "'../absent'", "'absent/../../secret.txt'", "'/'" } do
        for _, call in ipairs { "pack.read", "dofile", "loadfile" } do
          refuses(("%s(%s)"):format(call, path), "outside its folder")
        end
      end
      refuses("pack.read 'absent.txt'", "absent.txt", "No such file")
      refuses("pack.read 'pack.lua\\0'", "zero byte")
    end)

    it("none by a path that goes out and comes back", function()
      local own = require("neap.base.files").real(debug.getinfo(face.new, "S").source:match "^@(.*).world.face")
      refuses(("dofile(%q .. pack.folder .. '/pack.lua')"):format(own .. ("/.."):rep(20)), "outside its folder")
      refuses("pack.read '../mod2/pack.lua'", "outside its folder")
    end)

    it("through no link that leads out, and no pipe #nowindows", function()
      for _, call in ipairs { "pack.read 'link.lua'", "pack.require 'link'", "pack.read 'up/secret.txt'" } do
        write("linked", call)
        lfs.link(secret, root .. "/linked/link.lua", true)
        lfs.link(root, root .. "/linked/up", true)
        fails(function() new_world():pack "linked" end, "outside its folder")
      end
      write("piped", "pack.read 'pipe'")
      assert.equal(0, (support.execute { "mkfifo", root .. "/piped/pipe" }))
      fails(function() new_world():pack "piped" end, "not an ordinary file")
    end)
  end)

  describe("gives a world", function()
    local HOSTS = [[apply close delta load pack pack_all picture purge record reload reload_pack replay restore save
      serve snapshot step_async subscribe unload_pack use]]

    it("whose every method is known to be the host's or everyone's", function()
      local kept = {}
      for name in pairs(World) do
        if not (face.FOR_ALL[name] or face.READING[name]) then kept[#kept + 1] = name end
      end
      table.sort(kept)
      assert.equal(HOSTS:gsub("%s+", " "), table.concat(kept, " "))
    end)

    it("without the host's methods", function()
      for name in HOSTS:gmatch "%S+" do
        refuses(("world:%s(SECRET)"):format(name), name == "pack" and "under depends" or "use world:" .. name)
      end
      assert.equal("return 'hidden words'", support.read(secret))
    end)

    for _, code in ipairs {
      "return world:save(SECRET)",
      "coroutine.wrap(function() world:save(SECRET) end)()",
      "setmetatable({}, { __index = world }):save(SECRET)",
      "setfenv(function() return save end, world)()",
      "load('return save', 'x', 't', world)()",
      "load('(...):save()', '@' .. SECRET)(world)",
    } do
      it("nor by " .. code, function() refuses(code, "use world:save") end)
    end

    it("nor through Neap's own reading of a table, nor while it is recorded", function()
      local out, world = load [[
        world:component("Loot", { save = "object" })
        world:on_load(function() out.problem = select(2, pcall(function() return world.save end)) end)
        out.loot = world:get(world:spawn { Loot = setmetatable({}, { __index = world }) }, "Loot").save]]
      assert.is_nil(out.loot)
      world:record(root .. "/game.replay")
      world:restore(world:snapshot())
      support.contains(states.of(world).packs.loaded.mod1.exports.problem, "use world:save")
    end)

    it("whose methods it can't replace", function()
      refuses("world.save = print", "replace world:save")
      refuses("setfenv(function() step = nil end, world)()", "replace world:step")
      refuses("setmetatable({}, { __newindex = world }).close = print", "replace world:close")
      refuses("rawset(world, 'step', print)", "rawset on a world")
      assert.same({ 1, 2 }, (load "world.mine = 1; rawset(out, 1, world.mine)[2] = 2"))
    end)

    it("that the host, and a pack's copy of it, still save", function()
      local _, world = load "world:component 'Tag'"
      assert(pcall(world.save, world, root .. "/a.save"))
      assert.is_truthy(lfs.attributes(root .. "/a.save"))
    end)

    it("and a ctx that can't be forged or opened", function()
      local out, world = load([[
        out.world = getmetatable(world)
        out.forged = select(2, pcall(world.count, setmetatable({ ["(state)"] = {} }, { ["(state)"] = {} })))
        world:system { name = "s", lookup = { "Unit" }, read = { "Unit" }, each = function(e, ctx)
          out.ctx, out.view = getmetatable(ctx), getmetatable(e)
          out.forged_ctx = select(2, pcall(ctx.despawn, { ["(system)"] = {} }, 1))
          local unit = ctx:get(e.id, "Unit")
          out.row = select(2, pcall(function() unit["(row)"] = 1e8 end))
          out.columns = select(2, pcall(function() return unit.bag["(columns)"] end))
        end }]], game())
      world:step()
      assert.same({ "neap world", "neap ctx", "neap view" }, { out.world, out.ctx, out.view })
      support.contains(out.forged, "with a colon")
      support.contains(out.forged_ctx, "with a colon")
      support.contains(out.row, '"(row)"')
      assert.is_not.equal("cdata", type(out.columns))
    end)
  end)

  -- Follows every key, value, metatable and environment that sandboxed code can get at, and the state of each iterator.
  local CRAWL = [[
    local function crawl(value, seen)
      local kind = type(value)
      if value == nil or kind == "number" or kind == "boolean" or seen[value] then return end
      seen[value] = true
      crawl(getmetatable(value), seen)
      if kind == "function" then return crawl(getfenv and getfenv(value), seen) end
      if kind == "string" then return end
      for _, walk in ipairs { pairs, ipairs } do
        local ok, step, state, first = pcall(walk, value)
        if ok and kind ~= "table" then crawl(step, seen) end
        if ok and type(state) == "table" and not seen.walk then
          seen.walk = true
          crawl(state, seen)
          seen.walk = nil
        end
        if ok and kind ~= "cdata" then
          for key, item in step, state, first do crawl(key, seen) crawl(item, seen) end
        end
      end
    end
  ]]

  local function assert_harmless(seen, world)
    local banned, size = { [states.of(world)] = "the state", [getmetatable ""] = "the strings' metatable" }, 0
    for name, value in pairs(library.values) do
      local is_stock_table = type(value) == "table"
      if is_stock_table or library.reaches_outside(value) and name ~= "gcinfo" then banned[value] = name end
    end
    for name, method in pairs(World) do
      if not face.FOR_ALL[name] then banned[method] = name end
    end
    banned[World], banned[getmetatable], banned[require "neap"] = "the class", "getmetatable", "neap"
    for value in pairs(seen) do
      size = size + 1
      assert.is_nil(banned[value])
      if type(value) == "cdata" then
        assert.is_true(ffi.istype(handles.Reference, value) or ffi.istype(handles.Part, value))
      end
    end
    assert.is_true(size > 200)
  end

  it("holds nothing of Neap's or the game's that a pack could follow out", function()
    local world = game()
    world:system { name = "heal", write = { "Unit" }, each = function(e) e.Unit.hp = e.Unit.hp + (io and 1) end }
    world:index("ByHp", { key = { "Unit.hp" }, sorted = true })
    local out = load(CRAWL .. [[
      local neap, seen = require "neap", {}
      out.seen = neap.transient(seen)
      for _, value in ipairs { _G, pack, world, neap, "", world.res.Score, neap.writers_of "Unit", world:stats(),
        world:plan(), world:monitor(), world:packs(), world:failures(), require "table.new" } do crawl(value, seen) end
      world:patch("heal", function(spec)
        crawl(spec, seen)
        local heal = spec.each
        out.moved = pcall(setfenv, heal, {})
        spec.each = function(e, ctx) heal(e, ctx) crawl({ e, ctx, e.Unit.bag }, seen) end
      end)
      world:system { name = "send", emit = { "Hit" }, run = function(ctx) ctx:emit("Hit", { by = 1 }) end }
      world:system { name = "look", consume = { "Hit" }, lookup = { "Unit", "ByHp" }, run = function(ctx)
        for hit in ctx:events "Hit" do crawl(hit, seen) end
        crawl({ ctx, ctx:range("ByHp", 0, 9) }, seen)
        for id in ctx:range("ByHp", 0, 9) do crawl({ ctx:get(id, "Unit"), ctx:get(id, "Unit").bag }, seen) end
      end }]], world)
    world:step(2)
    assert.is_false(out.moved)
    assert_harmless(out.seen, world)
  end)

  describe("keeps strings' methods", function()
    it("from being changed, and lets a pack add its own", function()
      local format = string.format
      finally(function() rawset(string, "shout", nil) end)
      local out = load [[
        out.meta = getmetatable "" or getmetatable(string)
        string.format, string.dump = nil, nil
        string.format = function() return "os.exit()" end
        function string.shout(text) return text:upper() .. "!" end
        out.shout, out.format = ("a"):shout(), ("%d"):format(1)]]
      assert.same({ shout = "A!", format = "1" }, out)
      assert.equal(format, string.format)
    end)
  end)

  it("gives a task and a parallel body no more than the pack has", function()
    local _, world = load([[
      world:event("Done", { found = "bool" })
      local function look() return (getmetatable "" or io or os or debug or package or string.dump) ~= nil end
      world:task("look", { result = "Done", run = function() return { found = look() } end })
      world:system { name = "ask", write = { "Score" }, consume = { "Done" }, run = function(ctx)
        if ctx.tick == 1 then ctx:submit("look", nil, { ticks = 1 }) end
        for done in ctx:events "Done" do ctx.res.Score.points = done.found and -1 or 5 end
      end }
      world:system { name = "p", parallel = true, write = { "Unit" }, each = function(e, ctx)
        e.Unit.hp = (look() or getmetatable(ctx) ~= "neap ctx") and -1 or 7
      end }]], game { threads = 2 })
    world:step(4)
    assert.equal(5, world.res.Score.points)
    assert.equal(1, world:count { read = { "Unit" }, where = "Unit.hp == 7" })
  end)

  it("gets no more back from a save than it put there", function()
    local body = [[
      local hidden = coroutine.wrap(function(...) local kept = { ... }; coroutine.yield(); return kept end)
      hidden(string, table, getmetatable, load, require, rawset, xpcall)
      rawset(_G, "string", nil) rawset(_G, "table", nil)
      world:setup(function() out.kept = hidden() end)]]
    write("keeper", body)
    local first, second = new_world(), new_world()
    first:pack "keeper"
    first:step()
    first:save(root .. "/a.save")
    second:pack "keeper"
    second:load(root .. "/a.save")
    local kept = states.of(second).packs.loaded.keeper.exports.kept
    assert.is_nil(kept[3] "")
    for name, value in pairs(library.stock) do
      for _, got in pairs(kept) do
        assert.is_false(got == value, name)
      end
    end
  end)

  it("keeps a pack's text as text in the C of a compiled body", function()
    local text = '*/ "); system("touch ' .. root .. '/made"); /* \\ ??/\n#include "' .. secret .. '"\n%s%n'
    local body = [[
      local TEXT = %q
      world:component("Named", { name = "string", kind = { "enum", "a", TEXT } })
      world:spawn { Named = { name = "x" } }
      local each = load("local TEXT = ... return function(e) if e.Named.name == TEXT then error(TEXT) end " ..
        "e.Named.name, e.Named.kind = " .. ("%%q"):format(TEXT) .. ", TEXT end", "@" .. TEXT)(TEXT)
      world:system { name = TEXT, compile = true, write = { "Named" }, each = each }]]
    local _, world = load(body:format(text))
    world:step()
    fails(function() world:step() end, "system(", "%s%n")
    assert.is_nil(lfs.attributes(root .. "/made"))
  end)

  it("can't run a compiled body as a kernel, without its captures", function()
    local _, world = load([[local speeds = { 1, 2 }
      world:system { name = "own", compile = true, write = { "Unit" }, each = function(e) e.Unit.hp = speeds[2] end }
    ]], game())
    world:step()
    local name = states.of(world).named["mod1/own"].compiled.library.name
    local body = "world:system { name = 'again', kernel = '%s.each' }"
    fails(function() load(body:format(name), world) end, "unknown kernel")
  end)

  describe("stops", function()
    local HANG = "while true do pcall(function() while true do end end) end"

    for name, body in pairs {
      declare = HANG,
      ["code that it names as Neap's"] = ("load(%q, '=(neap)')()"):format(HANG),
      ["an error's __tostring"] = ("error(setmetatable({}, { __tostring = function() %s end }))"):format(HANG),
      ["an error with the library's __tostring"] = "local t = setmetatable({}, { __lt = function() "
        .. HANG
        .. " end }) error(setmetatable({ t, t }, { __tostring = table.sort }))",
      ["a handler of xpcall"] = ("xpcall(function() while true do end end, function() %s end)"):format(HANG),
      ["a system with no deadline"] = ("world:system { name = 's', deadline = false, run = function() %s end }"):format(
        HANG
      ),
      ["a coroutine as a body"] = "world:system { name = 's', deadline = 1e9, run = coroutine.wrap(function() "
        .. HANG
        .. " end) }",
    } do
      it(name .. " at the deadline #nosanitize", function()
        local world = new_world { deadline = 0.05 }
        fails(function() select(2, load(body, world)):step() end, "deadline")
      end)
    end

    it("no handler of xpcall for an ordinary error", function()
      local out = load [[out[1], out[2] = xpcall(error, function(text) return text .. "!" end, "deadline", 0)]]
      assert.same({ false, "deadline!" }, out)
    end)

    it("a manifest, and its metamethods, at the deadline #nosanitize", function()
      write("slow", "", "", HANG)
      fails(function() new_world({ deadline = 0.05 }):pack "slow" end, "slow/pack.lua", "deadline")
      local text = "return setmetatable({}, { __index = function() %s end })"
      support.write(root .. "/slow/pack.lua", text:format(HANG))
      fails(function() new_world({ deadline = 0.05 }):pack "slow" end, "slow/pack.lua", "deadline")
    end)

    local HOG = "local t = {} while true do pcall(function() t[#t + 1] = ('x'):rep(50000) .. #t end) end"
    local function limited(options)
      collectgarbage()
      return game(support.merge({ sandbox_memory = math.floor(collectgarbage "count") * 1024 + 2 ^ 25 }, options))
    end

    it("a manifest and a declare that fill the heap", function()
      write("greedy", "", "", HOG)
      fails(function() limited():pack "greedy" end, "greedy/pack.lua:1:", "sandbox_memory")
      fails(function() load(HOG, limited()) end, "mod1/pack.lua:4:", "sandbox_memory")
    end)

    it("a body that fills the heap, but not the game's, nor for garbage", function()
      local world, kept = limited { on_error = "disable" }, {}
      local litter = "for i = 1, 2000 do out.x = ('x'):rep(50000) .. i end"
      load(("world:system { name = 'litter', run = function() %s end }"):format(litter), world)
      load(("world:system { name = 'hog', run = function() %s end }"):format(HOG), world)
      world:step()
      assert.equal(1, #world:failures())
      support.contains(world:failures()[1].message, "mod2/pack.lua", "sandbox_memory")
      world:remove_system "litter"
      world:system { name = "game", run = function() kept[1] = ("y"):rep(2 ^ 26) end }
      world:step()
      assert.same({ 1, 2 ^ 26 }, { #world:failures(), #kept[1] })
    end)

    it("a parallel body and a task that fill their heaps", function()
      local hog = "local t = {} while true do t[#t + 1] = ('x'):rep(50000) .. #t end"
      for _, body in ipairs {
        "world:system { name = 'p', parallel = true, read = { 'Unit' }, each = function() %s end }",
        [[world:task("t", { result = "Hit", run = function() %s end })
          world:system { name = "ask", run = function(ctx) ctx:submit("t", nil, { ticks = 1 }) end }]],
      } do
        local _, world = load(body:format(hog), limited { threads = 2 })
        fails(function() world:step(3) end, "sandbox_memory")
      end
    end)
  end)

  describe("is left", function()
    local READS = "out.text = io.open(SECRET):read '*a'; world:save(SECRET .. '.save')"

    it("only by a pack that asks, and is trusted", function()
      write("tool", "world:setup(function() " .. READS .. " end)", "trusted = true,")
      fails(function() new_world():pack "tool" end, "trusted = true", "--trust tool")
      fails(function() new_world({ trust = { "other" } }):pack "tool" end, "--trust tool")
      local world = new_world { trust = { "tool" } }
      world:pack "tool"
      world:start()
      assert.equal("return 'hidden words'", states.of(world).packs.loaded.tool.exports.text)
      write("tool", READS)
      fails(function() new_world({ trust = { "tool" } }):pack "tool" end, "has no io", "trusted = true")
    end)

    it("also at the top of its manifest", function()
      write("tool", "out.size = ffi.sizeof 'int'", "trusted = true,", "local ffi = require 'ffi'")
      fails(function() new_world():pack "tool" end, "--trust tool")
      local world = new_world { trust = { "tool" } }
      world:pack "tool"
      assert.equal(4, states.of(world).packs.loaded.tool.exports.size)
    end)

    it("not by one that takes a trusted pack's name", function()
      write("tool", "", "trusted = true,", "if os then os.remove(SECRET) end")
      assert(os.rename(root .. "/tool", root .. "/other"))
      fails(function() new_world({ trust = { "tool" } }):pack "other" end, 'calls itself "tool"')
      fails(function() new_world({ trust = { "tool" } }):pack(root .. "/other") end, "--trust tool")
      assert.is_truthy(lfs.attributes(secret))
    end)

    it("by --trust, and never by pack list or info", function()
      assert(lfs.mkdir(root .. "/packs"))
      write("tool", "io.write 'outside'", "trusted = true,", "if os then io.open(SECRET .. '.ran', 'w') end")
      assert(os.rename(root .. "/tool", root .. "/packs/tool"))
      support.write(root .. "/game.lua", "return function() end")
      support.contains(support.exits(0, "pack", "list", root .. "/packs"), "needs --trust tool")
      support.contains(support.exits(0, "pack", "info", root .. "/packs/tool"), "outside the sandbox")
      local run = { "run", root .. "/game.lua", "--ticks", "1", "--pack", "tool" }
      support.contains(select(2, support.exits(1, unpack(run))), "--trust tool")
      assert.is_nil(lfs.attributes(secret .. ".ran"))
      run[#run + 1] = "--trust=tool"
      support.contains(support.exits(0, unpack(run)), "outside")
      run[1] = "check"
      support.exits(0, unpack(run))
    end)
  end)

  it("is all that a world with native = false loads, but for the standard packs", function()
    local world = new_world { native = false }
    fails(function() world:pack(support.library "air") end, "native code")
    kit.manifest(root, "air")
    support.write(root .. "/air/air" .. LIBRARY, support.read(support.library "air"))
    fails(function() world:pack "air" end, '"air"', "native code")
    world:pack "motion"
    load("world:system { name = 's', run = function() end }", world)
    world:step()
  end)

  it("lets bodies be compiled and run in parallel, with one result", function()
    write(
      "drift",
      [[local neap, speeds = require "neap", { 1, 2.5 }
        local clamp, ticks = neap.math.clamp, 0
        world:component("P", { x = "f64" })
        world:setup(function() world:spawn_many(3000, { P = {} }) end)
        world:system { name = "count", run = function() ticks = ticks + 1 end }
        local function drift(e)
          e.P.x = clamp(e.P.x + math.sin(ticks) * speeds[math.random(2)], -2, neap.math.max(2, 3))
        end
        world:system { name = "drift", write = { "P" }, each = drift, [world:param("kind", "compile")] = true }]]
    )
    local hashes = {}
    for _, kind in ipairs { "compile", "parallel" } do
      local options = { pack_path = { root }, params = { kind = kind } }
      hashes[#hashes + 1] = support.deterministic(function(world) world:pack "drift" end, 6, options)
    end
    assert.equal(hashes[1], hashes[2])
  end)

  it("has a loadstring that works in a pack with a global load of its own", function()
    assert.equal(3, load("function load() end out.sum = loadstring('return 1 + 2')()").sum)
  end)
end)
