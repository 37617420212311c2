"""A codec for the tests of recipes, over tables of whole numbers: STAGE SOURCE TARGET STEP [FIRST COUNT].

It notes each call in the file `calls`, and misbehaves as the variable FAULT says: "STAGE STEP KIND".
"""

import os
import sys
import time
from pathlib import Path

stage, source, target, step, *span = sys.argv[1:]
with Path("calls").open("a") as calls:
    print(stage, step, os.getpid(), file=calls)
fault = os.environ.get("FAULT", "").removeprefix(f"{stage} {step} ")
frames = range(int(span[0]), int(span[0]) + int(span[1])) if span else [()]

print("the toy starts", flush=True)
if fault == "crash":
    sys.exit("the toy is broken")
elif fault == "hang":
    time.sleep(600)
elif fault == "empty":
    Path(target).touch()
elif fault == "nothing":
    pass
elif stage == "encode":
    texts = [" ".join(str(int(word) // int(step)) for word in Path(source % n).read_text().split()) for n in frames]
    Path(target).write_text("\n".join(texts))
    print("" if fault == "silent" else "slice 10 B\nslice 5 B")
else:
    for number, text in zip(frames, Path(source).read_text().splitlines(), strict=True):
        values = [int(word) * int(step) for word in text.split()]
        Path(target % number).write_text(("%d %d %d\n" * (len(values) // 3)) % tuple(values))
