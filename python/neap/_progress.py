"""The bar that long work shows on stderr."""

import sys
import time
from types import TracebackType
from typing import Any

from tqdm import tqdm

_DELAY_SECONDS = 1.0


class Progress:
    """With `wanted` None, it shows on a terminal and in a notebook. Short work never makes a bar."""

    def __init__(self, total: int, unit: str, wanted: bool | None) -> None:
        self._total, self._unit, self._wanted = total, unit, wanted
        self._began = time.monotonic()
        self._bar: tqdm[Any] | None = None

    @property
    def is_due(self) -> bool:
        if time.monotonic() - self._began < _DELAY_SECONDS:
            return False
        if self._wanted is None:
            self._wanted = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        return self._wanted

    def show(self, done: int) -> None:
        if self._bar is not None:
            self._bar.update(done - self._bar.n)
        elif done < self._total and self.is_due:
            self._bar = tqdm(total=self._total, initial=done, unit=self._unit, miniters=0, leave=False)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, kind: object, problem: object, trace: TracebackType | None) -> None:
        if self._bar is not None:
            self._bar.close()
