import json

import pytest

from gauge3d.metrics import METRICS
from golden.pin import FILE, measure


@pytest.mark.parametrize("metric", METRICS)
def test_scores_change_only_with_the_metrics_version(metric):
    pinned = json.loads(FILE.read_text()).get(metric, {}).get(str(METRICS[metric].version))
    assert pinned, f"pin this version of {metric}: cd tests && python -m golden.pin"
    expected = {pair: pytest.approx(scores, rel=1e-9) for pair, scores in pinned.items()}
    assert measure(metric) == expected, f"if the change is meant, raise the version of {metric} and pin it"
