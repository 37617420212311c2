"""Pin the scores of every metric version that has none yet: `cd tests && python -m golden.pin`."""

import json
from pathlib import Path

import gauge3d
from gauge3d.metrics import METRICS
from golden.pairs import PAIRS

FILE = Path(__file__).with_name("scores.json")


def measure(metric):
    """The metric's scores on each pair that has what it needs."""
    found = {}
    for name, pair in PAIRS.items():
        try:
            found[name] = gauge3d.score(*pair(), [metric], "cpu").scores
        except gauge3d.InputError as error:
            if error.code != "missing_attribute":
                raise
    return found


if __name__ == "__main__":
    pinned = json.loads(FILE.read_text()) if FILE.exists() else {}
    for metric, info in METRICS.items():
        if str(info.version) not in pinned.setdefault(metric, {}):
            pinned[metric][str(info.version)] = measure(metric)
    FILE.write_text(json.dumps(pinned, indent=1) + "\n")
