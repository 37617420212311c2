import json

import pytest

from gauge3d.surface.sampling import VERSION
from golden.pin import CASES, FILE, SAMPLED, measure, version_of


@pytest.mark.parametrize("case", CASES)
def test_scores_change_only_with_the_metrics_version(case):
    pinned = json.loads(FILE.read_text()).get(case, {}).get(version_of(case))
    assert pinned, f"pin this version of {case}: cd tests && python -m golden.pin"
    current = {pair: scores for pair, scores in pinned.items() if pair.partition(SAMPLED)[2] in ("", str(VERSION))}
    expected = {pair: pytest.approx(scores, rel=1e-9) for pair, scores in current.items()}
    assert measure(case) == expected, f"if the change is meant, raise the version of {case}, or of sampling, and pin it"
