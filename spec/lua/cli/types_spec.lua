local cjson = require "cjson"
local lfs = require "lfs"
local server = require "spec.support.language_server"
local support = require "spec.support"

local BLOW = support.read "spec/fixtures/blow.lua"

local HOSTILE = [[
return function(world)
  world:component("mod:Größe-1", { ["3d"] = "f32", private = "bool", ["end"] = "u8", ["a-b"] = "string" })
  world:component("Mood", { is = { "enum", "a\nos.exit(3) --", 'b"|number', "]] .. "]]" .. [[ \\ $ %1\r", "\255" } })
  world:event("Hit", { damage = "f32" })
  world:relation("Likes", { much = "f32" })
  world:system {
    name = "odd:1",
    write = { "mod:Größe-1", "Mood" },
    consume = { "Hit" },
    each = function(e, ctx)
      local size = e["mod:Größe-1"]
      size.private, size["end"], size["3d"] = true, 2, size["3d"]
      e.Mood.is = 'b"|number'
      e.Mood.is = "a\nos.exit(3) --"
      e.Mood.is = "b"
      print(size.publik)
      for hit in ctx:events "Hit" do
        print(hit.damage, hit.damag)
      end
      for _, link in ctx:targets(e.id, "Likes") do
        print(link.much, link.mutch)
      end
      print(ctx:get(e.id, "Mood").is, ctx:get(e.id, "Mood").much)
    end,
  }
end
]]

local function typed(folder, name, text, ...)
  local code, out, problems = support.neap("types", support.write(folder .. "/" .. name, text), ...)
  assert.equal(0, code, problems)
  return out
end

local function replaced(text, old, new)
  local first, last = text:find(old, 1, true)
  return text:sub(1, assert(first, old) - 1) .. new .. text:sub(last + 1)
end

