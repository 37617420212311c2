"""The index's searches as torch operators, which `torch.compile` keeps whole in its graphs.

They run on the device that holds the tensors. An operator takes only tensors and numbers, so a prepared index is
named to it by a ticket.
"""

from functools import cache
from itertools import count
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor

from gauge3d.compute import get_device
from gauge3d.compute.backends.cpu.device import CpuDevice
from gauge3d.compute.device import Device
from gauge3d.compute.threads import thread_count
from gauge3d.errors import DeviceError, InputError
from gauge3d.spatial.batch_search import nearest_rows
from gauge3d.spatial.batches import SortedBatch
from gauge3d.spatial.neighborhoods import NORMAL_NEIGHBORS

_TICKETS = count()
_PREPARED: "WeakValueDictionary[int, Index]" = WeakValueDictionary()


class Index:
    """A batch of clouds in the index's order. `batch` is None if it has no points."""

    def __init__(self, points: Tensor, lengths: Tensor | None) -> None:
        clouds, rows, axes = points.shape
        self.lengths: list[int] = [rows] * clouds if lengths is None else lengths.tolist()
        if wrong := [length for length in self.lengths if not 0 <= length <= rows]:
            raise InputError(f"a length must be from 0 to the {rows} rows that each cloud has, not {wrong[0]}")
        self.batch = None
        if any(self.lengths):
            device = device_of(points)
            padded = (torch.nn.functional.pad(points, (0, 3 - axes)) if axes < 3 else points).detach().contiguous()
            self.batch = SortedBatch(device, padded.numpy() if device.name == "cpu" else padded, self.lengths)

    def issue_ticket(self) -> Tensor:
        """A name for this index, which holds for as long as the index lives."""
        _PREPARED[number := next(_TICKETS)] = self
        return torch.tensor(number, device="cpu")


def device_of(tensor: Tensor) -> Device:
    if tensor.is_cuda:
        return _gpu(tensor.device.index)
    if not tensor.is_cpu:
        raise DeviceError(
            f"gauge3d.losses runs on the CPU and on NVIDIA GPUs, but was given a tensor on {tensor.device}"
        )
    return _cpu(min(torch.get_num_threads(), thread_count()))  # Data loaders and torchrun give each worker one.


@cache
def _cpu(threads: int) -> Device:
    return get_device("cpu") if threads == thread_count() else CpuDevice(threads)


@cache
def _gpu(number: int) -> Device:
    """As for a metric, a GPU must first give the right answer for a small sample."""
    first = get_device("cuda")  # It says what is missing, if anything is.
    from gauge3d.compute.backends.cuda.device import CudaDevice

    device = CudaDevice(number) if number else first
    pair = np.random.default_rng(0).random((2, 1, 300, 3), np.float32)
    own, other = (SortedBatch(device, device.upload(points), [300]) for points in pair)
    expected = np.square(pair[0, 0, :, None].astype(float) - pair[1, 0]).sum(axis=2).argmin(axis=1)
    if not np.array_equal(device.download(nearest_rows(own, other, 1, 2)).ravel(), expected):
        raise DeviceError(f"GPU {number} finds the wrong neighbours in a sample; check the driver", "device_mismatch")
    return device


def _index(points: Tensor, lengths: Tensor | None, ticket: Tensor | None) -> Index:
    prepared = None if ticket is None else _PREPARED.get(int(ticket))
    return prepared or Index(points, lengths)


def _tensor(array: Any) -> Tensor:
    return torch.from_numpy(array) if isinstance(array, np.ndarray) else array


def _neighbors(
    x: Tensor,
    x_lengths: Tensor | None,
    x_ticket: Tensor | None,
    y: Tensor,
    y_lengths: Tensor | None,
    y_ticket: Tensor | None,
    k: int,
    norm: int,
    both: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    """The rows of x's neighbours in y; with `both`, those of y's in x; and which pairs of clouds are finite."""
    first, second = _index(x, x_lengths, x_ticket).batch, _index(y, y_lengths, y_ticket).batch
    finite = x.new_ones(len(x), dtype=torch.bool)
    for batch in filter(None, (first, second)):
        finite &= _tensor(batch.grids.finite)
    if first is None or second is None:
        return *_no_neighbors(x, x_lengths, x_ticket, y, y_lengths, y_ticket, k, norm, both)[:2], finite
    forward = _tensor(nearest_rows(first, second, k, norm))
    backward = _tensor(nearest_rows(second, first, k, norm)) if both else forward.new_zeros((len(y), 0, k))
    return forward, backward, finite


def _no_neighbors(x: Tensor, _: Any, __: Any, y: Tensor, *rest: Any) -> tuple[Tensor, Tensor, Tensor]:
    k, _, both = rest[2:]
    shapes = (x.shape[0], x.shape[1], k), (y.shape[0], y.shape[1] if both else 0, k)
    forward, backward = (x.new_zeros(shape, dtype=torch.int64) for shape in shapes)
    return forward, backward, x.new_ones(x.shape[0], dtype=torch.bool)


def _normals(points: Tensor, lengths: Tensor | None, ticket: Tensor | None) -> Tensor:
    """Estimated as for the metric D2. Their signs are arbitrary."""
    index = _index(points, lengths, ticket)
    if few := [length for length in index.lengths if 0 < length < NORMAL_NEIGHBORS]:
        raise InputError(
            f"estimating normals takes {NORMAL_NEIGHBORS} points, but a reference has {few[0]}; give its normals",
            "cloud_too_small",
        )
    # A compiled graph may write over what an operator gives it, and a prepared index keeps its normals.
    return _tensor(index.batch.normals()).clone() if index.batch else _no_normals(points)


def _no_normals(points: Tensor, *_: Any) -> Tensor:
    return points.new_zeros((points.shape[0], points.shape[1], 3), dtype=torch.float32)


def _define(name: str, function: Any, shapes: Any) -> Any:
    """With `torch.library.custom_op`, the first call would import torch's compiler, which takes seconds."""
    schema = torch.library.infer_schema(function, mutates_args=())
    torch.library.define(f"gauge3d::{name}", schema, tags=(torch.Tag.cudagraph_unsafe,))
    torch.library.impl(f"gauge3d::{name}", "default", function)
    torch.library.register_fake(f"gauge3d::{name}", shapes)
    return getattr(torch.ops.gauge3d, name).default


find_neighbors = _define("find_neighbors", _neighbors, _no_neighbors)
estimate_normals = _define("estimate_normals", _normals, _no_normals)
