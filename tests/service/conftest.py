import pytest

from gauge3d import PointCloud
from gauge3d.formats.ply import write_ply
from gauge3d.sample import sample_cloud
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
