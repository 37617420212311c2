"""A kernel means the same in SIMD lanes as on one GPU thread, or is refused with advice."""

import math
import os
import subprocess
import sys
from types import ModuleType

import numba
import numpy as np
import pytest

from gauge3d.compute import get_device, lanes
from gauge3d.compute.backends.naming import compiled_name
from gauge3d.compute.kernel import Kernel, KernelError, inline
from gauge3d.compute.lanes import WIDTH, where
from gauge3d.compute.math import elementary


def run(body, *arrays, count=1):
    get_device("cpu").launch(Kernel(body, 1), count, *arrays)


@inline
def operate(i, left, right, whole, real):
    a, b = left[i], right[i]
    whole[i, 0], whole[i, 1], whole[i, 2], whole[i, 3] = a // b, a % b, a >> (b & 3), ~lanes.i64(a)
    whole[i, 4], whole[i, 5], whole[i, 6] = a - b < b, lanes.minimum(a - b, b + b), lanes.where(a, 1, 2)
    real[i] = a / b


def in_lanes(packet, left, right, whole, real):
    operate(lanes.ids(packet), left, right, whole, real)


def one_by_one(item, left, right, whole, real):
    operate(item, left, right, whole, real)


@pytest.mark.parametrize(
    "dtypes", [(np.int64, np.int64), (np.int32, np.int64), (np.uint8, np.uint8), (np.uint8, np.int32)]
)
def test_operators_give_in_lanes_what_they_give_on_plain_numbers(dtypes):
    numbers = np.array([-(2**63), -200, -7, -6, -2, -1, 0, 1, 2, 3, 6, 7, 128, 255, 2**31, 2**63 - 1])
    left, right = (own.ravel().astype(dtype) for own, dtype in zip(np.meshgrid(numbers, numbers), dtypes, strict=True))
    wide, plain = ((np.zeros((256, 7), np.int64), np.zeros(256)) for _ in range(2))
    run(in_lanes, left, right, *wide, count=32)
    run(one_by_one, left, right, *plain, count=256)
    np.testing.assert_array_equal(wide[0], plain[0])
    np.testing.assert_array_equal(wide[1], plain[1])
    for a, b, (quotient, remainder) in zip(left.tolist(), right.tolist(), wide[0][:, :2].tolist(), strict=True):
        assert (quotient, remainder) == (divmod(a, b) if b and (a, b) != (-(2**63), -1) else (0, 0))


def any_nonzero(packet, values):
    values[0] = lanes.some(values[lanes.ids(packet)])


def test_an_even_number_is_true():
    run(any_nonzero, values := np.full(8, 2))
    assert values[0] == 1


def branch(packet, values):
    if values[lanes.ids(packet)] > 0:
        values[0] = 1


@inline
def both(value):
    return value > 0 and value < 1


def branch_in_a_helper(packet, values):
    values[lanes.ids(packet)] = both(values[lanes.ids(packet)])


def negation(packet, values):
    values[0] = not values[lanes.ids(packet)] > 0


def builtin_minimum(packet, values):
    values[min(lanes.ids(packet), 3)] = 0


def loop(packet, values):
    for i in range(lanes.ids(packet)):
        values[i] = 0


def float_remainder(packet, values):
    values[lanes.ids(packet)] = values[lanes.ids(packet)] % 2


def library_root(packet, values):
    values[lanes.ids(packet)] = math.sqrt(values[lanes.ids(packet)])


def imported_width(item, values):
    values[item] = WIDTH


def imported_primitive(item, values):
    values[item] = where(True, 1, 2)


def helper_through_its_module(item, values):
    values[item] = elementary.absolute(values[item])


@numba.njit
def jitted(value):
    return value


def foreign_helper(item, values):
    values[item] = jitted(1.0)


@inline
def large_array():
    return lanes.roomy(8, np.float64)


def two_large_arrays(item, values):
    large_array()[0] = large_array()[0]


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        (branch, rf"language.py:{branch.__code__.co_firstlineno + 1}: .*`lanes.where.*`if lanes.some"),
        (branch_in_a_helper, rf"language.py:{both.__code__.co_firstlineno + 2}: .*combine masks with `&`"),
        (negation, "`~`"),
        (builtin_minimum, "lanes.minimum"),
        (loop, "all lanes share a loop"),
        (float_remainder, "take integers"),
        (library_root, "lanes.sqrt"),
        (imported_width, "`WIDTH` differs between devices"),
        (imported_primitive, "`where` differs between devices"),
        (helper_through_its_module, "import `absolute` by name"),
        (foreign_helper, "define it with `@inline`"),
        (two_large_arrays, "room for one"),
    ],
)
def test_a_mistake_is_told_what_to_write(body, advice):
    with pytest.raises(KernelError, match=advice):
        run(body, np.zeros(8))


def test_a_roomy_array_counts_inside_a_helper():
    assert [Kernel(body, 1).is_roomy for body in (two_large_arrays, branch_in_a_helper)] == [True, False]


def module_with(**values):
    module = ModuleType("constants")
    vars(module).update(values)
    return module


@pytest.mark.parametrize(
    ("expression", "make"),
    [
        ("X", np.float32),
        ("X", np.int64),
        ("X[0]", lambda number: (np.uint8(number),)),
        ("X[2000]", lambda number: number * (np.arange(4000) == 2000)),  # Its `repr` leaves that element out.
        ("X.STEP", lambda number: module_with(STEP=number)),
        ("X.inner.STEP", lambda number: module_with(inner=module_with(STEP=np.float32(number)))),
    ],
)
def test_a_changed_constant_is_compiled_anew(expression, make, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    values, names = np.zeros(1), []
    for number in 3, 4, 3:
        exec(f"def store(item, values): values[item] = {expression}", scope := {"X": make(number)})
        run(scope["store"], values)
        assert values[0] == number
        names.append(compiled_name(Kernel(scope["store"], 1), (values,), b""))
    assert names[0] == names[2] != names[1]


OUT_OF_BOUNDS = """
import numpy as np, pytest
from gauge3d.compute import get_device, lanes
from gauge3d.compute.kernel import Kernel
def store(packet, values): values[lanes.ids(packet)] = 0
def load(packet, values): values[0] = lanes.first(lanes.consecutive(values, (0,)))
def add(packet, values): lanes.atomic_add(values, 7, 1)
for body in store, load, add:
    get_device("cpu").launch(Kernel(body, 1), 1, np.zeros(8, int))
    pytest.raises(RuntimeError, get_device("cpu").launch, Kernel(body, 1), 1, np.zeros(8, int)[:7])
"""


def test_bounds_checks_catch_an_index_past_the_end():
    subprocess.run([sys.executable, "-c", OUT_OF_BOUNDS], env=os.environ | {"NUMBA_BOUNDSCHECK": "1"}, check=True)
