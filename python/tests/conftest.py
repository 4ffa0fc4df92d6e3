import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import neap

ROOT = Path(__file__).resolve().parents[2]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT / "build/python")}


def python(*words, **options):
    """What another Python prints."""
    done = subprocess.run([sys.executable, *words], env=ENVIRONMENT, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def program(*words):
    return subprocess.run([ROOT / "build/neap", *words], stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def script():
    """Writes model.lua from the body of its function."""

    def write(body):
        Path("model.lua").write_text(f"return function(world) {textwrap.dedent(body)}\nend\n")
        return "model.lua"

    return write


@pytest.fixture
def world(script):
    """Makes worlds from such bodies, and closes them after the test."""
    made = []

    def make(body, **options):
        made.append(neap.World(script(body), **options))
        return made[-1]

    yield make
    for each in made:
        each.close()
