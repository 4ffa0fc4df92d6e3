import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import neap

DATA = """
  world:component("Person", { age = { "u8", default = 30 }, income = "f64", name = "string", rich = "bool" })
  world:component("Health", { state = { "enum", "well", "ill" }, source = "entity" })
  world:component("Numbers", { a = "f32", b = "i8", c = "i16", d = "u16", e = "i32", f = "u32", age = "u8" })
  world:component("Unit", { home = { x = "f32", y = "f32" }, trail = { "i16", count = 3 }, note = "object",
    bag = { "list", of = "string" }, path = { "list", of = { x = "u8" } } })
  world:component("Team", { side = { "enum", "red", "blue" }, rank = "u8" }, { shared = true })
  world:component("Stunned", { left = "u16" }, { sparse = true })
  world:component "Nurse"
  world:prefab("doctor", { Person = { income = 9 }, Nurse = true })
  world:relation("Knows", { weight = "f32" })
  world:index("ages", { key = { "Person.age" } })
  world:grid("Map", { heat = "f32", wall = "bool", soil = { "enum", "mud", "sand" }, sign = "string",
    wind = { "i8", count = 2 } }, { size = { 3, 2 } })
  world:grid("Cave", { rock = "u8" }, { size = { 4, 3, 2 } })
  world:system { name = "age", write = { "Person" }, each = function(e) e.Person.age = e.Person.age + 1 end }
  world:system { name = "warm", over = "Map", write = { "Map" }, each = function(c) c.Map.heat = 10 * c.y + c.x end }
  world:system { name = "aged", phase = "manual", lookup = { "ages" }, run = function(ctx)
    return (ctx:first("ages", ctx.input))
  end }
"""


@pytest.fixture
def w(world):
    return world(DATA)


def test_gives_each_type_its_column(w):
    first = w.spawn({"Person": {"name": "Zoë", "rich": True, "income": 0.1}, "Health": {}})
    second = w.spawn({"Person": {"age": 7}, "Health": {"state": "ill", "source": first}})
    w.spawn({"Person": {}})
    expected = {
        "Person.age": np.array([30, 7], np.uint8),
        "Person.income": [0.1, 0],
        "Person.name": ["Zoë", ""],
        "Person.rich": [True, False],
        "Health.source": pd.array([None, first], "Int64"),
        "Health.state": pd.Categorical(["well", "ill"], ["well", "ill"]),
    }
    assert_frame_equal(w.frame("Person", "Health"), pd.DataFrame(expected, pd.Index([first, second], name="id")))
    assert w.frame("Person", "Health", "Nurse").columns.tolist() == list(expected)
    assert len(w.frame()) == 3


def test_keeps_bytes_that_are_not_utf_8(world):
    w = world(DATA + 'world:spawn { Person = { name = "caf\\233" } }')
    (copy,) = w.spawn(w.frame(["Person.name"]))
    assert w.get(copy, "Person")["name"].encode(errors="surrogateescape") == b"caf\xe9"


def test_gives_groups_arrays_lists_and_objects(w):
    unit = {"home": {"x": 1, "y": 2}, "trail": [3, 4, 5], "bag": ["a"], "path": [{"x": 6}], "note": {"k": [1]}}
    w.spawn({"Unit": unit}), w.spawn({"Unit": {}})
    frame = w.frame("Unit")
    assert frame.iloc[0].to_dict() == {
        **{"Unit.bag": ["a"], "Unit.home.x": 1, "Unit.home.y": 2, "Unit.note": {"k": [1]}, "Unit.path": [{"x": 6}]},
        **{"Unit.trail_1": 3, "Unit.trail_2": 4, "Unit.trail_3": 5},
    }
    assert frame.iloc[1][["Unit.bag", "Unit.note"]].tolist() == [[], None]
    assert w.frame("Unit.home", "Unit.home.x").columns.tolist() == ["Unit.home.x", "Unit.home.y"]
    ids = w.spawn(frame)
    assert_frame_equal(w.frame("Unit").loc[ids].set_axis(frame.index), frame)


def crowd(count):
    random = np.random.default_rng(1)
    columns = {"Numbers.a": random.random(count, "f4"), "Person.income": random.normal(size=count)}
    for name, kind in {"b": "i1", "c": "i2", "d": "u2", "e": "i4", "f": "u4"}.items():
        columns["Numbers." + name] = random.integers(np.iinfo(kind).min, np.iinfo(kind).max, count, kind, True)
    columns["Person.name"] = random.integers(500, size=count).astype(str)
    columns["Person.rich"] = random.random(count) < 0.5
    columns["Team.side"] = pd.Categorical.from_codes(random.integers(2, size=count), ["red", "blue"])
    return pd.DataFrame(columns)


