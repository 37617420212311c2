"""Local frames: the covariance of some neighbours, and the eigenvectors of symmetric 3 x 3 matrices."""

from gauge3d.compute import lanes
from gauge3d.compute.kernel import Array, inline
from gauge3d.compute.lanes import Value
from gauge3d.compute.math.elementary import absolute, clear, swap
from gauge3d.compute.math.vec3 import Vec, minus, row, times

# The sizes of the local arrays used here.
MOMENTS = 10  # the sums of xx, yy, zz, yz, xz, xy, x, y, z and 1
FRAME = 9  # three vectors, one after another

_SWEEPS = 8


@inline
def add_moments(moments: Array, weight: Value, offset: Vec) -> None:
    """Count a neighbour at this offset, in the lanes where `weight` is 1 and not in those where it is 0."""
    x, y, z = times(offset, weight)
    terms = x * x, y * y, z * z, y * z, x * z, x * y, x, y, z
    for i in range(9):
        moments[i] += terms[i]
    moments[9] += weight


@inline
def fit_frame(points: Array, centre: Vec, neighbors: Array, first: Value, k: int, moments: Array, frame: Array) -> None:
    """The `principal_frame` of the `k` points that `neighbors` lists from `first` on, or of all if there are fewer."""
    clear(moments, MOMENTS)
    for rank in range(k):
        add_moments(moments, 1.0 if rank < len(points) else 0.0, minus(row(points, neighbors[first + rank]), centre))
    principal_frame(moments, frame)


@inline
def principal_frame(moments: Array, frame: Array) -> None:
    """The axes of the neighbours' covariance, from the least spread, which is the normal, to the most.

    The first three `moments` become the sums of the squared offsets along those axes.
    """
    count = lanes.maximum(moments[9], 1.0)
    for axis in range(3):
        moments[axis] -= moments[6 + axis] * moments[6 + axis] / count
        moments[3 + axis] -= moments[6 + (axis + 1) % 3] * moments[6 + (axis + 2) % 3] / count
    diagonalise(moments, frame)
    sort_axes(moments, frame)


@inline
def diagonalise(matrix: Array, vectors: Array) -> None:
    """Jacobi's method. `matrix` holds xx, yy, zz, yz, xz, xy, of which the first three become the eigenvalues."""
    for i in range(FRAME):
        vectors[i] = 1.0 if i % 4 == 0 else 0.0
    negligible = lanes.f64(0)
    for i in range(6):
        negligible += 1e-17 * absolute(matrix[i])
    for _ in range(_SWEEPS):
        turned = False
        for axis in range(3):
            wanted = absolute(matrix[3 + axis]) > negligible
            if lanes.some(wanted):
                _rotate(matrix, vectors, axis, wanted)
                turned = True
        if not turned:
            break


@inline
def _rotate(matrix: Array, vectors: Array, axis: int, wanted: Value) -> None:
    p, q = (axis + 1) % 3, (axis + 2) % 3
    off, half = matrix[3 + axis], 0.5 * (matrix[q] - matrix[p])
    root = lanes.sqrt(half * half + off * off)
    tangent = lanes.where(wanted & (root > 0), off / (half + lanes.where(half < 0, -root, root)), 0.0)
    cosine = 1.0 / lanes.sqrt(1.0 + tangent * tangent)
    sine = tangent * cosine
    matrix[p] -= tangent * off
    matrix[q] += tangent * off
    matrix[3 + axis] = lanes.where(wanted, 0.0, off)
    _turn(matrix, 3 + q, 3 + p, cosine, sine)
    for i in range(3):
        _turn(vectors, 3 * p + i, 3 * q + i, cosine, sine)


@inline
def _turn(values: Array, a: int, b: int, cosine: Value, sine: Value) -> None:
    values[a], values[b] = cosine * values[a] - sine * values[b], sine * values[a] + cosine * values[b]


@inline
def sort_axes(values: Array, vectors: Array) -> None:
    """Put three values in rising order, and their vectors with them."""
    for step in range(3):
        a = step % 2
        falling = values[a + 1] < values[a]
        swap(values, a, a + 1, falling)
        for i in range(3):
            swap(vectors, 3 * a + i, 3 * a + 3 + i, falling)
