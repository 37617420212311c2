"""What is told to stop does stop, even in the middle of a file that would never end."""

import signal
import time
from contextlib import contextmanager

import psutil
import pytest

from gauge3d_workers.runtime.watchdog import Watchdog
from gauge3d_workers.settings import Settings
from gauge3d_workers.store.jobs import JobStore, connect
from gauge3d_workers.store.records import StoredFile, Work
from gauge3d_workers.store.sockets import private_url
from service.harness import Server, eventually, has_ended, kill, stall


@contextmanager
def stuck(server, clouds, job_id=None):
    """Keep the scoring process waiting for a file that no other test's job names."""
    pipe = stall(server, clouds / "tiny.ply")
    job_id = job_id or server.submit(clouds / "reference.ply", clouds / "tiny.ply")
    with pipe.open("wb"):
        yield job_id


def descendants(server):
    """All but Redis, which a killed supervisor leaves for the next one."""
    return {child.pid for child in psutil.Process(server.process.pid).children(recursive=True)} - set(
        server.children("redis|valkey")
    )


def state_of(server, job_id):
    with private_url(server.data_dir) as url, connect(Settings(redis_url=url)) as redis:
        return JobStore(redis).get("default", job_id)[0]


def test_cancel_stops_a_file_although_its_turn_has_claimed_another_job(tmp_path, clouds):
    with Server(tmp_path) as server:
        [worker] = server.http.get("/v1/workers").json()["workers"]
        pipe, scoring = stall(server, clouds / "tiny.ply"), psutil.Process(worker["pid"])
        scoring.suspend()  # So that both jobs are there when the turn begins.
        first, second = (server.submit(clouds / "reference.ply", clouds / name) for name in ("tiny.ply", "fine.ply"))
        scoring.resume()
        with pipe.open("wb"):
            eventually(lambda: server.job(second)["status"] == "running")
            server.http.post(f"/v1/jobs/{first}/cancel")
            assert server.finish(second)["status"] == "succeeded"
        assert has_ended(scoring.pid)
        assert not state_of(server, second).suspect
        assert "still busy although a job of its turn was canceled" in server.log


def test_a_busy_worker_ends_with_a_killed_supervisor_and_no_stop_is_held_against_the_job(tmp_path, clouds):
    flags = "--shutdown-seconds", "0", "--lease-seconds", "100000"  # The job must not have to wait for its lease.
    with Server(tmp_path, *flags) as server, stuck(server, clouds) as job_id:
        orphans = descendants(server)
        kill(server.process.pid)
        eventually(lambda: all(map(has_ended, orphans)))
    with Server(tmp_path, *flags) as server, stuck(server, clouds, job_id):
        server.process.terminate()
        assert server.process.wait(60) == 0
    with Server(tmp_path, "--workers", "0") as server:
        state = state_of(server, job_id)
    assert (state.status, state.strikes) == ("queued", 0)


def test_a_scoring_process_ends_when_all_above_it_are_killed(tmp_path, clouds):
    with Server(tmp_path) as server, stuck(server, clouds):
        orphans, children = descendants(server), server.children()
        server.process.send_signal(signal.SIGSTOP)
        kill(*children, server.process.pid)
        eventually(lambda: all(map(has_ended, orphans)))


def test_sigterm_is_heard_whichever_thread_gets_it(tmp_path):
    """A signal that comes while a process is being continued goes to the first of its threads to wake."""
    with Server(tmp_path, "--workers", "0") as server:
        server.process.send_signal(signal.SIGSTOP)
        eventually(lambda: psutil.Process(server.process.pid).status() == psutil.STATUS_STOPPED)
        server.process.terminate()
        server.process.send_signal(signal.SIGCONT)
        assert server.process.wait(60) == 0


@pytest.mark.parametrize(("code", "logged"), [("out_of_memory", "(out_of_memory)"), (None, "was canceled")])
def test_the_watchdog_says_why_it_replaces_a_process(settings, attempts, create, caplog, monkeypatch, code, logged):
    monkeypatch.setattr("gauge3d_workers.runtime.watchdog._GRACE_SECONDS", 0.01)
    file = StoredFile(name="a.ply", sha256="a" * 64)
    [job_id], watchdog = create(Work(team="red", reference=file, distorted=[file])), Watchdog("w", settings)
    attempts.claim("w/1")
    attempts.abandon("w/1", code, "it failed") if code else attempts.jobs.cancel(job_id)
    with psutil.Popen(["sleep", "60"]) as busy:
        for _ in range(2):
            watchdog._check_attempt("w/1", busy.pid)
            time.sleep(0.02)
        assert busy.wait(30) == -signal.SIGKILL
    [message] = [text for text in caplog.messages if text.startswith("replacing")]
    assert message.endswith(logged)
