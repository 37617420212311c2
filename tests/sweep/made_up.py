"""Rows and results with chosen scores, for tests of the analysis."""

from pathlib import Path

from gauge3d import Result
from gauge3d.sweep.analysis import analyse
from gauge3d.sweep.plan import Comparison, Row

SIZES, PSNRS = (100, 200, 400, 800), (30.0, 34.0, 37.0, 39.0)


def frame(codec, rate, size, psnr, content="loot", points=1000, details=None, error=None, also=(), **more):
    row = Row(content, codec, rate, Path("ref.ply"), Path("dec.ply"), size, **more)
    scores = {} if error else {"d1_psnr": psnr, "d1_mse": 10 ** (-psnr / 10), "pcqm": 100 - min(psnr, 100)}
    scores |= dict.fromkeys(also, psnr)
    reference = {"name": "ref.ply", "sha256": "aa", "points": points}
    details = details or {"d1": {"version": 1, "peak": 1023.0}}
    return row, Result(reference, {"name": f"{codec}.ply", "points": points}, scores, details, error=error)


def ladder(codec, cost=1.0, psnrs=PSNRS, **more):
    """A codec that needs `cost` times the usual bytes."""
    steps = enumerate(zip(SIZES, psnrs, strict=False), 1)
    return [frame(codec, f"r{number}", round(size * cost), psnr, **more) for number, (size, psnr) in steps]


def results_of(frames, **comparison):
    return analyse(*zip(*frames, strict=True), Comparison(**comparison))


def delta(results, score="d1_psnr", rate="total", key="bd_rate", **labels):
    wanted = {"score": score, "rate": rate} | labels
    (found,) = [row for row in results[key] if wanted.items() <= row.items()]
    return found
