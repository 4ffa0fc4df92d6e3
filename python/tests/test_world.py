import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, program, python

import neap

WOLVES = ROOT / "samples/wolves.lua"
COUNTING = """
  world:resource("Game", { score = "i32", name = "string", mode = { "enum", "easy", "hard" }, boss = "entity",
    home = { x = "f64", y = "f64" }, bag = { "list", of = "u8" } })
  world:event("Bonus", { points = "i32" })
  world:event("Ticked", { tick = "u32" })
  world:system { name = "count", write = { "Game" }, consume = { "Bonus" }, emit = { "Ticked" }, run = function(ctx)
    for bonus in ctx:events "Bonus" do ctx.res.Game.score = ctx.res.Game.score + bonus.points end
    ctx:emit("Ticked", { tick = ctx.tick })
    if ctx.tick == 100 then ctx:stop() end
  end }
  world:system { name = "echo", phase = "manual", run = function(ctx) return ctx.input end }
  world:metric("twice", function() return 2 * world.tick end)
  world:metric("none", function() return nil end)
  world:component("Cat", { tame = "bool" })
  world:metric("tame", { count_by = "Cat.tame" })
"""
SLOW = """
  local first = world:param("first", 1)
  world:system { name = "wait", run = function(ctx)
    if ctx.tick == first then io.open("slow", "w"):close() end
    if ctx.tick >= first then require("ffi").C.usleep(5000) end
  end }
  require("ffi").cdef "int usleep(unsigned);"
"""


@pytest.mark.parametrize("threads", [1, 2, 8])
def test_has_the_hash_of_neap_run_also_through_a_save(threads):
    expected = program("run", WOLVES, "--seed=7", "--set=steps=50", "--ticks=20", "--hash", "--quiet").split()[-1]
    with neap.World(WOLVES, seed=7, params={"steps": 50}, threads=threads) as world:
        world.step(8)
        world.frame("Position", "Energy"), world.grid("Grass.wait"), world.measure(), world.picture()
        world.save("8.neap")
        world.step(12)
        assert (world.hash(), world.tick, world.seed) == (expected, 20, 7)
    with neap.World(WOLVES, load=Path("8.neap"), threads=threads) as world:
        world.step(12)
        assert world.hash() == expected


def test_has_the_engines_version():
    assert program("--version").split()[1] == neap.__version__


def test_steps_until_the_script_stops(world):
    w = world(COUNTING, dt=0.5)
    assert (w.step(), w.step(0), w.step(np.int64(9)), w.stopped, w.time) == (1, 0, 9, False, 5)
    assert (w.step(1000), w.stopped) == (90, True)
    assert (w.step(), w.stopped) == (1, False)


def test_gives_metrics_in_their_order_and_by_tick(world):
    w = world(COUNTING)
    w.step(3)
    assert list(w.measure().items()) == [("twice", 6), ("none", None), ("tame_false", 0), ("tame_true", 0)]
    assert w.history(20, every=10)["twice"].to_dict() == {3: 6, 10: 20, 20: 40, 23: 46}
    assert w.history(1000, every=70).index.tolist() == [23, 70, 100]


def test_reads_and_writes_resources(world):
    res = world(COUNTING).res
    res.Game.score += 3
    res["Game"]["home"]["x"] = 0.1
    res.Game = {"name": "é\0\udcff", "mode": "hard", "bag": np.array([1, 2])}
    res.Game.bag += (3,)
    fields = {"bag": (1, 2, 3), "boss": None, "home": {"x": 0.1, "y": 0}, "mode": "hard", "name": "é\0\udcff"}
    assert res == {"Game": fields | {"score": 3}}
    assert ("Game" in res, "Gmae" in res, hasattr(res.Game, "scores")) == (True, False, False)
    with pytest.raises(neap.Error, match='did you mean "score"'):
        res.Game.scores = 1
    with pytest.raises(neap.Error, match='did you mean "Game"'):
        res.Gmae.score = 1


def test_cancels_delayed_events_by_their_values_or_all(world):
    w = world(COUNTING, dt=1)
    for points, after in (5, 2), (7, 2), (100, 9):
        w.emit("Bonus", {"points": points}, after=after)
    w.cancel("Bonus", {"points": 5})
    w.step(4)
    assert w.res.Game.score == 7
    w.cancel("Bonus")
    w.step(10)
    assert w.res.Game.score == 7


def test_emits_events_and_lists_those_of_a_whole_step(world):
    w = world(COUNTING, dt=1)
    w.emit("Bonus", {"points": 5})
    w.emit("Bonus", {"points": 7}, after=3)
    w.step()
    assert w.res.Game.score == 5
    w.step(50)
    assert w.res.Game.score == 12
    assert w.events("Ticked") == [{"tick": tick} for tick in range(2, 52)]


def test_passes_values_both_ways_exactly(world):
    w = world(COUNTING)
    value = {"list": [0.1 + 0.2, 2**53, -1e300, True, "", [1, {2: "two"}]], "inf": float("inf")}
    assert w.run("echo", value) == value
    assert np.isnan(w.run("echo", np.frombuffer(b"\xff" * 8)[0]))
    with pytest.raises(TypeError, match="can't be given a set"):
        w.run("echo", [{1}])
    value["list"].append(value)
    with pytest.raises(neap.Error, match="nest over 100 deep"):
        w.run("echo", value)
    assert w.run("echo", 1) == 1


