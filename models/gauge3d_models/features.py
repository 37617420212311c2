"""Features by name: which ones a table holds or a model takes, and in what order."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gauge3d_models.catalog import ModelError

Floats = NDArray[np.float64]


class FeatureSet(NamedTuple):
    """Some features of one metric. In a table, they are the columns in this order."""

    metric: str
    names: tuple[str, ...]

    def table(self, columns: Mapping[str, ArrayLike]) -> Floats:
        """(rows, features), from a column or a single value for each name. Other names are ignored."""
        if missing := [name for name in self.names if name not in columns]:
            raise ModelError(f"features must include {missing[0]!r} of {self.metric}")
        return np.column_stack([np.asarray(columns[name], np.float64) for name in self.names])

    def columns(self, table: ArrayLike) -> dict[str, Floats]:
        """The inverse of `table`."""
        return dict(zip(self.names, np.asarray(table, np.float64).T, strict=True))


class Grid(NamedTuple):
    """Features arranged by what they measure, at which scale, and by which coefficient."""

    values: tuple[str, ...]
    scales: tuple[str, ...]
    terms: tuple[str, ...]

    @classmethod
    def of(cls, names: Sequence[str]) -> "Grid":
        """From names such as `luma_high_a` that run through every combination. Any others make a single row."""
        parts = [tuple(name.split("_")) for name in names]
        axes = [tuple(dict.fromkeys(axis)) for axis in zip(*parts, strict=False)]
        return cls(*axes) if len(axes) == 3 and list(product(*axes)) == parts else cls(("",), ("",), tuple(names))

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.values), len(self.scales), len(self.terms)
