"""Sweeps. The `neap` program does them, so that each run has a process of its own."""

import math
import os
import re
import signal
import subprocess
import tempfile
import time
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from . import _csv
from ._lua import PROGRAM, Error
from ._progress import Progress
from ._world import Names, StrPath, listed

_POLL_SECONDS = 0.2


def _text(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if not isinstance(value, str | int | float | np.number):
        raise TypeError(f"a sweep can't be given {value!r}; use numbers, strings and booleans")
    return str(value)


def _axis(name: str, given: object) -> list[Any]:
    values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not values:
        raise Error(f'the param "{name}" has no values')
    return values


def _wait(process: subprocess.Popen[bytes], runs: Path, bar: Progress) -> None:
    pause = _POLL_SECONDS
    while True:
        try:
            process.wait(pause)
            return
        except subprocess.TimeoutExpired:
            if bar.is_due:
                began = time.monotonic()
                bar.show(sum(name.endswith(".jsonl") for _, _, names in os.walk(runs) for name in names))
                pause = max(_POLL_SECONDS, 10 * (time.monotonic() - began))


def _execute(words: list[str], csv: Path, bar: Progress) -> tuple[int, str]:
    """The program's exit code and its messages. It never outlives the call."""
    with tempfile.TemporaryFile() as log, bar:
        with subprocess.Popen([PROGRAM, "sweep", *words], stdin=subprocess.DEVNULL, stderr=log) as process:
            try:
                _wait(process, Path(f"{csv}.sweep", "runs"), bar)
            finally:
                process.send_signal(signal.SIGINT)
                process.wait()
        log.seek(0)
        said = log.read().decode(errors="replace")
    # A wrong option's message follows the usage.
    return process.returncode, re.sub(r"(?m)^neap: ", "", said[max(0, said.find("neap: ")) :]).strip()


def sweep(
    script: StrPath,
    params: Mapping[str, Any] | None = None,
    *,
    repeat: int = 1,
    csv: StrPath | None = None,
    design: pd.DataFrame | StrPath | None = None,
    tables: Mapping[str, StrPath] | None = None,
    packs: Names = (),
    progress: bool | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Runs a script for each combination of the params' values, and returns the rows of the sweep's CSV.

    `options` are those of `neap sweep`, such as `ticks=100`, `every=10`, `same_seeds=True` and `plot="sweep.svg"`.
    With `csv`, the same call resumes a sweep that was interrupted.
    """
    axes = {name: _axis(name, given) for name, given in (params or {}).items()}
    if isinstance(design, np.ndarray):
        raise Error("a design must name its params; give pandas.DataFrame(sample, columns=names)")
    words = [f"--repeat={repeat}", *(f"--pack={name}" for name in listed(packs))]
    for name, values in axes.items():
        words.append(f"--set={name}=" + ",".join(re.sub(r"[,:\\]", r"\\\g<0>", _text(value)) for value in values))
    words += [f"--table={name}={os.fspath(path)}" for name, path in (tables or {}).items()]
    for key in ("compile", "native"):
        if key in options:
            options["no_" + key] = not options.pop(key)
    for key, value in options.items():
        option = "--" + key.replace("_", "-")
        if value is True:
            words.append(option)
        elif value is not None and (value is not False or key == "deadline"):
            words += [f"{option}={_text(part)}" for part in _axis(key, value)]
    runs = repeat * math.prod(len(values) for values in axes.values())
    columns = [*axes.items(), *(design.items() if isinstance(design, pd.DataFrame) else ())]
    texts = [str(name) for name, values in columns if all(isinstance(value, str) for value in values)]

    with tempfile.TemporaryDirectory() as folder:
        if isinstance(design, pd.DataFrame):
            design.to_csv(Path(folder, "design.csv"), index=False)
            design = Path(folder, "design.csv")
        if design is not None:
            words.append(f"--design={os.fspath(design)}")
            runs *= max(1, len(Path(design).read_bytes().splitlines()) - 1)
        output = Path(folder, "sweep.csv") if csv is None else Path(csv)
        words += [f"--csv={output}", "--", os.fspath(script)]
        code, said = _execute(words, output, Progress(runs, "run", progress))
        has_failures = code == 1 and "the CSV's error column says why" in said
        if (code and not has_failures) or "the CSV waits for other shards" in said:
            raise Error(said or f"the sweep ended with the code {code}")
        frame = _csv.read(output, texts)

    if has_failures:
        failed = frame[frame["error"].notna()]
        first = f"run {failed['run'].iloc[0]}: {failed['error'].iloc[0]}"
        if len(failed) == frame["run"].nunique():
            raise Error(f"every run failed; {first}")
        message = f"{len(failed)} of {frame['run'].nunique()} runs failed, as the column 'error' shows; {first}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    for cutoff in re.findall(r"[\d,]+ of [\d,]+ hit --\w+ before [^;\n]+", said):
        warnings.warn(cutoff.replace(" hit", " runs hit").replace("--", ""), RuntimeWarning, stacklevel=2)
    return frame
