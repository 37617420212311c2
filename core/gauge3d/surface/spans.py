"""Which part of a row a triangle reaches, so that a long, slanting one does not cost as much as its box."""

from gauge3d.compute import lanes
from gauge3d.compute.kernel import inline

Point = tuple[float, float]  # column, row


@inline
def _widened(least: float, most: float, p: Point, q: Point, top: float, bottom: float) -> tuple[float, float]:
    """The span, widened to take in the part of an edge that lies between two rows."""
    if max(p[1], q[1]) < top or min(p[1], q[1]) > bottom:
        return least, most
    if abs(q[1]) < abs(p[1]):  # Measured from its nearer end, an edge that runs far away keeps its precision.
        p, q = q, p
    one, other = p[0], q[0]
    if p[1] != q[1]:
        slope = (q[0] - p[0]) / (q[1] - p[1])
        one = p[0] + slope * (min(max(p[1], top), bottom) - p[1])
        other = p[0] + slope * (min(max(q[1], top), bottom) - p[1])
    return min(least, one, other), max(most, one, other)


@inline
def columns_reached(a: Point, b: Point, c: Point, top: int, bottom: int, first: int, last: int) -> tuple[int, int]:
    """Narrow the columns from `first` to `last` to those near the triangle in the rows from `top` to `bottom`."""
    a, b = (lanes.f64(a[0]), lanes.f64(a[1])), (lanes.f64(b[0]), lanes.f64(b[1]))
    c, above, below = (lanes.f64(c[0]), lanes.f64(c[1])), lanes.f64(top - 1), lanes.f64(bottom + 1)
    least, most = _widened(lanes.f64(last + 3), lanes.f64(first - 3), a, b, above, below)
    least, most = _widened(least, most, b, c, above, below)
    least, most = _widened(least, most, c, a, above, below)
    return lanes.i64(max(least - 2, lanes.f64(first))), lanes.i64(min(most + 2, lanes.f64(last)))
