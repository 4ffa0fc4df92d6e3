-- What only Windows has to get right. `./dev test ports windows` runs it under wine.
if not require("neap.base.platforms").IS_WINDOWS then return end

local faulty = require "spec.support.faulty"
local files = require "neap.base.files"
local installed = require "spec.support.installed"
local kit = require "spec.fixtures.packs.kit"
local support = require "spec.support"

local AWKWARD = "caf\195\169 \228\184\150\231\149\140 (1)"

local function stock_luajit(...) return support.execute { "wine", installed.BUILD .. "/luajit.exe", ... } end

describe("on Windows,", function()
  after_each(support.cleanup)

  it("stock LuaJIT runs every kind of body", function()
    local code, output, problems = stock_luajit "spec/fixtures/hosted.lua"
    assert.equal(0, code, problems)
    installed.check_hosted((output:gsub("\r", "")))
  end)

  it("stock LuaJIT saves, loads and takes a pack at a long path that its code page can't spell", function()
    local folder = support.folder() .. ("/" .. AWKWARD:rep(8)):rep(3)
    assert.equal(0, (support.execute { "mkdir", "-p", folder }))
    assert.equal(0, (support.execute { "cp", support.library "faulty", folder }))
    local script = [[
      local folder, world = %q, require("neap").world { threads = 2, on_error = "disable" }
      world:component("Value", { n = "i32" })
      world:component "Mark"
      world:pack(folder .. "/faulty.dll")
      world:spawn { Value = {} }
      world:system { name = "bad", kernel = "faulty.recurse", params = { tick = 2 } }
      world:step()
      world:save(folder .. "/a.neap")
      world:step(3)
      io.write(world:failures()[1].kind, " ")
      world:load(folder .. "/a.neap")
      world:step(3)
      io.write(world.tick)]]
    local code, output, problems = stock_luajit(support.write(support.folder() .. "/host.lua", script:format(folder)))
    assert.same({ 0, "crash 4" }, { code, output }, problems)
    assert.equal("a.neap\nfaulty.dll\n", (select(2, support.execute { "ls", folder })))
  end)

  it("a C program links libneap.dll", function()
    local program = support.folder() .. "/embed.exe"
    local words = { "cc", "-I", "engine/include", "samples/embed.c", installed.BUILD .. "/libneap.dll", "-o", program }
    assert.equal(0, (support.execute(words)))
    local code, output, problems = support.execute { "env", "WINEPATH=Z:" .. installed.BUILD, "wine", program }
    assert.equal(0, code, problems)
    support.contains(output, "1 s: 95051 in the air", "4 s: 21271 in the air")
  end)

  it("Ctrl-C finishes the tick and saves", function()
    local folder = support.folder(AWKWARD)
    local script = support.write(
      folder .. "/sim.lua",
      [[return function(world)
        world:system { name = "tell", run = function(ctx) if ctx.tick == 3 then io.stderr:write "going\n" end end }
      end]]
    )
    local line = [[cd "$1"; "$0" run sim.lua --ticks 1000000000 --save a.neap 2>said & child=$!
      while ! grep -qs going said && kill -0 $child; do sleep 0.05; done
      kill -INT $child; wait $child]]
    assert.equal(130, (support.execute { "timeout", "60", "sh", "-c", line, support.program, folder }))
    support.contains(support.read(folder .. "/said"), "interrupted after tick")
    support.exits(0, "run", script, "--load", folder .. "/a.neap", "--ticks", "1")
  end)

  it("a failed assertion in a pack is a crash", function()
    local world = support.world { on_error = "disable" }
    local library = kit.counter("-include", "assert.h", "-DSTEP=(assert(n[i] < 0), 1)")
    world:component("Count", { n = "f64" })
    world:pack(support.write(support.folder() .. "/counter.dll", library))
    world:spawn { Count = {} }
    world:system { name = "add", kernel = "counter.add" }
    world:step(2)
    support.contains(world:failures()[1].message, "failed an assertion")
  end)

  it("a pack's copy is removed with its world", function()
    local folder = support.folder()
    local script = faulty.script(([[
      local world = make({ threads = 1 }, 1)
      print(#require("neap.base.files").list %q)
      world:close()]]):format(folder))
    local line = ("set TMP=Z:%s&& %s.exe lua %s"):format(folder, support.program:gsub("/", "\\"), script)
    assert.equal("1\n", (select(2, support.execute { "wine", "cmd", "/c", line })))
    assert.same({}, files.list(folder))
  end)

  describe("a library is refused", function()
    local function refuses(bytes, ...)
      local path = support.write(support.folder() .. "/counter.dll", bytes)
      support.fails(function() support.world():pack(path) end, ...)
    end

    local function patched(offset, bytes)
      local at = kit.counter():find("PE\0\0", 1, true) + offset
      return kit.counter():sub(1, at - 1) .. bytes .. kit.counter():sub(at + #bytes)
    end

    it("if it is for Linux", function() refuses("\127ELF", "not a Windows library", "--for windows") end)

    it("if it is for 32 bits", function() refuses(patched(4, "\76\1"), "another kind of processor") end)

    it("if it is a program", function() refuses(patched(22, "\34\0"), "not a shared library") end)

    it("if it needs a DLL that is missing", function()
      refuses((kit.counter():gsub("msvcrt%.dll", "absent.dll")), "needs a DLL that is missing")
    end)

    it("wherever it is cut", function()
      local whole, path, world = kit.counter "-s", support.folder() .. "/counter.dll", support.world()
      for size = 1, #whole - 1, 211 do
        support.fails(function() world:pack(support.write(path, whole:sub(1, size))) end, "truncated")
      end
    end)
  end)
end)