@pytest.mark.parametrize(
    ("body", "options", "message"),
    [
        ("world:component 3", {}, r"^model\.lua:1: "),
        ('world:param("beta", 1)', {"params": {"betta": 2}}, 'unknown param "betta"; did you mean "beta"'),
        ("", {"thread": 2}, 'did you mean "threads"'),
        ("", {"packs": "nowhere"}, "nowhere"),
        ("world:setup(function() os.exit(0) end)", {}, r"model\.lua:1: os.exit would end Python"),
    ],
)
def test_raises_what_goes_wrong_in_loading(world, body, options, message):
    with pytest.raises(neap.Error, match=message):
        world(body, **options)


def test_raises_a_failure_and_goes_on_after_a_reload(world, script):
    body = 'world:system { name = "hunt", run = function(ctx) assert(ctx.tick ~= %d, "no sheep") end }'
    w = world(body % 3)
    with pytest.raises(neap.Error, match=r'^model\.lua:1: no sheep \(system "hunt", tick 3\)$'):
        w.step(10)
    script(body % 0)
    w.reload()
    assert (w.step(2), w.tick) == (2, 4)
    with pytest.raises(neap.Error, match="the number of ticks must be a whole number"):
        w.step(-1)


def test_ends_an_endless_loop(world):
    with pytest.raises(neap.Error, match="it hung"):
        world('world:system { name = "spin", run = function() while true do end end }', deadline=0.05).step()


def test_refuses_a_closed_world(world):
    w = world(COUNTING)
    game = w.res.Game
    w.close()
    for use in (w.step, w.hash, w.frame, lambda: game.score):
        with pytest.raises(neap.Error, match="the world is closed"):
            use()
    assert repr(w) == "<neap.World 'model.lua', closed>"


def test_closes_a_world_that_is_dropped_or_left_and_prints_in_order(script):
    script('print "lua" world:on_close(function() print "closed" end)')
    code = "import neap; print(1); neap.World('model.lua'); print(2); w = neap.World('model.lua'); print(3)"
    assert python("-c", code).split() == ["1", "lua", "closed", "2", "lua", "3", "closed"]


def test_keeps_a_world_while_its_resources_are_held(script):
    game = neap.World(script(COUNTING)).res.Game
    gc.collect()
    assert game.score == 0


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_refuses_a_world_after_a_fork(world):
    w = world(COUNTING, threads=2)

    def child():
        with pytest.raises(neap.Error, match="after a fork"):
            w.step()
        w.close()

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(30)
    assert process.exitcode == 0


def test_lets_python_run_during_a_tick(world):
    # The tick ends only once another thread has answered it.
    w = world("""world:system { name = "ask", run = function()
      io.open("asked", "w"):close()
      while not io.open "answered" do end
    end }""")
    with ThreadPoolExecutor() as pool:
        step = pool.submit(w.step)
        while not Path("asked").exists() and not step.done():
            time.sleep(0.001)
        Path("answered").touch()
        assert step.result() == 1


def test_gives_the_same_hashes_on_several_python_threads():
    def final_hash(seed):
        with neap.World(WOLVES, seed=seed, threads=2) as world:
            world.step(20)
            return world.hash()

    with ThreadPoolExecutor(4) as pool:
        hashes = list(pool.map(final_hash, [1, 2, 1, 2]))
    assert hashes == [final_hash(1), final_hash(2)] * 2
    assert hashes[0] != hashes[1]


def press_ctrl_c_once_slow():
    def press():
        while not Path("slow").exists():
            time.sleep(0.001)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=press, daemon=True).start()


def test_stops_between_ticks_on_ctrl_c_also_when_they_have_just_become_slow(world):
    w = world(SLOW, params={"first": 20000}, compile=False)
    press_ctrl_c_once_slow()
    with pytest.raises(KeyboardInterrupt):
        w.step(10**9)
    assert 20000 <= w.tick < 20200
    w.save("whole.neap")
    assert (w.stopped, w.step(2)) == (False, 2)


def test_says_what_a_save_leaves_out(world):
    w = world('local held; world:system { name = "wrap", run = function() held = coroutine.create(print) end }')
    assert w.save("first.neap") == []
    w.step()
    assert w.save("second.neap") == ["not saved: held, which holds a coroutine"]


def test_goes_on_if_the_hosts_own_handler_lets_it(world):
    w, heard = world(SLOW), []
    before = signal.signal(signal.SIGINT, lambda *_: heard.append(w.tick))
    try:
        press_ctrl_c_once_slow()
        assert (w.step(60), w.stopped, len(heard)) == (60, False, 1)
    finally:
        signal.signal(signal.SIGINT, before)


def test_shows_a_bar_for_long_work_in_a_notebook_but_not_in_a_log(world, capsys, monkeypatch):
    w = world(SLOW)
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    w.step(2)
    monkeypatch.setattr(neap._progress, "_DELAY_SECONDS", 0)
    w.step(20, progress=False)
    assert capsys.readouterr().err == ""
    w.step(20)
    assert "/20 [" in capsys.readouterr().err
    monkeypatch.delitem(sys.modules, "ipykernel")
    w.step(20)
    assert capsys.readouterr().err == ""


def test_shows_the_picture_that_neap_run_draws(world):
    program("run", WOLVES, "--ticks=3", "--picture=run.png", "--quiet")
    with neap.World(WOLVES) as w:
        w.step(3)
        shown = [w.picture("own.png")._repr_png_(), w._repr_png_(), Path("own.png").read_bytes()]
    assert shown == [Path("run.png").read_bytes()] * 3
    assert world("")._repr_png_() is None
    with pytest.raises(neap.Error, match="nothing to draw"):
        world("").picture()
