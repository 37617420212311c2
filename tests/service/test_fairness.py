"""Teams take turns, whatever they submit."""

import hashlib
import json

import httpx
import pytest

from gauge3d_workers.settings import Settings
from gauge3d_workers.store import keys
from gauge3d_workers.store.jobs import JobStore, connect
from gauge3d_workers.store.lines import Lines
from gauge3d_workers.store.records import StoredFile, Work
from gauge3d_workers.store.sockets import private_url
from service.harness import Server, eventually, stall

FILES = [StoredFile(name=f"{name}.ply", sha256=name * 64) for name in "abc"]


def work(team, decodes=2):
    return Work(team=team, reference=FILES[0], distorted=FILES[1 : 1 + decodes])


def serve(attempts, turns):
    """The teams of the next turns of one worker, which ends each job."""
    teams = []
    for _ in range(turns):
        job_id, state = attempts.claim("one")
        attempts.jobs.cancel(job_id)
        teams.append(state.team)
    return teams


def test_teams_alternate_however_many_jobs_each_has(attempts, create):
    for _ in range(30):
        create(work("red"))
    create(*[work("green")] * 30)
    assert serve(attempts, 3) == ["red", "green", "red"]
    create(work("blue"))
    assert serve(attempts, 4) == ["blue", "green", "red", "green"]


def test_teams_that_send_one_job_at_a_time_do_not_shut_out_a_third(attempts, create):
    create(*[work("red")] * 10)
    create(work("blue"))
    create(work("green"))
    served = []
    for _ in range(9):
        served += serve(attempts, 1)
        create(work(served[-1]))
    assert served == ["red", "blue", "green"] * 3


def test_a_team_whose_turns_are_long_does_not_end_up_with_every_worker(attempts, create):
    create(*[work("slow")] * 5)
    assert attempts.claim("stuck")[1].team == "slow"
    create(*[work("quick")] * 3)
    assert serve(attempts, 4) == ["quick", "quick", "quick", "slow"]


def test_a_failed_attempt_goes_to_the_back_of_its_own_teams_line(attempts, create):
    first, *others = create(*[work("red")] * 4)
    attempts.claim("lost")
    attempts.lose("lost")
    assert [attempts.claim("next")[0] for _ in range(4)] == [*others, first]


@pytest.mark.parametrize(("decodes", "tries"), [(1, 1), (2, 2)])
def test_a_file_that_ran_out_of_time_alone_is_not_tried_again(attempts, jobs, create, decodes, tries):
    [job_id] = create(work("red", decodes))
    for _ in range(tries):
        assert attempts.claim("slow")[1].progress.completed == 0
        attempts.mark_prepared(job_id, "slow")
        attempts.abandon("slow", "time_limit", "too slow")
    assert jobs.results(job_id, 0, 1)[0]["error"]["detail"] == f"b.ply: too slow (attempts: {tries})"


def test_a_job_is_not_blamed_for_the_time_of_another_in_its_turn(attempts, jobs, create):
    ids = create(work("red", 1), work("red", 1))
    attempts.claim("slow", attempts.claim("slow")[1].group, prepared=True)
    attempts.abandon("slow", "time_limit", "too slow")
    assert [state.status for state in jobs.states(ids).values()] == ["queued"] * 2


def test_teams_that_an_earlier_release_queued_jobs_for_get_their_turns(attempts, create, redis):
    for team in "red", "blue":
        create(*[work(team)] * 3)
    redis.delete(keys.TEAMS)
    Lines(redis).enrol_teams()
    assert serve(attempts, 6) == ["red", "blue"] * 3


@pytest.fixture(scope="module")
def crowded(tmp_path_factory, tokens):
    pairs = ",".join(f"{team}:{secret}" for team, secret in tokens.items())
    flags = "--item-seconds", "4", "--reuse-seconds", "0"
    with Server(tmp_path_factory.mktemp("s") / "data", *flags, GAUGE3D_TOKENS=pairs) as server:
        server.http.headers["Authorization"] = f"Bearer {tokens['red']}"
        yield server


@pytest.fixture
def blues_job(crowded, tokens, clouds):
    """Scores a pair for the blue team, and gives the job."""

    def score():
        files = {"reference": (clouds / "reference.ply").read_bytes(), "distorted": (clouds / "fine.ply").read_bytes()}
        headers = {"Authorization": f"Bearer {tokens['blue']}"}
        with httpx.Client(base_url=crowded.url, headers=headers, trust_env=False, timeout=600) as http:
            job = http.get(http.post("/v1/jobs", files=files).headers["location"], params={"wait": 300}).json()
        assert job["status"] == "succeeded"
        return job

    return score


def test_a_job_waits_for_one_turn_of_another_teams_files_that_time_out(crowded, blues_job, clouds):
    decodes = [clouds / name for name in ("notes.ply", "truncated.ply", "tiny.ply")]
    for decode in decodes:
        stall(crowded, decode, "red")
    slow = crowded.submit(clouds / "reference.ply", *decodes)
    eventually(lambda: crowded.job(slow)["status"] == "running")
    job = blues_job()
    crowded.http.post(f"/v1/jobs/{slow}/cancel")
    records = [json.loads(line) for line in crowded.log.splitlines() if line.startswith("{")]
    messages = [record["message"] for record in records]
    waited = messages[messages.index(f"job {job['id']} accepted") : messages.index(f"job {job['id']} succeeded")]
    assert sum("lost its attempt" in message for message in waited) <= 1


def test_a_pairs_decode_that_times_out_is_named_after_one_attempt(crowded, clouds):
    stall(crowded, clouds / "notes.ply", "red")
    job = crowded.finish(crowded.submit(clouds / "reference.ply", clouds / "notes.ply"))
    assert job["error"]["detail"] == "notes.ply: not scored within 4 s (attempts: 1)"


def test_a_job_waits_for_one_turn_of_another_teams_2000_jobs(crowded, blues_job, clouds):
    files = []
    for name in "reference.ply", "fine.ply":
        content = (clouds / name).read_bytes()
        files.append(StoredFile(name=name, sha256=hashlib.sha256(content).hexdigest()))
        crowded.http.put(f"/v1/files/{files[-1].sha256}", content=content)
    with private_url(crowded.data_dir) as url, connect(Settings(redis_url=url)) as redis, redis.pipeline() as pipe:
        jobs, ids = JobStore(redis), []
        for peak in range(1, 2001):  # Each comes alone, and has its own options, so that each is a turn.
            ids += jobs.stage(pipe, [Work(team="red", reference=files[0], distorted=files[1:], options={"peak": peak})])
        pipe.execute()
        eventually(lambda: jobs.get("red", ids[0][0])[0].finished)
        blue, _ = jobs.get("blue", blues_job()["id"])
        reds = jobs.states([job_id for job_id, _ in ids]).values()
    started = [state for state in reds if state.started_at]
    assert len(started) < 2000
    assert sum(state.started_at < blue.started_at and state.finished_at > blue.created_at for state in started) <= 2
