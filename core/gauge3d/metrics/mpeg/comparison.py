"""Compare clouds as pc_error does, with one neighbour search in each direction for all the errors."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gauge3d.metrics.mpeg.conditions import ColorSpace, Conditions
from gauge3d.metrics.mpeg.direction import Errors, measure, tabulate
from gauge3d.metrics.mpeg.merging import Merged, fits_float32, merge
from gauge3d.metrics.mpeg.normals import Normals, estimated_normals, given_normals, transfer_normals
from gauge3d.metrics.subject import Subject
from gauge3d.spatial.ties import FIRST_FETCH, MOST, Rough, Ties, find_ties

COLOR_PEAKS = {ColorSpace.RGB: (255, 255, 255), ColorSpace.BT709: (1, 1, 1), ColorSpace.YCOCG_R: (255, 511, 511)}
REFLECTANCE_PEAK = 65535


class BothWays(NamedTuple):
    """The errors in each direction."""

    forward: Errors  # each reference point looks in the distorted cloud
    backward: Errors

    @property
    def symmetric(self) -> Errors:
        return Errors(*np.maximum(self.forward, self.backward).tolist())


class Comparer:
    """A merged and indexed reference, with normals if D2 is wanted."""

    def __init__(self, reference: Subject, rules: Conditions, colors: bool, reflectance: bool) -> None:
        self._device, self._rules = reference.device, rules
        self.narrow = fits_float32(reference.cloud)
        self.reference = self.merge(reference, colors, reflectance)
        self._normals: Normals | None = None

    def use_normals(self, carrier: Subject | None, reference: Subject) -> None:
        """Measure D2 too, with the normals of `carrier`, or with estimated ones if that is None."""
        if carrier is None:
            self._normals = estimated_normals(self.reference)
        else:
            self._normals = given_normals(carrier, reference, self.reference, self.narrow, self._rules.merge_normals)

    def merge(self, subject: Subject, colors: bool, reflectance: bool) -> Merged:
        return merge(subject, self.narrow, self._rules.duplicates, colors, reflectance)

    def point_errors(self, source: Merged, target: Merged) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
        """At each source point: the squared errors but for D2, in the columns of `Errors`; and the nearest target."""
        device, rules = self._device, self._rules
        ties = self._ties(source, target, MOST)
        table = tabulate(device, source, target, device.empty((0, 3), np.float32), ties, rules, 1)
        return device.download(table), device.download(ties.members[0])

    def compare(self, distorted: Merged, carrier: Subject | None = None) -> BothWays:
        """The distorted cloud takes its normals from the reference, unless a `carrier` of its own is given."""
        device, rules, reference = self._device, self._rules, self.reference
        most = MOST if rules.average_normals else FIRST_FETCH
        forward, backward = self._ties(reference, distorted, most), self._ties(distorted, reference, most)
        own = derived = device.empty((0, 3), np.float32)
        if self._normals is not None:
            own = self._normals.vectors
            if carrier is None:
                derived = transfer_normals(device, self._normals, forward, backward, rules.average_normals)
            else:
                derived = given_normals(carrier, carrier, distorted, self.narrow, rules.merge_normals).vectors
        return BothWays(
            measure(device, reference, distorted, derived, forward, rules),
            measure(device, distorted, reference, own, backward, rules),
        )

    def _ties(self, source: Merged, target: Merged, most: int) -> Ties:
        rough = Rough(source.rough.points, target.rough)
        return find_ties(self._device, source.points, target.index, self._rules.tie_tolerance, most, rough)