describe("neap types", function()
  after_each(support.cleanup)

  it("writes definitions and settings beside the script, the same each time", function()
    local folder = support.folder "mon jeu é"
    assert.matches("wrote " .. folder .. "/.luarc.json", typed(folder, "blow.lua", BLOW), 1, true)
    local definitions = support.read(folder .. "/neap-types/blow.d.lua")
    assert.matches("---@field seconds number # f32", definitions, 1, true)
    assert.equal("neap-types/plugin.lua", cjson.decode(support.read(folder .. "/.luarc.json"))["runtime.plugin"])
    assert.not_matches("luarc", typed(folder, "blow.lua", support.as_windows_saves(BLOW)))
    assert.equal(definitions, support.read(folder .. "/neap-types/blow.d.lua"))
  end)

  it("has every method of a world, and every key of a system", function()
    local folder = support.folder()
    typed(folder, "blow.lua", BLOW)
    local definitions = support.read(folder .. "/neap-types/blow.d.lua")
    for name in pairs(require "neap.world.class") do
      assert(definitions:find("function World:" .. name .. "%(") or definitions:find("@field " .. name .. " fun"), name)
    end
    support.contains(definitions, "@field bytes fun(self: neap.blow.Snapshot): string", "@field wait fun(")
    assert.not_matches("blow%.State", definitions)
    assert.not_matches("%$", definitions .. support.read(folder .. "/neap-types/neap.lua"))
    for key in pairs(require("neap.bodies.specs").SYSTEM_KEYS) do
      assert.matches("@field " .. key .. " ", definitions)
    end
  end)

  it("includes the data of packs, and writes --into another folder", function()
    local folder, root = support.folder(), support.folder()
    lfs.mkdir(folder .. "/pack")
    local declare = 'declare = function(world) world:component("Chill", { degrees = "i8" }) end'
    support.write(folder .. "/pack/pack.lua", 'return { name = "pack", version = "1.0", ' .. declare .. " }")
    typed(folder, "blow.lua", BLOW, "--pack", folder .. "/pack", "--into", root)
    assert.matches("@field degrees number", support.read(root .. "/neap-types/blow.d.lua"))
    assert.is_nil(lfs.attributes(folder .. "/neap-types"))
  end)

  it("prints the settings where the user has their own, and replaces no file of theirs", function()
    local folder = support.folder()
    support.write(folder .. "/.luarc.jsonc", "// mine\n{}")
    assert.matches('"runtime.plugin": "neap-types/plugin.lua"', typed(folder, "blow.lua", BLOW), 1, true)
    assert.equal("// mine\n{}", support.read(folder .. "/.luarc.jsonc"))
    assert.is_nil(lfs.attributes(folder .. "/.luarc.json"))
    support.write(folder .. "/neap-types/plugin.lua", "-- mine")
    local code, _, problems = support.neap("types", folder .. "/blow.lua")
    assert.same({ 1, "-- mine" }, { code, support.read(folder .. "/neap-types/plugin.lua") })
    assert.matches("plugin.lua was not written by neap types", problems)
  end)

  it("keeps the last definitions when the script is broken", function()
    local folder = support.folder()
    typed(folder, "blow.lua", BLOW)
    local before = support.read(folder .. "/neap-types/blow.d.lua")
    local code, _, problems = support.neap("types", support.write(folder .. "/blow.lua", "return function("))
    assert.same({ 1, before }, { code, support.read(folder .. "/neap-types/blow.d.lua") })
    assert.matches("blow.lua:1:", problems)
  end)

  it("lets no name or value of the script's become code #nowindows", function()
    local folder = support.folder()
    typed(folder, 'a "b"\n$.lua', HOSTILE)
    for line in support.read(folder .. "/neap-types/a-20-22b-22-0a-24.d.lua"):gmatch "[^\r\n]+" do
      assert(line:find "^%-%-" or line:find "^local %a+ = {}$" or line:find "^function [%w_:]+%([%w_,. ]*%) end$", line)
    end
  end)

  it("has lua-language-server complete unannotated scripts, and flag only their mistakes #slow", function()
    if not server.is_installed() then
      assert(not os.getenv "CI", "lua-language-server is missing; ./dev lint types installs it")
      return pending "lua-language-server is not installed"
    end
    local folder = support.folder()
    for _, name in ipairs { "boids.lua", "fountain.lua", "tower_defence.lua", "wolves.lua" } do
      typed(folder, name, support.read("samples/" .. name))
    end
    typed(folder, "camp.lua", support.read "spec/fixtures/camp.lua")
    typed(folder, "odd-1.lua", HOSTILE)
    local wrong =
      replaced(BLOW, "e.Velocity.x = e.Velocity.x + ctx.res.Wind.x", "e.Velocity.z = e.Velocity.xx + ctx.res.Wnd.x")
    typed(folder, "wrong.lua", wrong)
    typed(folder, "blow.lua", BLOW)
    assert.equal(0, (support.neap("pack", "new", folder .. "/air")))
    support.write(
      folder .. "/host.lua",
      'local t = require("neap").trace "t"\nlocal world = require("neap").world { trace = t }\nworld:stpe(1) t:close()'
    )
    support.write(
      folder .. "/peer.lua",
      'local session = require("neap.lockstep").host(require("neap").world(), { delay = 1 })\n'
        .. "print(session:update(0.1), session.confirmed, session.confirmd)"
    )
    support.write(folder .. "/part.lua", "return function(world) print(world.res.Wind.x, world.res.Wind.y) end")
    support.write(
      folder .. "/apart.lua",
      "---@param e neap.Entity\nreturn function(e) return e.up.Life.seconds, e.Lfe end"
    )
    assert.same({
      "apart.lua:2: Undefined field `Lfe`.",
      "host.lua:3: Undefined field `stpe`.",
      "odd-1.lua:15: Cannot assign",
      "odd-1.lua:16: Undefined field `publik`.",
      "odd-1.lua:18: Undefined field `damag`.",
      "odd-1.lua:21: Undefined field `mutch`.",
      "odd-1.lua:23: Undefined field `much`.",
      "part.lua:1: Undefined field `y`.",
      "peer.lua:2: Undefined field `confirmd`.",
      "wrong.lua:20: Fields cannot be injected into the reference of",
      "wrong.lua:20: Undefined field `Wnd`.",
      "wrong.lua:20: Undefined field `xx`.",
    }, server.check(folder))

    server.with_editor(folder, function(editor)
      local function offered(typing)
        return editor:complete("blow.lua", replaced(BLOW, "e.Life.seconds = e.Life.seconds - ctx.dt", typing))
      end
      assert.same({ "x", "y" }, offered "e.Position.|")
      assert.same({ "Frozen", "Life", "Position", "Velocity", "id", "up" }, offered "e.|")
      assert.same({ "Wind" }, offered "ctx.res.|")
      assert.same({ "seconds" }, offered 'ctx:get(1, "Life").|')
      assert.matches("despawn", table.concat(offered "ctx:|", " "))
      -- With nothing typed, the server offers only some of a long list.
      assert.matches("spawn_many", table.concat(offered "world:sp|", " "))
      assert.matches('"Velocity"', table.concat(offered 'world:count { with = { "|" } }', " "))
      assert.matches("without", table.concat(offered "world:system { | }", " "))
      assert.same({ "x", "y" }, offered "world:spawn { Position = { | } }")
    end)
  end)
end)
