"""Run every step on every frame, while the next frame's files are read."""

import time
from collections.abc import Sequence

from gauge3d.compute import get_device
from gauge3d_cli.mm.base import Work
from gauge3d_cli.mm.comparing import Ibsm, Pcc, Pcqm
from gauge3d_cli.mm.equality import Equ
from gauge3d_cli.mm.flags import Step
from gauge3d_cli.mm.frame import Frame
from gauge3d_cli.mm.preparing import Dequantize, Reindex, Sample

# By the name of a step, or the mode of a comparison.
_WORKS: dict[str, type[Work]] = {
    "dequantize": Dequantize,
    "reindex": Reindex,
    "sample": Sample,
    "pcc": Pcc,
    "ibsm": Ibsm,
    "pcqm": Pcqm,
    "equ": Equ,
}


def run_steps(steps: Sequence[Step], device_name: str) -> None:
    """Bad input ends the run at once, without the statistics or the last line, which scripts take for its result."""
    start, device = time.perf_counter(), get_device(device_name)
    first, last = [(0, 0), *((step.firstFrame, step.lastFrame) for step in steps if step.name == "sequence")][-1]
    steps = [step for step in steps if step.name != "sequence"]
    works = [_WORKS[step.mode if step.name == "compare" else step.name](step) for step in steps]
    coming = Frame(first, first, steps, device, None)
    for number in range(first, last + 1):
        frame = coming
        if number < last:
            coming = Frame(number + 1, first, steps, device, frame)
        print(f"Processing frame {number}")
        for work in works:
            begun = time.perf_counter()
            print(*list(work.run(frame)), f"Time on processing: {time.perf_counter() - begun:.9g} sec.", sep="\n")
        print(end="", flush=True)
        frame.release()
    for line in (line for work in works for line in work.statistics()):
        print(line)
    print(f"Time on overall processing: {time.perf_counter() - start:.9g} sec.")
