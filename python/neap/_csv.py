"""Reading the CSV that Neap writes."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import pandas as pd

# Neap puts an apostrophe before text that a spreadsheet would take for a formula.
_FORMULA = r"^'(?=[\s']*[=+\-@])"


def read(source: Path | IO[bytes], texts: Iterable[str] = ()) -> pd.DataFrame:
    """`texts` are the columns that stay text, whatever they look like."""
    frame = pd.read_csv(
        source,
        converters=dict.fromkeys(texts, str),
        keep_default_na=False,
        na_values=["", "nan"],
        float_precision="round_trip",
        low_memory=False,
        encoding_errors="replace",
    )
    return frame.replace(_FORMULA, "", regex=True).rename(columns=lambda name: re.sub(_FORMULA, "", name))