def test_returns_what_was_spawned_across_chunks_shared_values_and_filters(w):
    given = crowd(40000)
    given.index = pd.Index(w.spawn(given))
    for id in given.index[::7]:
        w.add(id, "Stunned", {"left": id % 1000})
    names, is_stunned = given.columns, np.arange(len(given)) % 7 == 0
    assert_frame_equal(w.frame(*names).sort_index(), given)
    assert_frame_equal(w.frame(*names, without="Stunned").sort_index(), given[~is_stunned])
    chosen = w.frame(*names, "Stunned", where=["Numbers.b > 0", "Team.side == blue"]).sort_index()
    assert (chosen.pop("Stunned.left") == chosen.index % 1000).all()
    assert_frame_equal(chosen, given[is_stunned & (given["Numbers.b"] > 0) & (given["Team.side"] == "blue")])
    assert w.count("Stunned", where="Team.side == blue") == (given["Team.side"][is_stunned] == "blue").sum()


def test_spawns_the_world_that_lua_would(world):
    own = world(DATA)
    own.spawn(pd.DataFrame({"age": [1, 2], "state": ["ill", "well"]}), "Person", "Health", "Nurse")
    setup = """world:setup(function()
      world:spawn { Person = { age = 1 }, Health = { state = "ill" }, Nurse = true }
      world:spawn { Person = { age = 2 }, Health = {}, Nurse = true }
    end)"""
    assert own.hash() == world(DATA + setup).hash()
    assert own.run("aged", 2) == own.frame("Person").index[1]


def test_spawns_from_a_prefab_and_leaves_defaults_in_gaps(w):
    given = {"Person.age": [None, 5], "Person.name": ["a", None], "Person.rich": [None, True], "Numbers.a": [None, 1]}
    ids = w.spawn(pd.DataFrame(given, index=["x", "y"]), "doctor")
    assert w.get(ids["x"], "Person") == {"age": 30, "income": 9, "name": "a", "rich": False}
    assert w.get(ids["y"], "Person") == {"age": 5, "income": 9, "name": "", "rich": True}
    assert np.isnan(w.get(ids["x"], "Numbers")["a"])
    assert w.get(ids["x"], "Nurse") == {}
    assert w.spawn(pd.DataFrame({"Person.name": []})).empty


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        (
            "Person.age",
            [1, 256],
            "row 'b' of column 'Person.age': Person.age takes a whole number from 0 to 255, not 256",
        ),
        ("Person.age", [1, 1.5], "not 1.5"),
        ("income", [1, "2"], "row 'b' of column 'income': Person.income takes a number, not '2'"),
        ("income", pd.to_datetime(["2020", "2021"]), "takes a number"),
        ("Numbers.a", [1, 1e39], "fits an f32"),
        ("rich", [1, 2], "takes true or false, not 2"),
        ("name", ["a", 3], "takes a string, not 3"),
        ("Health.state", ["well", "il"], "row 'b' .* takes one of well, ill, not 'il'"),
        ("Health.source", [1, -1], "takes an id"),
        ("Unit.bag", [["a"], [1]], "Unit.bag takes a string"),
        ("age", [1, 2], "could be several fields.*Person.age, Numbers.age"),
        ("height", [1, 2], "the column 'height' is no field"),
        ("Persons.age", [1, 2], 'did you mean "Person"'),
    ],
)
def test_spawns_nothing_if_a_value_does_not_fit(w, column, values, message):
    with pytest.raises(neap.Error, match=message):
        w.spawn(pd.DataFrame({column: values}, index=["a", "b"]), "Person", "Numbers")
    assert w.count() == 0


@pytest.mark.parametrize(
    ("name", "message"),
    [("Persn", 'did you mean "Person"'), ("Person.ag", 'mean "age"'), ("Map", "grid"), ("Unit.path.x", "in a list")],
)
def test_names_what_a_frame_cannot_have(w, name, message):
    with pytest.raises(neap.Error, match=message):
        w.frame(name)


def test_gives_links_the_columns_of_a_frame_and_takes_them_back(world):
    w = world("""
      local fields = { sort = { "enum", "a", "b" }, via = { "entity", count = 2 }, size = "f32" }
      world:relation("Road", fields)
      world:component("Town", fields)
    """)
    first, second = w.spawn({"Town": {}}), w.spawn({"Town": {}})
    w.relate([first], "Road", [second], {"sort": "b", "via_2": first, "size": 2})
    values = w.links("Road").drop(columns=["source", "target"])
    assert list(values.dtypes) == list(w.frame("Town").dtypes)
    w.relate([second], "Road", [first], values)
    assert w.links("Road")["Road.via_2"].tolist() == [first, first]


