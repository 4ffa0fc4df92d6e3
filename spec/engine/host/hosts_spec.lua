-- `require "neap"` in Luas other than the neap program's.
local installed = require "spec.support.installed"
local support = require "spec.support"

local function host(program, ...)
  local paths = { "LUA_PATH=lua/?.lua;lua/?/init.lua;;", ("LUA_CPATH=%s/?.so;;"):format(installed.BUILD) }
  return support.execute { "env", paths[1], paths[2], program, ... }
end

local function refusal(program, before)
  local code, _, problems = host(program, "-e", before .. ' require "neap"')
  return code ~= 0 and problems or nil
end

describe("another Lua #nosanitize #native", function()
  after_each(support.cleanup)

  it("runs every kind of body, if it is stock luajit", function()
    local code, output, problems = host("luajit", "spec/fixtures/hosted.lua")
    assert.equal(0, code, problems)
    installed.check_hosted(output)
  end)

  it(
    "is refused if it is not LuaJIT",
    function() assert.matches("needs a LuaJIT of 2023 or later, and this is Lua 5.1", refusal("lua5.1", "")) end
  )

  it("is refused if it is a LuaJIT from before 2023", function()
    local function as(version, number)
      return refusal(
        "luajit",
        ("jit.version, jit.version_num, jit.prngstate = 'LuaJIT %s', %d"):format(version, number)
      )
    end
    assert.matches("this is LuaJIT 2.1.0-beta3. Earlier", as("2.1.0-beta3", 20100), 1, true)
    assert.matches("install luajit2", as("2.0.5", 20005))
    assert.is_nil(as("2.1.1700008891", 20199))
    assert.is_nil(as("2.1.ROLLING", 20199))
  end)

  it("is refused if it is a luajit2 from before the flag fma", function()
    local before = [[jit.version, jit.prngstate = "LuaJIT 2.1.0-beta3", print]]
    assert.is_nil(refusal("luajit", before))
    local older = [[ local start = jit.opt.start
      function jit.opt.start(flag) return start((flag:gsub("fma", "unknown"))) end]]
    assert.matches("needs a LuaJIT of 2023 or later", refusal("luajit", before .. older))
  end)

  it("profiles a parallel system without jit/vmdef.lua", function()
    local folder = support.folder()
    local path = "LUA_PATH=" .. folder .. "/?.lua;lua/?.lua;lua/?/init.lua;;"
    assert(require("lfs").mkdir(folder .. "/jit"))
    support.write(folder .. "/jit/vmdef.lua", "error 'there is no vmdef'")
    local code, output, problems = support.execute {
      "env",
      path,
      ("LUA_CPATH=%s/?.so;;"):format(installed.BUILD),
      "luajit",
      "-e",
      [[local world = require("neap").world { profile = true, threads = 2, compile = false }
        world:component("N", { n = "i32" })
        local id = world:spawn { N = {} }
        world:system { name = "add", parallel = true, write = { "N" }, each = function(e) e.N.n = e.N.n + 1 end }
        world:step(3)
        print(world:get(id, "N").n)]],
    }
    assert.same({ 0, "3\n" }, { code, output }, problems)
  end)

  it("is refused if it loads Neap in a way that other threads can't", function()
    local searcher = [[
      local path = package.path
      package.path = ""
      table.insert(package.loaders, function(name) return loadfile(package.searchpath(name, path)) end)]]
    assert.matches("must be loaded through package.path", refusal("luajit", searcher))
  end)
end)
