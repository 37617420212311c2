"""The job store's rules, against a real Redis."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from gauge3d import Gauge3dError, Result
from gauge3d.sweep.analysis import analyse
from gauge3d_workers.store.dispatch import Dispatcher
from gauge3d_workers.store.keys import WAKEUPS
from gauge3d_workers.store.leases import SupersededError
from gauge3d_workers.store.records import StoredFile, Work
from gauge3d_workers.store.sweeps import SweepStore

FILES = [StoredFile(name=f"{name}.ply", sha256=name * 64) for name in "abc"]
WORK = Work(team="red", reference=FILES[0], distorted=FILES[1:])
RESULT = Result({"name": "a.ply"}, {"name": "c.ply"}, {"y_psnr": float("inf")})

# As release 0.1 wrote it. Never edit this: every later release must read it.
VERSION_1 = {
    "format": "1",
    "work": '{"team":"red","reference":{"name":"r.ply","sha256":"aa"},"distorted":[{"name":"1.ply","sha256":"bb"},'
    '{"name":"2.ply","sha256":"cc"}],"options":{"metrics":["msissm"],"peak":1023.0,'
    '"normals":{"sha256":"dd","name":"n.ply"},"solver":"fused"}}',
    "state": '{"team":"red","number":7,"group":"9a","round":1,"status":"running",'
    '"progress":{"total":2,"completed":1,"failed":0},"error":null,'
    '"created_at":"2027-01-02T09:00:00.250000Z","started_at":"2027-01-02T09:00:01Z","finished_at":null,'
    '"attempt":"41@host/5f","suspect":false,"prepared":true,"strikes":0,"first_error":null}',
    "result:0": '{"reference": {"name": "r.ply", "sha256": "aa", "points": 9}, "distorted": {"name": "1.ply", '
    '"sha256": "bb", "points": 8}, "scores": {"msissm": 0.25}, "details": {}, "skipped": {}, "error": null, '
    '"device": "cpu", "version": "0.1.0", "seconds": 0.5}',
}


def test_a_version_1_job_is_read_and_carried_on(redis, jobs, attempts, settings):
    redis.hset("gauge3d:job:old", mapping=VERSION_1)
    for index in ("gauge3d:team:red:jobs", "gauge3d:running"):
        redis.zadd(index, {"old": 7})
    assert jobs.newest("red", 5, None) == [("old", 7)]
    assert jobs.work("old").options["normals"]["name"] == "n.ply"
    Dispatcher(redis, settings).reap()
    job_id, state = attempts.claim("new")
    assert (job_id, state.progress.completed) == ("old", 1)
    attempts.add_result("old", "new", 1, RESULT)
    assert jobs.get("red", "old")[0].status == "succeeded"
    results = [Result.from_dict(result) for result in jobs.results("old", 0, 2)]
    assert [result.scores for result in results] == [{"msissm": 0.25}, RESULT.scores]


def test_a_newer_format_is_refused(redis, jobs):
    redis.hset("gauge3d:job:new", mapping=VERSION_1 | {"format": "2"})
    with pytest.raises(Gauge3dError, match="format 2"):
        jobs.get("red", "new")


def test_each_job_is_claimed_once_oldest_first(attempts, create):
    ids = [create(WORK)[0] for _ in range(20)]
    assert attempts.claim("first")[0] == ids[0]
    with ThreadPoolExecutor(8) as pool:
        claims = list(pool.map(attempts.claim, map(str, range(30))))
    assert sorted(claim[0] for claim in claims if claim) == sorted(ids[1:])


@pytest.mark.parametrize("ending", ["cancel", "delete", "lapse"])
def test_an_attempt_that_lost_its_job_cannot_write(redis, jobs, attempts, create, settings, ending):
    [job_id] = create(WORK)
    attempts.claim("stale")
    if ending == "lapse":
        assert attempts.lapsed() == set()
        redis.delete("gauge3d:lease:stale")
        Dispatcher(redis, settings).reap()
        assert attempts.claim("current")[0] == job_id
    else:
        getattr(jobs, ending)(job_id)
    with pytest.raises(SupersededError):
        attempts.add_result(job_id, "stale", 0, RESULT)


def test_a_repeated_write_counts_once(jobs, attempts, create):
    [job_id] = create(WORK)
    attempts.claim("one")
    for _ in range(2):
        attempts.add_result(job_id, "one", 0, RESULT)
    assert jobs.get("red", job_id)[0].progress.completed == 1


@pytest.mark.parametrize("prepared", [False, True])
def test_the_file_that_keeps_stopping_workers_takes_the_blame(jobs, attempts, create, prepared):
    [job_id] = create(WORK)
    for attempt in "123":
        assert attempts.claim(attempt)[1].progress.completed == 0
        if prepared:
            attempts.mark_prepared(job_id, attempt)
        attempts.abandon(attempt, "worker_lost", "crashed")
    state = jobs.get("red", job_id)[0]
    if prepared:
        assert (state.status, state.progress.failed, state.strikes) == ("queued", 1, 0)
        assert jobs.results(job_id, 0, 1)[0]["error"]["detail"].startswith("b.ply: crashed")
    else:
        assert state.status == "failed"
        assert state.error["detail"].startswith("a.ply: crashed")


def test_a_long_sweep_takes_turns_with_what_follows_it(attempts, create):
    frames = create(*[WORK] * 5000)
    assert attempts.claim("one")[0] == frames[0]
    [pair] = create(WORK)
    assert [attempts.claim("one")[0] for _ in range(4)] == [frames[1], frames[2], pair, frames[3]]


def test_lost_messages_are_replaced_once(redis, create, settings):
    dispatcher = Dispatcher(redis, settings)
    for _ in range(3):
        create(WORK)
    dispatcher.wake()
    for _ in range(2):
        dispatcher.reap()
        assert redis.llen(WAKEUPS) == 3


# As release 0.1 wrote it, over the job above. Never edit this either.
SWEEP_VERSION_1 = {
    "format": "1",
    "outline": '{"team":"red","jobs":{"old":[1,0]},"contents":["loot"],"codecs":["a"],'
    '"created_at":"2027-01-02T09:00:00Z"}',
    "plan": '{"rows":[{"content":"loot","codec":"a","rate":"r2","reference":{"name":"r.ply","sha256":"aa"},'
    '"distorted":{"name":"2.ply","sha256":"cc"},"bytes":18,"geometry_bytes":null,"attribute_bytes":null,'
    '"frame":null,"peak":null},{"content":"loot","codec":"a","rate":"r1","reference":{"name":"r.ply","sha256":"aa"},'
    '"distorted":{"name":"1.ply","sha256":"bb"},"bytes":9,"geometry_bytes":null,"attribute_bytes":null,"frame":null,'
    '"peak":null}],"options":{"solver":"fused"},'
    '"comparison":{"anchor":null,"method":"pchip","max_bd_rate":[],"baseline":null}}',
}


def test_a_version_1_sweep_is_read(redis, jobs):
    redis.hset("gauge3d:job:old", mapping=VERSION_1)
    redis.hset("gauge3d:sweep:old", mapping=SWEEP_VERSION_1)
    sweeps = SweepStore(redis, jobs)
    sweeps.cancel(sweeps.get("red", "old"))
    plan, outline = sweeps.plan("old"), sweeps.outline("old")
    unreached, scored = analyse(plan.rows, sweeps.results(plan, outline, jobs.states(["old"])), plan.comparison)[
        "points"
    ]
    assert (scored["bits_per_point"], scored["scores"]) == ({"total": 8}, {"msissm": 0.25})
    assert unreached["error"]["code"] == "job_canceled"
