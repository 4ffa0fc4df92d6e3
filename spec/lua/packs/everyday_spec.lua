local files = require "neap.base.files"
local states = require "neap.data.state"
local support = require "spec.support"

describe("a pack in everyday Lua", function()
  local root

  before_each(function() root = support.folder() end)
  after_each(support.cleanup)

  local function write(path, text)
    files.make_folder(files.parent(root .. "/packs/" .. path))
    support.write(root .. "/packs/" .. path, text)
  end

  ---Writes the pack "mod", whose `declare` has this body, and which exports the table `out`.
  local function write_mod(body, keys)
    local text = "local pack, out = ..., {}\nreturn { name = 'mod', version = '1', exports = out, %s\n"
      .. "declare = function(world)\n%s\nend }"
    write("mod/pack.lua", text:format(keys or "", body))
  end

  local function load(options)
    local world = support.world(support.merge({ pack_path = { root .. "/packs" } }, options))
    world:pack "mod"
    return states.of(world).packs.loaded.mod.exports, world
  end

  it("has all of the libraries that the sandbox keeps, with their constants", function()
    write_mod [[
      for _, name in ipairs { "bit", "coroutine", "math", "string", "table" } do
        for key, value in pairs(_G[name]) do out[name .. "." .. key] = type(value) == "function" or value end
      end]]
    local out = load()
    assert.same({ math.pi, math.huge }, { out["math.pi"], out["math.huge"] })
    for _, name in ipairs { "bit", "coroutine", "math" } do
      for key in pairs(_G[name]) do
        assert(out[name .. "." .. key], key)
      end
    end
  end)

  it("finds the same files of its own once it is trusted", function()
    write("mod/lib/config.lua", "return { hp = 3, name = ... }")
    write("mod/heroes.csv", "name\nGrog\n")
    local body = [[out.hp, out.name = dofile("lib/config.lua").hp, require("lib.config").name
      out.is_one, out.hero = require "lib.config" == pack.require "lib.config", world:read_csv("heroes.csv")[1].name]]
    local expected = { hp = 3, name = "lib.config", is_one = true, hero = "Grog" }
    write_mod(body)
    assert.same(expected, (load()))
    write_mod(body .. " assert(require 'ffi'.sizeof and require 'lfs'.dir)", "trusted = true,")
    assert.same(expected, (load { trust = { "mod" } }))
  end)
end)
