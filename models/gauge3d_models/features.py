"""The names and order of the 45 MS-ISSM features."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

VALUES = ("luma", "chroma", "curvature")
SCALES = ("high", "medium", "low")
COEFFICIENTS = ("a", "b", "c", "d", "omega")
FEATURE_SHAPE = (len(VALUES), len(SCALES), len(COEFFICIENTS))
FEATURE_NAMES = tuple("_".join(parts) for parts in product(VALUES, SCALES, COEFFICIENTS))
