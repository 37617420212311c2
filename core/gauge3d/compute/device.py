"""What a metric needs from a device, besides the array operators that NumPy and torch share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from gauge3d.compute.kernel import Array, Kernel


class Device(ABC):
    name: str
    width: int  # Items in a packet; see `lanes`.
    searches: int  # How many work items to launch where each needs scratch as large as its input.

    def packets(self, items: int) -> int:
        return -(-items // self.width)

    @abstractmethod
    def launch(self, kernel: Kernel, count: int, *arguments: Any) -> None:
        """Run `kernel(item, *arguments)` for each item in `range(count)`, in any order."""

    @abstractmethod
    def empty(self, shape: int | tuple[int, ...], dtype: type) -> Array:
        """An uninitialised array of a NumPy type."""

    @abstractmethod
    def upload(self, array: NDArray[Any]) -> Array:
        """The array on this device. It may share memory with the original."""

    @abstractmethod
    def download(self, array: Array) -> NDArray[Any]: ...

    @abstractmethod
    def concatenate(self, arrays: Sequence[Array]) -> Array: ...

    @abstractmethod
    def take(self, array: Array, rows: Array) -> Array:
        """`array[rows]`, for a vector of row numbers that are not negative."""

    @abstractmethod
    def sort(self, keys: Array) -> tuple[Array, Array]:
        """Stably sort int64 keys that are not negative. Gives the sorted keys and where each was; ruins `keys`."""

    @abstractmethod
    def nonzero(self, flags: Array, most: int | None = None) -> Array:
        """The positions of the true values in a vector, as int64.

        Given a bound on their number, a GPU need not be waited for: it pads them to that many with `len(flags)`.
        """

    def release(self) -> None:  # noqa: B027
        """Give back the memory that is kept for reuse."""

    def zeros(self, shape: int | tuple[int, ...], dtype: type) -> Array:
        array = self.empty(shape, dtype)
        array[...] = 0
        return array
