import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
from conftest import ROOT, program, python


def test_the_manuals_examples_print_what_it_says(capsys):
    page, names = (ROOT / "docs/python.md").read_text(), {}
    Path("samples").symlink_to(ROOT / "samples")
    examples = re.findall(r"```python\n(.*?)```\n\n```text\n(.*?)```", page, re.S)
    assert len(examples) == page.count("```python") > 0
    for code, expected in examples:
        exec(code, names)
        assert re.sub(r" +\n", "\n", capsys.readouterr().out) == expected, code
    names["w"].close()


def test_the_recipe_for_simulations_prints_what_it_says():
    shutil.copytree(ROOT / "samples/epidemic", ".", dirs_exist_ok=True)
    page = (ROOT / "docs/simulations.md").read_text()
    ((code, expected),) = re.findall(r"```python\n(.*?)```\n\n```text\n(.*?)```", page, re.S)
    assert python("-c", code) == expected


def test_the_epidemic_goes_from_csv_files_to_the_plot_that_the_shell_gives():
    printed = python(ROOT / "samples/epidemic/study.py")
    betas = "--set=beta=0:0.08:0.02"
    program("sweep", ROOT / "samples/epidemic/epidemic.lua", betas, "--repeat=10", "--csv=own.csv", "--plot=own.svg")
    assert Path("runs.svg").read_text() == Path("own.svg").read_text()
    means = pd.read_csv("own.csv").groupby("beta")["people_recovered"].mean()
    assert means.to_string() in printed
    assert means[0.08] > 10 * means[0]
    assert Path("town.png").read_bytes().startswith(b"\x89PNG")


def test_a_wheel_from_a_git_url_works_in_a_fresh_environment(monkeypatch, tmp_path):
    def run(*words):
        return subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout

    # The sources as they are now, committed or not.
    sources = tmp_path / "José Müller"
    for name in ("cmake", "docs", "engine", "kernels", "lua", "python"):
        shutil.copytree(ROOT / name, sources / name)
    for name in (".gitignore", "CMakeLists.txt", "LICENSE", "pyproject.toml"):
        shutil.copy(ROOT / name, sources)
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "all"]):
        run("git", "-C", sources, "-c", "user.name=test", "-c", "user.email=test@localhost", *words)
    for name in ("PYTHONPATH", "LUA_PATH", "LUA_CPATH", "NEAP_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    # Not optimised, to save time.
    monkeypatch.setenv("SKBUILD_CMAKE_BUILD_TYPE", "None")
    offline = ["--no-index", "--no-cache-dir"]
    run(sys.executable, "-m", "pip", "wheel", *offline, "--no-deps", "--no-build-isolation", "git+" + sources.as_uri())
    shutil.rmtree(sources)

    # Only numpy, pandas, tqdm and pip come from the system's packages.
    home = tmp_path / "été env"
    run(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", home)
    (wheel,) = tmp_path.glob("neap-*-py3-none-*.whl")
    run(home / "bin/python", "-m", "pip", "install", *offline, wheel)
    (licences,) = home.glob("lib/**/neap_home/licences")
    assert "SIL OPEN FONT LICENSE" in (licences / "liberation-fonts.txt").read_text()
    assert "Yann Collet" in (licences / "xxhash.txt").read_text()
    shutil.copy(ROOT / "spec/fixtures/hosted.lua", ".")
    assert "lua 30\nparallel 30\ncompiled 30\nkernel 30\n" in run(home / "bin/neap", "lua", "hosted.lua")
    Path("model.lua").write_text("""return function(world)
      world:component("P", { x = "f32" })
      world:setup(function() world:spawn_many(3, { P = {} }) end)
      world:system { name = "add", write = { "P" }, compile = true, each = function(e) e.P.x = e.P.x + 1 end }
    end""")
    code = """if True:
        import importlib.resources, neap
        w = neap.World("model.lua")
        w.step(2)
        print(w.frame("P")["P.x"].sum(), len(neap.sweep("model.lua", repeat=2, ticks=1)))
        print(importlib.resources.files("neap").joinpath("py.typed").resolve(strict=True))
    """
    results, marker = run(home / "bin/python", "-c", code).splitlines()
    assert results == "6.0 2"
    assert Path(marker).is_relative_to(home)
