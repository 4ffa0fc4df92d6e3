local support = require "spec.support"
local contains = support.contains

local CAMP = "spec/fixtures/camp.lua"

---Pipes the lines to the prompt, and returns its stdout and stderr.
local function piped(lines, script, ...)
  local path = support.write(support.folder() .. "/lines", lines)
  local words = { "sh", "-c", 'exec "$@" <"$0"', path, support.program, "repl", script or CAMP, "--no-compile", ... }
  local code, out, problems = support.execute(words)
  assert.equal(0, code, problems)
  return out, problems
end

local function clean(lines, ...)
  local out, problems = piped(lines, ...)
  assert.equal("", problems)
  return out
end

local function hash_of_run(script, ticks, ...)
  local _, out = support.neap("run", script, "--ticks", ticks, "--hash", "--no-compile", ...)
  return assert(out:match "(%x+)\n$")
end

describe("neap repl", function()
  after_each(support.cleanup)

  it("names a decimal comma, and a condition's missing e or =, and changes nothing", function()
    local lines = "hash\nset 1 Position.x 2,5\nlist Position where x > 0\nlist Position where e.id = 1\nhash\n"
    local out, problems = piped(lines)
    assert.matches("^(%x+)\n%1\n$", out)
    contains(
      problems,
      "2,5 is more than one value",
      "there is no variable x; a field goes as in e.",
      "e.Life.seconds == 1"
    )
  end)

  it("shows, lists, sets and watches the cells of a grid", function()
    local script = support.write(
      support.folder() .. "/map.lua",
      [[return function(world)
        world:grid("Map", { heat = "f32", wall = "bool" }, { size = { 4, 3 } })
        world:system { name = "warm", over = "Map", write = { "Map" }, each = function(c) c.Map.heat = c.x end }
      end]]
    )
    local lines =
      "show Map\nset Map[3, 1].wall true\nwatch Map[2,0].heat\nstep\nlist Map where e.Map.wall and e.x > 0\n"
    local out, problems = piped(lines .. "components\nworld:cell('Map', 3, 1)\nshow Map[4, 0]\nwatch Map\n", script)
    contains(
      (out:gsub(" +", " ")),
      "grid Map 4 x 3 heat f32, wall bool",
      'tick 1, cell 2, 0: system "warm" changed Map.heat from 0 to 2',
      "3, 1 3 true\n1 cell\n",
      "Map 4 x 3 cells",
      "{ heat = 3, wall = true }"
    )
    contains(problems, "Map[4, 0] is outside the grid", "name a cell, as in Map[3, 4]")
  end)

  it("writes only results when piped, whatever the line ends", function()
    local expected = "tick 2 is done: 9 entities\n2\n"
    assert.equal(expected, clean("step 2\n\nworld.tick\nquit\nstep\n", nil, "--set", "count=7"))
    assert.equal(expected, clean("\239\187\191 step  2 \r\n\r\nworld.tick", nil, "--set", "count=7"))
  end)

  it("gives one hash by tick and by system, on any threads, with watches and looks between", function()
    local hash = hash_of_run(CAMP, 5, "--seed", "-5", "--set", "count=40000")
    local lines = "watch 1\n"
      .. ("next 2\nlist Position limit 1\nshow 1\ncomponents\nworld:near('near', 0, 0, 1)\n"):rep(7)
    for _, threads in ipairs { 1, 2, 8 } do
      local finish = "step\nworld:step(5 - world.tick)\nhash\n"
      local out = piped(lines .. finish, nil, "--seed", "-5", "--set", "count=40000", "--threads", threads)
      contains(out, "tick 3: hunt ran on 1 entity\n", "\n" .. hash .. "\n")
    end
  end)

  for _, sample in ipairs { "samples/wolves.lua", "samples/tower_defence.lua", "samples/flocking.lua" } do
    it("steps " .. sample .. " by system to the hash of a run #slow", function()
      local out = clean("next 60\nstep\nprint('at', world.tick, world:hash())\n", sample)
      local ticks, hash = out:match "at\t(%d+)\t(%x+)"
      assert.equal(hash_of_run(sample, ticks), hash)
    end)
  end

  it("pauses after each system and sync point, where values can be read and set", function()
    local out, problems = piped [[
step
next
show 1 Velocity.x
set 1 Velocity.x 60
next move
show 1 Position.x
world:despawn(1)
hash
next 5
]]
    assert.equal(
      [[
tick 1 is done: 5 entities
tick 2: blow ran on 4 entities
Velocity.x  6
Velocity.x  60
tick 2: move ran on 4 entities
Position.x  1.1
tick 2: bite ran on 1 entity
tick 2: sting ran on 1 entity
tick 2: a sync point landed the commands
tick 2: wince ran on 1 entity
tick 2 is done: 5 entities
]],
      out
    )
    contains(problems, "world:despawn can't be used while tick 2 is paused; finish it with step", "world:hash can't")
  end)

  it("finishes a paused tick before it closes the world", function()
    local out = clean "world:on_close(function() print('closed at', world.tick) end)\nnext\n"
    contains(out, "closed at\t1\n")
  end)

  it("says which system, command, rule, observer or task changed what is watched", function()
    local out =
      clean "watch 1\nwatch 2\nstep 3\nworld:run 'heal'\nworld:set(1, 'Health', { points = 3 }) world:step(3)\nwatch\n"
    contains(
      out,
      'tick 1, entity 1: system "blow" changed Velocity.x from 0 to 6\n',
      'tick 1, entity 1: system "move" changed Position.x from 0 to 0.10000001\n',
      'tick 2, entity 1: a command of system "bite" changed Health.points from 10 to 7\n',
      'tick 2, entity 1: a command of system "bite" added Hurt\n',
      'tick 2, entity 1: a command of system "sting" changed Health.points from 7 to 5\n',
      "tick 2, entity 1: a rule added Limping\n",
      'tick 2, entity 1: observer "wince" changed Hero.name from "Zoë" to "Ow"\n',
      'tick 3, entity 1: system "hunt" changed Hero.bag[2] from 0 to 1\n',
      'tick 3, entity 1: system "hunt" changed Hero.prey from nil to (being spawned)\n',
      "tick 3, entity 1: the sync point changed Hero.prey from (being spawned) to 6\n",
      'tick 3, entity 2: system "heal" changed Health.points from 10 to 99\n',
      "tick 3, entity 1: the prompt changed Health.points from 99 to 3\n",
      "tick 4, entity 1: a task's result added Route { length = 42 }\n",
      'tick 4, entity 1: system "sulk" changed Health.points from 3 to 1\n',
      'tick 6, entity 1: a command of system "reap" despawned it\n',
      'tick 6, entity 2: a command of system "reap" despawned it, along with its ChildOf target 1\n',
      "watching nothing\n"
    )
  end)

  it("continues until a watched field changes, and watches resources and links", function()
    assert.equal(
      [[
watching entity 1 Hero.bag
tick 3, entity 1: system "hunt" changed Hero.bag[2] from 0 to 1
tick 3: hunt ran on 1 entity
watching nothing
]],
      clean "watch 1 Hero.bag\ncontinue\nunwatch 1\n"
    )
    local out = clean "pet = 2\nwatch pet\nwatch Wind.x\nworld.res.Wind.x = 1\nworld:relate(2, 'ChildOf', 3)\n"
    contains(
      out,
      "tick 0: the prompt changed Wind.x from 6 to 1",
      "removed the link ChildOf 1",
      "added the link ChildOf 3"
    )
  end)

  it("shows entities, resources and systems as tables", function()
    local lines = "list Health\nlist Position.y -Hero where e.id > 4\nshow 2\nresources\ndisable blow\nsystems\nlist\n"
    contains(
      clean(lines .. "list where e.Health.points > 0 and e.Hero.name ~= ''\n"),
      '10  { 0, 0, 0, 0, 0, 0, … 2 more }     "calm"      "Zoë"        nil\n1 entity\n',
      "id  Health.points\n2              10\n1              10\n2 entities\n",
      "id  Position.y\n5            0\n1 entity\n",
      "entity 2\nHealth.points    10\nChildOf targets  1\n",
      "Wind.x  6\n",
      "blow    update      off    read Wind; write Velocity\nmove    update      on ",
      "1   Health Hero Position Velocity\n"
    )
  end)

  it("sets each kind of field, and switches systems", function()
    local lines = [[
set 1 Hero.mood cross
set 1 Hero.bag[3] = 2 + 2
set 1 Hero.prey 2
set 1 Hero.prey nil
set 1 Position { y = 0.1 }
set Wind.x -60
disable move
step
enable move
step
hero, at = world:get(1, "Hero"), world:get(1, "Position")
print(hero.mood, hero.bag[3], hero.prey, at.x)
]]
    contains(clean(lines), "Position.y  0.1\n", "cross\t4\tnil\t-1\n")
  end)

  it("evaluates Lua over many lines, and lets commands' names be variables", function()
    local lines =
      "function twice(n)\n  return n *\n2\nend\ntwice(\n4), nil\nlist = { 1, a = {} }\nlist.me = list\n=list\n"
    assert.equal("8\tnil\n{ 1, a = {}, me = {…} }\n", clean(lines))
  end)

  it("saves and loads, also with --load", function()
    local path, hash = support.folder() .. "/a b é.neap", hash_of_run(CAMP, 5)
    contains(clean(("step 3\nsave %s\nstep 9\nload '%s'\nstep 2\nhash\n"):format(path, path)), "loaded tick 3", hash)
    contains(clean("step 2\nhash\n", nil, "--load", path), hash)
  end)

  it("reloads the script, and keeps the world, its watches and the last good code", function()
    local folder, camp = support.folder(), support.read(CAMP)
    local path = support.write(folder .. "/camp.lua", camp)
    support.write(folder .. "/broken", "return function(")
    support.write(folder .. "/edited", (camp:gsub("= ctx.res.Wind.x", "= 7"):gsub('length = "f32"', 'length = "f64"')))
    local lines =
      "watch 1 Velocity\nstep\nedit 'broken'\nreload\nstep\nedit 'edited'\nreload\nnext\nreload\nshow Route\n"
    local edit = ("function edit(name) os.remove(%q) os.rename(%q .. name, %q) end\n"):format(path, folder .. "/", path)
    local out, problems = piped(edit .. lines .. "step\nlist Hero.name\n", path)
    contains(
      out,
      "tick 2 is done",
      "camp.lua at tick 2\n",
      'tick 3, entity 1: system "blow" changed Velocity.x from 6 to 7\n',
      '"Ow"'
    )
    contains(problems, "camp.lua:1:", "world:reload can't be used while tick 3 is paused")
  end)

  it("outlives every mistake, and says what it was", function()
    local mistakes = {
      { "stpe 3", 'there is no command or variable "stpe"; did you mean "step"?' },
      { "step -1", "the number of ticks must be a whole number" },
      { "hash 3", "usage: hash" },
      { "show", "usage: show" },
      { "show 99", "entity 99 is not alive" },
      { "show Wnd", 'did you mean "Wind"?' },
      { "show 2 Hero", "entity 2 has no Hero" },
      { "list Postion", 'did you mean "Position"?' },
      { "list Position where e.Position.z > 1", 'Position has no field "z"' },
      { "set 1 Hero.mood crss", 'did you mean "cross"?' },
      { "set 1 Hero.name Bob", 'a string needs quotes, as in "Bob"' },
      { "set 1 Hero.bag[9] 1", "its index runs from 1 to 8" },
      { "set 1 Position.x nil", "Position.x takes a number, not nil" },
      { "disable blwo", 'did you mean "blow"?' },
      { "next heal", "heal is manual" },
      { "continue", "nothing is watched" },
      { "load /no/such.neap", "/no/such.neap" },
      { "save " .. support.folder() .. "/game.lua", "looks like a script" },
      { 'print("open', "unfinished string" },
      { "error { code = 7 }", "an error: { code = 7 }" },
      { "coroutine.yield()", "attempt to yield" },
      { "function f() return 1 + f() end f()", "stack overflow" },
      { "world:close()", "type quit" },
      { "world:system { name = 'bad', run = function() error 'boo' end }\nstep", 'boo (system "bad", tick 1)' },
      { "next 9", "tick 1 did not finish" },
    }
    local lines = {}
    for i, mistake in ipairs(mistakes) do
      lines[i] = mistake[1] .. "\n"
    end
    local out, problems = piped(table.concat(lines) .. "disable bad\nstep\nprint(\n")
    for _, mistake in ipairs(mistakes) do
      contains(problems, mistake[2])
    end
    contains(out, "tick 1 is done")
    contains(problems, "left unfinished")
  end)

  it("caps what it prints, and says so", function()
    local lines =
      "list\nlist Position limit 2\nwatch 3\nstep 300\n('é'):rep(5000)\nt = {} for i = 1, 1e5 do t[i] = t end\nt\n"
    local out = clean(lines, nil, "--set", "count=5000")
    contains(
      out,
      "the first 20 of 5,002 entities; add limit N",
      "the first 2 of 5,001",
      "more changes; watch one field"
    )
    contains(out, 'é"… (10,000 bytes)', "… 99,900 more")
    assert.is_true(#out < 16000)
  end)

  it("prints no byte that a terminal would obey", function()
    local nasty = [["\27[2J\r\n\0\194\155\255\226\128\174é"]]
    local out, problems = piped(
      ("watch 1\nworld:set(1, 'Hero', { name = %s })\nshow 1\nlist Hero\n{ [%s] = 1 }\nerror(%s)\n"):format(
        nasty,
        nasty,
        nasty
      )
    )
    assert.equal(4, select(2, out:gsub([["\x1b%[2J\r\n\x00\xc2\x9b\xff\xe2\x80\xaeé"]], "")))
    assert.not_matches("[^\n -~]", (problems:gsub("é", "")))
  end)
end)
