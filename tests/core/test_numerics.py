import numpy as np
import pytest
import scipy.linalg

from gauge3d.compute import get_device, lanes
from gauge3d.compute.kernel import Kernel
from gauge3d.compute.math.elementary import angle, bells, decay, log2
from gauge3d.compute.math.pivoted import solve_pivoted

ROWS, COLUMNS, SIZE, NOTES = 20, 7, 160, 8


def solve_all(packet, systems, solutions):
    i = lanes.minimum(lanes.ids(packet), len(systems) - 1)
    system, notes = lanes.local(SIZE, np.float64), lanes.local(NOTES, np.float64)
    for entry in range(SIZE):
        system[entry] = systems[i, entry % ROWS, entry // ROWS]
    solve_pivoted(system, ROWS, COLUMNS, 1, ROWS, notes)
    for column in range(COLUMNS):
        solutions[i, column] = system[COLUMNS * ROWS + column]


def decay_all(packet, values):
    values[lanes.ids(packet)] = decay(values[lanes.ids(packet)])


def test_each_lane_gets_the_basic_solution_for_its_own_rank():
    rng = np.random.default_rng(0)
    systems = rng.normal(size=(21, ROWS, COLUMNS + 1))
    ranks = 1 + np.arange(21) % COLUMNS
    for system, rank in zip(systems, ranks, strict=True):
        order = rng.permutation(COLUMNS)
        system[:, order[rank:]] = system[:, order[:1]] * 2.0 ** -np.arange(8, 8 + COLUMNS - rank)
    device, solutions = get_device("cpu"), np.empty((21, COLUMNS))
    device.launch(Kernel(solve_all, 1), device.packets(21), systems, solutions)
    for system, rank, solution in zip(systems, ranks, solutions, strict=True):
        kept = scipy.linalg.qr(system[:, :COLUMNS], pivoting=True)[2][:rank]
        expected = np.zeros(COLUMNS)
        expected[kept] = np.linalg.lstsq(system[:, kept], system[:, COLUMNS])[0]
        assert solution == pytest.approx(expected, abs=1e-12)


def test_decay_is_the_exponential():
    amounts = np.linspace(0, 50, 4096)
    device, values = get_device("cpu"), amounts.copy()
    device.launch(Kernel(decay_all, 64), device.packets(4096), values)
    np.testing.assert_allclose(values, np.where(amounts < 40, np.exp(-amounts), 0), rtol=1e-15)


def bells_of_seven(packet, values):
    own = lanes.local(7, np.float64)
    for n in range(7):
        own[n] = values[lanes.ids(packet), n]
    bells(own, 7, 0.5, own)
    for n in range(7):
        values[lanes.ids(packet), n] = own[n]


def test_bells_are_the_exponential_within_their_bound():
    amounts = np.append(np.linspace(0, 100, 7 * 1024 - 2), [1e300, np.inf]).reshape(-1, 7)
    device, values = get_device("cpu"), amounts.copy()
    device.launch(Kernel(bells_of_seven, 64), device.packets(1024), values)
    np.testing.assert_allclose(values, np.exp(-amounts / 2), rtol=0, atol=2e-10)
    assert values.min() >= 0


def angle_and_log(packet, sines, cosines):
    i = lanes.ids(packet)
    sines[i], cosines[i] = angle(sines[i], cosines[i]), log2(sines[i])


def test_angle_and_log2_are_numpys():
    rng = np.random.default_rng(0)
    sines, cosines = 10 ** rng.uniform(-9, 2, 4096), rng.normal(size=4096)
    device, expected = get_device("cpu"), (np.arctan2(sines, cosines), np.log2(sines))
    device.launch(Kernel(angle_and_log, 64), device.packets(4096), sines, cosines)
    np.testing.assert_allclose((sines, cosines), expected, rtol=1e-12)
