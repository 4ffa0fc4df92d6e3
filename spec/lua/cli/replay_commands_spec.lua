local records = require "spec.support.records"
local support = require "spec.support"

local MARKET, new_path = records.MARKET, records.new_path

describe("--record and --replay", function()
  after_each(support.cleanup)

  it("need no other options, take a script that is only saved otherwise, and go with every output", function()
    local folder, text = support.folder() .. "/", support.read(MARKET)
    support.write(folder .. "a.lua", text)
    support.write(folder .. "b.lua", support.as_windows_saves(text))
    support.write(folder .. "c.lua", (text:gsub("sold = 0", "sold = 1")))
    local pack = support.folder "packs" .. "/toll"
    assert(require("lfs").mkdir(pack))
    support.write(
      pack .. "/pack.lua",
      'return { name = "toll", version = "1.0", declare = function(world) world:resource("Toll", { n = "u8" }) end }'
    )
    os.rename(pack:match "^(.*)/", folder .. "packs")
    local function run(code, script, words)
      local list = {}
      for word in words:gsub("@", folder):gmatch "%S+" do
        list[#list + 1] = word
      end
      return support.exits(code, "run", folder .. script, "--threads", "1", unpack(list))
    end
    run(0, "a.lua", "--ticks 3 --seed 9 --set tax=3 --pack toll --save @start")
    local hash = run(0, "a.lua", "--ticks 9 --load @start --pack toll --record @rec --hash --save @end")
    local again, said = run(0, "b.lua", "--replay @rec --hash --csv @csv --save @end2 --picture @p.png --film @f.gif")
    assert.equal(hash, again)
    support.contains(said, "replayed to tick 12 with no difference")
    assert.matches("^tick,mood\n3,0\n.*\n12,0\n$", support.read(folder .. "csv"))
    support.exits(0, "inspect", folder .. "end", folder .. "end2")
    support.contains(select(2, run(1, "c.lua", "--replay @rec")), "another script")
    support.contains(select(2, run(2, "a.lua", "--replay @rec --seed 2")), "leave out --seed")
  end)

  it("end a run whose disk is full with the cause, a good save and a record that replays #nowindows", function()
    local folder = support.folder()
    local line = 'ulimit -f 16; exec "$0" run "$1" --threads 1 --ticks 5000 --record "$2/rec" --save "$2/save"'
    local code, _, said = support.execute { "sh", "-c", line, support.program, MARKET, folder }
    assert.equal(1, code)
    support.contains(said, "can't write", "the world is unharmed", "the run is saved")
    support.contains(select(2, support.exits(0, "run", MARKET, "--replay", folder .. "/rec")), "cut short")
  end)

  it("record what is typed at the prompt, and open it at a tick of a replay", function()
    local path = new_path()
    local function typed(lines, ...)
      local words = { "sh", "-c", 'printf "$0" | "$@"', lines, support.program, "repl", MARKET, "--threads", "1", ... }
      local code, out, said = support.execute(words)
      assert.same({ 0, "" }, { code, said })
      return out
    end
    local lines = "step 2\nset Mayor.mood 5\nstep\nnext\nset 1 Stall.cash 9\nstep\n"
      .. "disable trade\nworld:run('sell', { count = 2 })\nstep\nhash\n"
    local hash = typed(lines, "--record", path):match "(%x+)\n$"
    support.contains(
      typed("step\nworld.res.Mayor.mood\nstep 9\nhash\n", "--replay", path, "--to", "2"),
      "\n5\n",
      "tick 5 is done",
      "the replay is over",
      hash
    )
    local earlier = support.read(path)
    local words = { "sh", "-c", ': | "$@"', "-", support.program, "repl", MARKET, "--record", path }
    local code, _, said = support.execute(words)
    support.contains(said, "is kept as " .. path .. ".old")
    assert.same({ 0, earlier }, { code, support.read(path .. ".old") })
  end)

  it("write no row for a tick that was rolled back", function()
    local script = support.write(
      support.folder() .. "/guess.lua",
      [[return function(world)
        world:resource("In", { n = "u32" })
        world:metric("n", function() return world.res.In.n end)
      end]]
    )
    local world, path = support.world(), new_path()
    world:reload(script)
    world:record(path)
    for tick = 1, 4 do
      local confirmed = world:snapshot()
      world.res.In.n = 99
      world:step(3)
      world:restore(confirmed)
      world.res.In.n = tick
      world:step()
    end
    world:close()
    local function rows(...) return (support.exits(0, "run", script, "--replay", path, "--csv", "-", ...)) end
    assert.equal("tick,n\n0,0\n1,1\n2,2\n3,3\n4,4\n", rows())
    assert.equal("tick,n\n0,0\n2,2\n4,4\n", rows "--every=2")
  end)
end)