def test_makes_and_lists_links(w):
    ids = w.spawn(pd.DataFrame(index=["a", "b", "c"]), "Nurse")
    edges = pd.DataFrame({"from": ["a", "b"], "to": ["c", "c"], "weight": [0.5, 2]}, index=[7, 9])
    with pytest.raises(neap.Error, match="position 1 has the id nan"):
        w.relate(edges["from"].map(ids.drop("b")), "Knows", edges["to"].map(ids))
    assert w.links("Knows").empty
    w.relate(ids[edges["from"]], "Knows", ids[edges["to"]], edges[["weight"]])
    w.relate(ids["c"], "Knows", ids["a"], {"weight": 3})
    assert w.links("Knows").to_dict("list") == {"source": [1, 2, 3], "target": [3, 3, 1], "Knows.weight": [0.5, 2, 3]}


def test_indexes_a_grid_by_y_and_then_x(w):
    w.step()
    assert w.grid("Map.heat").tolist() == [[0, 1, 2], [10, 11, 12]]
    assert w.grid("Map.heat").dtype == np.float32
    with pytest.raises(neap.Error, match=r"name one of Map\.heat"):
        w.grid("Map")
    with pytest.raises(neap.Error, match=r"shape \(2, 3\), with x after y, not \(3, 2\)"):
        w.set_grid("Map.heat", np.zeros((3, 2)))


@pytest.mark.parametrize(
    ("path", "cells"),
    [
        ("Map.wall", np.eye(2, 3, dtype=bool)),
        ("Map.soil", np.array([["sand", "mud", "mud"], ["mud", "mud", "sand"]])),
        ("Map.sign", np.array([["a", "", "é"], ["a", "b", ""]], object)),
        ("Map.wind", np.arange(-6, 6, dtype="i1").reshape(2, 3, 2)),
        ("Cave", np.asfortranarray(np.arange(24, dtype="u1").reshape(2, 3, 4))),
    ],
)
def test_returns_the_grid_that_was_set(w, path, cells):
    w.set_grid(path, cells)
    np.testing.assert_array_equal(w.grid(path), cells, strict=True)


def test_keeps_frames_and_arrays_apart_from_the_world(w):
    w.spawn(pd.DataFrame({"Person.age": [1, 2]}))
    w.set_grid("Map.heat", 5)
    before, changed, heat = w.frame("Person"), w.frame("Person"), w.grid("Map.heat")
    changed.iloc[0, 0] = 99
    w.step()
    assert w.frame("Person.age")["Person.age"].tolist() == [2, 3]
    w.close()
    assert (before["Person.age"].tolist(), heat.sum()) == ([1, 2], 30)


def test_gives_a_declared_table(world):
    w = world(DATA + 'world:table("t", { "Person.name", half = function(e) return e.Person.age / 2 end, last = true })')
    assert w.table("t").columns.tolist() == ["id", "Person.name", "half"]
    w.spawn(pd.DataFrame({"name": ["007", "=1", "a,\n"], "age": [1, 2, 3]}), "Person")
    assert w.table("t").to_numpy().tolist() == [[1, "007", 0.5], [2, "=1", 1], [3, "a,\n", 1.5]]
    w.spawn(pd.DataFrame({"name": ["nan", ""]}), "Person")
    assert w.table("t")["Person.name"].tolist() == w.frame("Person.name")["Person.name"].tolist()
    with pytest.raises(neap.Error, match='did you mean "t"'):
        w.table("tt")


def test_takes_names_in_another_case(w):
    w.spawn(pd.DataFrame({"Age": [3], "STATE ": ["Ill"]}), "Person", "Health")
    assert w.frame("Person.age", "Health.state").to_numpy().tolist() == [[3, "ill"]]


def test_says_how_to_link_by_name(w):
    ids = w.spawn(pd.DataFrame({"age": [3, 4]}, index=["a", "b"]), "Person")
    edges = pd.DataFrame({"source": ["a"], "target": ["b"]})
    with pytest.raises(neap.Error, match=r"as in ids\[edges.source\]"):
        w.relate(edges.source, "Knows", edges.target)
    w.relate(ids[edges.source], "Knows", ids[edges.target])
    assert w.links("Knows")[["source", "target"]].to_numpy().tolist() == [[ids["a"], ids["b"]]]
