"""The epidemic from Python: one run looked at closely, and then a sweep to a plot. It writes town.png and runs.svg.

python samples/epidemic/study.py
"""

from pathlib import Path

import neap

MODEL = Path(__file__).with_name("epidemic.lua")

with neap.World(MODEL, seed=1, params={"beta": 0.04}) as world:
    print(world.history(20, every=5))
    world.picture("town.png")
    people = world.frame("Person.age", "Health")
    people["contacts"] = world.links("Meets").groupby("source").size()
    print(people.groupby("Health.state", observed=False).mean())

runs = neap.sweep(MODEL, params={"beta": [0, 0.02, 0.04, 0.06, 0.08]}, repeat=10, plot="runs.svg")
print(runs.groupby("beta")["people_recovered"].mean().to_string())
