"""The names of everything that the service keeps in Redis."""

from gauge3d import __version__

CHANGES = "gauge3d:changes"  # The channel that announces the id of each job that changed.
WAKEUPS = f"gauge3d:wakeups:{__version__}"  # Celery's queue, which the workers of other releases do not hear.
RELEASE = "gauge3d:release"  # The API's.
WORKERS = "gauge3d:workers"
STATS = "gauge3d:stats"
STORE = "gauge3d:store"  # A random text that the service's file store also holds.
TEAMS = "gauge3d:teams"  # A sorted set of teams, by the number of their last turn.

# Sorted sets of ids, by round.
QUEUED = "gauge3d:queued"
RUNNING = "gauge3d:running"

# Sorted sets of what expires, by time: of creation for ids, and of last use for the names of files.
LONE_JOBS = "gauge3d:lone_jobs"
DRAWINGS = "gauge3d:drawings"
SWEEPS = "gauge3d:sweeps"
FILES = "gauge3d:files"


def job(job_id: str) -> str:
    return f"gauge3d:job:{job_id}"


def sweep(sweep_id: str) -> str:
    return f"gauge3d:sweep:{sweep_id}"


def jobs_of(team: str) -> str:
    return f"gauge3d:team:{team}:jobs"


def sweeps_of(team: str) -> str:
    return f"gauge3d:team:{team}:sweeps"


def unfinished_of(team: str) -> str:
    return f"gauge3d:team:{team}:unfinished"


def sizes_of(team: str) -> str:
    """A hash of the sizes of the team's files."""
    return f"gauge3d:team:{team}:sizes"


def request_of(team: str, idempotency_key: str) -> str:
    return f"gauge3d:team:{team}:request:{idempotency_key}"


def queued_in(group: str) -> str:
    return f"gauge3d:queued:{group}"


def users_of(file: str) -> str:
    """The set of the jobs that name a file."""
    return f"gauge3d:users:{file}"


def lease(attempt: str) -> str:
    return f"gauge3d:lease:{attempt}"


def loss(attempt: str) -> str:
    """Why an attempt has lost a job, for its watchdog."""
    return f"gauge3d:loss:{attempt}"


def result(identity: str) -> str:
    return f"gauge3d:result:{identity}"


def worker(name: str) -> str:
    return f"gauge3d:worker:{name}"
