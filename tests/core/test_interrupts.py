import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

# Arrays of this size go back to the system when they are freed, so a thread that still used one would crash.
PROGRAM = """
import signal, time, numpy as np, gauge3d
rng = np.random.default_rng(0)
pair = [gauge3d.PointCloud(rng.random((1_500_000, 3))) for _ in range(2)]
expected = gauge3d.score(*pair, ["d1"], "cpu")
signal.signal(signal.SIGALRM, signal.default_int_handler)
interrupted = 0
for share in np.arange(0.1, 0.9, 0.15):
    try:
        signal.setitimer(signal.ITIMER_REAL, share * expected.seconds)
        gauge3d.score(*pair, ["d1"], "cpu")
        time.sleep(expected.seconds)
    except KeyboardInterrupt:
        interrupted += 1
    time.sleep(0.1)
print(interrupted, gauge3d.score(*pair, ["d1"], "cpu").scores == expected.scores)
"""


def test_a_process_goes_on_scoring_after_interrupts():
    environment = os.environ | {"GAUGE3D_THREADS": "3"}
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment, text=True) == "6 True\n"


# Each item takes about a millisecond, thousands of times what its grain says, and all of them would take days.
ENDLESS = """
import signal, numpy as np
from gauge3d.compute import get_device
from gauge3d.compute.kernel import kernel

@kernel(grain=64)
def spin(item, out):
    for step in range(1_000_000):
        out[0] = out[0] * 0.5 + step

signal.signal(signal.SIGINT, signal.default_int_handler)
get_device("cpu").launch(spin, 1, np.zeros(1))
print(flush=True)
get_device("cpu").launch(spin, 10**9, np.zeros(1))
"""


@pytest.mark.parametrize("threads", ["1", "3"])
def test_ctrl_c_ends_a_process_in_the_middle_of_a_long_kernel(threads):
    environment = os.environ | {"GAUGE3D_THREADS": threads}
    with psutil.Popen([sys.executable, "-c", ENDLESS], env=environment, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            before = process.cpu_times().user
            while process.cpu_times().user < before + 0.2:
                time.sleep(0.02)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == -signal.SIGINT
        finally:
            if process.poll() is None:
                process.kill()
