"""How a worker batches, caches and meets errors, with a real Redis and the real Scorer in this process."""

import pytest
import torch

from gauge3d import Scorer
from gauge3d_workers.runtime.execution import Executor
from gauge3d_workers.runtime.stats import Stats
from gauge3d_workers.store import keys
from gauge3d_workers.store.records import StoredFile, Work
from service.harness import local_results, untimed


@pytest.fixture
def submit(files, create, clouds):
    def stored(name, team):
        with (clouds / name).open("rb") as file:
            return StoredFile(name=name, sha256=files.add(team, file))

    def submit(*decodes, team="red", **options):
        distorted = [stored(name, team) for name in decodes]
        return create(Work(team=team, reference=stored("reference.ply", team), distorted=distorted, options=options))[0]

    return submit


@pytest.fixture
def stats():
    return Stats()


@pytest.fixture
def worker(redis, settings, stats):
    return lambda **changes: Executor(redis, settings.model_copy(update={"reuse_seconds": 0} | changes), stats)


def progress(jobs, *ids):
    return [(state.status, state.progress.completed) for state in jobs.states(list(ids)).values()]


def fail_on(monkeypatch, error, when):
    """Raise `error`, as a GPU would, for each batch of which `when` holds."""
    score_all = Scorer.score_all

    def failing(scorer, sources):
        if when(sources := list(sources)):
            raise error
        return score_all(scorer, sources)

    monkeypatch.setattr(Scorer, "score_all", failing)


def test_a_turn_takes_the_teams_jobs_that_share_a_reference(worker, submit, jobs, clouds):
    first, other_peak, other_team = submit("fine.ply"), submit("fine.ply", peak=9), submit("fine.ply", team="blue")
    second = submit("coarse.ply", "empty.ply", "fine.ply")
    worker().take_turn("one")
    assert progress(jobs, first, second) == [("succeeded", 1), ("succeeded", 3)]
    assert progress(jobs, other_peak, other_team) == [("queued", 0)] * 2
    decodes = [clouds / name for name in ("coarse.ply", "empty.ply", "fine.ply")]
    assert untimed(jobs.results(second, 0, 3)) == local_results(clouds / "reference.ply", decodes)


def test_a_long_job_gives_way_when_its_budget_is_spent(worker, submit, jobs, clouds):
    points = local_results(clouds / "reference.ply", [clouds / "fine.ply"])[0].reference["points"]
    executor, long, short = worker(batch_points=2 * points), submit(*["fine.ply"] * 5), submit("fine.ply", peak=9)
    for attempt in "12":
        executor.take_turn(attempt)
    assert progress(jobs, long, short) == [("queued", 2), ("succeeded", 1)]
    for attempt in "34":
        executor.take_turn(attempt)
    assert progress(jobs, long) == [("succeeded", 5)]


def test_reused_and_new_results_keep_their_order(worker, submit, jobs, clouds):
    executor, names = worker(reuse_seconds=600), ["fine.ply", "coarse.ply", "fine.ply", "normals.ply", "fine.ply"]
    submit("fine.ply")
    executor.take_turn("one")
    job_id = submit(*names)
    executor.take_turn("two")
    results = jobs.results(job_id, 0, 5)
    assert [result["seconds"] == 0 for result in results] == [True, False, True, False, True]
    assert untimed(results) == local_results(clouds / "reference.ply", [clouds / name for name in names])


@pytest.mark.parametrize(("limit", "prepared"), [(1 << 30, "2"), (1000, "3")])
def test_references_are_kept_within_a_limit_in_bytes(worker, submit, stats, redis, limit, prepared):
    executor = worker(reference_cache_bytes=limit)
    for peak in 100, 100, 200, 100:
        submit("fine.ply", peak=peak)
        executor.take_turn("one")
    stats.flush(redis)
    assert redis.hget(keys.STATS, "stage_runs:prepare") == prepared


def test_a_batch_that_runs_out_of_memory_is_split(worker, submit, jobs, monkeypatch):
    executor, ids = worker(), [submit("fine.ply", "coarse.ply"), submit("fine.ply")]
    fail_on(monkeypatch, torch.OutOfMemoryError("CUDA out of memory."), lambda sources: len(sources) > 1)
    for attempt in "123":
        executor.take_turn(attempt)
    assert [state.progress.failed for state in jobs.states(ids).values()] == [0, 0]
    assert (progress(jobs, *ids), executor.ruined) == ([("succeeded", 2), ("succeeded", 1)], False)


@pytest.mark.parametrize(
    ("error", "code", "ruined"),
    [
        (MemoryError(), "out_of_memory", False),
        (RuntimeError("CUDA error: an illegal memory access was encountered"), "internal_error", True),
        (ZeroDivisionError(), "internal_error", False),
    ],
)
def test_a_file_that_always_fails_fails_alone(worker, submit, jobs, monkeypatch, error, code, ruined):
    executor, job_id = worker(), submit("fine.ply", "coarse.ply", "fine.ply")
    bad = jobs.work(job_id).distorted[1].sha256
    fail_on(monkeypatch, error, lambda sources: any(source.sha256 == bad for source in sources))
    for attempt in "12345":
        executor.take_turn(attempt)
    assert [result["error"] and result["error"]["code"] for result in jobs.results(job_id, 0, 3)] == [None, code, None]
    assert executor.ruined == ruined


def test_an_error_map_with_no_room_says_so(worker, submit, jobs, create):
    jobs.cancel(scoring := submit("coarse.ply", metrics=["d1"]))
    [job_id] = create(jobs.work(scoring).model_copy(update={"error_map": "d1"}))
    worker(min_free_bytes=1 << 62).take_turn("one")
    state, _ = jobs.get("red", job_id)
    assert (state.status, state.error["status"], state.error["code"]) == ("failed", 507, "disk_full")
