"""The settings of MPEG's pc_error. The defaults are those of the common test conditions."""

from enum import IntEnum
from typing import NamedTuple

from gauge3d.spatial.ties import Tolerance


class Duplicates(IntEnum):
    KEEP = 0
    FIRST = 1
    AVERAGE = 2


class TiedColor(IntEnum):
    """Which colour stands for a set of tied neighbours."""

    FIRST = 0
    MEAN = 1
    WEIGHTED_MEAN = 2
    CLOSEST = 3
    FARTHEST = 4


class ColorSpace(IntEnum):
    RGB = 0
    BT709 = 1
    YCOCG_R = 8


class Conditions(NamedTuple):
    duplicates: Duplicates = Duplicates.AVERAGE
    tied_color: TiedColor = TiedColor.MEAN
    average_normals: bool = True
    color_space: ColorSpace = ColorSpace.BT709
    tie_tolerance: Tolerance = Tolerance(1e-8, 1e-8)
    merge_normals: bool = False  # whether averaged duplicates have the mean of their normals, or else the first one


# In pc_error, points under 1e-4 apart tie even with an exact match, so that a fine cloud differs from itself.
CLOUD_CONDITIONS = Conditions(tie_tolerance=Tolerance(1e-8, at_zero=0.0))
# Only equal distances tie, in any unit. In effect that is mmetric's rule, whose tolerance is 1e-20.
MESH_CONDITIONS = Conditions(tie_tolerance=Tolerance(), merge_normals=True)
