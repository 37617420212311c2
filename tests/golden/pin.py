"""Pin the scores of every metric version that has none yet: `cd tests && python -m golden.pin`."""

import json
from pathlib import Path

import gauge3d
from gauge3d.metrics import METRICS
from golden.pairs import CEILING_PAIRS, PAIRS, SPLAT_PAIRS

FILE = Path(__file__).with_name("scores.json")
# The point metrics of a mesh hang on the sampler's version too, which a baseline must share like the metric's own.
SAMPLED = ", sampling "


# A case is a metric with its options. Where a default may change without a new version, the case names its value.
CASES = {metric: (metric, {}) for metric in METRICS} | {
    "gauge": ("gauge", {"model": "gauge-v1"}),
    "msissm": ("msissm", {"model": "msissm-v1"}),
    "msissm-v2": ("msissm", {"model": "msissm-v2"}),
    "reflectance": ("reflectance", {"reflectance_peak": 65535}),
    "views": ("views", {"image_size": "200x150"}),
}


def version_of(case):
    return str(METRICS[CASES[case][0]].version)


def measure(case):
    """Its scores on each pair that has what it needs."""
    found, (metric, options) = {}, CASES[case]
    pairs = PAIRS | CEILING_PAIRS if case in ("gauge", "msissm-v2") else SPLAT_PAIRS if case == "views" else PAIRS
    for name, pair in pairs.items():
        try:
            result = gauge3d.score(*pair(), [metric], "cpu", **options)
            sampling = result.details[metric].get("samples", {}).get("sampling")
            found[name + (f"{SAMPLED}{sampling}" if sampling else "")] = result.scores
        except gauge3d.InputError as error:
            if error.code != "missing_attribute":
                raise
    return found


if __name__ == "__main__":
    pinned = json.loads(FILE.read_text()) if FILE.exists() else {}
    for case in CASES:
        own = pinned.setdefault(case, {}).setdefault(version_of(case), {})
        own |= {pair: scores for pair, scores in measure(case).items() if pair not in own}
    FILE.write_text(json.dumps(pinned, indent=1) + "\n")
