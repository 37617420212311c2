import os
import subprocess
import sys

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
