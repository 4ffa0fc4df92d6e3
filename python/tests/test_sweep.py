import os
import signal
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, program
from pandas.testing import assert_frame_equal

import neap

FIRE = ROOT / "samples/forest_fire.lua"
ECHO = """
  local number, label, on = world:param("number", 0), world:param("label", ""), world:param("on", false)
  assert(number >= 0, "too low")
  world:metric("third", function() return number / 3 end)
  world:metric("said", function() return "=" .. label end)
  world:metric("off", function() return not on end)
"""
WAITING = """
  if world:param("number", 0) == 2 then
    io.open("waiting", "w"):close()
    while not require("lfs").attributes "go" do require("ffi").C.usleep(1000) end
  end
"""
WAITING = 'require("ffi").cdef "int usleep(unsigned);"' + WAITING


def test_returns_the_rows_of_neap_sweep():
    program("sweep", FIRE, "--set=side=20", "--set=density=0.5,0.7", "--repeat=2", "--every=5", "--csv=own.csv")
    frame = neap.sweep(FIRE, params={"side": 20, "density": np.array([0.5, 0.7])}, repeat=2, every=5)
    assert_frame_equal(frame, pd.read_csv("own.csv", float_precision="round_trip"))
    row = frame.iloc[-1]
    with neap.World(FIRE, seed=row["seed"], params={"side": 20, "density": row["density"]}) as world:
        world.step(600)
        assert world.measure() == row["tick":].iloc[1:].to_dict()


def test_keeps_numbers_and_text_as_they_are(script):
    labels = ["a,b", "1:5:1", "back\\", "-x", "'=1", "NA", "nan", "", "007", 'say "é"\n']
    frame = neap.sweep(script(ECHO), {"number": 0.1 + 0.2, "label": labels, "on": [True]}, ticks=0)
    assert frame["label"].tolist() == labels
    assert frame["said"].tolist() == ["=" + label for label in labels]
    assert frame[["number", "third", "on", "off"]].iloc[0].tolist() == [0.1 + 0.2, (0.1 + 0.2) / 3, True, False]


def test_keeps_the_text_of_a_design(script):
    frame = neap.sweep(script(ECHO), design=pd.DataFrame({"label": ["007", "1.10"]}), ticks=0)
    assert frame["label"].tolist() == ["007", "1.10"]


def test_takes_a_design_and_writes_tables_and_a_plot(script):
    model = script(ECHO + 'world:component("P", { x = "u8" }) world:spawn { P = {} } world:table("all", { "P" })')
    design = pd.DataFrame({"number": [0.1 + 0.2, 6], "on": [True, False]}, index=[5, 3])
    call = {"design": design, "repeat": 2, "same_seeds": True, "until": 0.05, "csv": "runs.csv"}
    frame = neap.sweep(model, **call, tables={"all": "all.csv"})
    assert frame[["seed", "number", "off", "tick"]].to_numpy().tolist() == [
        [seed, number, off, 3] for number, off in [(0.1 + 0.2, False), (6, True)] for seed in (1, 2)
    ]
    assert pd.read_csv("all.csv")["run"].tolist() == [1, 2, 3, 4]
    assert_frame_equal(neap.sweep(model, **call, tables={"all": "all.csv"}, plot=Path("runs.svg")), frame)
    assert "third" in Path("runs.svg").read_text()


def test_warns_of_runs_that_were_cut_off():
    with pytest.warns(RuntimeWarning, match="^1 of 1 runs hit ticks before the script stopped$"):
        neap.sweep(FIRE, {"side": 20}, ticks=1)


def test_warns_of_failed_runs_and_returns_the_rest(script):
    with pytest.warns(RuntimeWarning, match=r"1 of 2 runs failed.*run 1: model\.lua:3: too low"):
        frame = neap.sweep(script(ECHO), {"number": [-1, 3]}, ticks=1)
    assert (frame["error"].notna().tolist(), frame["third"][1]) == ([True, False], 1)


@pytest.mark.parametrize(
    ("params", "options", "message"),
    [
        ({"number": [-1, -2]}, {}, "every run failed.*too low"),
        ({"numbr": [1]}, {}, '^unknown param "numbr"'),
        ({"number": []}, {}, "has no values"),
        ({}, {"tick": 3}, "^unknown option '--tick'"),
        ({}, {"ticks": -1}, "^--ticks must be"),
    ],
)
def test_raises_what_is_wrong(script, params, options, message):
    with pytest.raises(neap.Error, match=message):
        neap.sweep(script(ECHO), params, **options)


def test_ends_its_runs_on_ctrl_c_shows_a_bar_and_resumes(script, capsys, monkeypatch):
    monkeypatch.setattr(neap._progress, "_DELAY_SECONDS", 0)
    shown = []

    def press():
        while not Path("waiting").exists() or "1/3 [" not in "".join(shown):
            shown.append(capsys.readouterr().err)
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=press, daemon=True).start()
    call = {"script": script(WAITING), "params": {"number": range(1, 4)}, "jobs": 1, "csv": "kept.csv", "deadline": 3}
    with pytest.raises(KeyboardInterrupt):
        neap.sweep(**call, progress=True)
    with pytest.raises(ChildProcessError):
        os.waitpid(-1, os.WNOHANG)
    first = Path("kept.csv.sweep/runs/0/1.jsonl").stat()
    Path("go").touch()
    assert neap.sweep(**call)["number"].tolist() == [1, 2, 3]
    assert Path("kept.csv.sweep/runs/0/1.jsonl").stat().st_mtime_ns == first.st_mtime_ns


def test_says_that_a_design_needs_names(script):
    with pytest.raises(neap.Error, match="columns=names"):
        neap.sweep(script(""), design=np.ones((2, 2)))
