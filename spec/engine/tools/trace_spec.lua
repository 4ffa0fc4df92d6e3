local cjson = require "cjson"
local neap = require "neap"
local support = require "spec.support"

describe("a trace", function()
  after_each(support.cleanup)

  ---Each track's bars by its name, earliest first and an outer one before those inside it.
  local function tracks_of(path)
    local tracks, by_id = {}, {}
    for _, event in ipairs(cjson.decode(support.read(path)).traceEvents) do
      if event.name == "thread_name" then
        by_id[event.tid] = {}
        tracks[event.args.name] = by_id[event.tid]
      elseif event.ph == "X" then
        event.start, event.stop = math.floor(event.ts * 1e3 + 0.5), math.floor((event.ts + event.dur) * 1e3 + 0.5)
        table.insert(by_id[event.tid], event)
      end
    end
    for _, bars in pairs(tracks) do
      table.sort(bars, function(a, b) return a.start < b.start or a.start == b.start and a.stop > b.stop end)
    end
    return tracks
  end

  local function ticks_of(bars, name)
    local ticks = {}
    for _, bar in ipairs(bars) do
      if bar.name == name then ticks[#ticks + 1] = bar.args.tick end
    end
    return ticks
  end

  -- Perfetto drops a bar that overlaps another of its track without lying inside it.
  local function assert_nested(bars)
    local open = {}
    for _, bar in ipairs(bars) do
      while open[1] and open[#open].stop <= bar.start do
        table.remove(open)
      end
      assert.is_true(not open[1] or bar.stop <= open[#open].stop, bar.name)
      open[#open + 1] = bar
    end
  end

  it("has nested bars for ticks, systems, fused groups and sync points, and leaves the hash alone", function()
    local path = support.folder() .. "/trace é.json"
    local function run(...)
      return support.neap("run", "samples/fountain.lua", "--ticks", 5, "--hash", "--threads", 2, ...)
    end
    local code, out = run("--trace", path)
    assert.same({ 0, (select(2, run())) }, { code, out })
    local tracks, fused = tracks_of(path), 0
    for _, name in ipairs { "tick", "sync point" } do
      assert.same({ 1, 2, 3, 4, 5 }, ticks_of(tracks.main, name), name)
    end
    for _, bars in pairs(tracks) do
      assert_nested(bars)
      fused = fused + #ticks_of(bars, "fall + move + splash")
    end
    assert.is_true(fused > 0)
  end)

  it("has a track for each worker, named thread and step, under any name", function()
    local path, odd = support.folder() .. "/trace.json", 'a "b"\\\n\1 é'
    local trace = neap.trace(path)
    local world = support.world { threads = 2, trace = trace }
    world:pack(support.library "meet")
    world:component("Value", { n = "f64" })
    world:spawn_many(2, { Value = {} })
    world:system { name = "meet", kernel = "meet.wait" }
    world:system { name = odd, phase = "post", thread = "audio", run = function() end }
    world:background { name = "cloth", phase = "post", state = { n = "f64" }, step = function() end }
    world:step()
    world:close()
    trace:close()
    local tracks = tracks_of(path)
    assert.same({ 1 }, ticks_of(tracks["worker 1"], "meet"))
    assert.same({ 1 }, ticks_of(tracks.audio, odd))
    assert.same({ 1 }, ticks_of(tracks.cloth, "cloth"))
  end)

  it("goes on through a reload, and ignores what comes after it is closed", function()
    local path = support.folder() .. "/trace.json"
    local trace = neap.trace(path)
    local function script(world)
      world:system { name = "idle", run = function() end }
    end
    local world = support.world({ trace = trace }):use(script)
    world:step()
    world:reload(script)
    world:step()
    trace:close()
    world:step()
    trace:close()
    assert.same({ 1, 2 }, ticks_of(tracks_of(path).main, "idle"))
  end)

  it("is whole after a failure", function()
    local folder = support.folder()
    local script = support.write(folder .. "/a.lua", 'return function(w) w:system { name = "bad", run = error } end')
    assert.equal(1, support.neap("run", script, "--trace", folder .. "/t.json"))
    assert.same({ 1 }, ticks_of(tracks_of(folder .. "/t.json").main, "bad"))
  end)

  it("says why it can't be written", function()
    local no_folder = require("neap.base.platforms").IS_WINDOWS and "No such file" or "Not a directory"
    for path, cause in pairs { ["/dev/full"] = "No space left", ["/dev/null/t.json"] = no_folder } do
      local code, _, problems = support.neap("run", "samples/nbody.lua", "--ticks", 200, "--trace", path)
      assert.equal(1, code)
      assert.matches("can't write the trace " .. path .. ": " .. cause, problems, 1, true)
    end
    support.fails(function() support.world { trace = "t.json" } end, "needs what neap.trace gave")
  end)
end)
