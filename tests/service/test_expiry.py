import time
from io import BytesIO

import pytest

from gauge3d.sweep.plan import Comparison, Row
from gauge3d_workers.store import keys
from gauge3d_workers.store.expiry import DRAWING_SECONDS, Expiry
from gauge3d_workers.store.records import StoredFile, Work
from gauge3d_workers.store.sweeps import Plan, SweepStore


@pytest.fixture
def after(redis, files, settings):
    """Does what the service would do so many days from now."""
    return lambda days: Expiry(redis, files, settings).run(time.time() + days * 86400)


@pytest.fixture
def file(files):
    return StoredFile(name="a.ply", sha256=files.add("red", BytesIO(b"named")))


def test_a_file_outlasts_the_jobs_that_name_it_and_nothing_is_left(after, files, file, jobs, create, redis):
    [job_id], unused = create(Work(team="red", reference=file, distorted=[file])), files.add("red", BytesIO(b"unused"))
    after(6)
    assert files.has("red", unused)
    after(1000)
    assert (files.has("red", unused), files.has("red", file.sha256)) == (False, True)
    jobs.cancel(job_id)
    after(29)
    assert (jobs.get("red", job_id)[0].status, files.has("red", file.sha256)) == ("canceled", True)
    after(31)
    assert (redis.keys(), files.has("red", file.sha256)) == ([keys.TEAMS], False)


def test_a_sweep_and_its_jobs_expire_together(after, file, jobs, redis):
    sweeps, shares = SweepStore(redis, jobs), [[0], [1]]
    plan = Plan(rows=[Row("c", "a", rate, file, file, 1) for rate in "12"], options={}, comparison=Comparison())
    with redis.pipeline() as pipe:
        sweep_id = sweeps.stage(pipe, plan, [plan.work("red", share) for share in shares], shares)
        pipe.execute()
    ids = list(sweeps.outline(sweep_id).jobs)
    jobs.cancel(ids[0])
    after(31)
    assert all(jobs.states(ids).values())
    jobs.cancel(ids[1])
    after(31)
    assert redis.keys() == [keys.TEAMS]


def test_an_error_map_that_nobody_waits_for_is_dropped(after, file, jobs, create):
    ids = create(Work(team="red", reference=file, distorted=[file], error_map="d1"))
    after(0)
    assert all(jobs.states(ids).values())
    after((DRAWING_SECONDS + 1) / 86400)
    assert not any(jobs.states(ids).values())
