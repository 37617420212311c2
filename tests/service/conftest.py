import pytest
from playwright.sync_api import sync_playwright

from gauge3d import PointCloud
from gauge3d.formats.ply import write_ply
from gauge3d.geometry.sample import sample_cloud
from gauge3d_service.private_redis import private_redis
from gauge3d_workers.runtime.attempts import Attempts
from gauge3d_workers.settings import Settings
from gauge3d_workers.store.files import FileStore, prepare_store
from gauge3d_workers.store.jobs import JobStore, connect
from service.browsing import SETTINGS, launch_chromium, visiting
from service.harness import Server


@pytest.fixture(scope="session")
def clouds(tmp_path_factory):
    """A folder with a reference, normals for it, two decodes of it, and files that cannot be scored."""
    folder = tmp_path_factory.mktemp("clouds")
    cloud = sample_cloud(20_000)
    write_ply(folder / "reference.ply", cloud)
    write_ply(folder / "normals.ply", PointCloud(cloud.points, normals=[(0.0, 0.6, 0.8)] * len(cloud)))
    write_ply(folder / "fine.ply", PointCloud(cloud.points, cloud.colors // 8 * 8))
    write_ply(folder / "coarse.ply", PointCloud(cloud.points // 2 * 2, cloud.colors // 32 * 32))
    (folder / "no_points.ply").write_text(
        "ply\nformat ascii 1.0\nelement vertex 1\nproperty float x\nproperty float y\nproperty float z\n"
        "end_header\nnan 0 0\n"
    )
    write_ply(folder / "tiny.ply", PointCloud(cloud.points[:3], cloud.colors[:3]))
    (folder / "truncated.ply").write_bytes((folder / "fine.ply").read_bytes()[:5000])
    (folder / "empty.ply").touch()
    (folder / "notes.ply").write_text("These are not points.\n")
    return folder


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One service for the tests that leave it as they found it. Its folder's name needs quoting in a URL."""
    with Server(tmp_path_factory.mktemp("s") / "a b%20?#é") as server:
        yield server


@pytest.fixture(scope="session")
def idle_server(tmp_path_factory):
    """A service with small limits and no worker, whose jobs stay queued."""
    flags = ("--workers", "0", "--max-items", "3", "--max-upload-bytes", "100000")
    with Server(tmp_path_factory.mktemp("s") / "data", *flags) as server:
        yield server


@pytest.fixture(scope="session")
def tokens():
    return {"red": "red-secret-0123456789", "blue": "blue-secret-0123456789"}


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory, tokens):
    """A service for two teams. Its `http` is the red team's."""
    pairs = ",".join(f"{team}:{secret}" for team, secret in tokens.items())
    with Server(tmp_path_factory.mktemp("s") / "data", GAUGE3D_TOKENS=pairs) as server:
        server.http.headers["Authorization"] = f"Bearer {tokens['red']}"
        yield server


@pytest.fixture
def settings(tmp_path):
    """With a Redis of the test's own, and no other process."""
    with private_redis(tmp_path) as url:
        yield Settings(redis_url=url, data_dir=tmp_path, lease_seconds=600, device="cpu")


@pytest.fixture
def redis(settings):
    with connect(settings) as redis:
        yield redis


@pytest.fixture
def jobs(redis):
    return JobStore(redis)


@pytest.fixture
def attempts(redis, settings):
    return Attempts(redis, settings)


@pytest.fixture
def files(redis, settings):
    files = FileStore(redis, settings)
    prepare_store(files.store)
    return files


@pytest.fixture
def create(redis, jobs):
    """Queues jobs together, as a sweep does, and gives their ids."""

    def create(*works):
        with redis.pipeline() as pipe:
            created = jobs.stage(pipe, list(works))
            pipe.execute()
        return [job_id for job_id, _ in created]

    return create


@pytest.fixture(scope="session")
def manifest(clouds):
    """Two codecs with awkward names and the same decodes, of which the second needs half the bytes."""
    cloud, lines = sample_cloud(20_000), ["content,codec,rate,reference,distorted,bytes,geometry_bytes"]
    for step in 2, 4, 8:
        name = f"<img src=x onerror=alert({step})>.ply"
        write_ply(clouds / name, PointCloud(cloud.points // step * step, cloud.colors // (8 * step) * (8 * step)))
        for codec, size in ("=1+1", 80_000 // step), ("<script>alert(1)</script>", 40_000 // step):
            lines.append(f"ball,{codec},s{step},reference.ply,{name},{size},{size // 2}")
    (clouds / "sweep.csv").write_text("\n".join(lines))
    return clouds / "sweep.csv"


@pytest.fixture(scope="module")
def playwright():
    """Not for the whole session, since its event loop would stand in the way of other tests' own."""
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="module")
def browser(playwright):
    with launch_chromium(playwright) as browser:
        yield browser


@pytest.fixture(params=list(SETTINGS))
def site(request, browser, tokens, tmp_path):
    """The web page, without tokens on a desktop and with them on a phone."""
    server, team, viewport = SETTINGS[request.param]
    with visiting(browser, request.getfixturevalue(server), tmp_path, tokens.get(team), viewport) as site:
        yield site
