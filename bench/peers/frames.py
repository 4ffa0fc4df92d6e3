"""Times the Python package for groups/python.lua. Each line has a label, two times in seconds, and any target."""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import neap

ROWS, ROUNDS = 10**6, 15
SCRIPT = """return function(world)
  world:component("Position", { x = "f32", y = "f32" })
  world:component("Person", { age = "u8", income = "f64", rich = "bool" })
  world:component("Health", { state = { "enum", "well", "ill" }, source = "entity" })
  world:component("Home", { town = "string" })
  world:grid("Map", { heat = "f32" }, { size = { 1000, 1000 } })
end"""


def compare(label, ours, theirs, target="", rounds=ROUNDS):
    seconds = {ours: [], theirs: []}
    for _ in range(rounds):
        for run, times in seconds.items():
            start = time.perf_counter()
            run()
            times.append(time.perf_counter() - start)
    print(label, *map(statistics.median, seconds.values()), target, sep="\t")


def compare_frame(label, *names):
    frame = world.frame(*names).reset_index()
    columns = [column.array for _, column in frame.items()]
    compare(label, lambda: world.frame(*names), lambda: [column.copy() for column in columns], 3)


random = np.random.default_rng(1)
people = pd.DataFrame({name: random.random(ROWS) for name in ("Position.x", "Position.y", "Person.income")})
people["Person.age"], people["Person.rich"] = random.integers(100, size=ROWS), random.random(ROWS) < 0.5
people["Health.state"] = pd.Categorical.from_codes(random.integers(2, size=ROWS), ["well", "ill"])
people["Home.town"] = random.integers(1000, size=ROWS).astype(str)

with tempfile.TemporaryDirectory() as folder:
    script = Path(folder, "people.lua")
    script.write_text(SCRIPT)
    world = neap.World(script)
    world.spawn(people)
    compare_frame("A frame of 1M rows / a copy of its columns: 2 floats", "Position")
    compare_frame("The same: numbers, a bool, an enum and an id", "Position", "Person", "Health")
    compare_frame("The same: a string, of 1,000", "Home")
    heat = world.grid("Map.heat")
    compare("A grid of 1M cells / a copy", lambda: world.grid("Map.heat"), heat.copy)
    compare("Spawning 1M rows / a copy of the frame", lambda: neap.World(script).spawn(people), people.copy, rounds=3)
